"""SCAD against its thresholding rule, and SLOPE and the nuclear norm against Clarabel."""

import cvxpy as cp
import numpy as np
import pytest
from scipy.stats import norm

import optframe as of


def draw(rng, kind, *shape):
    return rng.normal(size=shape) + (1j * rng.normal(size=shape) if kind is complex else 0)


def least(objective):
    return cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL)


@pytest.mark.parametrize("phase", [1, -1, np.exp(1j)])
@pytest.mark.parametrize("step", ["newton", "mm", "gd"])
def test_scad_thresholds_as_fan_and_li_say(phase, step):
    z = np.array([0.5, 1.5, 2.5, 3.2, 5])
    expected = [0, 0.5, (2.7 * 2.5 - 3.7) / 1.7, (2.7 * 3.2 - 3.7) / 1.7, 5]
    root = np.sqrt(len(z) / 2)  # the mean loss is then |w - z|^2 / 2
    problem = of.Problem(root * np.eye(5), root * phase * z, "squared", "scad", intercept=False)
    result = of.solve(problem, step, of.stop.Optimal(1e-13))
    np.testing.assert_allclose(result.coef, phase * np.array(expected), atol=1e-5)
    assert of.penalty("scad").value(z[-1:]) == pytest.approx(4.7 / 2)


@pytest.mark.parametrize("kind", [float, complex])
@pytest.mark.parametrize("step", ["newton", "mm", "gd"])
def test_slope_with_the_weights_of_benjamini_and_hochberg(kind, step):
    rng = np.random.default_rng(0)
    X = draw(rng, kind, 30, 8)
    y = X[:, :3] @ [2, 2, -1] + draw(rng, kind, 30)
    w, weights = cp.Variable(8, complex=kind is complex), norm.isf(0.1 * np.arange(1, 9) / 16)
    drops = -np.diff(np.append(weights, 0))
    penalty = sum(drop * cp.sum_largest(cp.abs(w), k + 1) for k, drop in enumerate(drops))
    problem = of.Problem(X, y, "squared", of.penalty("slope", strength=0.3), intercept=False)
    result = of.solve(problem, step)
    assert result.objective == pytest.approx(
        least(cp.sum_squares(X @ w - y) / 30 + 0.3 * penalty), rel=1e-6
    )
    assert result.gap <= 1e-8 * result.objective
    assert (result.coef == 0).any()


@pytest.mark.parametrize("kind", [float, complex])
@pytest.mark.parametrize("step", ["newton", "mm", "gd"])
def test_reduced_rank_regression(kind, step):
    rng = np.random.default_rng(0)
    X = draw(rng, kind, 30, 4)
    Y = np.outer(X.sum(axis=1), [1, 2, -1]) + draw(rng, kind, 30, 3)
    W = cp.Variable((4, 3), complex=kind is complex)
    problem = of.Problem(X, Y, "squared", of.penalty("nuclear", strength=2.5), intercept=False)
    result = of.solve(problem, step)
    assert result.objective == pytest.approx(
        least(cp.sum_squares(X @ W - Y) / 30 + 2.5 * cp.normNuc(W)), rel=1e-6
    )
    assert result.gap <= 1e-8 * result.objective
    assert np.linalg.matrix_rank(result.coef) == 1


def test_a_matrix_is_completed_from_half_its_entries():
    rng = np.random.default_rng(0)
    matrix, seen = np.outer(*rng.uniform(1, 2, (2, 14))), rng.random(196) < 0.55
    penalty = of.penalty("nuclear", strength=1e-4, shape=(14, 14))
    result = of.solve(
        of.Problem(np.eye(196)[seen], matrix.ravel()[seen], "squared", penalty, intercept=False)
    )
    np.testing.assert_allclose(result.coef.reshape(14, 14), matrix, rtol=0.02)


@pytest.mark.parametrize("name", ["scad", "slope", "nuclear"])
def test_a_path_starts_where_the_coefficients_leave_zero(name):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 4))
    path = of.path(
        of.Problem(X, X[:, :2] + rng.normal(size=(40, 2)), "squared", name), count=8, ratio=0.3
    )
    assert abs(path[0].coef).max() < 1e-6 < abs(path[1].coef).max()
    assert all(result.converged for result in path)


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("scad", {"gamma": 1}, "gamma"),
        ("slope", {"weights": [1, 2]}, "largest first"),
        ("slope", {"weights": [3, 2, 1]}, "needs 2 weights"),
        ("slope", {"fdr": 2}, "fdr"),
        ("nuclear", {"shape": 4}, "two positive whole"),
        ("nuclear", {"shape": (2, 2)}, "do not fill"),
    ],
)
def test_mistakes_are_named(name, parameters, message):
    with pytest.raises(ValueError, match=message):
        of.Problem(np.eye(2), [1, 2], "squared", of.penalty(name, **parameters))
