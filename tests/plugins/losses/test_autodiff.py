"""The `autodiff` loss, against closed forms and the built-in losses."""

import functools
import importlib
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import optframe as of

NAMESPACES = {"autograd": "autograd.numpy", "jax": "jax.numpy", "torch": "torch"}
ANY = of.Domain(complex=True, vector=True)
KINDS = {"real": (float, ()), "complex": (complex, ()), "vector": (float, (3,))}
KINDS["complex vector"] = complex, (2,)
every_kind = pytest.mark.parametrize(("dtype", "columns"), KINDS.values(), ids=KINDS)


@pytest.fixture(params=NAMESPACES)
def backend(request):
    pytest.importorskip(request.param)
    return request.param


def size(backend, r):
    """|r| as a user would write it: the chain rule gives 0/0 at zero."""
    xp = importlib.import_module(NAMESPACES[backend])
    squares = xp.real(r * xp.conj(r))
    return xp.sqrt(squares if r.ndim == 1 else xp.sum(squares, 1))


def huber(backend, p, y):
    xp, t = importlib.import_module(NAMESPACES[backend]), size(backend, p - y)
    return xp.where(t < 1, t**2 / 2, t - 0.5)


def make(backend, fn=huber, **params):
    fn = functools.partial(fn, backend)
    return of.loss("autodiff", fn=fn, backend=backend, **({"domain": ANY} | params))


