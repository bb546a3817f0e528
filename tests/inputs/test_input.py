"""Bad input is refused with its cause, and good input in any form gives the same fit."""

from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import optframe as of

RNG = np.random.default_rng(0)
X = RNG.integers(0, 120, (30, 3)).astype(float)
Y = RNG.integers(1, 120, 30).astype(float)
CLASSES = np.arange(30) % 3
RIDGE = of.penalty("ridge", strength=0.1)
Refusal = (ValueError, TypeError)


def changed(array, place, value):
    array = np.array(array, np.result_type(array, np.asarray(value)))
    array[place] = value
    return array


def problem(**given):
    return of.Problem(**{"X": X, "y": Y, "loss": "squared", **given})


@pytest.mark.parametrize(
    "store", [np.asarray, np.asfortranarray, sparse.csr_array, sparse.coo_array]
)
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    ("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity"), (complex(0, np.nan), "NaN")]
)
def test_a_non_finite_entry_is_located(store, intercept, value, word):
    with pytest.raises(ValueError, match=f"{word}.*row 7, column 2"):
        problem(X=store(changed(X, (7, 2), value)), intercept=intercept, weights=np.arange(30))


BAD_DATA = {
    "NaN target": ({"y": changed(Y, 4, np.nan)}, "y has NaN.*row 4"),
    "infinite vector target": ({"y": changed(X, (4, 1), np.inf)}, "row 4, column 1"),
    "NaN weight": ({"weights": changed(Y, 4, np.nan)}, "weights.*row 4"),
    "NaN offset": ({"offset": changed(Y, 4, np.nan)}, "offset.*row 4"),
    "None entry": ({"X": changed(X, (4, 1), None)}, "row 4, column 1"),
    "masked X": ({"X": np.ma.masked_invalid(changed(X, (4, 1), np.nan))}, "masked.*row 4"),
    "masked y": ({"y": np.ma.array(Y, mask=np.arange(30) == 4)}, "masked.*row 4"),
    "short y": ({"y": Y[1:]}, "29.*30"),
    "short weights": ({"weights": Y[1:]}, "weights.*29"),
    "short offset": ({"offset": Y[1:]}, "offset.*29"),
    "column offset": ({"offset": Y[:, None]}, "offset.*shape"),
    "column weights": ({"weights": Y[:, None]}, "weights.*shape"),
    "1-D X": ({"X": Y}, "2-D"),
    "3-D X": ({"X": X[..., None]}, "2-D"),
    "3-D y": ({"y": X[..., None]}, "y must be"),
    "scalar y": ({"y": 1.0}, "y must be"),
    "no y": ({"y": None}, "y is None"),
    "no rows": ({"X": X[:0], "y": Y[:0]}, "empty"),
    "no outputs": ({"y": X[:, :0]}, "empty"),
    "ragged X": ({"X": [[1, 2], [3]], "y": [1, 2]}, "rectangular"),
    "text X": ({"X": X.astype(str)}, "text"),
    "text y": ({"y": Y.astype(str)}, "text"),
    "dates": ({"X": X.astype(int).astype("datetime64[D]")}, "datetime"),
    "negative weight": ({"weights": changed(Y, 4, -1)}, "negative.*row 4"),
    "zero weights": ({"weights": 0 * Y}, "all zero"),
    "complex weights": ({"weights": 1j * Y}, "weights.*real"),
    "complex offset": ({"offset": 1j * Y}, "offset.*complex"),
    "text intercept": ({"intercept": "no"}, "intercept"),
    "one class": ({"y": ["a"] * 30, "loss": "vda"}, "one class"),
    "one class left": ({"y": CLASSES, "weights": CLASSES == 0, "loss": "hinge"}, "one class"),
    "three classes": ({"y": CLASSES, "loss": "logistic"}, "two classes.*3.*multinomial"),
    "NaN label": ({"y": changed(CLASSES, 4, np.nan), "loss": "vda"}, "row 4"),
    "NaN among text": ({"y": ["a", "b"] * 14 + ["a", np.nan], "loss": "vda"}, "row 29"),
    "one-hot labels": ({"y": np.eye(3)[CLASSES], "loss": "multinomial"}, "labels"),
    "negative count": ({"y": changed(Y, 4, -1), "loss": "poisson"}, "non-negative.*row 4"),
    "zero gamma": ({"y": changed(Y, 4, 0), "loss": "gamma"}, "positive.*row 4"),
    "complex poisson": ({"X": 1j * X, "loss": "poisson"}, "Poisson.*real"),
    "complex quantile": ({"y": 1j * Y, "loss": of.loss("quantile", tau=0.5)}, "Quantile.*real"),
    "vector quantile": ({"y": X, "loss": of.loss("quantile", tau=0.5)}, "Quantile.*one target"),
    "complex box": ({"y": 1j * Y, "penalty": of.penalty("box", lower=0)}, "Box.*real"),
    "short factors": ({"penalty": of.penalty("l1", factors=[1, 2])}, "factors"),
    "short groups": ({"penalty": of.penalty("group", groups=[1, 2])}, "group"),
    "short bounds": ({"penalty": of.penalty("box", lower=[1, 2])}, "bound"),
    "narrow operator": ({"penalty": of.penalty("l1", operator=np.eye(2))}, "operator"),
    "misspelt loss": ({"loss": "sqared"}, "'squared'"),
    "misspelt penalty": ({"penalty": "rigde"}, "'ridge'"),
    "penalty as loss": ({"loss": RIDGE}, "[Ll]oss"),
    "number as penalty": ({"penalty": 0.1}, "[Pp]enalty"),
    "missing parameter": ({"loss": "epsilon_insensitive"}, "epsilon"),
}


