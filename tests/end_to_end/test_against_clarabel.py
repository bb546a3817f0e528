"""Default solves against an independent solver: the whole catalogue, and random hard problems."""

import zlib

import numpy as np
import pytest

from tests import routes, sweep

PAIRINGS = [
    (loss, penalty, is_complex)
    for is_complex in (False, True)
    for loss in (sweep.COMPLEX_LOSSES if is_complex else sweep.LOSSES)
    for penalty in (sweep.COMPLEX_PENALTIES if is_complex else sweep.PENALTIES)
]

# Seeds that once stalled or gave a wrong answer: flat directions, weak penalties, wide data.
HARD_SEEDS = [
    76351,
    62356,
    50470,
    40842,
    52801,
    25,
    44,
    84,
    91,
    103,
    112,
    169,
    227,
    281,
    331,
    346,
    441,
    466,
    589,
    629,
    851,
    1223,
    3251,
]
# Optima that are zero, or all but zero, in double precision.
NEAR_ZERO_SEEDS = [21536, 21912]


@pytest.mark.parametrize(("loss", "penalty", "is_complex"), PAIRINGS)
def test_every_pairing_agrees_dense_and_sparse(loss, penalty, is_complex):
    rng = np.random.default_rng(zlib.crc32(f"{loss} {penalty} {is_complex}".encode()))
    X = sweep.normal(rng, (90, 6), is_complex) * (rng.random((90, 6)) < 0.6)
    y, given = sweep.targets(rng, loss, X, int(rng.integers(1, 3)), is_complex)
    case = sweep.Case(X, y, (loss, given), sweep.penalties(rng, penalty, 6, 0.02))
    reference = case.reference()
    for case.is_sparse in (False, True):
        result, faults = sweep.faults(case, reference)
        assert not faults
        assert result.converged
        assert result.objective == pytest.approx(reference, rel=1e-6)
        if case.penalties:
            assert result.gap <= 1e-6 * result.objective
        else:
            assert result.gap is None


@pytest.mark.parametrize("seed", [*range(2000, 2100), *HARD_SEEDS, *NEAR_ZERO_SEEDS], ids=str)
def test_a_random_problem_is_solved_and_its_bound_holds(seed):
    case = sweep.random_case(seed)
    reference = case.reference()
    assert np.isfinite(reference)
    assert not sweep.faults(case, reference)[1]


def test_an_optimum_below_the_other_rows_rounding_is_reached_and_not_overclaimed():
    # One row's loss is 2e-22, and the rest are exact but for that much. They may not excuse it.
    result, faults = sweep.faults(case := sweep.random_case(20234), case.reference())
    assert result.objective < 1e-21
    assert set(faults) <= {"not converged"}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("penalty", ["l1 with operator", "l1+l1 with operator", "l1+group"])
@pytest.mark.parametrize("loss", ["squared", "squared_hinge", "vda"])
def test_wide_columns_of_very_unlike_sizes_are_solved(loss, penalty, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(8, 40))
    y, given = sweep.targets(rng, loss, X, 2, False)
    X = (X + 100 * rng.normal(size=40)) * 10 ** rng.uniform(-3, 3, 40)
    case = sweep.Case(X, y, (loss, given), sweep.penalties(rng, penalty, 40, 1e-3))
    assert not sweep.faults(case, case.reference())[1]


@pytest.mark.slow
def test_small_problems_take_every_tuned_route_and_stay_right():
    entered = set()
    for seed in range(900):
        _, faults, taken = sweep.tuned_faults(seed, sweep.regime_of(seed))
        assert set(faults) <= {"no reference"}, seed
        entered |= taken
    assert entered == set(routes.ROUTES)
