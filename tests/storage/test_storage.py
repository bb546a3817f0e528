"""How X is stored changes neither the answer nor the order of the memory needed."""

import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator

import optframe as of
from optframe.inputs.matrices import as_matrix
from tests.storage.test_matrix import normal

FORMATS = ["csr", "csc", "coo", "bsr", "lil", "dok", "dia"]
RIDGE, LASSO = of.penalty("ridge", strength=0.01), of.penalty("l1", strength=0.01)


def scattered(n, d, per_row, is_complex=False):
    """Return a sparse matrix with uncentred columns, and targets."""
    rng = np.random.default_rng(0)
    values = rng.uniform(0.5, 2, n * per_row) + (
        1j * rng.normal(size=n * per_row) if is_complex else 0
    )
    places = np.arange(n).repeat(per_row), rng.integers(d, size=n * per_row)
    X = sparse.csr_array((values, places), shape=(n, d))
    return X, X @ rng.normal(size=d) + rng.normal(size=n) + 3


def solve_measured(*arguments, **options):
    """Return the result, and the most memory held while building and solving the problem."""
    tracemalloc.start()
    try:
        return of.solve(of.Problem(*arguments, **options)), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def assert_same(stored, reference, y, loss, penalty, step="newton", **options):
    options |= {"intercept": True, "weights": np.arange(len(y)) % 4}
    result = of.solve(of.Problem(stored, y, loss, penalty, **options), step)
    expected = of.solve(of.Problem(reference, y, loss, penalty, **options))
    assert result.converged
    assert result.objective == pytest.approx(expected.objective, rel=1e-7)
    assert_allclose(result.decision(stored), reference @ result.coef + result.intercept, atol=1e-10)


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("is_complex", [False, True])
def test_every_sparse_format_matches_dense(form, kind, is_complex):
    X, y = scattered(50, 8, 2, is_complex)
    assert_same(getattr(sparse, f"{form}_{kind}")(X), X.toarray(), y, "huber", LASSO)


@pytest.mark.parametrize("form", FORMATS)
def test_no_sparse_format_is_densified(form):
    n, rng = 5000, np.random.default_rng(0)
    X = sparse.diags_array([rng.uniform(1, 2, n), np.ones(n - 1)], offsets=[0, 1], format=form)
    result, peak = solve_measured(
        X, rng.normal(size=n), "squared", of.penalty("ridge", strength=1e-3)
    )
    assert result.converged
    assert peak < 8 * n * n / 20


@pytest.mark.parametrize("loss", ["logistic", "hinge"])
@pytest.mark.parametrize("penalty", [RIDGE, of.penalty("l1", strength=5e-4)], ids=["ridge", "l1"])
def test_a_sparse_classifier_is_not_densified(loss, penalty):
    X, y = scattered(3000, 20_000, 5)
    result, peak = solve_measured(X, y > 3, loss, penalty)
    assert result.converged
    assert peak < 8 * 3000 * 20_000 / 10


def test_repeated_and_unsorted_entries_are_summed_and_left_alone():
    parts = np.array([1.0, 2, 3, 0, 4, 5]), np.array([1, 0, 1, 0, 1, 0]), np.array([0, 3, 5, 6])
    X = sparse.csr_array(tuple(part.copy() for part in parts), shape=(3, 2))
    result = of.solve(of.Problem(X, [1, 2, 4], "squared", LASSO))
    dense = of.solve(of.Problem([[2, 4], [0, 4], [5, 0]], [1, 2, 4], "squared", LASSO))
    assert_allclose(result.coef, dense.coef, atol=1e-6)
    for now, before in zip((X.data, X.indices, X.indptr), parts, strict=True):
        assert_array_equal(now, before)


def plain_operator(X):
    adjoint = X.conj().T
    return SimpleNamespace(shape=X.shape, dtype=X.dtype, matvec=X.dot, rmatvec=adjoint.dot)


def pylops_operator(X):
    return pytest.importorskip("pylops").MatrixMult(X, dtype=X.dtype)


each_operator = pytest.mark.parametrize("wrap", [aslinearoperator, plain_operator, pylops_operator])


@each_operator
@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize(("loss", "penalty"), [("squared", None), ("absolute", LASSO)], ids=str)
def test_a_small_operator_matches_dense(wrap, is_complex, loss, penalty):
    X, y = scattered(50, 8, 2, is_complex)
    assert_same(wrap(X), X.toarray(), y, loss, penalty)


@each_operator
@pytest.mark.parametrize("is_complex", [False, True])
def test_an_operator_too_large_to_tabulate_matches_sparse(wrap, is_complex):
    X, y = scattered(4000, 600, 4, is_complex)
    assert_same(wrap(X), X, y, "huber", RIDGE)


