"""Units and awkward columns change an unpenalised fit only as the mathematics says."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import optframe as of

RNG = np.random.default_rng(0)
# Multiples of 2^-10 survive the addition of 1e9 exactly.
X = np.round(RNG.normal(size=(81, 3)) * 1024) / 1024
SIGNAL = X @ [1, -0.5, 0.25]
NOISY = SIGNAL + RNG.normal(size=81)
TARGETS = {
    "squared": NOISY,
    "huber": NOISY,
    "absolute": NOISY,
    "exponential": NOISY > 0,
    "logistic": NOISY > 0,
    "hinge": NOISY > 0,
    "poisson": RNG.poisson(np.exp(SIGNAL)),
    "multinomial": np.digitize(NOISY, [-0.5, 0.5]),
    "vda": np.digitize(NOISY, [-0.5, 0.5]),
}
each_loss = pytest.mark.parametrize("loss", TARGETS)
each_storage = pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])


def fit(X, loss, step="newton"):
    return of.solve(of.Problem(X, TARGETS[loss], loss), step)


def assert_same_fit(result, loss, coef):
    plain = fit(X, loss)
    assert result.converged
    assert result.objective == pytest.approx(plain.objective, rel=1e-7)
    assert_allclose(coef, plain.coef, atol=2e-3)


CHANGES = [([1e-9, 1, 1], 0), ([1, 1e9, 1], 0), ([1e-9, 1e9, 1], 0), (1, [0, 0, 1e9])]


@each_loss
@each_storage
@pytest.mark.parametrize(("scale", "shift"), CHANGES)
def test_scaling_or_shifting_a_column(loss, store, scale, shift):
    result = fit(store(X * scale + shift), loss)
    assert_same_fit(result, loss, (result.coef.T * scale).T)


@pytest.mark.parametrize("step", ["gd", "mm"])
@pytest.mark.parametrize("loss", ["squared", "huber", "exponential", "poisson"])
@pytest.mark.parametrize(("scale", "shift"), CHANGES[2:])
def test_the_other_steps_ignore_units_too(step, loss, scale, shift):
    result = fit(X * scale + shift, loss, step)
    assert_same_fit(result, loss, result.coef * scale)


@pytest.mark.parametrize("scale", [1e-9, 1e9, 1e-100, 1e100, 1e9j])
@pytest.mark.parametrize(
    ("loss", "parameter"),
    [("squared", None), ("absolute", None), ("huber", "delta"), ("epsilon_insensitive", "epsilon")],
)
def test_scaling_the_target(loss, parameter, scale):
    plain, scaled = (
        of.solve(
            of.Problem(X, NOISY * s, of.loss(loss, **{parameter: abs(s)} if parameter else {}))
        )
        for s in (1, scale)
    )
    assert scaled.converged
    assert_allclose(scaled.coef / scale, plain.coef, atol=1e-4)


@pytest.mark.parametrize("loss", ["squared", "huber", "absolute"])
def test_shifting_the_target(loss):
    result = of.solve(of.Problem(X, NOISY + 1e9, loss))
    assert_allclose(result.coef, fit(X, loss).coef, atol=1e-4)


@each_loss
@each_storage
@pytest.mark.parametrize("level", [0, 0.1, 1e9])
def test_a_constant_column_gets_no_weight(loss, store, level):
    result = fit(store(np.c_[X, np.full(81, level)]), loss)
    assert_same_fit(result, loss, result.coef[:3])
    assert_allclose(result.coef[3] * max(level, 1), 0, atol=1e-9)


@each_loss
@each_storage
def test_duplicated_columns_share_equally_once_scaled(loss, store):
    result = fit(store(np.c_[X, 1000 * X[:, 0] + 5]), loss)
    assert_allclose(result.coef[0], 1000 * result.coef[3], atol=1e-8)
    assert_same_fit(result, loss, (result.coef[:3].T * [2, 1, 1]).T)
    assert "rank 3" in result.message


@each_storage
@pytest.mark.parametrize("loss", ["squared", "logistic", "poisson"])
def test_a_column_that_is_non_zero_in_four_rows_of_many(store, loss):
    rng, n = np.random.default_rng(1), 100_000
    features, rare = np.c_[rng.normal(size=(n, 5)), np.zeros(n)], [17, 30_001, 55_555, 99_998]
    y = (features[:, 0] + rng.logistic(size=n) > 0) * 1.0
    features[rare], y[rare] = [0, 0, 0, 0, 0, 1], [1, 1, 1, 0]
    result = of.solve(of.Problem(store(features), y, loss))
    link = {"squared": 0.75, "logistic": np.log(3), "poisson": np.log(0.75)}[loss]
    # An error of e in this coefficient costs about 1e-5 e^2 of the objective.
    assert result.coef[5] + result.intercept == pytest.approx(link, abs=0.05)


@pytest.mark.parametrize("step", ["newton", "gd", "mm"])
@pytest.mark.parametrize("shape", [(8, 30), (20, 3000)])
def test_more_columns_than_rows_give_the_least_norm_fit(step, shape):
    rng = np.random.default_rng(2)
    wide = rng.normal(size=shape) * rng.uniform(0.1, 10, shape[1]) + 3
    y, spread = rng.normal(size=shape[0]), wide.std(axis=0)
    expected = np.linalg.lstsq((wide - wide.mean(axis=0)) / spread, y - y.mean(), rcond=1e-10)[0]
    result = of.solve(of.Problem(wide, y, "squared"), step)
    assert_allclose(result.coef * spread, expected, atol=1e-8)


@pytest.mark.parametrize("step", ["newton", "gd", "mm"])
@pytest.mark.parametrize("loss", ["squared", "absolute", "huber", "poisson"])
@pytest.mark.parametrize("intercept", [True, False])
def test_one_row(step, loss, intercept):
    result = of.solve(of.Problem([[2, 4]], [3], loss, intercept=intercept), step)
    assert result.converged
    assert_allclose(result.predict([[2, 4]]), [3], rtol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64, np.complex128])
@pytest.mark.parametrize(
    "loss", ["squared", "absolute", "huber", of.loss("epsilon_insensitive", epsilon=0.1)], ids=str
)
def test_an_optimum_of_zero_converges(dtype, loss):
    result = of.solve(of.Problem(X.astype(dtype), (SIGNAL / 3 + 0.1).astype(dtype), loss))
    assert result.converged
    assert result.objective < 10 * np.finfo(dtype).eps


@pytest.mark.parametrize("loss", ["absolute", "huber"])
@pytest.mark.parametrize("penalty", [None, of.penalty("ridge", strength=0.01)])
def test_the_size_of_an_outlier_does_not_move_a_robust_fit(loss, penalty):
    mild, wild = (
        of.solve(of.Problem(X, np.r_[NOISY[:-1], size], loss, penalty)) for size in (1e2, 1e12)
    )
    assert wild.converged
    assert_allclose(wild.coef, mild.coef, atol=1e-3)


def test_badly_scaled_but_independent_columns_need_only_a_cholesky_factor(monkeypatch):
    for costly in ("eigh", "qr", "svd"):
        monkeypatch.setattr(np.linalg, costly, lambda *_, **__: pytest.fail("left the fast path"))
    assert fit(X * [1e-9, 1e9, 1], "squared").iterations == 1
