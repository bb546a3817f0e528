"""Each route of `LeastSquares`, against a dense matrix built from the definition."""

import numpy as np
import pytest
from scipy import sparse

import optframe as of
from optframe.linalg import LeastSquares, Pullback, preconditioners, tuning, woodbury


def levels(rng, n, count):
    return np.eye(count)[rng.permutation(n) % count]


def make(kind, rng):
    if kind in ("tall", "wide"):
        return rng.normal(size=(60, 12) if kind == "tall" else (12, 60)) + 1
    second = [levels(rng, 200, 29)] * (kind == "two factors")
    X = np.hstack([levels(rng, 200, 40), *second, rng.normal(size=(200, 3)) + 2])
    return X[:, rng.permutation(X.shape[1])]


@pytest.fixture(autouse=True)
def no_gram_is_small(monkeypatch):
    monkeypatch.setattr(tuning, "LARGEST_GRAM", 20)
    monkeypatch.setattr(tuning, "SMALL_GRAM", 20)


ROUTES = {
    "cholesky": ("tall", None),
    "woodbury": ("wide", woodbury.inverse),
    "schur": ("one factor", preconditioners.preconditioner),
    "sparse factor": ("two factors", preconditioners.sparse_factor),
}


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("unit", [1, 1 + 0.5j])
@pytest.mark.parametrize("route", ROUTES)
def test_a_route_inverts_the_matrix_by_itself(route, unit, intercept):
    rng, (kind, inverse) = np.random.default_rng(0), ROUTES[route]
    X = make(kind, rng)
    X = X * unit ** rng.random(X.shape)
    (n, d), stored = X.shape, sparse.csr_array(X) if "factor" in kind else X
    weights, bend, ridge = rng.random(n), rng.random(n), rng.random(d) / 100
    problem = of.Problem(stored, np.ones(n), "squared", weights=weights, intercept=intercept)
    A = np.c_[X - np.average(X, 0, weights), np.ones(n)] if intercept else X
    H = A.conj().T * (weights * bend / weights.sum()) @ A + np.diag(np.pad(ridge, (0, +intercept)))
    theta = rng.normal(size=(len(H), 2)) * unit
    system = LeastSquares(problem.design, theta, of.Curvature(bend), [of.Curvature(ridge)])
    assert system.direct == (route == "cholesky")
    np.testing.assert_allclose(system.apply(theta), H @ theta, atol=1e-12)
    np.testing.assert_allclose(system.solve(H @ theta), theta, atol=1e-7)
    if inverse:
        np.testing.assert_allclose(inverse(system)(H @ theta), theta, atol=1e-6)


@pytest.mark.parametrize("intercept", [False, True])
def test_slow_conjugate_gradients_fall_back_on_a_factor_for_that_run_alone(monkeypatch, intercept):
    monkeypatch.setattr(tuning, "CG_STEPS", 1)
    rng = np.random.default_rng(0)
    X, D = make("two factors", rng), sparse.csr_array(np.diff(np.eye(72), axis=0))
    whole = of.Problem(sparse.csr_array(X), np.ones(200), "squared", intercept=intercept).design
    design, theta = whole.for_run(), rng.normal(size=whole.size)
    bends = [Pullback(of.as_operator(D), of.Curvature(np.full(71, 1e-3)))]
    system = LeastSquares(design, theta, of.Curvature(np.ones(200)), bends)
    np.testing.assert_allclose(system.solve(system.apply(theta)), theta, atol=1e-7)
    assert design.workspace.needs_factor
    assert not whole.for_run().workspace.needs_factor


def test_elimination_finds_the_rank_and_the_least_norm():
    rng = np.random.default_rng(0)
    X = make("one factor", rng)
    X = np.c_[X, X @ rng.normal(size=43), np.zeros(200)]
    design = of.Problem(sparse.csr_array(X), np.ones(200), "squared").design
    theta, scaled = rng.normal(size=46), np.c_[X - X.mean(axis=0), np.ones(200)] / design.scale
    assert design.sparsity.factor
    assert design.rank.row_space[0] == 42
    expected = np.linalg.lstsq(scaled, design.apply(theta), rcond=1e-10)[0] / design.scale
    np.testing.assert_allclose(design.rank.least_norm(theta), expected, atol=1e-10)


def test_many_classes_are_preconditioned_each_by_its_own_matrix(monkeypatch):
    monkeypatch.setattr(tuning, "LARGEST_COUPLED", 0)
    monkeypatch.setattr(tuning, "CG_STEPS", 60)  # one matrix for all of them needs far more
    rng = np.random.default_rng(0)
    problem = of.Problem(rng.normal(size=(300, 3)), np.arange(300) % 60, "multinomial")
    theta, ridge = 4 * rng.normal(size=(4, 60)), of.Curvature(np.full(3, 1e-8))
    curvature = problem.curvature(problem.design.apply(theta))
    system = LeastSquares(problem.design, theta, curvature, [ridge])
    rhs = system.apply(rng.normal(size=theta.shape))
    np.testing.assert_allclose(system.apply(system.solve(rhs)), rhs, atol=1e-6 * np.abs(rhs).max())


def test_a_column_of_confident_rows_alone_keeps_a_softmax_positive():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=60), np.arange(60) < 5, np.arange(60) > 55]
    problem = of.Problem(X, np.arange(60) % 3, "multinomial")
    point = problem.point([[0.5, 0, -0.5], [45, 0, 1], [0, 38, -2]])
    system = LeastSquares(problem.design, point.theta, problem.curvature(point.prediction))
    rhs = system.apply(rng.normal(size=(4, 3)))
    np.testing.assert_allclose(system.apply(system.solve(rhs)), rhs, atol=1e-9)
