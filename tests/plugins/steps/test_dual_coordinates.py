"""Dual coordinate descent by itself."""

import numpy as np
import pytest
from scipy import sparse

import optframe as of
from optframe_plugins.steps.dual_coordinates.method import dual_coordinates, suits_dual_coordinates
from tests import sweep


class Alone(of.StepRule):
    def steps(self, problem, start):
        return dual_coordinates(problem, start)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("loss", ["hinge", "quantile", "epsilon_insensitive"])
def test_it_agrees_with_clarabel(loss, intercept):
    rng = np.random.default_rng(0)
    X = rng.random((80, 120)) * (rng.random((80, 120)) < 0.1)
    X[0] = 0
    y, given = sweep.targets(rng, loss, X, 1, False)
    options = {"intercept": intercept, "weights": rng.uniform(1, 3, 80), "offset": rng.random(80)}
    ridge = ("ridge", {"strength": 0.01})
    case = sweep.Case(X, y, (loss, given), [ridge], options, is_sparse=True)
    result = of.solve(case.problem(), Alone())
    assert result.converged
    assert result.objective == pytest.approx(case.reference(), rel=1e-7)


def test_it_is_chosen_only_for_ramps_under_one_ridge_on_sparse_data():
    X, y = sparse.csr_array(np.tri(300, 100)), np.arange(300) % 2
    uneven = of.penalty("ridge", factors=np.arange(100))
    assert suits_dual_coordinates(of.Problem(X, y, "hinge", "ridge"))
    for other in (X.toarray(), "hinge", "ridge"), (X, "logistic", "ridge"), (X, "hinge", uneven):
        assert not suits_dual_coordinates(of.Problem(other[0], y, *other[1:]))
