"""Standardising, and columns whose squares a float cannot hold, in every storage."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

import optframe as of
from optframe.storage import tuning

N = 120
rng = np.random.default_rng(0)
X = rng.normal(size=(N, 5)) * [1, 1e4, 1e-3, 0, 1] * (rng.random((N, 5)) < 0.7) + [0, 0, 0, 7, 1e5]
X = X.astype(np.float32).astype(float)
Y = X[:, :3] @ [1, 1e-4, 1e3] + rng.normal(size=N)
WEIGHTS, RIDGE = np.arange(N) % 4, of.penalty("ridge", strength=0.5)


def memory_map(X, folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


STORAGES = {
    "array": lambda X, _: X,
    "frame": lambda X, _: pd.DataFrame(X),
    "sparse": lambda X, _: sparse.csr_array(X),
    "operator": lambda X, _: aslinearoperator(X),
    "memory map": memory_map,
    "dask": lambda X, _: pytest.importorskip("dask.array").from_array(X, (50, 3)),
}


@pytest.fixture(params=STORAGES)
def stored(request, tmp_path, monkeypatch):
    """Wrap an array, with sizes set so that nothing is copied or tabulated."""
    monkeypatch.setattr(tuning, "SMALL_ENTRIES", 10)
    return lambda X: STORAGES[request.param](X, tmp_path)


def standardised_ridge(X, y, weights, intercept):
    """Solve the normal equations, with each coefficient penalised by its column's variance."""
    w = weights / weights.sum()
    centred = X - X[1] - w @ (X - X[1])
    deviations = np.sqrt(w @ np.abs(centred) ** 2)
    deviations[deviations == 0] = 1
    Z = (centred if intercept else X) / deviations
    rows = np.vstack([Z * np.sqrt(w)[:, None], np.sqrt(0.5) * np.eye(len(Z.T))])
    return np.linalg.lstsq(rows, np.append(np.sqrt(w) * y, np.zeros(len(Z.T))))[0] / deviations


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("turn", [1, 0.6 + 0.8j], ids=["real", "complex"])
def test_the_penalty_sees_unit_variance_and_results_have_the_users_units(stored, intercept, turn):
    Z, options = X * [turn, 1, 1, 1, 1], {"weights": WEIGHTS, "intercept": intercept}
    result = of.solve(of.Problem(stored(Z), Y, "squared", RIDGE, standardize=True, **options))
    assert result.converged
    expected = standardised_ridge(Z, Y, WEIGHTS, intercept)
    assert_allclose(result.coef, expected, rtol=1e-5, atol=1e-9)


def test_a_loss_that_runs_beside_x_sees_the_scaled_columns(stored):
    found = of.solve(
        of.Problem(stored(X), Y > 0, "logistic", RIDGE, intercept=True, standardize=True)
    )
    deviations = X.std(axis=0) + (X.std(axis=0) == 0)
    expected = of.solve(of.Problem(X / deviations, Y > 0, "logistic", RIDGE))
    assert_allclose(found.coef * deviations, expected.coef, atol=1e-4)


def test_single_precision_is_standardised_in_double(monkeypatch):
    monkeypatch.setattr(tuning, "SMALL_ENTRIES", 10)
    single = X[:, :4].astype(np.float32), Y.astype(np.float32)
    result = of.solve(of.Problem(*single, "squared", RIDGE, standardize=True))
    assert result.coef.dtype == np.float32
    assert_allclose(result.coef, standardised_ridge(X[:, :4], Y, np.ones(N), True), rtol=1e-5)


def test_an_operators_deviations_are_measured_and_not_estimated(monkeypatch):
    monkeypatch.setattr(tuning, "MEASURED_COLUMNS", 2)
    operator, options = aslinearoperator(X[:, :3]), {"intercept": True, "standardize": True}
    result = of.solve(of.Problem(operator, Y, "squared", RIDGE, **options))
    assert_allclose(result.coef, standardised_ridge(X[:, :3], Y, np.ones(N), True), rtol=1e-5)


def test_each_training_fold_has_its_own_scales():
    train, test = np.arange(40), np.arange(40, N)
    problem = of.Problem(X, Y, "squared", "ridge", standardize=True)
    coef = standardised_ridge(X[train], Y[train], np.ones(40), True)
    residuals = Y - X @ coef
    expected = np.mean((residuals[test] - residuals[train].mean()) ** 2)
    assert of.cross_validate(problem, [0.5], [(train, test)]).scores == pytest.approx(expected)


def test_a_large_array_is_not_copied():
    large = np.random.default_rng(0).random((30_000, 100))
    tracemalloc.start()
    of.solve(of.Problem(large, large[:, 0] > large[:, 1], "logistic", RIDGE, standardize=True))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < large.nbytes / 2


@pytest.mark.parametrize("size", [1e-200, 1e200])
@pytest.mark.parametrize(
    ("penalty", "options"),
    [
        (None, {"intercept": True}),
        (None, {"intercept": False}),
        (of.penalty("l1", strength=1e-3, factors=[0, 1, 1]), {"intercept": True}),
        (RIDGE, {"intercept": True, "standardize": True}),
    ],
    ids=["plain", "no intercept", "unpenalised", "standardised"],
)
def test_a_column_of_any_size_only_changes_its_coefficients_unit(stored, size, penalty, options):
    Z, units = X[:, :3] * [1, 1e-4, 1e3], np.array([size, 1, 1])
    found, expected = (
        of.solve(of.Problem(each, Y, "squared", penalty, **options))
        for each in (stored(Z * units), Z)
    )
    assert found.converged
    assert_allclose(found.coef * units, expected.coef, rtol=1e-5)


def test_a_penalised_column_of_such_a_size_counts_as_zero_or_is_refused():
    Z = X[:, :2]
    minute = of.solve(of.Problem(Z * [1e-200, 1], Y, "squared", RIDGE))
    assert minute.objective == pytest.approx(
        of.solve(of.Problem(Z[:, 1:], Y, "squared", RIDGE)).objective
    )
    for size, penalty in ((1e200, RIDGE), (1e-200, of.penalty("box", lower=0))):
        with pytest.raises(ValueError, match=r"column 0 .* rescale it"):
            of.Problem(Z * [size, 1], Y, "squared", penalty)
