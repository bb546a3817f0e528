"""Dense matrices: used in place when BLAS can read them, and block by block otherwise."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from optframe.numerics.algebra import Array, is_constant, repeated
from optframe.numerics.lazy import lazy
from optframe.storage import tuning
from optframe.storage.matrix import Matrix, block_rows, double, hermitian_gram

# Expanding a square may cancel four of its sixteen digits, and no more.
_LEAST_REMAINDER = 1e-4


def dense(array: Array, shift: Array | None = None) -> Matrix:
    """Wrap `array - shift` without ever copying a large array."""
    mapped = isinstance(array, np.memmap)
    array = np.asarray(array)
    ready = _is_ready(array, shift) and array.flags.forc
    if mapped or not (ready or array.size <= tuning.SMALL_ENTRIES):
        return Blockwise(array, shift, in_memory=not mapped)
    values = _as_double(array, shift)
    return Dense(values if values.flags.forc else np.ascontiguousarray(values), array.dtype)


def _is_ready(array: Array, shift: Array | None) -> bool:
    """Say whether BLAS can use the entries as they are. Those from a socket may be misaligned."""
    return array.dtype == double(array.dtype) and array.flags.aligned and shift is None


def _as_double(array: Array, shift: Array | None, out: Array | None = None) -> Array:
    if _is_ready(array, shift):
        return array
    out = np.empty_like(array, double(array.dtype)) if out is None else out
    out[...] = array
    if shift is not None:
        out -= shift
    return out


def times(block: Array, W: Array) -> Array:
    """Return `block @ W`."""
    # Several real outputs are stored by columns: NumPy is slow along short rows.
    product: Array = (W.T @ block.T).T if W.ndim == 2 and W.dtype.kind != "c" else block @ W
    return product


def adjoint_times(block: Array, U: Array) -> Array:
    """Return `block^H @ U` without copying the block."""
    U = U if all(U.strides) else U.copy()  # BLAS cannot take a broadcast number
    product: Array = (U.conj().T @ block).conj().T
    return product


class Dense(Matrix):
    """A contiguous array in double precision."""

    def __init__(self, array: Array, dtype: np.dtype[np.generic] | None = None) -> None:
        self._array = array
        self.shape = array.shape[0], array.shape[1]
        self.dtype = array.dtype if dtype is None else dtype

    def _apply(self, W: Array) -> Array:
        return times(self._array, W)

    def _adjoint(self, U: Array) -> Array:
        X, (n, d) = self._array, self.shape
        if d >= tuning.SHORT_ROW or self.cost <= tuning.SMALL_ENTRIES or not X.flags.c_contiguous:
            return adjoint_times(X, U)
        # BLAS would share each short row among its threads, so that all of them read all of X.
        size = block_rows(d) // tuning.STACKS_PER_BLOCK
        whole, tail = n - n % size, U.shape[1:]
        if U.ndim == 1 and not U.strides[0]:
            parts = adjoint_times(X[:whole].reshape(-1, size * d), U[: whole // size])
        else:
            stacks = U[:whole].conj().reshape(-1, size, U.size // n).transpose(0, 2, 1)
            parts = (stacks @ X[:whole].reshape(-1, size, d)).conj()
        total: Array = parts.reshape(-1, *tail, d).sum(axis=0).T
        return np.asarray(total + adjoint_times(X[whole:], U[whole:]))

    def gram(self) -> Array:
        in_place = self._array.flags.c_contiguous or self.dtype.kind != "c"
        return hermitian_gram(self._array) if in_place else super().gram()

    @lazy
    def _totals(self) -> Array:
        return super().column_sums(repeated(1.0, self.shape[0]))

    def column_sums(self, weights: Array) -> Array:
        return self._totals * weights[0] if is_constant(weights) else super().column_sums(weights)

    def column_squares(self, weights: Array, centre: Array, rows: Array | None = None) -> Array:
        if rows is not None or self.cost <= tuning.BLOCK_ENTRIES or not is_constant(weights):
            return super().column_squares(weights, centre, rows)
        # Expanding the square spares a centred copy, unless that would cancel too many digits.
        X, total = self._array, weights.sum()
        raw: Array = weights[0] * np.einsum("ij,ij->j", X.real, X.real)
        if X.dtype.kind == "c":
            raw += weights[0] * np.einsum("ij,ij->j", X.imag, X.imag)
        if not centre.any():
            return raw
        cross = (self.column_sums(weights).conj() * centre).real
        squares: Array = raw - 2 * cross + total * np.abs(centre) ** 2
        accurate = (squares >= _LEAST_REMAINDER * raw).all()
        return squares if accurate else super().column_squares(weights, centre)

    def block(self, rows: Array | slice) -> Array:
        if isinstance(rows, slice) or not self._array.flags.c_contiguous:
            return self._array[rows]
        return self._array.take(rows, axis=0)  # several times faster than indexing

    def rows(self, rows: Array) -> Matrix:
        return Dense(self.block(rows), self.dtype)

    def most_rows(self, rows: Array) -> Matrix:
        affordable = (
            len(rows) < tuning.COPIED_ROWS * self.shape[0] or self.cost <= tuning.SMALL_ENTRIES
        )
        return self.rows(rows) if affordable else _MostRows(self, rows)

    def columns(self, columns: Array) -> Matrix:
        array = self._array
        taken = array.take(columns, axis=1) if array.flags.c_contiguous else array[:, columns]
        return Dense(taken, self.dtype)

    def scaled(self, factors: Array) -> Matrix:
        if self.cost > tuning.SMALL_ENTRIES:
            return super().scaled(factors)
        return Dense(self._array * factors, self.dtype)

    def shifted(self, shift: Array) -> Matrix:
        matrix = dense(self._array, shift)
        matrix.dtype = self.dtype
        return matrix


class Blockwise(Matrix):
    """Some rows and columns of an array of any type or a memory map, read a block at a time."""

    def __init__(
        self,
        array: Array,
        shift: Array | None,
        rows: Array | None = None,
        columns: Array | None = None,
        *,
        in_memory: bool,
    ) -> None:
        self._array, self._shift, self._rows, self._columns = array, shift, rows, columns
        self.in_memory = in_memory
        self.dtype = array.dtype
        self.shape = (
            array.shape[0] if rows is None else len(rows),
            array.shape[1] if columns is None else len(columns),
        )

    @property
    def read_cost(self) -> float:
        return self.cost

    def _stored(self, rows: Array | slice) -> Array:
        rows = rows if self._rows is None else self._rows[rows]
        if self._columns is None:
            return self._array[rows]
        return self._array[rows if isinstance(rows, slice) else rows[:, None], self._columns]

    def block(self, rows: Array | slice) -> Array:
        return _as_double(self._stored(rows), self._shift)

    def blocks(self, rows: Array | None = None, size: int = 0) -> Iterator[tuple[slice, Array]]:
        # All conversions go to one buffer: fresh memory can cost more than the product itself.
        buffer = None
        if not (size or _is_ready(self._array, self._shift)):
            size = tuning.CONVERTED_ENTRIES // max(self.shape[1], 1) + 1
        for span in self._spans(rows, size):
            stored = self._stored(span if rows is None else rows[span])
            block = _as_double(
                stored, self._shift, None if buffer is None else buffer[: len(stored)]
            )
            buffer = buffer if block is stored else block
            yield span, block

    def _apply(self, W: Array) -> Array:
        return np.concatenate([times(block, W).T for _, block in self.blocks()], axis=-1).T

    def _adjoint(self, U: Array) -> Array:
        product: Array = self.reduce(adjoint_times, U)
        return product

    def piecewise(self, kernel: Callable[..., Any], size: int, *per_row: Any) -> Any:
        parts = (
            kernel(Dense(block, self.dtype), *(values[span] for values in per_row))
            for span, block in self.blocks(size=size)
        )
        return sum(parts, next(parts))

    def rows(self, rows: Array) -> Matrix:
        rows = rows if self._rows is None else self._rows[rows]
        return Blockwise(self._array, self._shift, rows, self._columns, in_memory=self.in_memory)

    def columns(self, columns: Array) -> Matrix:
        shift = None if self._shift is None else self._shift[columns]
        columns = columns if self._columns is None else self._columns[columns]
        if self.in_memory:
            array = self._array.take(columns, axis=1)
            return Blockwise(array, shift, self._rows, in_memory=True)
        return Blockwise(self._array, shift, self._rows, columns, in_memory=False)

    def shifted(self, shift: Array) -> Matrix:
        shift = shift if self._shift is None else shift + self._shift
        return Blockwise(self._array, shift, self._rows, self._columns, in_memory=self.in_memory)


class _MostRows(Blockwise):
    """Rows of a dense matrix, left in place. Products run over all rows, and ignore the others."""

    def __init__(self, whole: Dense, rows: Array) -> None:
        super().__init__(whole.block(slice(None)), None, rows, in_memory=True)
        self._whole, self._kept, self.dtype = whole, rows, whole.dtype

    @property
    def read_cost(self) -> float:
        return 0

    @np.errstate(all="ignore")
    def _apply(self, W: Array) -> Array:
        return self._whole.apply(W).T.take(self._kept, axis=-1).T

    @np.errstate(all="ignore")
    def _adjoint(self, U: Array) -> Array:
        spread = np.zeros((self._whole.shape[0], *U.shape[1:]), U.dtype)
        spread[self._kept] = U
        product = self._whole.adjoint(spread)
        return product if np.isfinite(product).all() else super()._adjoint(U)  # others may be NaN

    def columns(self, columns: Array) -> Matrix:
        return self._whole.columns(columns).rows(self._kept)
