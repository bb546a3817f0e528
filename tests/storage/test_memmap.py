"""A memory-mapped X is read in blocks, and gives the answer of the same X in memory."""

import numpy as np
import pytest

import optframe as of
from benchmarks.command import peak_bytes

RIDGE, LASSO = of.penalty("ridge", strength=1e-3), of.penalty("l1", strength=1.0)


def mapped(path, X):
    np.save(path / "X.npy", X)
    return np.load(path / "X.npy", mmap_mode="r")


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    X = rng.integers(-100, 100, (60_000, 100))
    return X, X @ rng.normal(size=100) / 600 + rng.normal(size=len(X))


@pytest.mark.slow
@pytest.mark.parametrize(
    "store",
    [
        pytest.param(lambda X: X.astype(np.float64), id="float64"),
        pytest.param(lambda X: X.astype(np.float32), id="float32"),
        pytest.param(lambda X: X.astype(np.int32), id="int32"),
        pytest.param(lambda X: X.astype(">f8"), id="big-endian"),
        pytest.param(lambda X: np.asfortranarray(X, np.float64), id="by columns"),
        pytest.param(lambda X: X + 1e9, id="far off centre"),
        pytest.param(lambda X: X + 1j * X[::-1], id="complex"),
    ],
)
def test_any_layout_is_fitted_and_predicted_without_a_copy(tmp_path, data, store):
    X, y = store(data[0]), data[1]
    on_disk, fits = mapped(tmp_path, X), []

    def fit_and_predict():
        fits.append(result := of.solve(of.Problem(on_disk, y, "squared", RIDGE)))
        result.predict(on_disk)

    assert peak_bytes(fit_and_predict) < X.nbytes / 2
    centred, n = X - X.mean(axis=0, dtype=np.result_type(X, 1.0, np.float64)), len(X)
    gram = centred.conj().T @ centred / n + 1e-3 * np.eye(100)
    expected = np.linalg.solve(gram, centred.conj().T @ y / n)
    np.testing.assert_allclose(fits[0].coef, expected, atol=1e-6 * np.abs(expected).max())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("loss", "penalty", "step"),
    [
        ("logistic", RIDGE, "newton"),
        ("logistic", RIDGE, "gd"),
        ("logistic", RIDGE, "mm"),
        ("squared", None, "newton"),
        ("squared", LASSO, "newton"),
        (of.loss("epsilon_insensitive", epsilon=0.5), RIDGE, "newton"),
    ],
)
def test_any_fit_with_dropped_rows_makes_no_copy(tmp_path, data, loss, penalty, step):
    X, y = data[0].astype(float), data[1] > 0 if loss == "logistic" else data[1]
    weights, on_disk, fits = np.arange(len(y)) % 10, mapped(tmp_path, X), []

    def fit(X):
        fits.append(of.solve(of.Problem(X, y, loss, penalty, weights=weights), step))

    assert peak_bytes(lambda: fit(on_disk)) < X.nbytes / 2
    fit(X)
    assert fits[0].objective == pytest.approx(fits[1].objective, rel=1e-7)


def test_a_strided_view_of_a_map_makes_no_copy(tmp_path, data):
    view, y = mapped(tmp_path, data[0].astype(float))[::-1, 1:], data[1][::-1]
    assert peak_bytes(lambda: of.solve(of.Problem(view, y, "squared", RIDGE))) < view.nbytes / 2


def test_nan_is_named_by_row_and_column(tmp_path, data):
    X = data[0].astype(np.float32)
    X[41_234, 7] = np.nan
    with pytest.raises(ValueError, match=r"NaN .* at row 41234, column 7"):
        of.Problem(mapped(tmp_path, X), data[1], "squared")


def test_a_writable_map_is_left_as_it_was(tmp_path):
    X = np.arange(40.0).reshape(20, 2) ** 2 + 1e9
    np.save(tmp_path / "X.npy", X)
    of.solve(of.Problem(np.load(tmp_path / "X.npy", mmap_mode="r+"), np.arange(20), "squared"))
    np.testing.assert_array_equal(np.load(tmp_path / "X.npy"), X)


@pytest.mark.slow
@pytest.mark.parametrize("dropped", [1e300, np.nan])
@pytest.mark.parametrize(
    ("loss", "penalty"), [("logistic", RIDGE), ("multinomial", None), ("squared", LASSO)]
)
def test_dropping_rows_of_an_array_in_memory_makes_no_copy_either(data, loss, penalty, dropped):
    X, y = data[0].astype(float), data[1] if loss == "squared" else data[1] > 0
    weights, fits = np.arange(len(y)) % 10, []
    X[weights == 0], kept = dropped, weights > 0

    def fit(*rows):
        fits.append(of.solve(of.Problem(X[rows], y[rows], loss, penalty, weights=weights[rows])))

    fit(kept)
    assert peak_bytes(fit) < X.nbytes / 2
    assert fits[1].objective == pytest.approx(fits[0].objective, rel=1e-8)
