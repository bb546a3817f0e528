"""Complex products of real coefficients."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from optframe.numerics.algebra import Array
from optframe.storage.dense import dense
from optframe.storage.matrix import Matrix
from optframe.storage.operator import Operator
from optframe.storage.sparse import Sparse


class RealLinear(Matrix):
    """A matrix that takes real arrays to complex ones, so that its adjoint is `Re(X^H U)`.

    Its `dtype` is that of the coefficients, while `block` gives complex rows.
    """

    real_linear = True
    in_memory = False  # the routes that copy columns take them for real

    def __init__(self, whole: Matrix, adjoint: Callable[[Array], Array] | None = None) -> None:
        """`adjoint` is any quicker way to the real part of `whole.adjoint`."""
        self._whole, self._backward, self.shape = whole, adjoint or whole.adjoint, whole.shape
        self.dtype = np.empty(0, whole.dtype).real.dtype

    @property
    def cost(self) -> float:
        return self._whole.cost

    @property
    def gram_cost(self) -> float:
        return self._whole.gram_cost

    def _product(self, multiply: Callable[[Array], Array], V: Array) -> Array:
        return multiply(V)

    def _apply(self, W: Array) -> Array:
        return self._whole.apply(W).astype(complex, copy=False)

    def _adjoint(self, U: Array) -> Array:
        return np.ascontiguousarray(self._backward(U).real)

    def block(self, rows: Array | slice) -> Array:
        return self._whole.block(rows).astype(complex, copy=False)

    def rows(self, rows: Array) -> Matrix:
        return RealLinear(self._whole.rows(rows))

    def columns(self, columns: Array) -> Matrix:
        return RealLinear(self._whole.columns(columns))

    def shifted(self, shift: Array) -> Matrix:
        return RealLinear(self._whole.shifted(shift))

    def scaled(self, factors: Array) -> Matrix:
        return RealLinear(self._whole.scaled(factors))

    def gram(self) -> Array:
        return self._whole.gram().real.copy()

    def column_squares(self, weights: Array, centre: Array, rows: Array | None = None) -> Array:
        return self._whole.column_squares(weights, centre, rows)

    def measured_squares(
        self, weights: Array, centre: Array, most_products: float = math.inf
    ) -> Array | None:
        return self._whole.measured_squares(weights, centre, most_products)

    def row_squares(self, weights: Array) -> Array:
        return self._whole.row_squares(weights)


def on_reals(matrix: Matrix) -> Matrix:
    """Return a matrix as one that takes real coefficients to complex products."""
    return matrix if matrix.real_linear else RealLinear(matrix)


def paired(V: Array) -> Array:
    """Return a complex array with each row's real part above its imaginary part."""
    return np.stack([V.real, V.imag], axis=1).reshape(-1, *V.shape[1:])


def unpaired(V: Array) -> Array:
    """Undo `paired`."""
    whole = np.empty(V[::2].shape, np.result_type(V, np.complex64))
    whole.real, whole.imag = V[::2], V[1::2]
    return whole


def paired_rows(matrix: Matrix) -> Matrix:
    """Return the real matrix that takes a real W to `paired(matrix @ W)`."""
    (n, d), stored = matrix.shape, matrix.as_sparse()
    if stored is not None:
        return Sparse(sparse.kron(stored.real, [[1], [0]]) + sparse.kron(stored.imag, [[0], [1]]))
    if matrix.has_entries:
        return dense(paired(matrix.block(slice(None))))
    real = on_reals(matrix)
    return Operator(
        (2 * n, d), real.dtype, lambda w: paired(real.apply(w)), lambda v: real.adjoint(unpaired(v))
    )


class Extension:
    """The complex matrix that agrees on real vectors with a user's real-linear operator.

    Such an operator, a real FFT for one, has `Re(X^H u)` as its `rmatvec`.
    """

    def __init__(self, operator: Any) -> None:
        self._operator, self.shape = operator, operator.shape
        self.dtype = np.result_type(operator.dtype, np.complex64)

    def _forward(self, w: Array) -> Array:
        return np.asarray(self._operator.matvec(w.astype(np.result_type(w, self._operator.dtype))))

    def _backward(self, u: Array) -> Array:
        return np.asarray(self._operator.rmatvec(u.astype(complex))).real.astype(float).ravel()

    def matvec(self, w: Array) -> Array:
        """Return `X @ w`, which takes one product if w is real."""
        image = self._forward(w.real)
        return image + 1j * self._forward(w.imag) if w.imag.any() else image

    def rmatvec(self, u: Array) -> Array:
        """Return `X^H @ u`."""
        return self._backward(u) + 1j * self._backward(-1j * u)

    def real_adjoint(self, U: Array) -> Array:
        """Return `Re(X^H @ U)`, in one product for each column."""
        return np.apply_along_axis(self._backward, 0, U)
