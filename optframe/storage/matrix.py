"""The interface through which everything reaches X."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from operator import iadd
from typing import Any

import numpy as np

from optframe.numerics.algebra import Array, per_row
from optframe.storage import tuning


def double(dtype: Any) -> np.dtype[Any]:
    """Return the type in which data of this type are computed."""
    return np.dtype(np.complex128 if np.dtype(dtype).kind == "c" else np.float64)


def block_rows(d: int) -> int:
    """Return how many rows of d entries make a block."""
    return max(tuning.BLOCK_ENTRIES // max(d, 1), min(2 * d, tuning.SMALL_ENTRIES // max(d, 1)), 1)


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


def dense_gram_cost(n: int, d: int) -> float:
    """Return the cost of the weighted Gram matrix of n dense rows."""
    return n * d * (tuning.GRAM_COLUMN_COST + d / (2 * tuning.MULTIPLY_ADDS_PER_ENTRY))


@dataclass(frozen=True)
class Workers:
    """Other threads or processes that have a matrix's rows, and run the kernels sent to them."""

    bands: int
    """In how many separate parts they have the rows."""
    resident: bool
    """Whether the rows are in their memory, so that using a few costs less than moving a vector."""


class Matrix(ABC):
    """An n x d matrix. Products take and return double precision, whatever is stored.

    A solver chooses its route by the costs, which are counted in entries of a dense matrix in
    memory, read by a product with a vector.
    """

    shape: tuple[int, int]
    dtype: np.dtype[Any]
    """The stored type."""
    in_memory = True
    """Whether a subset of columns may be copied, which makes its products cheaper."""
    is_sparse = False
    """Whether most entries are zero, so that `as_sparse` is smaller than the rows' blocks."""
    real_linear = False
    """Whether it takes real arrays to complex ones, so that its adjoint takes real parts."""
    workers: Workers | None = None
    """Who runs the kernels of `reduce` and `piecewise`, unless it is the caller."""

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
        return Scaled(self, factors)

    @property
    def cost(self) -> float:
        """The cost of a product."""
        return self.shape[0] * self.shape[1]

    @property
    def read_cost(self) -> float:
        """The cost of fetching or converting the entries, which one `piecewise` pays only once."""
        return 0

    @property
    def gram_cost(self) -> float:
        """The cost of a weighted Gram matrix; infinite if every row would take a product."""
        return dense_gram_cost(*self.shape)

    @property
    def has_entries(self) -> bool:
        """Whether rows can be read, or X is known only through its products."""
        return self.gram_cost < math.inf

    @property
    def has_own_gram(self) -> bool:
        """Whether the Gram matrix is quicker than that of any copy of the entries would be."""
        return False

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
        columns = np.ascontiguousarray(V if V.ndim == 2 else V[:, None], np.complex128)
        parts = multiply(columns.view(float))
        return np.ascontiguousarray(parts).view(np.complex128).reshape(len(parts), *V.shape[1:])

    def _spans(self, rows: Array | None, size: int) -> Iterator[slice]:
        count = self.shape[0] if rows is None else len(rows)
        size = size or block_rows(self.shape[1])
        return (slice(first, first + size) for first in range(0, count, size))

    def blocks(self, rows: Array | None = None, size: int = 0) -> Iterator[tuple[slice, Array]]:
        """Yield each span of all rows, or of `rows`, with a block that lasts until the next."""
        for span in self._spans(rows, size):
            yield span, self.block(span if rows is None else rows[span])

    def reduce(self, kernel: Callable[..., Array], *per_row: Any, rows: Array | None = None) -> Any:
        """Sum `kernel(block, *parts)` over dense blocks of all rows, or of the sorted `rows`.

        Each of `per_row` has one item for each of those rows, and is sliced to match the block. The
        kernel's results may be written to.
        """
        parts = (kernel(block, *[v[span] for v in per_row]) for span, block in self.blocks(rows))
        return reduce(iadd, parts, next(parts, 0))

    def piecewise(self, kernel: Callable[..., Any], size: int, *per_row: Any) -> Any:
        """Sum `kernel(piece, *parts)` over matrices of consecutive rows that are cheap to read.

        The kernel runs where its piece is stored. A piece that has to be made has at most
        `size` rows. `per_row` is as for `reduce`.
        """
        return kernel(self, *per_row)

    def gram(self) -> Array:
        """Return `X^H X`."""
        n, d = self.shape
        gram = self.structured_gram(np.broadcast_to(1.0, n), np.zeros(d))
        return np.asarray(self.reduce(hermitian_gram) if gram is None else gram[:d, :d])

    def structured_gram(
        self, weights: Array, centre: Array, rows: Array | None = None
    ) -> Array | None:
        """Return the weighted Gram matrix of `[X - centre, 1]`, over all rows or over `rows`.

        None means that this storage knows no quicker way than to `reduce` dense blocks.
        """
        return None

    def column_sums(self, weights: Array) -> Array:
        """Return `weights @ X`."""
        return self.adjoint(weights).conj()

    def column_squares(self, weights: Array, centre: Array, rows: Array | None = None) -> Array:
        """Return `sum_i weights_i |x_ij - centre_j|^2` for each column."""
        squares = self.reduce(partial(_squared_deviations, centre), weights, rows=rows)
        return np.asarray(np.zeros(self.shape[1]) + squares)

    def measured_squares(
        self, weights: Array, centre: Array, most_products: float = math.inf
    ) -> Array | None:
        """Return `column_squares` exactly, if those are estimates and so many products will do."""
        return None

    def row_squares(self, weights: Array) -> Array:
        """Return `sum_j weights_j |x_ij|^2` for each row."""
        return np.concatenate([np.abs(block) ** 2 @ weights for _, block in self.blocks()])

    def outer_gram(self, weights: Array, centre: Array) -> Array:
        """Return the n x n matrix `(X - centre) diag(weights) (X - centre)^H`."""
        n, d = self.shape
        gram = np.zeros((n, n), double(self.dtype))
        width = max(tuning.SMALL_ENTRIES // n, 1)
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


def _squared_deviations(centre: Array, block: Array, weights: Array) -> Array:
    deviations = block - centre
    deviations *= deviations.conj()
    squares: Array = weights @ deviations.real
    return squares


@dataclass(eq=False)
class Scaled(Matrix):
    """`whole @ diag(factors)`. Entries are scaled before they are squared, lest they overflow."""

    _whole: Matrix
    _factors: Array

    def __post_init__(self) -> None:
        whole = self._whole
        self.shape, self.dtype = whole.shape, whole.dtype
        self.in_memory, self.workers = whole.in_memory, whole.workers

    @property
    def cost(self) -> float:
        return self._whole.cost

    @property
    def read_cost(self) -> float:
        return self._whole.read_cost

    def _apply(self, W: Array) -> Array:
        return self._whole.apply(W * per_row(self._factors, W))

    def _adjoint(self, U: Array) -> Array:
        product: Array = self._whole.adjoint(U) * per_row(self._factors, U)
        return product

    def block(self, rows: Array | slice) -> Array:
        return self._whole.block(rows) * self._factors

    def rows(self, rows: Array) -> Matrix:
        return self._whole.rows(rows).scaled(self._factors)

    def most_rows(self, rows: Array) -> Matrix:
        return self._whole.most_rows(rows).scaled(self._factors)

    def columns(self, columns: Array) -> Matrix:
        return self._whole.columns(columns).scaled(self._factors[columns])

    def shifted(self, shift: Array) -> Matrix:
        return self._whole.shifted(shift / self._factors).scaled(self._factors)

    def scaled(self, factors: Array) -> Matrix:
        return self._whole.scaled(self._factors * factors)

    def row_squares(self, weights: Array) -> Array:
        with np.errstate(over="ignore"):
            joint = weights * self._factors**2
        representable = (np.isfinite(joint) & ((joint > 0) | (weights == 0))).all()
        return self._whole.row_squares(joint) if representable else super().row_squares(weights)

    def reduce(self, kernel: Callable[..., Array], *per_row: Any, rows: Array | None = None) -> Any:
        return self._whole.reduce(partial(_on_block, kernel, self._factors), *per_row, rows=rows)

    def piecewise(self, kernel: Callable[..., Any], size: int, *per_row: Any) -> Any:
        return self._whole.piecewise(partial(_on_piece, kernel, self._factors), size, *per_row)


def _on_block(kernel: Callable[..., Array], factors: Array, block: Array, *parts: Any) -> Array:
    return kernel(block * factors, *parts)


def _on_piece(kernel: Callable[..., Any], factors: Array, piece: Matrix, *parts: Any) -> Any:
    return kernel(Scaled(piece, factors), *parts)
