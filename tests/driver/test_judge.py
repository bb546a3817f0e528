"""The judge's three parts, each alone."""

import numpy as np
import pytest

import optframe as of
from optframe.driver import thresholds
from optframe.driver.diagnosis import Diagnosis
from optframe.driver.incumbent import Incumbent
from optframe.driver.prover import Prover
from optframe.proof.free import Freedom
from optframe.proof.tolerance import Yardstick
from optframe_plugins import MM, GradientDescent

# (w - 3)^2 + 2 w^2 is 6 + 3 (w - 1)^2.
PROBLEM = of.Problem([[1]], [3], "squared", of.penalty("ridge", strength=2), intercept=False)


def at(w, promise=None):
    return Yardstick(PROBLEM.point([w]).with_estimates(promise=promise))


@pytest.mark.parametrize(("textbook", "kept"), [(False, 0.5), (True, 4)])
def test_the_incumbent_is_the_lowest_point_or_a_textbook_rules_latest(textbook, kept):
    incumbent = Incumbent(PROBLEM.point(), textbook)
    assert [incumbent.offer(at(w)) for w in (0.5, 4)] == [True, False]
    assert incumbent.point.coef[0] == kept
    assert incumbent.objective == 6 + 3 * (kept - 1) ** 2
    assert incumbent.change == 33 - 6.75


def test_of_two_equal_points_the_later_is_kept():
    incumbent = Incumbent(PROBLEM.point(), textbook=False)
    assert not incumbent.offer(at(2))
    assert incumbent.point.coef[0] == 2


def prover(watched=False):
    freedom = Freedom(PROBLEM)
    return Prover(PROBLEM, freedom, Diagnosis(PROBLEM, freedom, False), 1e-8, watched)


@pytest.mark.parametrize(("promise", "due"), [(1e-3, False), (1e-9, True), (None, True)])
def test_a_proof_is_due_when_the_rule_promises_enough(promise, due):
    incumbent = Incumbent(PROBLEM.point(), textbook=False)
    incumbent.offer(at(0.9, promise))
    assert prover().is_due(incumbent, 1) is due


def test_the_prover_keeps_its_best_bound():
    incumbent, kept = Incumbent(PROBLEM.point(), textbook=True), prover(watched=True)
    for w in (1, 5):
        incumbent.offer(at(w))
        evidence = kept.examine(incumbent, 1, due=False, final=False)
    assert evidence.gap == pytest.approx(3 * (5 - 1) ** 2, rel=1e-13)


def test_a_promise_is_no_proof():
    incumbent = Incumbent(PROBLEM.point(), textbook=False)
    incumbent.offer(at(0.9, promise=0))
    evidence = prover().examine(incumbent, 1, due=True, final=True)
    assert evidence.gap >= 0.03
    assert (evidence.residual, evidence.floor) == (None, 0)


def test_a_run_stalls_only_after_its_patience():
    incumbent = Incumbent(PROBLEM.point(), textbook=False)
    diagnosis = Diagnosis(PROBLEM, Freedom(PROBLEM), textbook=False)
    diagnosis.note_progress(5)
    diagnosis.watch(incumbent, 5 + thresholds.PATIENCE)
    assert diagnosis.ending is None
    diagnosis.watch(incumbent, 6 + thresholds.PATIENCE)
    assert diagnosis.ending.status == "stalled"


def test_a_textbook_rule_that_runs_away_has_diverged():
    incumbent = Incumbent(PROBLEM.point(), textbook=True)
    diagnosis = Diagnosis(PROBLEM, Freedom(PROBLEM), textbook=True)
    incumbent.offer(at(1e5))
    diagnosis.watch(incumbent, 1)
    assert diagnosis.ending.status == "diverged"


@pytest.fixture
def regression():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 4))
    return X, X @ [1, 2, 0, 0] + rng.standard_t(2, 80)


@pytest.mark.parametrize("rule", [GradientDescent(), MM()])
@pytest.mark.parametrize("scale", [None, 2])
def test_a_ready_built_rule_needs_no_registered_step(regression, rule, scale):
    lasso = of.penalty("l1", strength=0.05)
    problem = of.Problem(*regression, of.loss("cauchy", scale=scale), lasso)
    expected = of.solve(problem).objective
    of.registry.block("steps")
    try:
        assert of.solve(problem, rule).objective == pytest.approx(expected, rel=1e-7)
    finally:
        of.registry.unblock("steps")


@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_a_solve_leaves_no_trace_on_the_next(regression, loss):
    problem = of.Problem(*regression, loss, of.penalty("l1", strength=0.05))
    first, _, again = of.solve(problem), of.path(problem, count=5), of.solve(problem)
    np.testing.assert_array_equal(again.history.objective, first.history.objective)
