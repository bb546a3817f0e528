"""Laws that hold for any data, on all four dtypes."""

import warnings
from functools import cache
from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from scipy import sparse

import optframe as of
from benchmarks import conic

DTYPES = [np.float32, np.float64, np.complex64, np.complex128]
LOSSES = {
    "squared": {},
    "exponential": {},
    "epsilon_insensitive": {"epsilon": 0.5},
    "vda": {},
    "absolute": {},
    "huber": {"delta": 0.7},
    "squared_epsilon_insensitive": {"epsilon": 0.5},
    "quantile": {"tau": 0.3},
    "logistic": {},
    "hinge": {},
    "squared_hinge": {},
    "multinomial": {},
    "poisson": {},
    "gamma": {},
    "tweedie": {"power": 1.5},
    "cauchy": {"scale": 1.5},
    "tukey": {"scale": 3.0},
}


def make(name):
    return of.loss(name, **LOSSES[name])


CONVEX = [name for name in LOSSES if make(name).convex]
seeds = st.integers(0, 2**32 - 1)
each_dtype = pytest.mark.parametrize("dtype", DTYPES)


def examples(count):
    return settings(max_examples=count, derandomize=True, deadline=None, database=None)


def is_complex(dtype):
    return np.dtype(dtype).kind == "c"


def losses_for(dtype, names=LOSSES):
    return st.sampled_from([n for n in names if make(n).domain.complex or not is_complex(dtype)])


def normal(rng, shape, dtype):
    imaginary = 1j * rng.normal(size=shape) if is_complex(dtype) else 0
    return (rng.normal(size=shape) + imaginary).astype(dtype)


