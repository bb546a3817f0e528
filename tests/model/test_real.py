"""Real coefficients for complex data, and operators that are not SciPy's."""

import numpy as np
import pytest
from scipy import optimize, sparse
from scipy.sparse.linalg import LinearOperator

import optframe as of
from tests.signal_sweep import normal

RNG = np.random.default_rng(0)
X, Y = normal(RNG, (30, 5), True), normal(RNG, 30, True)


def stacked(a):
    return np.concatenate([a.real, a.imag])


@pytest.mark.parametrize("matrix", [X, X.real, sparse.csr_array(X), X + 1e6 * np.eye(5)[0]])
def test_least_squares_is_that_of_the_stacked_parts(matrix):
    result = of.solve(of.Problem(matrix, Y, "squared", real=True))
    whole = np.c_[matrix @ np.eye(5), np.ones(30)]
    exact = np.linalg.lstsq(stacked(whole), stacked(Y), 0)[0]
    assert result.converged
    assert result.coef.dtype == float
    np.testing.assert_allclose(np.append(result.coef, result.intercept), exact, rtol=1e-6)


def test_bounds_apply():
    positive = of.penalty("box", lower=0)
    result = of.solve(of.Problem(X, Y, "squared", positive, intercept=False, real=True))
    np.testing.assert_allclose(result.coef, optimize.nnls(stacked(X), stacked(Y))[0], atol=1e-6)


def test_single_precision_stays_single():
    problem = of.Problem(X.astype("F"), Y.astype("F"), "squared", real=True)
    assert of.solve(problem).coef.dtype == np.float32


def test_a_loss_of_real_predictions_is_refused():
    with pytest.raises(TypeError, match="real only"):
        of.Problem(X, Y.real, "quantile", real=True)


def real_fft(size):
    """Return an isometry from real signals of odd length to half of their spectra."""
    gains = np.sqrt(1.0 + (np.arange(size // 2 + 1) > 0))
    return LinearOperator(
        (len(gains), size),
        lambda w: gains * np.fft.rfft(w.real, norm="ortho"),
        lambda u: np.fft.irfft(u / gains, size, norm="ortho"),
        dtype=complex,
    )


@pytest.mark.parametrize("size", [15, 2101])
def test_a_real_fft_needs_the_option_and_then_works(size):
    F, signal = real_fft(size), np.random.default_rng(0).normal(size=size)
    with pytest.raises(ValueError, match="real=True"):
        of.Problem(F, F @ signal, "squared", intercept=False)
    positive = of.penalty("box", lower=0)
    result = of.solve(of.Problem(F, F @ signal, "squared", positive, intercept=False, real=True))
    np.testing.assert_allclose(result.coef, signal.clip(0), atol=1e-6)
    np.testing.assert_allclose(result.predict(F), F @ result.coef, atol=1e-12)


def test_a_wrong_adjoint_is_not_taken_for_a_real_one():
    wrong = LinearOperator(X.shape, lambda w: X @ w, lambda u: X.T @ u, dtype=complex)
    with pytest.raises(ValueError, match="not the adjoint"):
        of.Problem(wrong, Y, "squared", intercept=False, real=True)


def test_a_real_signal_may_be_sparse_in_its_spectrum():
    F, y = real_fft(15), np.random.default_rng(0).normal(size=15)
    sparse_spectrum = of.penalty("l1", strength=2 / 15, operator=F)
    result = of.solve(of.Problem(np.eye(15), y, "squared", sparse_spectrum, intercept=False))
    shrunk = F @ y * np.maximum(1 - 1 / np.abs(F @ y), 0)
    np.testing.assert_allclose(result.coef, F.rmatvec(shrunk), atol=1e-4)


class Linop:
    """What optframe reads of SigPy's operators: shapes, a call on arrays, and the adjoint."""

    def __init__(self, matrix, ishape, oshape):
        self.matrix, self.ishape, self.oshape = matrix, ishape, oshape

    def __call__(self, array):
        assert list(array.shape) == self.ishape
        return (self.matrix @ array.ravel()).reshape(self.oshape)

    @property
    def H(self):
        return Linop(self.matrix.conj().T, self.oshape, self.ishape)


def test_an_operator_between_arrays_is_flattened():
    problem = of.Problem(Linop(X[:, :4], [2, 2], [5, 6]), Y, "squared", intercept=False)
    np.testing.assert_allclose(of.solve(problem).coef, np.linalg.lstsq(X[:, :4], Y)[0])
