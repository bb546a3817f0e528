"""Inputs on which a proof can go wrong, each with its right value."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import optframe as of
from tests.proof.exact import Exact

pytestmark = pytest.mark.filterwarnings("ignore::optframe.ConvergenceWarning")


def regression(n, d, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    return X, X @ np.resize([2, -1, 3], d) + 0.1 * rng.normal(size=n)


def assert_bounds_hold(problem, step, optimum):
    states = [state for state, _ in zip(of.iterate(problem, step), range(60), strict=False)]
    assert max(state.objective - state.gap for state in states) <= optimum * (1 + 1e-12)
    result = of.solve(problem, step)
    assert result.converged
    assert result.objective == pytest.approx(optimum, rel=1e-7)


@pytest.mark.parametrize("step", ["gd", "newton"])
@pytest.mark.parametrize("is_complex", [False, True])
def test_an_operator_beside_unpenalised_features(is_complex, step):
    X, y = regression(30, 5)
    D = np.diff(np.eye(5), axis=0) * (np.exp(1j * np.arange(5)) if is_complex else 1)
    terms = [("ridge", 2, np.array([0, 1, 0, 1, 0]), None), ("ridge", 2, None, D)]
    case = Exact(X, y * (1 + 1j if is_complex else 1), "squared", terms)
    assert_bounds_hold(case.problem(), step, float(case.least_squares_optimum()))


@pytest.mark.parametrize("d", [4, 640])
def test_the_null_space_of_a_complex_operator_is_left_to_the_rows(d):
    turns = np.exp(0.7j * np.arange(d))
    D = sparse.diags_array([1.0, -1], offsets=[0, 1], shape=(d - 1, d)) @ sparse.diags_array(turns)
    y = np.random.default_rng(0).normal(size=d) + 3 * turns.conj()
    ridge = of.penalty("ridge", strength=1 / d, operator=D)
    W = np.linalg.solve(np.eye(d) + (D.conj().T @ D).toarray(), y)
    optimum = (np.linalg.norm(W - y) ** 2 + np.linalg.norm(D @ W) ** 2) / d
    problem = of.Problem(sparse.eye_array(d), y, "squared", ridge, intercept=False)
    early = of.solve(problem, "gd", of.stop.MaxIterations(3))
    assert early.objective - optimum <= early.gap < 20 * (early.objective - optimum)
    assert_bounds_hold(problem, "newton", optimum)


def test_an_operator_that_touches_few_of_many_features():
    X, y = regression(900, 610)
    D = sparse.eye_array(4, 610) - sparse.eye_array(4, 610, k=1)
    A, B = np.c_[X, np.ones(900)], np.c_[D.toarray(), np.zeros(4)]
    theta = np.linalg.solve(A.T @ A / 900 + 0.1 * B.T @ B, A.T @ y / 900)
    optimum = np.mean((A @ theta - y) ** 2) + 0.1 * np.sum((B @ theta) ** 2)
    problem = of.Problem(X, y, "squared", of.penalty("ridge", strength=0.1, operator=D))
    early = of.solve(problem, "gd", of.stop.MaxIterations(5))
    assert early.objective - optimum <= early.gap < early.objective
    assert of.solve(problem).objective == pytest.approx(optimum, rel=1e-9)


@pytest.mark.parametrize("penalty", [None, "ridge"])
def test_a_huge_offset_excuses_no_poor_fit(penalty):
    (X, y), offset = regression(100, 3), np.linspace(1e9, 2e9, 100)
    problem = of.Problem(X, y + offset, "squared", penalty, offset=offset)
    assert not of.solve(problem, of.step("gd", rate=1e-20)).converged
    plain = of.solve(of.Problem(X, y, "squared", penalty))
    assert_allclose(of.solve(problem).coef, plain.coef, atol=1e-6)


PENALTIES = {
    "none": None,
    "l1": of.penalty("l1", strength=1e-3),
    "first free": of.penalty("ridge", strength=1e-3, factors=[0, 1, 1]),
}


@pytest.mark.parametrize("fill", [1e9, 1e20])
@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("name", ["absolute", "huber", "hinge", "logistic"])
def test_a_fill_value_excuses_no_other_row(name, penalty, fill):
    X, y = regression(80, 3)
    loss = of.loss(name, delta=0.1) if name == "huber" else of.loss(name)
    labelled = loss.domain.labelled
    y = y + np.random.default_rng(1).logistic(size=80) > 0 if labelled else y
    X[0, 0], y[0] = fill, fill if labelled else 2 * fill
    rest = of.solve(of.Problem(X[1:], y[1:], loss, PENALTIES[penalty]))
    result = of.solve(of.Problem(X, y, loss, PENALTIES[penalty]), stop=of.stop.MaxIterations(70))
    assert not result.converged or np.allclose(result.coef, rest.coef, atol=0.1)


@pytest.mark.parametrize("degree", [3, 5, 8])
def test_raw_powers_of_years_get_a_true_gap_or_none(degree):
    rng, years = np.random.default_rng(0), np.arange(1960, 2021.0)
    X = np.c_[years[:, None] ** np.arange(1, degree + 1), rng.normal(size=61)]
    y = np.cos((years - 1990) / 7) + 0.01 * rng.normal(size=61)
    case = Exact(X, y, "squared", [("ridge", 1, np.r_[np.zeros(degree), 1], None)])
    result, optimum = of.solve(case.problem()), float(case.least_squares_optimum())
    assert result.converged
    if degree == 8:
        assert result.gap is None
        assert "rank" in result.message
    else:
        assert result.objective - result.gap <= optimum <= result.objective * (1 + 1e-12)
        assert result.gap <= 1e-8 * optimum
        exact = float(case.objective(result.coef, result.intercept))
        assert result.objective == pytest.approx(exact, rel=3e-9)


@pytest.mark.parametrize("name", ["ridge", "l1"])
@pytest.mark.parametrize("loss", ["squared", "logistic", "quantile"])
def test_a_raw_cube_does_not_loosen_the_gap(loss, name):
    rng = np.random.default_rng(0)
    income, dummy = rng.lognormal(10, 0.5, 150), rng.random(150) < 0.4
    y = np.log(income) + dummy + rng.normal(size=150)
    X = np.c_[income, income**2, income**3, dummy]
    penalty = of.penalty(name, strength=1e-3)
    result = of.solve(of.Problem(X, y > 10.4 if loss == "logistic" else y, loss, penalty))
    assert result.converged
    assert result.gap <= 1e-8 * result.objective


def test_predictions_that_come_from_far_away_are_computed_afresh():
    class Detour(of.StepRule):
        def steps(self, problem, start):
            far = start.line(1e13 * np.array([1.0, 2, 3, 4])).at(1)
            yield far.line_to(problem.point(best.coef, best.intercept).theta).at(1)

    problem = of.Problem(*regression(50, 3), "squared")
    best = of.solve(problem)
    state = next(of.iterate(problem, Detour()))
    assert state.objective == pytest.approx(best.objective, rel=1e-12)


def test_a_proof_under_a_bound_takes_no_more_products_than_the_steps():
    rng, count = np.random.default_rng(0), [0]
    kernel = np.fft.rfft(np.exp(-(np.minimum(np.arange(2000), np.arange(2000, 0, -1)) ** 2) / 18))

    class Blur:
        shape, dtype = (2000, 2000), np.dtype(float)

        def matvec(self, w):
            count[0] += 1
            return np.fft.irfft(kernel * np.fft.rfft(w))

        rmatvec = matvec

    y = Blur().matvec(rng.random(2000) ** 8) + 0.01 * rng.normal(size=2000)
    problem = of.Problem(Blur(), y, "squared", of.penalty("box", lower=0), intercept=False)
    count[0] = 0
    with warnings.catch_warnings(action="error"):
        result = of.solve(problem, "gd", of.stop.MaxIterations(5))
    assert count[0] < 60
    assert result.gap <= result.objective


@pytest.mark.parametrize("size", [1e9, 1e13, 1e16])
@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_coefficients_that_cancel_excuse_no_poor_fit(loss, size):
    class Adrift(of.StepRule):
        def steps(self, problem, start):
            W = best.coef + np.array([size, 0.01, 0, -size])
            yield problem.point(W, best.intercept).with_estimates(promise=0)

    X, y = regression(60, 3)
    ridge = of.penalty("ridge", strength=1e-3, factors=[0, 1, 1, 0])
    problem = of.Problem(np.c_[X, X[:, 0]], y, loss, ridge)
    best = of.solve(problem)
    assert best.converged
    assert not of.solve(problem, Adrift()).converged