@pytest.mark.parametrize(
    ("loss", "penalty", "step"),
    [
        ("squared", None, "newton"),
        ("squared", LASSO, "newton"),
        ("squared", LASSO, "gd"),
        ("huber", RIDGE, "mm"),
        ("absolute", RIDGE, "newton"),
        ("logistic", RIDGE, "newton"),
        ("vda", RIDGE, "newton"),
    ],
)
def test_a_large_operator_takes_any_parts(loss, penalty, step):
    X, y = scattered(4000, 600, 4)
    y = {"logistic": y > 3, "vda": np.digitize(y, [2, 4])}.get(loss, y)
    assert_same(aslinearoperator(X), X, y, loss, penalty, step)


def test_a_partial_fourier_operator_recovers_a_sparse_signal_in_little_memory():
    rng, d = np.random.default_rng(0), 2**13
    seen, signal = rng.choice(d, d // 4, replace=False), np.zeros(d, complex)
    signal[rng.choice(d, 20, replace=False)] = np.exp(2j * np.pi * rng.random(20))

    def spread(u):
        spectrum = np.zeros(d, complex)
        spectrum[seen] = u
        return np.fft.ifft(spectrum, norm="ortho")

    A = LinearOperator(
        (len(seen), d), lambda w: np.fft.fft(w, norm="ortho")[seen], spread, dtype=complex
    )
    penalty = of.penalty("l1", strength=0.01 / d)
    result, peak = solve_measured(A, A @ signal, "squared", penalty, intercept=False)
    assert_array_equal(result.coef != 0, signal != 0)
    assert_allclose(result.coef, signal, atol=0.01)
    assert peak < 16 * len(seen) * d / 10


@pytest.mark.parametrize("n", [8, 4096])
@pytest.mark.parametrize(
    ("forward", "backward"),
    [
        (np.fft.fft, np.fft.ifft),
        (lambda w: 1j * w, lambda u: 1j * u),
        (np.cumsum, np.cumsum),
        (lambda w: w, lambda u: 1.001 * u),
    ],
    ids=["unnormalised", "not conjugated", "not transposed", "slightly scaled"],
)
def test_a_wrong_adjoint_is_refused(n, forward, backward):
    A = LinearOperator((n, n), forward, backward, dtype=complex)
    with pytest.raises(ValueError, match="adjoint"):
        of.Problem(A, np.ones(n), "squared", intercept=False)


@pytest.mark.parametrize(
    "A",
    [
        LinearOperator((3, 3), lambda w: w, dtype=float),
        SimpleNamespace(shape=(3, 3), dtype=float, matvec=lambda w: w),
    ],
)
def test_a_missing_adjoint_is_refused(A):
    with pytest.raises((TypeError, ValueError), match="rmatvec"):
        of.Problem(A, np.ones(3), "squared", intercept=False)


def test_with_an_operator_the_caller_must_decide_on_the_intercept():
    with pytest.raises(ValueError, match="intercept"):
        of.Problem(aslinearoperator(np.eye(3)), np.ones(3), "squared")


@pytest.mark.parametrize(
    ("loss", "penalty"),
    [
        ("squared", None),
        ("squared", RIDGE),
        ("squared", LASSO),
        ("logistic", RIDGE),
        ("vda", RIDGE),
    ],
    ids=str,
)
def test_a_wide_problem_makes_no_square_array(loss, penalty):
    X = np.random.default_rng(0).normal(size=(30, 10_000))
    y = np.arange(30) % (3 if loss == "vda" else 2)
    result, peak = solve_measured(X, y, loss, penalty)
    assert result.converged
    assert peak < 15 * X.nbytes


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("shape", [(), (3,)])
def test_the_adjoint_of_many_short_rows(shape, is_complex):
    rng = np.random.default_rng(0)
    X, U = normal(rng, (300_001, 8), is_complex), normal(rng, (300_001, *shape), is_complex)
    for V in (U, np.asfortranarray(U), np.broadcast_to(U[0], U.shape)):
        np.testing.assert_allclose(as_matrix(X).adjoint(V), X.conj().T @ V.copy(), 1e-9)


def test_a_misaligned_array_is_fitted_and_left_as_it_was():
    X = np.frombuffer(bytearray(8 * 2_400_000 + 1), offset=1).reshape(-1, 8)
    X[:] = before = np.random.default_rng(0).normal(size=X.shape)
    found = of.solve(of.Problem(X, before @ np.arange(8), "squared"))
    np.testing.assert_allclose(found.coef, np.arange(8), atol=1e-12)
    np.testing.assert_array_equal(X, before)
