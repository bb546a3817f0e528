"""Dask arrays. Each pass is one job per band of rows, and only its result comes back."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from optframe.numerics.algebra import Array, is_constant
from optframe.numerics.lazy import lazy
from optframe.storage import tuning
from optframe.storage.chunks import Chunks, sent_once
from optframe.storage.cluster import Jobs, add
from optframe.storage.dense import Blockwise, dense
from optframe.storage.matrix import Matrix, Workers, double
from optframe.storage.sparse import Sparse


def is_dask(X: Any) -> bool:
    """Say whether X is a Dask array or frame, without importing Dask."""
    return hasattr(type(X), "numblocks") or hasattr(type(X), "to_dask_array")


def as_dask_array(X: Any, name: str) -> Any:
    """Return a Dask array or frame as a Dask array of numbers, computing nothing."""
    if hasattr(X, "to_dask_array"):
        types = dict(X.dtypes.items()) if X.ndim == 2 else {X.name: X.dtype}
        for label, dtype in types.items():
            if dtype.kind not in "biufc":
                raise TypeError(
                    f"column {label!r} of {name} must hold numbers, but holds {dtype}. In a Dask"
                    " frame, turn levels into columns with dask.dataframe.get_dummies"
                )
        joint = np.result_type(bool, *(getattr(t, "numpy_dtype", t) for t in types.values()))
        X = X.astype(joint if joint.kind in "fc" else np.float64).to_dask_array()
    if X.dtype.kind not in "biufc":
        raise TypeError(f"{name} must hold numbers, but holds values of type {X.dtype}")
    return X


def measured(array: Any) -> Any:
    """Return the array with the size of every chunk known, which may take a pass."""
    # `compute_chunk_sizes` works in place, and the array is the caller's.
    return array.copy().compute_chunk_sizes() if np.isnan(array.size) else array


def gathered(values: Any) -> Any:
    """Return a Dask array as a NumPy one, with any mask that it has. Leave anything else be."""
    if not hasattr(type(values), "numblocks"):
        return values
    if values.ndim != 1:
        return values.compute()
    jobs: Jobs = dict.fromkeys(range(values.npartitions), np.asanyarray)
    parts = Chunks(values).run(jobs, summed=False)  # quicker than joining them on a worker
    return (np.ma if any(map(np.ma.is_masked, parts)) else np).concatenate(parts)


def joined(pieces: Sequence[Any]) -> Any:
    """Return one chunk of rows from its chunks of columns."""
    if sparse.issparse(pieces[0]):
        return sparse.hstack(pieces, format="csr")
    pieces = [(p * 1.0).filled(np.nan) if np.ma.is_masked(p) else p for p in pieces]
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces, axis=1)


def band_matrix(values: Any) -> Matrix:
    """Wrap a chunk so that selecting from it or widening it never makes a second one."""
    if sparse.issparse(values):
        return Sparse(values)
    return Blockwise(np.asarray(values), None, in_memory=False)


@dataclass(frozen=True, eq=False)
class _Job:
    """What a worker does with one chunk: select from it, and call a method of `Matrix`."""

    method: str
    arguments: tuple[Any, ...]
    per_row: tuple[Any, ...]
    """Further arguments with an item for each row, or one number that stands for them all."""
    shape: tuple[int, int]
    rows: Array | None
    columns: Array | None
    shift: Array | None

    def __call__(self, *pieces: Any) -> Any:
        values = joined(pieces)
        if values.shape != self.shape:
            raise ValueError(f"a chunk of X has shape {values.shape}, but Dask says {self.shape}")
        matrix = band_matrix(values)
        matrix = matrix if self.rows is None else matrix.rows(self.rows)
        matrix = matrix if self.columns is None else matrix.columns(self.columns)
        matrix = matrix if self.shift is None else matrix.shifted(self.shift)
        n = matrix.shape[0]
        per_row = (np.broadcast_to(v, n) if np.isscalar(v) else v for v in self.per_row)
        with np.errstate(all="ignore"):
            return getattr(matrix, self.method)(*self.arguments, *per_row)


def _compact(values: Any) -> Any:
    """Return the one number that a vector repeats, as equal weights do, or else the values."""
    vector = isinstance(values, np.ndarray) and values.ndim == 1
    return values[0] if vector and is_constant(values) else values


@dataclass(eq=False)
class Chunked(Matrix):
    """Some rows and columns of a Dask array, less a shift."""

    _chunks: Chunks
    _rows: Array | None = None
    _columns: Array | None = None
    _shift: Array | None = None

    in_memory = False

    @classmethod
    def of(cls, array: Any) -> "Chunked":
        """Wrap a 2-D Dask array whose chunks have known sizes."""
        return cls(Chunks(sent_once(array)))

    def __post_init__(self) -> None:
        n, d = self._chunks.array.shape
        self.dtype = self._chunks.array.dtype
        self.shape = (
            int(n) if self._rows is None else len(self._rows),
            int(d) if self._columns is None else len(self._columns),
        )
        self.workers = Workers(len(self._shares), self._chunks.persisted)

    @property
    def cost(self) -> float:
        return float(self._chunks.array.size + self.read_cost)

    @property
    def read_cost(self) -> float:
        array = self._chunks.array
        each = 0 if self._chunks.persisted else tuning.READ_COST
        return float(each * array.size + tuning.TASK_COST * array.npartitions)

    @lazy
    def _shares(self) -> list[tuple[int, slice, tuple[int, int], Array | None]]:
        """For each chunk with rows of this matrix: its number, their span, its shape and a choice.

        The choice is those rows' numbers within the chunk, or None if they are all of it.
        """
        edges, d = self._chunks.edges, self._chunks.array.shape[1]
        cuts = edges if self._rows is None else np.searchsorted(self._rows, edges)
        shares = []
        for i in np.flatnonzero(np.diff(cuts)).tolist():
            span, length = slice(cuts[i], cuts[i + 1]), int(edges[i + 1] - edges[i])
            rows = None
            if self._rows is not None and span.stop - span.start < length:
                rows = (self._rows[span] - edges[i]).astype(np.min_scalar_type(length))
            shares.append((i, span, (length, d), rows))
        return shares

    def _jobs(self, method: str, common: Any, per_row: Sequence[Any]) -> Iterator[tuple[int, _Job]]:
        for i, span, shape, rows in self._shares:
            own = tuple(_compact(values[span]) for values in per_row)
            yield i, _Job(method, common, own, shape, rows, self._columns, self._shift)

    def _stacked(self, method: str, *common: Any) -> Array:
        return np.concatenate(self._chunks.run(dict(self._jobs(method, common, ())), summed=False))

    def _summed(self, method: str, common: Any, per_row: Sequence[Any]) -> Any:
        jobs: dict[int, Any] = dict(self._jobs(method, common, per_row))
        return add(*self._chunks.run(jobs, summed=True)) if jobs else 0

    def _apply(self, W: Array) -> Array:
        return self._stacked("apply", W)

    def _adjoint(self, U: Array) -> Array:
        product: Array = self._summed("adjoint", (), (U,))
        return product

    def reduce(self, kernel: Callable[..., Array], *per_row: Any, rows: Array | None = None) -> Any:
        return (self if rows is None else self.rows(rows))._summed("reduce", (kernel,), per_row)

    def piecewise(self, kernel: Callable[..., Any], size: int, *per_row: Any) -> Any:
        return self._summed("piecewise", (kernel, size), per_row)

    def row_squares(self, weights: Array) -> Array:
        return self._stacked("row_squares", weights)

    def block(self, rows: Array | slice) -> Array:
        wanted = np.arange(*rows.indices(self.shape[0])) if isinstance(rows, slice) else rows
        if not len(wanted):
            return np.empty((0, self.shape[1]), double(self.dtype))
        distinct, places = np.unique(wanted, return_inverse=True)
        block: Array = self.rows(distinct)._stacked("block", slice(None))[places]
        return block

    def rows(self, rows: Array) -> "Chunked":
        return replace(self, _rows=rows if self._rows is None else self._rows[rows])

    def columns(self, columns: Array) -> Matrix:
        if not len(columns):
            # Certificates work with the intercept alone, which needs no pass.
            return dense(np.empty((self.shape[0], 0), self.dtype))
        shift = None if self._shift is None else self._shift[columns]
        columns = columns if self._columns is None else self._columns[columns]
        return replace(self, _columns=columns, _shift=shift)

    def shifted(self, shift: Array) -> "Chunked":
        return replace(self, _shift=shift if self._shift is None else shift + self._shift)
