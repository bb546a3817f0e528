import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone

import optframe as of
from optframe.estimators import VDA, Classifier, Regressor
from optframe.storage import tuning

N = 30
rng = np.random.default_rng(0)
COLUMNS = {
    "height": rng.normal(size=N),
    "count": rng.integers(0, 9, N),
    "smokes": rng.random(N) < 0.5,
}
X = np.column_stack([*COLUMNS.values()])
Y = X @ [3, 0.5, -1] + rng.normal(size=N)
LABELS = np.array(["low", "mid", "top"])[np.digitize(Y, [0, 3])]
EACH = pytest.mark.parametrize(
    ("estimator", "y"), [(Regressor(), Y), (Classifier(), LABELS), (VDA(), LABELS)], ids=str
)


@pytest.fixture(params=[pd, pl], ids=["pandas", "polars"])
def library(request):
    return request.param


def spoiled(library, value):
    """Return a frame with one more column, whose fourth entry is `value`."""
    others = "text" if isinstance(value, str) else 1.5
    return library.DataFrame({**COLUMNS, "extra": [value if i == 3 else others for i in range(N)]})


def test_frames_and_series_give_what_arrays_give(library):
    weights, offset = np.arange(N) % 3, np.linspace(0, 1, N)
    plain = of.solve(of.Problem(X, Y, "huber", weights=weights, offset=offset))
    y, weights, offset = map(library.Series, (Y, weights, offset))
    frame = library.DataFrame(COLUMNS)
    result = of.solve(of.Problem(frame, y, "huber", weights=weights, offset=offset))
    np.testing.assert_allclose(result.predict(frame, offset), plain.predict(X, offset))
    assert result.feature_names == ("height", "count", "smokes")
    assert f"'height': {result.coef[0]:.6g}" in repr(result)


@pytest.mark.parametrize(
    "y",
    [
        pd.Series(LABELS),
        pd.Series(LABELS, dtype="string"),
        pd.Series(pd.Categorical(LABELS, ["top", "unused", "mid", "low"])),
        pl.Series(LABELS),
        pl.Series(LABELS, dtype=pl.Categorical),
    ],
    ids=lambda y: str(y.dtype),
)
def test_labels_may_be_text_or_categories(y):
    expected = VDA().fit(X, LABELS).predict(X).tolist()
    assert VDA().fit(X, y).predict(X).tolist() == expected
    assert of.solve(of.Problem(X, y, "vda", "ridge")).classes.tolist() == ["low", "mid", "top"]


def test_a_frame_of_targets(library):
    targets = library.DataFrame({"a": Y, "b": COLUMNS["count"]})
    expected = np.linalg.lstsq(np.c_[X, np.ones(N)], np.c_[Y, X[:, 1]])[0][:3]
    np.testing.assert_allclose(Regressor().fit(X, targets).coef_, expected.T, atol=1e-12)


def test_nullable_and_single_precision_columns(library):
    nullable = pd.DataFrame(COLUMNS).convert_dtypes()
    expected = Regressor().fit(X, Y).coef_
    np.testing.assert_allclose(Regressor().fit(nullable, Y).coef_, expected)
    single = library.DataFrame({name: np.float32(column) for name, column in COLUMNS.items()})
    assert Regressor().fit(single, np.float32(Y)).coef_.dtype == np.float32


def test_a_result_matches_columns_by_name(library):
    frame = library.DataFrame(COLUMNS)
    result = of.solve(of.Problem(frame, Y, "squared"))
    np.testing.assert_allclose(
        result.predict(frame[["smokes", "height", "count"]]), result.predict(X)
    )
    renamed = library.DataFrame(dict(zip(["height", "total", "smokes"], X.T, strict=True)))
    with pytest.raises(ValueError, match=r"count.*total"):
        result.predict(renamed)


