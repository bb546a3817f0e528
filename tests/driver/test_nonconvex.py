"""Non-convex parts descend from a convex fit, and claim only a stationary point."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import optframe as of

each_step = pytest.mark.parametrize("step", ["newton", "gd", "mm"])
each_field = pytest.mark.parametrize("unit", [0, 1j], ids=["real", "complex"])
# Each loss and its derivative over |r|, as functions of q = |r|^2 / c^2.
FORMULAS = {
    "cauchy": (lambda q: np.log1p(q) / 2, lambda q: 1 / (1 + q)),
    "tukey": (lambda q: (1 - np.maximum(1 - q, 0) ** 3) / 6, lambda q: np.maximum(1 - q, 0) ** 2),
}


def regression(unit, truth, n=120):
    rng = np.random.default_rng(0)
    X, noise = (rng.normal(size=s) + unit * rng.normal(size=s) for s in ((n, len(truth)), n))
    return X, X @ truth + 0.1 * noise


def assert_only_stationary(result):
    assert result.converged
    assert result.gap is None
    assert "stationary" in result.message
    assert (np.diff(result.history.objective) <= 1e-14).all()


@each_step
@each_field
@pytest.mark.parametrize("name", FORMULAS)
def test_a_redescending_loss_ignores_gross_outliers(name, unit, step):
    truth, c = np.array([20.0, -30, 10]), 0.5
    X, y = regression(unit, truth)
    y[::5] += 1000
    result = of.solve(of.Problem(X, y, of.loss(name, scale=c)), step)
    r = result.predict(X) - y
    value, weight = (formula(np.abs(r / c) ** 2) for formula in FORMULAS[name])
    assert_only_stationary(result)
    assert result.objective == pytest.approx(c**2 * value.mean())
    assert_allclose(np.c_[X, np.ones(len(y))].conj().T @ (weight * r) / len(y), 0, atol=2e-4)
    assert_allclose(result.coef, truth, atol=0.05)


@pytest.mark.parametrize("name", FORMULAS)
def test_a_given_start_picks_the_basin(name):
    loss = of.loss(name, scale=1)
    problem = of.Problem(np.ones((5, 1)), [0, 0, 0, 50, 50], loss, intercept=False)
    assert of.solve(problem).coef[0] == pytest.approx(0, abs=0.05)
    assert of.solve(problem, start=[49.8]).coef[0] == pytest.approx(50, abs=0.05)


@each_step
@each_field
def test_mcp_finds_the_support_without_the_lassos_bias(unit, step):
    X, y = regression(unit, np.r_[3.0, -2, 4, np.zeros(17)])
    result = of.solve(of.Problem(X, y, "squared", of.penalty("mcp", strength=0.2, gamma=3)), step)
    oracle = np.linalg.lstsq(np.c_[X[:, :3], np.ones(len(y))], y)[0]
    assert_only_stationary(result)
    assert_array_equal(np.flatnonzero(result.coef), [0, 1, 2])
    assert_allclose(result.coef[:3], oracle[:3], atol=1e-3)


@each_step
@pytest.mark.parametrize(("y", "w"), [(0.4, 0), (1.5, 1.2), (-1.5, -1.2), (1.5j, 1.2j), (4, 4)])
def test_mcp_is_firm_thresholding(step, y, w):
    # Below gamma * strength = 3, the slope 2 (w - y) + 1 - w / 3 vanishes at w = (2 y - 1) 3 / 5.
    penalty = of.penalty("mcp", strength=1, gamma=3)
    result = of.solve(of.Problem([[1]], [y], "squared", penalty, intercept=False), step)
    assert_allclose(result.coef, [w], rtol=1e-3)


@pytest.mark.parametrize("loss", ["cauchy", "tukey", "huber", "absolute"])
def test_mcp_with_a_robust_loss(loss):
    X, y = regression(0, np.r_[3.0, -2, 4, np.zeros(7)])
    y[::10] += 100
    strength = 0.25 if loss == "absolute" else 0.08
    result = of.solve(of.Problem(X, y, loss, of.penalty("mcp", strength=strength, gamma=3)))
    assert_only_stationary(result)
    assert_array_equal(np.flatnonzero(result.coef), [0, 1, 2])
    assert_allclose(result.coef[:3], [3, -2, 4], atol=0.1)


def test_a_perfect_fit_on_the_flat_part_of_mcp_is_stationary():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 600))
    for y in rng.random((3, 150)) < 0.5:
        mcp = of.penalty("mcp", strength=0.005, gamma=3)
        result = of.solve(of.Problem(X, y, "squared_hinge", mcp))
        assert result.converged
        assert result.objective == pytest.approx(np.count_nonzero(result.coef) * 1.5 * 0.005**2)