@pytest.mark.parametrize(("given", "cause"), BAD_DATA.values(), ids=BAD_DATA)
def test_bad_data_are_refused_on_construction(given, cause):
    with pytest.raises(Refusal, match=cause):
        problem(**given)


@pytest.mark.parametrize("value", [-1, np.nan, "1", 1j, [1, 2]])
@pytest.mark.parametrize(
    ("build", "name", "parameter"),
    [
        (of.loss, "epsilon_insensitive", "epsilon"),
        (of.loss, "squared_epsilon_insensitive", "epsilon"),
        (of.loss, "vda", "epsilon"),
        (of.loss, "huber", "delta"),
        (of.loss, "quantile", "tau"),
        (of.loss, "cauchy", "scale"),
        (of.loss, "tukey", "scale"),
        (of.penalty, "ridge", "strength"),
        (of.penalty, "l1", "strength"),
        (of.penalty, "group", "strength"),
        (of.penalty, "mcp", "gamma"),
        (of.step, "gd", "rate"),
        (of.step, "newton", "rate"),
    ],
)
def test_bad_parameters_are_refused_by_name(build, name, parameter, value):
    with pytest.raises(Refusal, match=parameter):
        build(name, **{parameter: value})


@pytest.mark.parametrize("power", [0.5, np.nan])
def test_a_power_with_no_tweedie_distribution_is_refused(power):
    with pytest.raises(ValueError, match="power"):
        of.loss("tweedie", power=power)


@pytest.mark.parametrize("value", [-1, np.nan, "1"])
@pytest.mark.parametrize(
    "name", ["Optimal", "ObjectiveChange", "StepSize", "GradientNorm", "MaxIterations", "TimeLimit"]
)
def test_bad_limits_are_refused(name, value):
    with pytest.raises(Refusal, match="must be"):
        getattr(of.stop, name)(value)


class Bare(of.Loss):
    def value(self, p, y):
        return (p - y) ** 2

    def gradient(self, p, y):
        return 2 * (p - y)


class ValueOnly(of.Penalty):
    def value(self, W):
        return np.abs(W).sum()


@pytest.mark.parametrize(
    ("given", "options", "cause"),
    [
        ({}, {"step": "newtn"}, "'newton'"),
        ({}, {"stop": 100}, "[Cc]riterion"),
        ({"loss": Bare()}, {"step": "mm"}, "mm.*Bare.*newton"),
        ({"loss": "absolute"}, {"step": of.step("newton", rate=1)}, "Newton.*Absolute.*without"),
        ({"penalty": ValueOnly()}, {}, "Newton.*ValueOnly.*ridge"),
    ],
)
def test_a_run_that_cannot_work_is_refused_before_its_first_step(given, options, cause):
    with pytest.raises(Refusal, match=cause):
        of.solve(problem(**given), callback=pytest.fail, **options)


def test_a_measurement_is_not_taken_for_thousands_of_classes():
    with pytest.raises(ValueError, match=r"5000 distinct labels.*1000"):
        of.Problem(np.ones((5000, 2)), np.linspace(0, 1, 5000), "vda")


@pytest.mark.parametrize(
    ("new", "cause"), [(X[:, :2], "2 columns"), (changed(X, (3, 1), np.nan), "row 3, column 1")]
)
def test_predict_checks_its_input(new, cause):
    with pytest.raises(ValueError, match=cause):
        of.solve(problem()).predict(new)


FORMS = {
    "lists": np.ndarray.tolist,
    "tuples": lambda a: tuple(a.tolist()),
    "int8": lambda a: a.astype(np.int8),
    "uint8": lambda a: a.astype(np.uint8),
    "int64": lambda a: a.astype(np.int64),
    "big-endian": lambda a: a.astype(">f8"),
    "long double": lambda a: a.astype(np.longdouble),
    "objects": np.frompyfunc(Fraction, 1, 1),
    "Fortran order": np.asfortranarray,
    "strided": lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
    "reversed": lambda a: a[::-1].copy()[::-1],
    "read-only": lambda a: np.broadcast_to(a, a.shape),
    "nothing masked": np.ma.array,
}


