"""Random constrained and signal problems agree with Clarabel."""

import pytest

from tests.signal_sweep import faults, random_case

# The last four have a loss that is infinite at zero, or one-sided bounds on an operator.
SEEDS = [*range(12), 45, 46, 138, 149]


@pytest.mark.parametrize("seed", SEEDS)
def test_the_default_step(seed):
    assert faults(random_case(seed))[0] == []


@pytest.mark.parametrize("seed", range(4))
def test_the_primal_dual_step(seed):
    assert faults(random_case(seed), "primal_dual")[0] == []


@pytest.mark.slow
@pytest.mark.parametrize(("step", "count"), [("newton", 250), ("primal_dual", 40)])
def test_many_more(step, count):
    found = {seed: faults(random_case(seed), step)[0] for seed in range(12, count)}
    assert {seed: wrong for seed, wrong in found.items() if wrong} == {}
