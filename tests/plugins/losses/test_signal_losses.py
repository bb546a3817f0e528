"""`chebyshev`, `amplitude` and `poisson` with the identity link."""

import numpy as np
import pytest
from scipy import signal
from scipy.sparse.linalg import LinearOperator

import optframe as of
from benchmarks import conic
from tests.signal_sweep import normal

COUNTS = of.loss("poisson", link="identity")


def test_the_minimax_polynomial_is_chebyshevs():
    x = np.cos(np.linspace(0, np.pi, 101))
    result = of.solve(of.Problem(x[:, None] ** [1, 2, 3, 4], x**5, "chebyshev"))
    assert result.converged
    assert result.objective == pytest.approx(2.0**-4, rel=1e-7)
    np.testing.assert_allclose(result.coef, [-5 / 16, 0, 5 / 4, 0], atol=1e-6)


def test_a_weighted_filter_is_that_of_parks_and_mcclellan():
    grid = np.r_[np.linspace(0, 0.2, 200), np.linspace(0.3, 0.5, 200)]
    X, passed = np.cos(2 * np.pi * np.outer(grid, np.arange(8))), grid <= 0.2
    problem = of.Problem(X, passed, "chebyshev", weights=10 - 9 * passed, intercept=False)
    result = of.solve(problem)
    taps = signal.remez(15, [0, 0.2, 0.3, 0.5], [1, 0], weight=[1, 10], grid_density=64)
    np.testing.assert_allclose(result.coef, np.r_[taps[7], 2 * taps[8:]], atol=1e-4)
    assert result.objective == pytest.approx(np.abs(X @ result.coef)[~passed].max())


def phase_error(found, truth):
    turn = of.inner(truth, found)
    return of.norm(found * turn / abs(turn) - truth) / of.norm(truth)


@pytest.mark.parametrize("is_complex", [False, True])
def test_a_signal_is_found_from_its_amplitudes(is_complex):
    rng = np.random.default_rng(0)
    units = np.logspace(-2, 2, 24)
    X, truth = normal(rng, (150, 24), is_complex), normal(rng, 24, is_complex)
    problem = of.Problem(X * units, np.abs(X @ truth), "amplitude", intercept=False)
    assert problem.y.dtype == float
    assert phase_error(problem.loss.initial(problem).coef * units, truth) < 0.7
    result = of.solve(problem)
    assert result.converged
    assert phase_error(result.coef * units, truth) < 1e-8


def test_the_spectral_start_needs_only_products():
    size, rng = 700, np.random.default_rng(0)
    masks, truth = np.exp(2j * np.pi * rng.random((6, size))), normal(rng, size, True)
    A = LinearOperator(
        (6 * size, size),
        lambda w: np.fft.fft(masks * w, norm="ortho").ravel(),
        lambda u: (masks.conj() * np.fft.ifft(u.reshape(6, size), norm="ortho")).sum(axis=0),
        dtype=complex,
    )
    problem = of.Problem(A, np.abs(A @ truth), "amplitude", intercept=False)
    assert phase_error(problem.loss.initial(problem).coef, truth) < 0.7


def test_amplitudes_must_be_real():
    with pytest.raises(TypeError, match="real targets"):
        of.Problem(np.eye(2), [1, 1j], "amplitude")


def test_each_group_of_counts_gets_its_mean_even_if_that_is_zero():
    X = np.kron(np.eye(3), np.ones((2, 1)))
    result = of.solve(of.Problem(X, [0, 0, 1, 4, 0, 7], COUNTS, intercept=False))
    assert result.converged
    assert result.coef.min() >= -1e-13
    np.testing.assert_allclose(result.coef, [0, 2.5, 3.5], atol=1e-3)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
@pytest.mark.parametrize("intercept", [False, True])
def test_no_mean_is_negative_where_the_fit_would_like_one(intercept, unit):
    rng = np.random.default_rng(1)
    X = np.c_[rng.normal(size=(50, 2)), np.ones(50)][:, : 3 - intercept]
    y, l1 = rng.poisson((1 + 2 * X[:, 0]).clip(0)) * 1.0, {"strength": 0.01}
    result = of.solve(of.Problem(X, unit * y, COUNTS, of.penalty("l1", **l1), intercept=intercept))
    optimum = conic.solve(
        X, y, ("poisson", {"link": "identity"}), [("l1", l1)], intercept=intercept
    )
    assert result.converged
    assert result.objective == pytest.approx(unit * optimum[0], rel=1e-7)
    assert -1e-13 < result.predict(X).min() / unit < 1e-5


def test_a_fit_with_the_identity_link_can_be_saved(tmp_path):
    of.solve(of.Problem([[0], [1], [2]], [1, 3, 4], COUNTS)).save(tmp_path / "fit")
    assert of.load(tmp_path / "fit").loss == COUNTS


def test_an_unknown_link_is_named():
    with pytest.raises(ValueError, match="'sqrt'"):
        of.loss("poisson", link="sqrt")
