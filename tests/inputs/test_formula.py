"""Formulas give the fits of matrices built by hand, and predict from raw frames."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import optframe as of


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "x": rng.uniform(1, 3, 60),
            "g": rng.choice(["north", "south", "west"], 60),
            "k": pd.Categorical(rng.choice([30, 10], 60), [20, 30, 10]),
            "years": rng.integers(1, 5, 60),
        },
        index=rng.permutation(60) + 100,
    )
    return table.assign(y=rng.poisson(table.years * table.x), **{"log years": np.log(table.years)})


def fit(formula, frame, loss="squared", penalty=None, **options):
    problem = of.Problem.from_formula(formula, frame, loss, penalty, **options)
    return of.solve(problem, stop=of.stop.Optimal(1e-13))


def test_matches_a_matrix_built_by_hand(frame):
    result, log = fit("y ~ log(x) * g + k", frame), np.log(frame.x)
    south, west = frame.g == "south", frame.g == "west"
    X = np.c_[np.ones(60), log, south, west, frame.k == 10, log * south, log * west]
    wanted = np.linalg.lstsq(X, frame.y.to_numpy())[0]
    np.testing.assert_allclose([result.intercept, *result.coef], wanted)
    assert result.feature_names[:4] == ("log(x)", "g[T.south]", "g[T.west]", "k[T.10]")
    np.testing.assert_allclose(result.predict(frame.drop(columns="y")), X @ wanted)
    np.testing.assert_allclose(result.predict(X[:, 1:]), X @ wanted)


@pytest.mark.parametrize(
    "terms",
    ["scale(x) + k", "poly(x, 3)", "bs(x, df=5) + g", "C(years):center(x)", "0 + C(g, contr.sum)"],
)
def test_one_new_row_is_transformed_as_the_fit_was(frame, terms, tmp_path):
    result = fit(f"y ~ {terms}", frame)
    result.save(tmp_path / "fit")
    row = pd.DataFrame(frame.iloc[7:8].to_dict("list"))
    for copy in (
        result,
        of.load(tmp_path / "fit", trusted=True),
        pickle.loads(pickle.dumps(result)),
    ):
        np.testing.assert_allclose(copy.predict(row), result.predict(frame)[7])


def test_three_ways_to_give_an_offset(frame):
    offset = frame["log years"]
    plain = of.solve(of.Problem(frame[["x"]], frame.y, "poisson", offset=offset))
    wanted = plain.predict(frame[["x"]], offset)
    term = fit("y ~ x + offset(log(years))", frame, "poisson")
    named, given = (fit("y ~ x", frame, "poisson", offset=each) for each in ("log years", offset))
    for found in (term.predict(frame), named.predict(frame), given.predict(frame, offset)):
        np.testing.assert_allclose(found, wanted, rtol=1e-4)
    np.testing.assert_allclose(named.predict(frame[["x"]], 0), wanted / frame.years, rtol=1e-4)
    with pytest.raises(ValueError, match="needs one too"):
        given.predict(frame)
    with pytest.raises(ValueError, match="has an offset term"):
        term.predict(frame, offset)


def test_a_dot_leaves_out_the_columns_that_options_name(frame):
    result = fit("y ~ .", frame[["x", "y", "years"]], weights="years")
    assert result.feature_names == ("x",)
    np.testing.assert_allclose(result.coef, np.polyfit(frame.x, frame.y, 1, w=frame.years**0.5)[0])


@pytest.mark.parametrize("response", ["g", "C(g)"])
def test_labels_as_the_response(frame, response):
    result = fit(f"{response} ~ x", frame, "multinomial")
    plain = of.solve(of.Problem(frame[["x"]], frame.g, "multinomial"))
    assert list(result.classes) == ["north", "south", "west"]
    np.testing.assert_allclose(result.probabilities(frame), plain.probabilities(frame[["x"]]), 1e-4)


def test_several_responses_and_complex_columns(frame):
    assert fit("y + log(years) ~ x", frame).coef.shape == (1, 2)
    frame = frame.assign(z=frame.x + 1j * frame.years)
    np.testing.assert_allclose(fit("I(2j * z) ~ z", frame).coef, 2j)


def test_under_a_penalty_every_level_counts_and_a_term_is_a_group(frame):
    result = fit("y ~ x + g", frame, penalty=of.penalty("group", strength=0.1))
    X = np.c_[frame.x, pd.get_dummies(frame.g)]
    penalty = of.penalty("group", strength=0.1, groups=[0, 1, 1, 1])
    assert result.objective == pytest.approx(
        of.solve(of.Problem(X, frame.y, "squared", penalty)).objective
    )
    free = of.penalty("l1", strength=100, factors={"g": 0})
    assert list(fit("y ~ x + g", frame, penalty=free).coef != 0) == [False, True, True, True]


def test_polars_gives_the_same_fit(frame):
    order = ["west", "north", "south"]
    theirs = pl.DataFrame(
        {"y": frame.y.to_numpy(), "g": pl.Series(list(frame.g), dtype=pl.Enum(order))}
    )
    ours = fit("y ~ g", frame.astype({"g": pd.CategoricalDtype(order)}))
    np.testing.assert_allclose(fit("y ~ g", theirs).coef, ours.coef)
    np.testing.assert_allclose(ours.predict(theirs), ours.predict(frame))


def test_the_frame_is_not_changed(frame):
    before = frame.copy()
    fit("y ~ k + g", frame).predict(frame)
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        ("x + g", {}, "must have the form"),
        ("y ~ x | g", {}, "must have the form"),
        ("y ~ x +", {}, "in the formula 'y ~ x \\+'"),
        ("y / years ~ x", {}, r"inside I\(\.\.\.\)"),
        ("y ~ absent", {}, "absent"),
        ("y ~ log(years - 1)", {}, r"'log\(years - 1\)' is -inf at row"),
        ("y ~ holes", {}, "holes.*missing values"),
        ("y ~ C(gaps)", {}, "gaps.*missing values"),
        ("holes ~ x", {}, "y has NaN"),
        ("y ~ x", {"weights": "absent"}, "weights is 'absent'"),
        ("y ~ x", {"intercept": False}, "decides the intercept"),
        ("y ~ x", {"weights": pd.Series(1, range(100, 160))}, "another order"),
    ],
)
def test_faults_are_named(frame, formula, options, cause):
    frame = frame.assign(holes=frame.x.where(frame.x < 2), gaps=frame.g.where(frame.x < 2))
    with pytest.raises(ValueError, match=cause):
        fit(formula, frame, **options)


@pytest.mark.parametrize("term", ["g", "C(g):x"])
def test_an_unseen_level_is_named(frame, term):
    with pytest.raises(ValueError, match=r"did not see.*east"):
        fit(f"y ~ {term}", frame).predict(frame.assign(g="east"))


def test_an_ordinal_response_and_a_survival_time(frame):
    order = ["west", "north", "south"]
    assert list(fit(f"C(g, levels={order}) ~ x", frame, "ordinal").classes) == order
    frame = frame.assign(died=frame.g != "west")
    result = fit("y ~ .", frame[["y", "x", "died"]], "cox", data={"event": "died"})
    plain = of.solve(of.Problem(frame[["x"]], frame.y, "cox", data={"event": frame.died}))
    np.testing.assert_allclose(result.coef, plain.coef, rtol=1e-4)


def test_text_where_the_fit_had_numbers(frame):
    with pytest.raises(TypeError, match="'x' holds text"):
        fit("y ~ x", frame).predict(pd.DataFrame({"x": ["1.5", "2"]}))
