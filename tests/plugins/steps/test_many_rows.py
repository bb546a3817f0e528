"""Large problems take other routes: a coarse start, sampled Hessians and a proof on a sample."""

import numpy as np
import pytest
from scipy import sparse

import optframe as of
from tests import sweep

KINDS = ("plain", "sorted", "rare", "heavy", "ill", "scaled", "weighted", "sparse", "complex")


def large_problem(name, kind, strength, seed=0, n=30_000, d=34):
    rng = np.random.default_rng(seed)
    is_complex = kind == "complex" and name in sweep.COMPLEX_LOSSES
    X = sweep.normal(rng, (n, d), is_complex)
    if kind == "heavy":
        X = X * rng.pareto(1.5, (n, 1))
    if kind == "ill":
        X = X * np.logspace(0, -5, d) @ np.linalg.qr(rng.normal(size=(d, d)))[0]
    if kind == "sparse":
        X = X * (rng.random((n, d)) < np.logspace(-0.5, -2.3, d))
    y, given = sweep.targets(rng, name, X, 2 if name == "multinomial" else 1, is_complex)
    if kind == "sorted":
        X, y = X[np.argsort(y)], np.sort(y)
    if kind == "rare":
        X[:, :3] = 0
        for column in range(3):
            X[np.argsort(y)[column :: n // 12], column] = 1
    if kind == "scaled":
        X = (X + 50) * 10 ** rng.uniform(-4, 4, d)
    weights = rng.pareto(1, n) * (rng.random(n) < 0.8) if kind == "weighted" else None
    X = sparse.csr_array(X) if kind == "sparse" else X
    penalty = of.penalty("ridge", strength=strength) if strength else None
    return of.Problem(X, y, of.loss(name, **given), penalty, weights=weights)


def check(problem):
    """Compare with Newton's textbook form, which uses every row and none of those routes."""
    states = []
    result = of.solve(problem, callback=states.append)
    exact = of.iterate(problem, of.step("newton", rate=1), start=result)
    optimum = min(state.objective for _, state in zip(range(3), exact, strict=False))
    assert result.converged
    assert of.solve(problem).objective <= optimum * (1 + 1e-8)
    assert problem.point(result.coef, result.intercept).objective <= optimum * (1 + 1e-8)
    for state in states:
        assert state.gap is None or state.objective - state.gap <= optimum * (1 + 1e-13)


@pytest.mark.parametrize("strength", [0, 1e-7])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "name", ["logistic", "huber", "poisson", pytest.param("multinomial", marks=pytest.mark.slow)]
)
def test_the_optimum_is_reached_and_every_gap_holds(name, kind, strength):
    check(large_problem(name, kind, strength))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("loss", ["poisson", "exponential"])
def test_a_sampled_hessian_is_dropped_when_the_curvature_collapses(loss, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(30_000, 12))
    counts = rng.poisson(np.exp(X[:, 0] / 2))
    problem = of.Problem(X, counts if loss == "poisson" else counts > 0, loss)
    from_afar = of.solve(problem, start=5 * rng.normal(size=12))
    assert from_afar.objective == pytest.approx(of.solve(problem).objective, rel=1e-8)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("loss", ["huber", "poisson", "gamma"])
def test_a_coarse_start_that_fits_exactly_is_the_answer(loss, seed):
    rng = np.random.default_rng(seed)
    X, W = rng.normal(size=(50_000, 10)), 0.3 * rng.normal(size=10)
    result = of.solve(of.Problem(X, X @ W + 0.5 if loss == "huber" else np.exp(X @ W + 0.5), loss))
    assert result.converged
    np.testing.assert_allclose([*result.coef, result.intercept], [*W, 0.5], atol=1e-9)
