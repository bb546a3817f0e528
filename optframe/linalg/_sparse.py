"""SciPy's sparse matrices. At most a block of rows is ever dense."""

from typing import Any

import numpy as np
from scipy import sparse

from optframe._algebra import Array
from optframe._lazy import lazy
from optframe.linalg._matrix import Matrix, double


class Sparse(Matrix):
    """A sparse matrix of any format, held by rows in double precision."""

    def __init__(self, matrix: Any, dtype: np.dtype[Any] | None = None) -> None:
        self.dtype = matrix.dtype if dtype is None else dtype
        # Widening comes first, so that duplicate entries of a small integer type cannot wrap.
        if matrix.dtype != double(matrix.dtype):
            matrix = matrix.tocoo()
            matrix = sparse.coo_array(
                (matrix.data.astype(double(matrix.dtype)), matrix.coords), shape=matrix.shape
            )
        self._csr = sparse.csr_array(matrix)
        if not self._csr.has_canonical_format:
            self._csr = self._csr.copy()
            self._csr.sum_duplicates()
        self.shape = self._csr.shape

    @property
    def cost(self) -> float:
        return float(5 * self._csr.nnz + 10 * self.shape[0] + self.shape[1])

    @lazy
    def _transpose(self) -> Any:
        return self._csr.T

    def _with_entries(self, entries: Array) -> Any:
        return sparse.csr_array((entries, self._csr.indices, self._csr.indptr), shape=self.shape)

    @lazy
    def _squares(self) -> Any:
        return self._with_entries(np.abs(self._csr.data) ** 2)

    def _apply(self, W: Array) -> Array:
        return np.asarray(self._csr @ W)

    def _adjoint(self, U: Array) -> Array:
        return np.asarray(self._transpose @ U.conj()).conj()

    def block(self, rows: Array | slice) -> Array:
        return np.asarray(self._csr[rows].toarray())

    def rows(self, rows: Array) -> Matrix:
        return Sparse(self._csr[rows], self.dtype)

    def columns(self, columns: Array) -> Matrix:
        return Sparse(self._csr[:, columns], self.dtype)

    def shifted(self, shift: Array) -> Matrix:
        # Only columns that are nearly constant get a shift, and those are dense already.
        ones = sparse.csr_array(np.ones((self.shape[0], 1)))
        return Sparse(self._csr - ones @ sparse.csr_array(shift[None]), self.dtype)

    def column_squares(self, weights: Array, centre: Array, rows: Array | None = None) -> Array:
        if rows is not None:
            return self.rows(rows).column_squares(weights, centre)
        squares: Array = self._squares.T @ weights
        if not centre.any():
            return squares
        cross = (self._adjoint(weights) * centre).real
        return np.asarray(np.maximum(squares - 2 * cross + weights.sum() * np.abs(centre) ** 2, 0))

    def row_squares(self, weights: Array) -> Array:
        return np.asarray(self._squares @ weights)

    def outer_gram(self, weights: Array, centre: Array) -> Array:
        scaled = self._with_entries(self._csr.data * weights[self._csr.indices])
        cross = scaled @ centre.conj()
        gram: Array = (scaled @ self._transpose.conj()).toarray()
        gram += weights @ np.abs(centre) ** 2 - cross[:, None] - cross.conj()
        return gram

    def as_sparse(self) -> Any:
        return self._csr
