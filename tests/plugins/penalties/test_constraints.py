"""`equal`, `ball` and `box` with an operator, against closed forms."""

import numpy as np
import pytest
from scipy import optimize, sparse
from scipy.sparse.linalg import LinearOperator

import optframe as of
from tests.signal_sweep import normal

ONES = np.ones(6)


def data(is_complex=False):
    rng = np.random.default_rng(0)
    return normal(rng, (40, 6), is_complex), normal(rng, 40, is_complex), rng


def fit(X, y, penalty, step="newton"):
    result = of.solve(of.Problem(X, y, "squared", penalty, intercept=False), step)
    assert result.converged
    assert result.gap <= 1e-8 * result.objective
    return result


def lagrange(X, y, A, b):
    system = np.block([[X.conj().T @ X, A.conj().T], [A, np.zeros((len(A), len(A)))]])
    return np.linalg.solve(system, np.r_[X.conj().T @ y, b])[: X.shape[1]]


@pytest.mark.parametrize("step", ["newton", "mm", "gd", "primal_dual"])
@pytest.mark.parametrize("is_complex", [False, True])
def test_equations_give_the_lagrange_solution(is_complex, step):
    X, y, rng = data(is_complex)
    A, b = normal(rng, (2, 6), is_complex), normal(rng, 2, is_complex)
    result, exact = fit(X, y, of.penalty("equal", operator=A, value=b), step), lagrange(X, y, A, b)
    optimum = np.mean(np.abs(X @ exact - y) ** 2)
    assert result.objective - result.gap - 1e-14 <= optimum <= result.objective + 1e-13
    assert np.abs(A @ result.coef - b).max() < 1e-13


def test_equations_hold_in_raw_units():
    X, y, rng = data()
    A, units = rng.normal(size=(2, 6)), np.logspace(-6, 6, 6)
    result = fit(X * units, y, of.penalty("equal", operator=A * units, value=[1, 2]))
    np.testing.assert_allclose(result.coef * units, lagrange(X, y, A, [1, 2]), atol=1e-3)
    np.testing.assert_allclose(A * units @ result.coef, [1, 2], rtol=1e-13)


def test_a_ball_holds_the_nearest_point():
    y, centre = np.array([4 + 3j, 1j, 1]), np.array([1 - 1j, 1j, 1])
    result = fit(np.eye(3), y, of.penalty("ball", radius=2.5, centre=centre))
    np.testing.assert_allclose(result.coef, (y + centre) / 2, atol=1e-6)


def test_bounds_on_differences_give_isotonic_regression():
    y = np.linspace(0, 1, 900) + np.random.default_rng(0).normal(size=900)
    steps = sparse.diags_array([-1.0, 1], offsets=[0, 1], shape=(899, 900))
    result = fit(sparse.eye_array(900), y, of.penalty("box", lower=0, operator=steps))
    exact = optimize.isotonic_regression(y).x
    assert result.objective == pytest.approx(np.mean((exact - y) ** 2), rel=1e-8)
    assert np.diff(result.coef).min() > -1e-13


def test_the_simplex_keeps_exact_zeros():
    simplex = of.penalty("box", lower=0) + of.penalty("equal", operator=ONES, value=1)
    coef = fit(np.eye(6), [0.9, 0.5, 0, -1, 0.1, -0.3], simplex).coef
    np.testing.assert_allclose(coef[:2], [0.7, 0.3], atol=1e-6)
    assert not coef[2:].any()


def test_equations_that_can_only_be_multiplied_by_have_a_gap():
    size, rng = 2100, np.random.default_rng(0)
    seen, y = rng.random(size) < 0.3, normal(rng, size, True)
    band = LinearOperator(
        (size, size),
        lambda w: seen * np.fft.fft(w, norm="ortho"),
        lambda u: np.fft.ifft(seen * u, norm="ortho"),
        dtype=complex,
    )
    result = fit(sparse.eye_array(size), y, of.penalty("equal", operator=band, value=0))
    assert result.objective == pytest.approx(np.mean(np.abs(band @ y) ** 2), rel=1e-8)
    assert np.abs(band @ result.coef).max() < 1e-13


def test_only_rounding_is_forgiven():
    equal = of.penalty("equal", operator=[[1, 1, 1, 0], [0, 0, 0, 1]], value=[0.6, 1e-9])
    assert 0.1 + 0.2 + 0.3 != 0.6
    assert equal.value(np.array([0.1, 0.2, 0.3, 1e-9])) == 0
    assert equal.value(np.array([0.1, 0.2, 0.3 + 1e-12, 1e-9])) == np.inf
    # A small coefficient gets no allowance from large ones in other rows.
    assert equal.value(np.array([0.1, 0.2, 0.3, 1e-9 + 1e-18])) == np.inf


@pytest.mark.parametrize(
    "terms",
    [
        [("equal", {"operator": [ONES, ONES], "value": [1, 1 + 1e-9]})],
        [("equal", {"operator": 0 * ONES, "value": 1})],
        [("equal", {"operator": ONES, "value": -1}), ("box", {"lower": 0})],
        [("equal", {"operator": ONES, "value": 1}), ("ball", {"radius": 0.4})],
        [("ball", {"radius": 1.2}), ("ball", {"radius": 1.2, "centre": 1})],
        [("box", {"lower": 1}), ("box", {"upper": 0})],
    ],
)
def test_a_contradiction_is_refused(terms):
    penalty = of.Sum(tuple(of.penalty(name, **given) for name, given in terms))
    with pytest.raises(ValueError, match="contradict"):
        of.solve(of.Problem(*data()[:2], "squared", penalty))


@pytest.mark.parametrize(
    ("name", "given", "message"),
    [
        ("equal", {"operator": ONES[:5], "value": 1}, "5 columns, but X has 6"),
        ("equal", {"operator": ONES, "value": [1, 2]}, r"value has shape \(2,\)"),
        ("equal", {"operator": ONES, "value": np.nan}, "NaN"),
        ("equal", {"operator": ONES, "value": 1j}, "value is complex"),
        ("ball", {"radius": -1}, "radius"),
        ("box", {"lower": 0, "operator": 1j * ONES}, "operator is complex"),
    ],
)
def test_bad_parameters_are_named(name, given, message):
    with pytest.raises((TypeError, ValueError), match=message):
        of.solve(of.Problem(*data()[:2], "squared", of.penalty(name, **given)))