def dataset(name, dtype, seed, n=24, d=3):
    """Return X, y and weights. Every row has a twin of another class, so nothing separates."""
    rng, domain = np.random.default_rng(seed), make(name).domain
    X = np.tile(normal(rng, (n // 2, d), dtype) + dtype(0.5), (2, 1))
    if domain.labelled:
        count = 2 if domain.target == "binary" else 3
        y = np.r_[np.arange(n // 2), np.arange(n // 2) + 1] % count
    elif domain.target == "numbers":
        outputs = (2,) if domain.vector and seed % 2 else ()
        y = X @ normal(rng, (d, *outputs), dtype) + normal(rng, (n, *outputs), dtype)
    else:
        y = rng.gamma(2, size=n).astype(dtype)
    return X, y, rng.uniform(0.2, 2, n)


def rows(name, dtype, seed):
    """Return a loss with predictions and coded targets, and a generator for more."""
    X, y, _ = dataset(name, dtype, seed)
    y, rng = of.Problem(X, y, make(name)).y, np.random.default_rng(seed)
    y = y.astype(dtype if y.dtype.kind == "c" else np.finfo(dtype).dtype)
    return make(name), normal(rng, y.shape, dtype), y, rng


@st.composite
def vectors(draw, dtype):
    """Draw two vectors of one length, and a scalar."""
    real, n = np.finfo(dtype).dtype, draw(st.integers(1, 12))
    parts = draw(arrays(real, (2, 2 * n + 1), elements=st.integers(-(10**6), 10**6))) / 1024
    values = (parts[0] + 1j * parts[1] if is_complex(dtype) else parts[0]).astype(dtype)
    return values[:n], values[n:-1], values[-1]


@each_dtype
@examples(40)
@given(data=st.data())
def test_the_inner_product(dtype, data):
    a, b, c = data.draw(vectors(dtype))
    tol = 50 * np.finfo(dtype).eps * of.norm(a) * of.norm(b)
    assert abs(of.inner(a, b) - (a * b.conj()).sum()) <= tol
    assert abs(of.inner(a, b) - np.conj(of.inner(b, a))) <= tol
    assert abs(of.inner(c * a, b) - c * of.inner(a, b)) <= tol * abs(c)
    assert abs(of.inner(a, c * b) - np.conj(c) * of.inner(a, b)) <= tol * abs(c)
    assert abs(of.inner(a, b)) <= of.norm(a) * of.norm(b) + tol


@each_dtype
@examples(40)
@given(data=st.data())
def test_the_norm(dtype, data):
    (a, _, c), tol = data.draw(vectors(dtype)), 50 * np.finfo(dtype).eps
    assert np.isrealobj(of.norm(a))
    assert_allclose(of.norm(c * a), abs(c) * of.norm(a), rtol=tol)
    assert_allclose(of.norm(a), np.sqrt((np.r_[a.real, a.imag] ** 2).sum()), rtol=tol)


@each_dtype
@examples(25)
@given(seed=seeds, store=st.sampled_from([np.asarray, sparse.csr_array]), intercept=st.booleans())
def test_the_adjoint(dtype, seed, store, intercept):
    X, y, weights = dataset("squared", dtype, seed)
    problem = of.Problem(store(X), y, "squared", intercept=intercept, weights=weights)
    rng, zeros = np.random.default_rng(seed), problem.zeros()
    theta, u = normal(rng, zeros.shape, zeros.dtype), normal(rng, y.shape, zeros.dtype)
    image, point = problem.design.apply(theta), of.Point(problem, theta)
    assert_allclose(image, X @ point.coef + point.intercept, atol=1e-12)
    assert_allclose(np.vdot(u, image), np.vdot(problem.design.adjoint(u), theta), atol=1e-11)


@each_dtype
@examples(100)
@given(data=st.data(), seed=seeds, reach=st.sampled_from([1e-3, 0.1, 1, 5]))
def test_a_majorizer_lies_above_its_loss_and_touches_it(dtype, data, seed, reach):
    loss, p, y, rng = rows(data.draw(losses_for(dtype)), dtype, seed)
    bound, tol = loss.majorizer().majorize(p, y), 200 * np.finfo(dtype).eps
    q = p + reach * normal(rng, p.shape, dtype)
    assert_allclose(bound(p), loss.value(p, y), rtol=tol, atol=tol)
    assert (bound(q) >= loss.value(q, y) * (1 - tol) - tol).all()


@each_dtype
@examples(100)
@given(data=st.data(), seed=seeds)
def test_gradients_in_real_and_imaginary_directions(dtype, data, seed):
    loss, p, y, rng = rows(data.draw(losses_for(dtype)), dtype, seed)
    gradient, h = loss.gradient(p, y), 1e-7
    p, y = (v.astype(np.result_type(v, float)) for v in (p, y))
    for unit in (1, 1j) if is_complex(dtype) else (1,):
        d = unit * rng.normal(size=p.shape)
        slope = (loss.value(p + h * d, y) - loss.value(p - h * d, y)) / (2 * h)
        expected = (d.conj() * gradient).real.reshape(len(p), -1).sum(axis=1)
        assert_allclose(expected, slope, rtol=1e-4, atol=1e-4)


@each_dtype
@examples(30)
@given(
    data=st.data(),
    seed=seeds,
    accelerate=st.booleans(),
    penalty=st.sampled_from([None, "ridge", "l1", "group", "mcp"]),
)
def test_monotone_rules_never_propose_a_rise(dtype, data, seed, accelerate, penalty):
    name, rule = data.draw(losses_for(dtype)), of.step("mm", accelerate=accelerate)
    X, y, weights = dataset(name, dtype, seed)
    penalty = penalty and of.penalty(penalty, strength=0.03)
    problem = of.Problem(X, y, make(name), penalty, weights=weights)
    start = problem.point(normal(np.random.default_rng(seed), problem.coef_shape, dtype) / 3)
    with np.errstate(all="ignore"):
        values = [point.objective for point in [start, *islice(rule.steps(problem, start), 10)]]
    assert rule.monotone
    assert np.diff(values).max() <= 1e-12 * values[0]
    assert values[-1] < values[0] or not (start.force or penalty)  # Tukey's may start on its flat


@pytest.mark.parametrize("seed", [3, 8, 11])
def test_mm_descends_where_fewer_rows_bend_than_there_are_coefficients(seed):
    X, y, weights = dataset("tukey", np.complex128, seed)
    problem = of.Problem(X, y, make("tukey"), weights=weights)
    start = problem.point(normal(np.random.default_rng(seed), problem.coef_shape, X.dtype) / 3)
    values = [p.objective for p in islice(of.step("mm", accelerate=False).steps(problem, start), 9)]
    assert np.diff([start.objective, *values]).max() <= 1e-12


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@examples(10)
@given(seed=seeds, name=st.sampled_from(["squared", "exponential", "logistic", "hinge"]))
def test_a_complex_problem_equals_its_real_form_of_twice_the_size(dtype, seed, name):
    X, y, _ = dataset(name, dtype, 2 * seed)
    # A margin sees only Re p; a squared modulus sees twice the rows, which halves their mean.
    real_X, real_y, strength = np.c_[X.real, -X.imag], y, 0.1
    if name == "squared":
        real_X, real_y = np.r_[real_X, np.c_[X.imag, X.real]], np.r_[y.real, y.imag]
        strength /= 2
    whole, real = (
        of.solve(
            of.Problem(A, b, name, of.penalty("ridge", strength=s), intercept=False),
            stop=of.stop.Optimal(1e-12),
        )
        for A, b, s in ((X, y, 0.1), (real_X, real_y, strength))
    )
    assert whole.coef.dtype == dtype
    assert_allclose(np.r_[whole.coef.real, whole.coef.imag], real.coef, atol=1e-5)


@st.composite
def solved_problems(draw, dtype, penalties):
    name, penalty = draw(losses_for(dtype, CONVEX)), draw(st.sampled_from(penalties))
    return solved(name, penalty, dtype, draw(st.integers(0, 99)), draw(st.booleans()))


@cache
def solved(name, penalty, dtype, seed, intercept):
    """Return a problem and Clarabel's objective, which is no lower than the optimum."""
    X, y, weights = dataset(name, dtype, seed)
    terms, given = [(penalty, {"strength": 0.03})] if penalty else [], {"weights": weights}
    wide = (v.astype(np.result_type(v, float)) for v in (X, y))
    optimum = conic.solve(*wide, (name, LOSSES[name]), terms, intercept=intercept, **given)[0]
    penalty = penalty and of.penalty(penalty, strength=0.03)
    return of.Problem(X, y, make(name), penalty, intercept=intercept, **given), optimum


def rules(problem):
    textbook = [of.step("gd", rate=0.02), of.step("mm", accelerate=False)]
    return ["newton", "gd", "mm", *textbook, *[of.step("newton", rate=0.5)] * problem.loss.smooth]


@each_dtype
@examples(10)
@given(data=st.data())
def test_the_gap_is_never_below_the_true_suboptimality(dtype, data):
    problem, optimum = data.draw(solved_problems(dtype, ["ridge", "l1", "group"]))
    for rule in rules(problem):
        for state in islice(of.iterate(problem, rule), 15):
            assert state.gap >= state.objective - optimum * (1 + 1e-12), (rule, state)


@each_dtype
@examples(10)
@given(data=st.data(), cap=st.sampled_from([1, 3, 10, 40]))
def test_converged_is_never_true_away_from_the_optimum(dtype, data, cap):
    problem, optimum = data.draw(solved_problems(dtype, [None, None, "ridge", "l1"]))
    tol = 1e-5 if np.finfo(dtype).bits == 32 else 1e-8
    stop = of.stop.MaxIterations(cap) | of.stop.ObjectiveChange(1e-7)
    with warnings.catch_warnings(action="ignore", category=of.ConvergenceWarning):
        results = [of.solve(problem, rule, stop) for rule in rules(problem)]
    for result in [of.solve(problem), *results]:
        # A residual is on the objective's scale but is not a bound.
        allowed = tol * (10 if result.gap is None else 1.01)
        assert not result.converged or result.objective <= optimum * (1 + allowed) + 1e-12