@pytest.mark.parametrize("loss", ["squared", "poisson"])
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_data_as_users_hold_it(form, loss):
    data = {"X": X, "y": Y, "weights": Y[::-1], "offset": CLASSES * 1.0}
    clean = of.solve(problem(loss=loss, penalty=RIDGE, **data))
    held = {name: form(array) for name, array in data.items()}
    result = of.solve(problem(loss=loss, penalty=RIDGE, **held))
    assert_allclose(result.coef, clean.coef, rtol=1e-9)
    assert_allclose(result.predict(held["X"], held["offset"]), clean.predict(X, CLASSES), rtol=1e-9)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint8])
def test_small_integer_types_never_wrap(store, dtype):
    small = (X * (X > 60)).astype(dtype)
    expected = np.linalg.lstsq(np.c_[small.astype(float), np.ones(30)], Y)[0]
    assert_allclose(of.solve(problem(X=store(small))).coef, expected[:3], rtol=1e-9)


@pytest.mark.parametrize("loss", ["exponential", "hinge", "vda"])
@pytest.mark.parametrize(
    "names", [(0, 1), (False, True), ("no", "yes"), (b"a", b"b"), (-7.5, 2.0), np.uint8([3, 200])]
)
def test_the_later_of_any_two_labels_is_positive(loss, names):
    positive = X[:, 0] + Y > 120
    clean = of.solve(problem(y=np.where(positive, 1, -1), loss=loss, penalty=RIDGE))
    result = of.solve(problem(y=[names[int(p)] for p in positive], loss=loss, penalty=RIDGE))
    assert result.coef.ravel()[0] > 0
    assert_allclose(result.coef, clean.coef)
    assert list(result.predict(X)) == [names[int(p > 0)] for p in clean.predict(X)]


@pytest.mark.parametrize("step", ["newton", "gd", "mm"])
@pytest.mark.parametrize(
    ("x_type", "y_type", "joint"),
    [
        ("float32", "float32", "float32"),
        ("float32", "int64", "float32"),
        ("float32", "float64", "float64"),
        ("int8", "float32", "float64"),
        ("float32", "complex64", "complex64"),
        ("float64", "complex64", "complex128"),
        ("complex64", "float32", "complex64"),
        ("complex64", "float64", "complex128"),
    ],
)
def test_coefficients_have_the_joint_type(step, x_type, y_type, joint):
    result = of.solve(problem(X=X.astype(x_type), y=Y.astype(y_type), penalty=RIDGE), step)
    assert result.coef.dtype == result.intercept.dtype == joint
    assert result.objective == pytest.approx(of.solve(problem(penalty=RIDGE)).objective, rel=1e-5)


@pytest.mark.parametrize(
    ("y", "loss", "shape"),
    [
        (Y, "huber", ()),
        (X[:, :2] ** 2, "huber", (2,)),
        (Y[:, None], "poisson", (1,)),
        (Y > 60, "logistic", ()),
        (Y > 60, "vda", (1,)),
        (CLASSES * 1.0, "vda", (2,)),
        (CLASSES * 1.0, "multinomial", (3,)),
    ],
)
def test_shapes_follow_the_targets_and_labels_never_widen(y, loss, shape):
    result = of.solve(problem(X=X.astype(np.float32), y=y, loss=loss, penalty=RIDGE))
    assert result.coef.shape == (3, *shape)
    assert np.shape(result.intercept) == shape
    assert result.coef.dtype == (np.float64 if result.classes is None else np.float32)


@pytest.mark.parametrize("loss", ["squared", "absolute", "poisson", "vda", "multinomial"])
def test_a_weight_counts_copies_of_its_row(loss):
    counts = np.arange(30) % 4
    y = changed(CLASSES, 0, 9)  # a class that only a dropped row has
    weighted = of.solve(problem(y=y, loss=loss, penalty=RIDGE, weights=counts))
    copied = of.solve(of.Problem(X.repeat(counts, 0), y.repeat(counts), loss, RIDGE))
    assert weighted.coef.shape == copied.coef.shape
    assert weighted.objective == pytest.approx(copied.objective, rel=2e-8)


@pytest.mark.parametrize("step", ["newton", "gd", "mm"])
@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_the_callers_arrays_are_untouched(step, loss):
    given = {"X": X + 1e6, "y": Y.copy(), "weights": Y[::-1].copy(), "offset": Y / 7}
    start, factors = np.zeros(3), np.ones(3)
    arrays = [*given.values(), start, factors]
    before = [array.copy() for array in arrays]
    penalty = of.penalty("l1", strength=0.1, factors=factors)
    of.solve(
        problem(loss=loss, penalty=penalty, **given), step, of.stop.MaxIterations(5), start=start
    )
    for array, original in zip(arrays, before, strict=True):
        assert_array_equal(array, original)
        assert array.flags.writeable