def draw(seed, shape, dtype):
    real, imaginary = np.random.default_rng(seed).normal(size=(2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


@every_kind
def test_value_and_gradient_match_the_built_in_to_double_precision(backend, dtype, columns):
    p, y = draw(0, (20, *columns), dtype)[::-1], draw(1, (20, *columns), dtype)
    p[:2] = y[:2] = 0
    p[2:4] = y[2:4]
    p.flags.writeable = y.flags.writeable = False
    loss, built_in = make(backend), of.loss("huber", delta=1)
    for method in ("value", "gradient"):
        ours, expected = getattr(loss, method)(p, y), getattr(built_in, method)(p, y)
        np.testing.assert_allclose(ours, expected, rtol=1e-13, atol=1e-15, strict=True)


def test_the_gradient_is_d_re_plus_i_d_im(backend):
    xp = importlib.import_module(NAMESPACES[backend])
    loss = make(backend, lambda _, p, y: 2 * xp.real(p) + 3 * xp.imag(p))
    assert loss.gradient(np.array([1 + 1j]), np.array([0j])) == [2 + 3j]


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_single_precision_stays_single(backend, dtype):
    p, y = draw(0, (5,), dtype), draw(1, (5,), dtype)
    p[0] = y[0] = 0
    loss, expected = make(backend), of.loss("huber", delta=1).gradient(p, y)
    assert loss.value(p, y).dtype == np.float32
    np.testing.assert_allclose(loss.gradient(p, y), expected, atol=1e-6, strict=True)


@every_kind
def test_a_norm_at_zero_has_the_subgradient_zero(backend, dtype, columns):
    y = draw(0, (4, *columns), dtype)
    y[0], y[1] = 0, 1e9
    gradient = make(backend, lambda b, p, y: size(b, p - y)).gradient(y.copy(), y)
    np.testing.assert_array_equal(gradient, np.zeros_like(y))


@every_kind
@pytest.mark.parametrize("step", ["newton", "gd"])
def test_it_solves_like_the_built_in(backend, dtype, columns, step):
    X, y = draw(0, (40, 3), dtype), draw(1, (40, *columns), dtype)
    y[0] = 0  # a zero residual at the start
    result = of.solve(of.Problem(X, y, make(backend)), step=step)
    expected = of.solve(of.Problem(X, y, of.loss("huber", delta=1)))
    assert result.converged
    assert result.objective == pytest.approx(expected.objective, rel=1e-7)


def test_it_classifies_string_labels(backend):
    xp = importlib.import_module(NAMESPACES[backend])
    loss = make(backend, lambda _, p, y: xp.exp(-y * p), domain=of.Domain(target="binary"))
    result = of.solve(of.Problem([[0], [0], [0], [1], [1], [1]], list("baabba"), loss))
    assert result.coef == pytest.approx([np.log(2)], rel=1e-4)
    assert list(result.predict([[0], [1]])) == ["a", "b"]


def test_a_loss_that_is_not_convex_says_so():
    xp = pytest.importorskip("autograd.numpy")
    loss = of.loss("autodiff", fn=lambda p, y: xp.log1p((p - y) ** 2), convex=False)
    assert "stationary" in of.solve(of.Problem([[1], [2], [3]], [1, 2.5, 3], loss)).message


def test_it_obeys_the_laws(backend):
    from optframe.testing import check_loss

    check_loss(make(backend))


def test_threads_share_one_loss(backend):
    loss, built_in = make(backend), of.loss("huber", delta=1)
    pairs = [(draw(i, (50,), complex), draw(99, (50,), complex)) for i in range(40)]
    with ThreadPoolExecutor(4) as pool:
        gradients = list(pool.map(lambda pair: loss.gradient(*pair), pairs))
    np.testing.assert_allclose(gradients, [built_in.gradient(*pair) for pair in pairs], rtol=1e-13)


def test_it_pickles_after_use(backend):
    loss, p, y = make(backend, convex=False), draw(0, (5,), complex), draw(1, (5,), complex)
    gradient = loss.gradient(p, y)
    copy = pickle.loads(pickle.dumps(loss))
    assert (copy.backend, copy.domain, copy.convex) == (backend, ANY, False)
    np.testing.assert_array_equal(copy.gradient(p, y), gradient)


def test_jax_compiles_for_few_lengths_and_keeps_its_configuration():
    jax = pytest.importorskip("jax")
    traced, before = [], jax.config.jax_enable_x64

    def fn(p, y):
        traced.append(len(p))
        return (p - y) ** 2

    loss = of.loss("autodiff", fn=fn, backend="jax")
    for n in range(1, 1000, 7):
        np.testing.assert_array_equal(loss.gradient(np.ones(n), np.zeros(n)), np.full(n, 2))
    assert len(traced) <= 3
    assert jax.config.jax_enable_x64 == before


@pytest.mark.parametrize("mode", ["no_grad", "inference_mode"])
def test_torch_differentiates_whatever_the_callers_mode(mode):
    torch = pytest.importorskip("torch")
    with getattr(torch, mode)():
        assert make("torch").gradient(np.array([0.5]), np.zeros(1)) == [0.5]


@pytest.mark.parametrize("method", ["value", "gradient"])
@pytest.mark.parametrize(
    ("fn", "error", "message"),
    [
        (lambda _, p, y: (abs(p - y) ** 2).sum(), ValueError, "one value per row"),
        (lambda _, p, y: (p - y) ** 2, TypeError, "real values"),
    ],
)
def test_a_wrong_result_is_explained(backend, method, fn, error, message):
    with pytest.raises(error, match=message):
        getattr(make(backend, fn), method)(np.ones(3, complex), np.zeros(3, complex))


def test_lost_precision_is_refused():
    pytest.importorskip("autograd")
    loss = of.loss("autodiff", fn=lambda p, y: (p - y).astype(np.float32) ** 2)
    with pytest.raises(TypeError, match="double precision"):
        loss.value(np.ones(2), np.ones(2))


def test_another_librarys_function_gets_a_hint():
    pytest.importorskip("autograd")
    from scipy.special import spence

    loss = of.loss("autodiff", fn=lambda p, y: spence(p + y))
    with pytest.raises(TypeError, match=r"written with autograd\.numpy"):
        loss.gradient(np.ones(2), np.ones(2))


@pytest.mark.parametrize(
    ("params", "error", "message"),
    [
        ({}, TypeError, "needs fn"),
        ({"fn": "abs"}, TypeError, "fn must be a function"),
        ({"fn": max, "backend": "numpy"}, ValueError, "backend must be one of"),
        ({"fn": max, "domain": "complex"}, TypeError, "domain must be"),
        ({"fn": max, "convex": "no"}, TypeError, "convex must be"),
    ],
)
def test_bad_parameters_are_refused(params, error, message):
    with pytest.raises(error, match=message):
        of.loss("autodiff", **params)


@pytest.mark.parametrize("name", NAMESPACES)
def test_a_missing_backend_names_its_package(monkeypatch, name):
    monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(ImportError, match=f"pip install {name}"):
        of.loss("autodiff", fn=max, backend=name)


def test_declared_data_reach_the_function(backend):
    def spread(backend, p, y, width, kept):
        return kept * size(backend, p - y) ** 2 / width

    p, y, width = draw(0, (9,), float), draw(1, (9,), float), np.arange(1.0, 10)
    p[0], kept = y[0], np.arange(9) < 7
    loss = make(backend, spread, domain=of.Domain(data={"width": "positive", "kept": "flag"}))
    found = loss.gradient(p, y, width=width, kept=kept)
    np.testing.assert_allclose(found, 2 * kept * (p - y) / width, atol=1e-15)
