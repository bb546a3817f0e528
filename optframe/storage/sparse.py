"""SciPy's sparse matrices. At most a block of rows is ever dense."""

from typing import Any

import numpy as np
from scipy import sparse

from optframe.numerics.algebra import Array
from optframe.numerics.lazy import lazy
from optframe.storage import tuning
from optframe.storage.bordered import Border
from optframe.storage.matrix import Matrix, double


class Sparse(Matrix):
    """A sparse matrix of any format, held in double precision by rows or by columns."""

    is_sparse = True

    def __init__(
        self, matrix: Any, dtype: np.dtype[Any] | None = None, canonical: bool = False
    ) -> None:
        self.dtype = matrix.dtype if dtype is None else dtype
        # Widening comes first, so that duplicate entries of a small integer type cannot wrap.
        if matrix.dtype != double(matrix.dtype):
            # Repeated booleans are one True, as in SciPy's own `toarray`.
            matrix = matrix.tocoo(copy=matrix.dtype == bool)
            if matrix.dtype == bool:
                matrix.sum_duplicates()
            matrix = sparse.coo_array(
                (matrix.data.astype(double(matrix.dtype)), matrix.coords), shape=matrix.shape
            )
        self._stored = (sparse.csc_array if matrix.format == "csc" else sparse.csr_array)(matrix)
        if not (canonical or self._stored.has_canonical_format):
            self._stored = self._stored.copy()
            self._stored.sum_duplicates()
        self.shape = self._stored.shape

    @property
    def cost(self) -> float:
        (n, d), entries = self.shape, self._stored.nnz
        return float(tuning.SPARSE_ENTRY_COST * entries + tuning.SPARSE_ROW_COST * n + d)

    @property
    def gram_cost(self) -> float:
        return min(self._sparse_gram_cost, super().gram_cost)

    @property
    def has_entries(self) -> bool:
        return True  # without asking `gram_cost`, which takes a pass

    @lazy
    def _sparse_gram_cost(self) -> float:
        stored, (n, d) = self._stored, self.shape
        lengths = np.diff(stored.indptr) if stored.format == "csr" else np.bincount(stored.indices)
        products = tuning.SPARSE_PAIR_COST * np.square(lengths, dtype=float).sum()
        setup = tuning.SPARSE_GRAM_ENTRY_COST * (stored.nnz + n)
        return float(products + setup + tuning.GRAM_COLUMN_COST * d**2)

    @lazy
    def _csr(self) -> Any:
        return self._stored.tocsr()

    @lazy
    def _csc(self) -> Any:
        return self._stored.tocsc()

    @lazy
    def _transpose(self) -> Any:
        return self._stored.T

    def _with_entries(self, entries: Array) -> Any:
        stored = self._stored
        return type(stored)((entries, stored.indices, stored.indptr), shape=self.shape)

    @lazy
    def _squares(self) -> Any:
        return self._with_entries(np.abs(self._stored.data) ** 2)

    def _apply(self, W: Array) -> Array:
        return np.asarray(self._stored @ W)

    def _adjoint(self, U: Array) -> Array:
        return np.asarray(self._transpose @ U.conj()).conj()

    def block(self, rows: Array | slice) -> Array:
        return np.asarray(self._csr[rows].toarray())

    def rows(self, rows: Array) -> Matrix:
        return Sparse(self._csr[rows], self.dtype, canonical=True)

    def columns(self, columns: Array) -> Matrix:
        # Certificates ask for no columns at all, which is not worth a conversion.
        if len(columns):
            some = self._csc[:, columns]
        else:
            some = sparse.csc_array((self.shape[0], 0), dtype=self._stored.dtype)
        return Sparse(some, self.dtype, canonical=True)

    def scaled(self, factors: Array) -> Matrix:
        stored = self._stored
        by_rows = stored.format == "csr"
        entries = (
            factors.take(stored.indices) if by_rows else factors.repeat(np.diff(stored.indptr))
        )
        return Sparse(self._with_entries(entries * stored.data), self.dtype, canonical=True)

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
        cross = (self.column_sums(weights).conj() * centre).real
        return np.asarray(np.maximum(squares - 2 * cross + weights.sum() * np.abs(centre) ** 2, 0))

    def row_squares(self, weights: Array) -> Array:
        return np.asarray(self._squares @ weights)

    def structured_gram(
        self, weights: Array, centre: Array, rows: Array | None = None
    ) -> Array | None:
        if self._sparse_gram_cost >= super().gram_cost:
            return None
        X = self._csr if rows is None else self._csr[rows]
        # Columns that are more than half full form the border.
        full = np.flatnonzero(2 * np.bincount(X.indices, minlength=X.shape[1]) > X.shape[0])
        adjoint = X.T.conj(copy=False)
        entries = X.data * weights.repeat(np.diff(X.indptr))
        weighted = sparse.csr_array((entries, X.indices, X.indptr), shape=X.shape)
        border = Border.of(X[:, full].toarray(), centre[full], weights, adjoint)
        return border.around((adjoint.tocsr() @ weighted).toarray(), full, centre)

    def outer_gram(self, weights: Array, centre: Array) -> Array:
        scaled = self._csr @ sparse.diags_array(weights)
        cross = scaled @ centre.conj()
        gram: Array = (scaled @ self._transpose.conj()).toarray()
        gram += weights @ np.abs(centre) ** 2 - cross[:, None] - cross.conj()
        return gram

    def by_columns(self, factors: Array | None) -> Any:
        csc = self._csc
        entries = csc.data if factors is None else csc.data * factors.take(csc.indices)
        return sparse.csc_array((entries, csc.indices, csc.indptr), shape=self.shape)

    def as_sparse(self) -> Any:
        return self._csr
