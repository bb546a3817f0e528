"""Early stopping, and criteria that remember one run."""

from itertools import islice

import numpy as np
import pytest

import optframe as of
from optframe.stop import HeldOut, MaxIterations
from optframe.testing import check_criterion

rng = np.random.default_rng(1)
X = 3 + rng.normal(size=(80, 20))
Y = X[:, 0] + rng.normal(size=80)
TRAIN, HELD = (of.Problem(X[rows], Y[rows], "squared") for rows in (slice(30), slice(30, None)))
GD = of.step("gd", rate=0.004)


def held_out_losses(states):
    return [np.mean((X[30:] @ state.coef + state.intercept - Y[30:]) ** 2) for state in states]


@pytest.mark.parametrize("standardize", [False, True])
def test_the_result_is_the_best_iterate_in_every_run(standardize):
    stop = HeldOut(of.Problem(X[30:], Y[30:], "squared", standardize=standardize), 7)
    for _ in range(2):
        seen = []
        result = of.solve(TRAIN, GD, stop | MaxIterations(5000), callback=seen.append)
        best = seen[np.argmin(held_out_losses(seen))]
        assert (result.status, result.iterations, len(seen)) == (
            "stopped",
            best.iteration,
            best.iteration + 7,
        )
        assert result.objective == result.history.objective[-1] == best.objective
        np.testing.assert_array_equal(result.coef, best.coef)


def test_a_run_that_converges_first_still_gives_its_best_iterate():
    problem = TRAIN.replace(penalty=of.penalty("ridge", strength=1e-3))
    result = of.solve(problem, "gd", HeldOut(HELD, 1000))
    losses = held_out_losses([result, *islice(of.iterate(problem, "gd"), 50)])
    assert losses[0] == min(losses) < losses[-1]
    assert result.status == "stopped"
    assert result.gap == pytest.approx(result.objective - of.solve(problem).objective, rel=1e-5)


def test_a_last_iterate_that_is_best_is_optimal():
    assert of.solve(TRAIN, stop=HeldOut(TRAIN, 3)).converged


def test_an_estimated_scale_is_the_runs():
    train, held = (
        of.Problem(X[rows, :3], Y[rows], "huber") for rows in (slice(30), slice(30, None))
    )
    result = of.solve(train, "gd", HeldOut(held, 1))
    lowest = result.loss.value(result.predict(X[30:, :3]), Y[30:]).mean()
    assert f"lowest, {lowest:.6g}" in result.message


def test_it_obeys_the_laws_at_its_own_shape():
    held = of.Problem(X[:, :5], np.where(Y > 3, "high", "low"), "logistic")
    assert check_criterion(HeldOut(held, 2))["reasons"] >= 5


@pytest.mark.parametrize(
    ("held", "patience", "message"),
    [
        (X, 3, "must be an optframe.Problem"),
        (HELD, 0, "patience"),
        (HELD, 2.5, "whole number"),
        (of.Problem(X[:, :2], Y, "squared"), 3, r"shape \(2,\)"),
        (of.Problem(X, Y, "squared", intercept=False), 3, "has none"),
    ],
)
def test_mistakes_are_named(held, patience, message):
    with pytest.raises((TypeError, ValueError), match=message):
        of.solve(TRAIN, stop=HeldOut(held, patience))


def test_other_classes_are_refused():
    with pytest.raises(ValueError, match="held-out classes"):
        of.solve(
            of.Problem(X, Y > 3, "logistic"),
            stop=HeldOut(of.Problem(X, 1 + (Y > 3), "logistic"), 3),
        )
