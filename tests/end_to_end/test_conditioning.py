"""Smooth fits on badly conditioned data, against the same model on well conditioned columns."""

import numpy as np
import pytest
from scipy import linalg, sparse, special

import optframe as of


def optimum(*problem, start=None, **options):
    result = of.solve(of.Problem(*problem, **options), start=start)
    assert result.converged, result.message
    return result.objective


@pytest.mark.parametrize("strength", [0, 1e-3])
@pytest.mark.parametrize("factors", [(500,), (500, 7), (420, 90)])
def test_raw_powers_beside_fixed_effects_fit_as_centred_ones_do(factors, strength):
    rng, n = np.random.default_rng(0), 4000
    years = rng.integers(1985, 2025, (n, 1)) * 1.0
    effects = [sparse.eye_array(k).tocsr()[rng.permutation(n) % k] for k in factors]
    time, powers = (years - 2005) / 20, np.arange(1, 5)
    y = rng.poisson(np.exp(2 + time[:, 0] ** 4 - time[:, 0] / 2))
    on_effects = np.r_[np.ones(sum(factors)), np.zeros(4)]
    penalty = of.penalty("ridge", strength=strength, factors=on_effects)
    raw, centred = (sparse.hstack([*effects, x**powers]) for x in (years, time))
    expected = optimum(centred, y, "poisson", penalty)
    assert optimum(raw, y, "poisson", penalty) == pytest.approx(expected, rel=1e-6)


def test_ridge_on_very_many_levels_gives_shrunken_means():
    rng, count = np.random.default_rng(0), 100_000
    level = rng.integers(0, count, 2 * count)
    X, y = sparse.eye_array(count).tocsr()[level], rng.normal(size=len(level))
    ridge = of.penalty("ridge", strength=1 / len(y))
    result = of.solve(of.Problem(X, y, "squared", ridge, intercept=False))
    assert (result.converged, result.iterations) == (True, 1)
    means = np.bincount(level, y, count) / (np.bincount(level, minlength=count) + 1)
    np.testing.assert_allclose(result.coef, means, atol=1e-12)


@pytest.mark.parametrize(
    ("width", "loss"),
    [(0.05, "logistic"), (0.05, "poisson"), (0.15, "squared"), (0.4, "multinomial")],
)
def test_overlapping_bumps_fit_as_well_as_the_directions_that_they_resolve(width, loss):
    rng = np.random.default_rng(0)
    x = rng.random(400)
    X = np.exp(-(((x[:, None] - np.linspace(0, 1, 80)) / width) ** 2) / 2)
    counts = rng.poisson(np.exp(np.sin(6 * x) / 2))
    y = {"logistic": counts > 0, "multinomial": np.minimum(counts, 2)}.get(loss, counts)
    vectors, values, _ = np.linalg.svd(X - X.mean(axis=0), False)
    fewer, more = (optimum(vectors[:, values > cut], y, loss) for cut in (1e-9, 1e-14))
    result = of.solve(of.Problem(X, y, loss))
    assert result.converged
    assert result.iterations < 50
    assert "rank" in result.message
    assert more * (1 - 1e-4) < result.objective < fewer


@pytest.mark.parametrize("penalty", [None, "ridge", "l1"])
@pytest.mark.parametrize("loss", ["logistic", "hinge", "squared_hinge", "multinomial"])
def test_a_huge_entry_on_the_right_side_counts_as_any_large_one(loss, penalty):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3))
    y = np.digitize(
        X @ [2, 1, 0] + rng.logistic(size=200), [-1, 1] if loss == "multinomial" else [0]
    )
    y[0], found = y.max(), []
    for X[0, 0] in (1e3, 1e9, 1e12, 1e18, 1e37):
        found.append(optimum(X, y, loss, penalty and of.penalty(penalty, strength=1e-3)))
    assert found[1:] == pytest.approx([found[0]] * 4, rel=1e-7)


def test_a_far_row_does_not_hide_a_column_that_separates():
    X = np.c_[np.linspace(-1, 1, 30), np.arange(30) == 0]
    y, X[0, 0] = np.sin(np.arange(30.0) ** 2) > -0.1, 1e18
    X[1, 1], y[1] = 1, y[0]
    with pytest.warns(of.ConvergenceWarning):
        assert not of.solve(of.Problem(X, y, "logistic")).converged


class Divergence(of.Loss):
    """Infinite where a prediction is negative, with nothing but a value and a gradient."""

    def value(self, p, y):
        return special.kl_div(y, p)

    def gradient(self, p, y):
        return 1 - of.ratio(y, p)


@pytest.mark.parametrize("peak", [2, 80, 1e4])
def test_a_bound_keeps_a_bare_loss_in_its_domain(peak):
    blur = linalg.toeplitz(np.exp(-(np.arange(60) ** 2) / 6))
    y = np.random.default_rng(1).poisson(blur @ (peak * (np.arange(60) % 25 == 7)))
    x = np.ones(60)
    for _ in range(3000):  # Richardson-Lucy
        x *= blur.T @ of.ratio(y, blur @ x) / blur.sum(axis=0)
    positive, reached = of.penalty("box", lower=0), special.kl_div(y, blur @ x).mean()
    found = optimum(blur, y, Divergence(), positive, intercept=False, start=np.ones(60))
    assert reached * 0.99 < found <= reached * (1 + 1e-8)
