"""The interface through which everything reaches X."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from optframe.numerics.algebra import Array

# Entries in a block of rows: small enough to stay in cache, large enough to keep BLAS busy.
BLOCK_ENTRIES = 2**16
# A matrix with no more entries than this may be copied in whatever form is fastest.
SMALL_ENTRIES = 2**21


def double(dtype: Any) -> np.dtype[Any]:
    """Return the type in which data of this type are computed."""
    return np.dtype(np.complex128 if np.dtype(dtype).kind == "c" else np.float64)


def block_rows(d: int) -> int:
    """Return how many rows of d entries make a block."""
    return max(BLOCK_ENTRIES // max(d, 1), min(2 * d, SMALL_ENTRIES // max(d, 1)), 1)


def hermitian_gram(Z: Array) -> Array:
    """Return `Z^H Z` through the real symmetric kernel, which costs half a general product."""
    gram: Array
    if Z.dtype.kind != "c":
        gram = Z.T @ Z
        return gram
    parts = np.ascontiguousarray(Z).view(Z.real.dtype)
    S = parts.T @ parts
    gram = S[::2, ::2] + S[1::2, 1::2] + 1j * (S[::2, 1::2] - S[1::2, ::2])
    return np.asarray(gram)


class Matrix(ABC):
    """An n x d matrix. Products take and return double precision, whatever is stored."""

    shape: tuple[int, int]
    dtype: np.dtype[Any]
    """The stored type."""
    has_entries = True
    """Whether `block` and `reduce` cost less than a product for each row."""
    in_memory = True
    """Whether a subset of columns may be copied, which makes its products cheaper."""
    is_sparse = False
    dear_to_read = False
    """Whether entries must be fetched or converted, so that two products should share a pass."""
    remote = False
    """Whether the kernels of `reduce` and `piecewise` may run in other threads or processes."""
    resident = False
    """Whether remote rows are in memory there, so that a few cost less than moving a vector."""
    _sums: tuple[Array, Array] | None = None

    @abstractmethod
    def _apply(self, W: Array) -> Array: ...

    @abstractmethod
    def _adjoint(self, U: Array) -> Array: ...

    @abstractmethod
    def block(self, rows: Array | slice) -> Array:
        """Return a few rows as a dense array in double precision, not to be written to."""

    @abstractmethod
    def rows(self, rows: Array) -> "Matrix":
        """Return the matrix of some rows, given in increasing order."""

    def most_rows(self, rows: Array) -> "Matrix":
        """Return `rows(rows)` for so many of them that a large matrix should not be copied."""
        return self.rows(rows)

    @abstractmethod
    def columns(self, columns: Array) -> "Matrix":
        """Return the matrix of some columns, given in increasing order."""

    @abstractmethod
    def shifted(self, shift: Array) -> "Matrix":
        """Return the matrix with `shift` taken from every row, entry by entry."""

    def scaled(self, factors: Array) -> "Matrix":
        """Return the matrix with each column multiplied by a positive number."""
        raise TypeError("standardize=True needs X as an array, a frame or a sparse matrix")

    @property
    def cost(self) -> float:
        """The cost of a product, counted in entries of a dense matrix."""
        return self.shape[0] * self.shape[1]

    @property
    def bands(self) -> int:
        """In how many separate places the rows are stored."""
        return 1

    def apply(self, W: Array) -> Array:
        """Return `X @ W`."""
        return self._product(self._apply, W)

    def adjoint(self, U: Array) -> Array:
        """Return `X^H @ U`."""
        return self._product(self._adjoint, U)

    def _product(self, multiply: Callable[[Array], Array], V: Array) -> Array:
        if V.dtype.kind != "c" or self.dtype.kind == "c":
            return multiply(V)
        # Multiplying both parts as real columns spares a complex copy of X.
        parts = multiply(np.ascontiguousarray(V, np.complex128).reshape(len(V), -1).view(float))
        return np.ascontiguousarray(parts).view(np.complex128).reshape(len(parts), *V.shape[1:])

    def _spans(self, rows: Array | None, size: int) -> Iterator[slice]:
        count, size = (
            self.shape[0] if rows is None else len(rows),
            size or block_rows(self.shape[1]),
        )
        return (slice(first, first + size) for first in range(0, count, size))

    def blocks(self, rows: Array | None = None, size: int = 0) -> Iterator[tuple[slice, Array]]:
        """Yield each span of all rows, or of `rows`, with a block that lasts until the next."""
        for span in self._spans(rows, size):
            yield span, self.block(span if rows is None else rows[span])

    def reduce(self, kernel: Callable[..., Array], *per_row: Any, rows: Array | None = None) -> Any:
        """Sum `kernel(block, *parts)` over dense blocks of all rows, or of the sorted `rows`.

        Each of `per_row` has one item for each of those rows, and is sliced to match the block.
        """
        total: Any = 0
        for span, block in self.blocks(rows):
            total += kernel(block, *(values[span] for values in per_row))
        return total

    def piecewise(self, kernel: Callable[..., Any], size: int, *per_row: Any) -> Any:
        """Sum `kernel(piece, *parts)` over matrices of consecutive rows that are cheap to read.

        The kernel runs where its piece is stored. A piece that has to be made has at most
        `size` rows. `per_row` is as for `reduce`.
        """
        return kernel(self, *per_row)

    def gram(self) -> Array:
        """Return `X^H X`."""
        gram: Array = self.reduce(hermitian_gram)
        return gram

    def structured_gram(
        self, weights: Array, centre: Array, rows: Array | None = None
    ) -> Array | None:
        """Return the weighted Gram matrix of `[X - centre, 1]`, over all rows or over `rows`.

        None means that this storage knows no quicker way than to `reduce` dense blocks.
        """
        return None

    def column_sums(self, weights: Array) -> Array:
        """Return `weights @ X`. The last answer is kept, as centring asks for it again."""
        if self._sums is None or self._sums[0] is not weights:
            self._sums = weights, self.adjoint(weights).conj()
        return self._sums[1]

    def column_squares(self, weights: Array, centre: Array, rows: Array | None = None) -> Array:
        """Return `sum_i weights_i |x_ij - centre_j|^2` for each column."""

        def kernel(block: Array, weights: Array) -> Array:
            deviation = block - centre
            squares: Array = weights @ (deviation * deviation.conj()).real
            return squares

        return np.asarray(np.zeros(self.shape[1]) + self.reduce(kernel, weights, rows=rows))

    def row_squares(self, weights: Array) -> Array:
        """Return `sum_j weights_j |x_ij|^2` for each row."""
        return np.concatenate([np.abs(block) ** 2 @ weights for _, block in self.blocks()])

    def outer_gram(self, weights: Array, centre: Array) -> Array:
        """Return the n x n matrix `(X - centre) diag(weights) (X - centre)^H`."""
        n, d = self.shape
        gram, width = np.zeros((n, n), double(self.dtype)), max(SMALL_ENTRIES // n, 1)
        for first in range(0, d, width):
            some = np.arange(first, min(first + width, d))
            part = self.columns(some).block(slice(None)) - centre[some]
            part *= np.sqrt(weights[some])
            gram += part @ part.conj().T
        return gram

    def by_columns(self, factors: Array | None) -> Any:
        """Return the rows times any `factors`, stored by columns and not to be written to."""
        whole = self.block(slice(None))
        return (
            np.asfortranarray(whole)
            if factors is None
            else np.multiply(whole, factors[:, None], order="F")
        )

    def as_sparse(self) -> Any:
        """Return the matrix as SciPy's CSR array if that is how it is stored, or else None."""
        return None
