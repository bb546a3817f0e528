"""`fit_within`: the least penalty for a bound on the mean loss."""

import numpy as np
import pytest
from scipy import optimize

import optframe as of
from tests.signal_sweep import normal


class Moduli(of.Penalty):
    """The l1 norm, with no strength."""

    def value(self, W):
        return float(np.abs(W).sum())

    def prox(self, W, step):
        return W * np.maximum(1 - of.ratio(step, np.abs(W)), 0)

    def conjugate(self, Z):
        return 0.0 if np.abs(Z).max() <= 1 else np.inf


@pytest.mark.parametrize("penalty", ["l1", Moduli()])
def test_denoising_is_soft_thresholding(penalty):
    # A threshold of 1 leaves residuals of 1, 1 and 0.5.
    y = np.array([3j, -2, 0.5])
    result = of.fit_within(of.Problem(np.eye(3), y, "squared", penalty, intercept=False), 0.75)
    assert result.converged
    assert result.gap <= 3e-8
    assert result.objective - result.gap - 1e-14 <= 3 <= result.objective + 1e-14
    assert np.mean(np.abs(result.coef - y) ** 2) <= 0.75
    np.testing.assert_allclose(result.coef, [2j, -1, 0], atol=1e-4)


@pytest.mark.parametrize("bound", [0, 0.3])
def test_a_loss_with_kinks_agrees_with_a_linear_program(bound):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(10, 25)), rng.normal(size=10)
    equations, residuals = np.c_[X, -X, np.eye(10), -np.eye(10)], np.arange(70) >= 50
    program = optimize.linprog(1.0 * ~residuals, [residuals / 10], [bound], equations, y)
    result = of.fit_within(of.Problem(X, y, "absolute", "l1", intercept=False), bound)
    assert result.converged
    assert result.objective == pytest.approx(program.fun, rel=1e-7)


def test_basis_pursuit_recovers_a_sparse_signal():
    X = normal(np.random.default_rng(0), (20, 50), False)
    truth = np.r_[2, -1, np.zeros(48)]
    result = of.fit_within(of.Problem(X, X @ truth, "squared", "l1", intercept=False), 0)
    np.testing.assert_allclose(result.coef, truth, atol=1e-9)


def test_constraints_hold_too():
    penalty = of.penalty("ridge") + of.penalty("equal", operator=[1, -1], value=1)
    result = of.fit_within(of.Problem(np.eye(2), [4, 3], "squared", penalty, intercept=False), 1)
    np.testing.assert_allclose(result.coef, [3, 2], rtol=1e-7)


def test_a_loose_bound_gives_the_empty_model():
    result = of.fit_within(of.Problem([[0], [1], [2]], [1, 2, 3], "squared", "ridge"), 1)
    assert result.converged
    assert result.objective == 0
    assert not result.coef.any()


def test_a_bound_below_the_best_fit_is_refused():
    with pytest.raises(ValueError, match=r"at most 0\.1; the least is about 0\.2222"):
        of.fit_within(of.Problem([[0], [1], [2]], [0, 1, 0], "squared", "l1"), 0.1)


def test_a_penalty_is_needed():
    with pytest.raises(ValueError, match="needs a penalty"):
        of.fit_within(of.Problem(np.eye(2), [1, 2], "squared"), 1)
