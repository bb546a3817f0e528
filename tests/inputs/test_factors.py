"""Categorical columns are factors, and what has a name is matched by it."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import optframe as of
from benchmarks import tables
from optframe.storage import tuning

N = 60
rng = np.random.default_rng(0)
AGE, SIZE = rng.normal(size=(2, N))
REGION = np.array(["west", "north", "east"])[np.arange(N) % 3]
Y = AGE + 2 * (REGION == "north") - (REGION == "east") + rng.normal(size=N) / 4
DUMMIES = 1.0 * (REGION[:, None] == ["west", "north", "east"])
ONE_HOT = np.c_[AGE, DUMMIES, SIZE]
RIDGE, TIGHT = of.penalty("ridge", strength=0.1), of.stop.Optimal(1e-13)


@pytest.fixture(autouse=True)
def keep_codes(monkeypatch):
    """Tables as small as these would be written out."""
    monkeypatch.setattr(tuning, "DENSE_GROWTH", 0)
    monkeypatch.setattr(tuning, "BLOCK_ENTRIES", 10)


def frame(levels=("west", "north", "east")):
    return pd.DataFrame({"age": AGE, "region": pd.Categorical(REGION, levels), "size": SIZE})


def polars_frame(dtype):
    return pl.DataFrame({"age": AGE, "region": pl.Series(REGION, dtype=dtype), "size": SIZE})


def fit(X, penalty=None, y=Y, loss="squared", **options):
    return of.solve(of.Problem(X, y, loss, penalty, **options), stop=TIGHT)


def by_name(result):
    return dict(zip(result.feature_names, result.coef, strict=True))


def test_treatment_contrasts_are_those_of_r():
    table = tables.frame("datasets", "warpbreaks")
    X = pd.DataFrame(
        {"wool": pd.Categorical(table.wool), "tension": pd.Categorical(table.tension, [*"LMH"])}
    )
    result = fit(X, y=table.breaks, loss="poisson")
    # glm(breaks ~ wool + tension, poisson, warpbreaks)
    expected = {"wool[B]": -0.2059884, "tension[M]": -0.3213204, "tension[H]": -0.5184885}
    assert by_name(result) == pytest.approx(expected, abs=1e-6)
    assert result.intercept == pytest.approx(3.6919631, abs=1e-6)
    bare = fit(X, y=table.breaks, loss="poisson", intercept=False)
    assert bare.feature_names == ("wool[A]", "wool[B]", "tension[M]", "tension[H]")
    assert_allclose(bare.coef[:2], [3.6919631, 3.4859747], atol=1e-6)


@pytest.mark.parametrize(
    ("X", "reference"),
    [
        (frame(), "west"),
        (frame(["unused", "north", "west", "east"]), "north"),
        (polars_frame(pl.Enum(["west", "unused", "north", "east"])), "west"),
        (polars_frame(pl.Categorical), "east"),
        (polars_frame(pl.Categorical).lazy(), "east"),
    ],
    ids=["pandas", "unused level", "enum", "polars", "lazy"],
)
def test_a_level_is_left_out_only_without_a_penalty(X, reference):
    names = ["age", "region[west]", "region[north]", "region[east]", "size"]
    plain = fit(X)
    assert set(names) - set(plain.feature_names) == {f"region[{reference}]"}
    assert_allclose(plain.predict(X), ONE_HOT @ np.linalg.lstsq(ONE_HOT, Y)[0], atol=1e-10)
    expected = dict(zip(names, fit(ONE_HOT, RIDGE).coef, strict=True))
    assert by_name(fit(X, RIDGE)) == pytest.approx(expected)


@pytest.mark.parametrize(
    "column",
    [
        pd.Categorical([30, 30, 10, 10, 20, 20]),
        pd.Categorical([0.5, 0.5, np.inf, np.inf, 2, 2]),
        pd.Categorical(["a", "a", 1, 1, (2, 3), (2, 3)], ["a", 1, (2, 3)]),
        pd.Categorical(pd.to_datetime(["2020-01-01", "2021-01-01", "2022-01-01"]).repeat(2)),
        pd.cut([1, 1, 5, 5, 9, 9], 3),
    ],
    ids=["integers", "floats", "mixed", "dates", "intervals"],
)
def test_levels_of_any_type_fit_and_are_saved(column, tmp_path):
    X, y = pd.DataFrame({"x": column}), [5, 5, 9, 9, 6, 6]
    result = fit(X, y=y)
    assert_allclose(result.predict(X[::-1]), y[::-1])
    result.save(tmp_path / "fit")
    assert of.load(tmp_path / "fit").columns == result.columns


@pytest.mark.parametrize(
    "new",
    [
        frame(["east", "spare", "west", "north"])[["size", "region", "age"]],
        frame().astype({"region": str}),
        polars_frame(pl.String),
        polars_frame(pl.Enum(["north", "east", "west"])),
    ],
    ids=["reordered", "text", "polars text", "enum"],
)
def test_new_rows_are_matched_by_the_names_of_their_levels(new):
    result = fit(frame(), RIDGE)
    expected = ONE_HOT @ result.coef + result.intercept
    assert_allclose(result.predict(new), expected)
    assert_allclose(result.predict(new[1:2]), expected[1:2])


@pytest.mark.parametrize("penalty", [None, RIDGE])
def test_an_unseen_level_is_named(penalty):
    seen = REGION != "east"
    weighted = fit(frame(), penalty, weights=seen)
    assert by_name(weighted) == pytest.approx(by_name(fit(frame()[seen], penalty, Y[seen])))
    with pytest.raises(ValueError, match=r"column 'region'.*not see: 'east'"):
        weighted.predict(frame())


def test_a_missing_level_is_refused_unless_its_row_has_no_weight():
    X = frame()
    X.loc[4, "region"] = None
    for each in (X, polars_frame(pl.Categorical).with_columns(pl.col("region").shift(1))):
        with pytest.raises(ValueError, match=r"missing value at row [04], column 'region'"):
            fit(each)
    assert fit(X, weights=np.arange(N) != 4).converged


def test_text_is_refused_and_so_is_a_factor_where_the_fit_had_numbers():
    with pytest.raises(TypeError, match=r"column 'region'.*make it categorical"):
        fit(frame().astype({"region": str}))
    with pytest.raises(TypeError, match=r"column 'age'.*held numbers"):
        fit(frame()).predict(frame().astype({"age": "category"}))


def test_a_factor_with_one_level_gets_no_weight():
    X = frame().assign(site=pd.Categorical(["only"] * N))
    assert fit(X).feature_names == fit(frame()).feature_names
    assert_allclose(fit(X, RIDGE, standardize=True).coef[-1], 0, atol=1e-12)


def test_a_sparse_frame_stays_sparse():
    wide = np.maximum(np.random.default_rng(0).normal(size=(N, 8)) - 1, 0)
    columns = {f"s{j}": pd.arrays.SparseArray(wide[:, j], fill_value=0) for j in range(8)}
    flags = pd.get_dummies(REGION, sparse=True)
    for X, same in (
        (pd.DataFrame(columns), wide),
        (frame().assign(**columns)[["s0", "age", "region", "s1"]], None),
        (flags.assign(age=AGE), np.c_[flags.to_numpy(), AGE]),
    ):
        same = np.c_[wide[:, 0], AGE, DUMMIES, wide[:, 1]] if same is None else same
        assert of.Problem(X, Y, "squared", RIDGE).design.matrix.is_sparse
        result = fit(X, RIDGE, weights=np.arange(N) % 4)
        assert_allclose(result.coef, fit(same, RIDGE, weights=np.arange(N) % 4).coef)
        assert_allclose(result.predict(X[X.columns[::-1]]), result.predict(same))


def test_a_repeated_boolean_entry_is_one_true():
    X = sparse.coo_array(([True] * 4, ([0, 1, 1, 1], [0] * 4)), shape=(4, 1))
    assert fit(X, y=[7, 7, 2, 2]).coef == pytest.approx([5])
    assert X.nnz == 4


def test_many_levels_take_memory_in_proportion_to_the_rows():
    n, levels = 40_000, 10_000
    X = pd.DataFrame({"id": pd.Categorical(np.arange(n) % levels), "x": np.sin(np.arange(n))})
    effects = np.cos(np.arange(levels))
    y = effects[np.arange(n) % levels] + 2 * X.x
    tracemalloc.start()
    result, peak = of.solve(of.Problem(X, y, "squared")), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(result.coef, [*(effects[1:] - effects[0]), 2], atol=1e-6)
    assert peak < 600 * n


def test_folds_and_paths_are_those_of_the_one_hot_matrix():
    X = frame().assign(rare=pd.Categorical(np.arange(N) == 7))
    found, expected = (
        of.cross_validate(of.Problem(Z, Y, "squared", "ridge", standardize=True), [1, 0.01])
        for Z in (X, np.c_[ONE_HOT, np.arange(N) != 7, np.arange(N) == 7])
    )
    assert_allclose(found.scores, expected.scores, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "named", "ordered"),
    [
        ("l1", {"factors": {"region": 0}}, {"factors": [1, 0, 0, 0, 1]}),
        ("l1", {"factors": {"region[east]": 2, "region": 0}}, {"factors": [1, 0, 0, 2, 1]}),
        ("mcp", {"factors": [0, 2, 3]}, {"factors": [0, 2, 2, 2, 3]}),
        ("ridge", {"factors": pd.Series({"size": 3, "age": 0})}, {"factors": [0, 1, 1, 1, 3]}),
        ("ridge", {"factors": pd.Series([0, 1, 2, 3, 4])}, {"factors": [0, 1, 2, 3, 4]}),
        ("group", {}, {"groups": [0, 1, 1, 1, 2]}),
        ("group", {"factors": {"region": 3}}, {"groups": [0, 1, 1, 1, 2], "factors": [1, 3, 1]}),
        ("group", {"groups": ["a", "b", "a"]}, {"groups": [0, 1, 1, 1, 0]}),
        (
            "group",
            {"groups": {"size": "body", "age": "body"}, "factors": {"body": 2, "region": 0.5}},
            {"groups": [0, 1, 1, 1, 0], "factors": [2, 0.5]},
        ),
        (
            "box",
            {"lower": {"region": -0.1}, "upper": pd.Series({"age": 0.5})},
            {"lower": [-np.inf, -0.1, -0.1, -0.1, -np.inf], "upper": [0.5, *[np.inf] * 4]},
        ),
    ],
)
def test_parameters_go_by_name_through_sums_and_paths(name, named, ordered):
    found, expected = (
        of.path(of.Problem(X, Y, "squared", RIDGE + of.penalty(name, **given)), [0.3, 0.02]).coefs
        for X, given in ((frame(), named), (ONE_HOT, ordered))
    )
    assert_allclose(found, expected, atol=1e-5)


def test_a_replaced_penalty_is_bound_too():
    problem = of.Problem(frame(), Y, "squared", RIDGE).replace(penalty=of.penalty("group"))
    assert problem.penalty.blocks(5).tolist() == [0, 1, 1, 1, 2]


@pytest.mark.parametrize(
    ("X", "name", "given", "message"),
    [
        (frame(), "l1", {"factors": {"agee": 0}}, "factors names 'agee'"),
        (frame(), "box", {"lower": pd.Series({"region[south]": 0})}, r"'region\[south\]'"),
        (frame(), "group", {"groups": {"height": 1}}, "groups names 'height'"),
        (frame(), "ridge", {"factors": {"age": -1}}, "not negative"),
        (frame(), "box", {"lower": {"age": 1}, "upper": {"age": 0}}, "must not exceed"),
        (frame(), "l1", {"factors": pd.Series([1, 2], ["age", "age"])}, "same name twice"),
        (frame(), "group", {"groups": [0, 1, 0], "factors": {"age": 1, "size": 2}}, "one group"),
        (frame(), "l1", {"factors": {"age": 0}, "operator": np.eye(5)}, "no operator"),
        (ONE_HOT, "l1", {"factors": {"age": 0}}, "data frame"),
    ],
)
def test_bad_names_are_refused(X, name, given, message):
    with pytest.raises(ValueError, match=message):
        of.Problem(X, Y, "squared", of.penalty(name, **given))


@pytest.mark.parametrize("name", ["y", "weights", "offset"])
def test_an_index_in_another_order_is_refused(name):
    X, values = frame().set_axis(np.arange(N) + 100), np.exp(SIZE)
    shuffled = pd.Series(values, X.index).sort_values()
    with pytest.raises(ValueError, match=f"index of {name} .* another order"):
        fit(X, **{name: shuffled})
    for matching in (shuffled.loc[X.index], pd.Series(values)):
        assert_allclose(fit(X, **{name: matching}).coef, fit(X, **{name: values}).coef)


def test_the_index_of_data_and_of_a_new_offset_is_checked_too():
    backwards = pd.Series(np.arange(N) % 2)[::-1]
    with pytest.raises(ValueError, match=r"index of data\['event'\]"):
        of.Problem(frame(), np.exp(Y), "cox", data={"event": backwards})
    with pytest.raises(ValueError, match="index of offset"):
        fit(frame()).predict(frame(), backwards)


@pytest.mark.parametrize("X", [np.empty((N, 0)), sparse.csr_array((N, 0)), frame()[[]]])
@pytest.mark.parametrize("penalty", [None, "group"])
def test_no_columns_fit_the_intercept_alone(X, penalty):
    counts = np.arange(N) ** 2
    for loss, expected in (("poisson", counts.mean()), (of.loss("quantile", tau=0.105), 36)):
        result = of.solve(of.Problem(X, counts, loss, penalty))
        assert result.converged
        assert result.coef.shape == (0,)
        assert_allclose(result.predict(X), np.full(N, expected), rtol=1e-5)


def test_no_columns_and_no_intercept_are_refused():
    with pytest.raises(ValueError, match="nothing to fit"):
        of.Problem(np.empty((N, 0)), Y, "squared", intercept=False)


def test_a_named_bound_may_be_none_or_have_a_number_for_each_output():
    box = of.penalty("box", lower={"age": [2, 3], "size": None})
    assert fit(frame(), box, np.c_[Y, Y]).coef[0].tolist() == [2, 3]


def test_two_features_of_one_name_are_refused():
    with pytest.raises(ValueError, match=r"one name, 'region\[east\]'"):
        fit(frame().assign(**{"region[east]": SIZE**2}))


def test_ordered_targets_keep_their_declared_order():
    order = ["low", "mid", "high"]
    y = pd.Series(pd.cut(Y + AGE**3 + 2 * np.sin(9 * SIZE), 3, labels=order))
    for given in (y, y.to_frame(), pl.Series(y.tolist(), dtype=pl.Enum(["none", *order]))):
        problem = of.Problem(frame(), given, "ordinal")
        assert problem.layout.classes.tolist() == order
        assert problem.rows.labels.tolist() == y.cat.codes.tolist()


@pytest.mark.parametrize(("penalty", "features"), [(None, [0, 2, 3, 4]), (RIDGE, [0, 1, 2, 3, 4])])
def test_a_few_levels_are_written_out(monkeypatch, penalty, features):
    monkeypatch.setattr(tuning, "DENSE_GROWTH", 2)
    matrix = of.Problem(frame(), Y, "squared", penalty).matrix
    assert not matrix.is_sparse
    assert_allclose(matrix.block(slice(None)), ONE_HOT[:, features])