def test_names_reach_paths_and_cross_validation(library):
    problem = of.Problem(library.DataFrame(COLUMNS), Y, "squared", "l1")
    for result in (*of.path(problem, count=2), of.cross_validate(problem, count=2).result):
        assert result.feature_names == tuple(COLUMNS)


@EACH
def test_estimators_keep_names_and_refuse_another_order(library, estimator, y):
    frame = library.DataFrame(COLUMNS)
    fitted = clone(estimator).fit(frame, library.Series(y))
    np.testing.assert_allclose(fitted.coef_, clone(estimator).fit(X, y).coef_, atol=1e-6)
    assert tuple(fitted.feature_names_in_) == fitted.results_[0].feature_names == tuple(COLUMNS)
    with pytest.raises(ValueError, match="same order"):
        fitted.predict(frame[["smokes", "height", "count"]])


@EACH
def test_numbered_columns_are_matched_too(estimator, y):
    frame = pd.DataFrame(X)
    fitted = clone(estimator).fit(frame, y)
    assert fitted.score(frame[[2, 0, 1]], y) == pytest.approx(fitted.score(frame, y))


@pytest.mark.parametrize("value", ["1.5", None, np.nan, np.inf])
@pytest.mark.parametrize(
    "fit",
    [
        lambda X: of.Problem(X, Y, "squared"),
        lambda X: Regressor().fit(X, Y),
        lambda X: Classifier().fit(X, LABELS),
        lambda X: VDA().fit(X, LABELS),
    ],
    ids=["Problem", "Regressor", "Classifier", "VDA"],
)
def test_text_and_missing_values_are_refused_by_name(library, fit, value):
    with pytest.raises((ValueError, TypeError), match="column 'extra'"):
        fit(spoiled(library, value))


@EACH
def test_predicting_refuses_a_missing_value_by_name(library, estimator, y):
    fitted = clone(estimator).fit(spoiled(library, 2.5), y)
    with pytest.raises(ValueError, match="row 3, column 'extra'"):
        fitted.predict(spoiled(library, None))


DAYS = np.arange(N).astype("datetime64[D]")


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({**COLUMNS, "extra": pd.array([None, *range(1, N)], "Int64")}),
        pd.DataFrame({**COLUMNS, "extra": pd.array([None] + [True] * (N - 1), "boolean")}),
        pd.DataFrame({**COLUMNS, "extra": DAYS}),
        pl.DataFrame({**COLUMNS, "extra": [None] + [True] * (N - 1)}),
        pl.DataFrame({**COLUMNS, "extra": DAYS}),
        pl.DataFrame({"extra": LABELS}),
        pl.DataFrame({"extra": X}),
    ],
)
def test_other_unusable_columns_are_named(frame):
    with pytest.raises((ValueError, TypeError), match="column 'extra'"):
        of.Problem(frame, Y, "squared")


@pytest.mark.parametrize("long", [10, 100])
def test_columns_of_mixed_types_keep_their_order(library, monkeypatch, long):
    monkeypatch.setattr(tuning, "LONG_COLUMN", long)
    frame = library.DataFrame({**COLUMNS, "square": X[:, 0] ** 2, "cube": COLUMNS["count"] ** 3})
    found = of.Problem(frame, Y, "squared").matrix.block(slice(None))
    np.testing.assert_array_equal(found, np.c_[X, X[:, 0] ** 2, X[:, 1] ** 3])


def test_a_missing_label_is_refused(library):
    with pytest.raises(ValueError, match=r"missing label.*row 0"):
        Classifier().fit(X, library.Series([None, *LABELS[1:].tolist()]))


def test_a_complex_column_goes_through_solve():
    frame = pd.DataFrame({**COLUMNS, "wave": np.exp(1j * np.arange(N))})
    result = of.solve(of.Problem(frame, 2j * frame["wave"], "squared"))
    np.testing.assert_allclose(result.coef, [0, 0, 0, 2j], atol=1e-12)
    with pytest.raises(ValueError, match=r"optframe\.solve"):
        Regressor().fit(frame, Y)
