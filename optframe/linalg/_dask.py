"""Dask arrays. Each pass is one task per chunk of rows, and only its result comes back."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from optframe._algebra import Array
from optframe._input import as_offset, describe
from optframe._lazy import lazy
from optframe._part import import_extra
from optframe.linalg._dense import Blockwise, dense
from optframe.linalg._matrix import Matrix, double
from optframe.linalg._sparse import Sparse

# Summaries are added on the workers, this many at a time, so that the client gets only a few.
_FAN_IN = 16
# Scheduling a task, and reading or computing an entry, counted in entries of a product in memory.
_TASK_COST, _READ_COST = 1e6, 10
# Per-row vectors travel in the graph on purpose: scattered data would die with its worker.
_QUIET = {"distributed.admin.large-graph-warning-threshold": "1 PB"}


def is_dask(X: Any) -> bool:
    """Say whether X is a Dask array or frame, without importing Dask."""
    return hasattr(type(X), "numblocks") or hasattr(type(X), "to_dask_array")


def _dask(module: str) -> Any:
    return import_extra(module, "dask", "a Dask array")


def as_dask_array(X: Any, name: str) -> Any:
    """Return a Dask array or frame as a Dask array of numbers, computing nothing."""
    if hasattr(X, "to_dask_array"):
        types = dict(X.dtypes.items()) if X.ndim == 2 else {X.name: X.dtype}
        for label, dtype in types.items():
            if dtype.kind not in "biufc":
                raise TypeError(f"column {label!r} of {name} must hold numbers, but holds {dtype}")
        joint = np.result_type(bool, *(getattr(t, "numpy_dtype", t) for t in types.values()))
        X = X.astype(joint if joint.kind in "fc" else np.float64).to_dask_array()
    if X.dtype.kind not in "biufc":
        raise TypeError(f"{name} must hold numbers, but holds values of type {X.dtype}")
    return X


def measured(array: Any) -> Any:
    """Return the array with the size of every chunk known, which may take a pass."""
    # `compute_chunk_sizes` works in place, and the array is the caller's.
    return array.copy().compute_chunk_sizes() if np.isnan(array.size) else array


def _joined(pieces: Sequence[Any]) -> Any:
    """Return one chunk of rows from its chunks of columns."""
    if sparse.issparse(pieces[0]):
        return sparse.hstack(pieces, format="csr")
    pieces = [(p * 1.0).filled(np.nan) if np.ma.is_masked(p) else p for p in pieces]
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces, axis=1)


def _local(values: Any) -> Matrix:
    """Wrap a chunk so that selecting from it or widening it never makes a second one."""
    if sparse.issparse(values):
        return Sparse(values)
    return Blockwise(np.asarray(values), None, in_memory=False)


def _task(key: Any, function: Callable[..., Any], inputs: Sequence[Any]) -> Any:
    spec = _dask("dask.task_spec")
    return spec.Task(key, function, *map(spec.TaskRef, inputs))


class _Chunks:
    """The chunks of a Dask array of known sizes, with their graph optimised once."""

    def __init__(self, array: Any) -> None:
        self.array, self.edges = array, np.cumsum([0, *array.chunks[0]])
        self._keys = array.__dask_keys__()
        self._graph = dict(array.__dask_optimize__(array.__dask_graph__(), self._keys))
        task = _dask("dask.task_spec").Task
        self.persisted = not any(isinstance(node, task) for node in self._graph.values())

    def run(self, jobs: dict[int, Callable[..., Any]], summed: bool) -> Sequence[Any]:
        """Run each job on its chunk. With `summed`, some results come back added together."""
        name = f"optframe-{uuid.uuid4().hex}"
        tasks = {(name, i): _task((name, i), job, self._keys[i]) for i, job in jobs.items()}
        keys: list[Any] = list(tasks)
        while summed and len(keys) > _FAN_IN:
            groups = [keys[first : first + _FAN_IN] for first in range(0, len(keys), _FAN_IN)]
            keys = [(f"sum-{name}", len(tasks) + i) for i in range(len(groups))]
            tasks |= {key: _task(key, _add, group) for key, group in zip(keys, groups, strict=True)}
        compute = _dask("dask.base").get_scheduler(collections=[self.array])
        with _dask("dask.config").set(_QUIET):
            results: Sequence[Any] = compute(self._fused(tasks, keys), keys)
        return results

    def _fused(self, tasks: dict[Any, Any], keys: list[Any]) -> dict[Any, Any]:
        """Drop the chunks that no task needs, and fuse the reading of the others into theirs."""
        graph = dict(self.array.__dask_optimize__(self._graph | tasks, keys))
        # Dask renames a fused task and leaves an alias, which would be scheduled as a second one.
        for key in tasks.keys() & graph.keys():
            if isinstance(alias := graph[key], _dask("dask.task_spec").Alias):
                graph[key] = graph.pop(alias.target).substitute({}, key=key)
        return graph


def _add(*summaries: Any) -> Any:
    with np.errstate(all="ignore"):
        return sum(summaries)


@dataclass(frozen=True, eq=False)
class _Job:
    """What a worker does with one chunk: select from it, and call a method of `Matrix`."""

    method: str
    arguments: tuple[Any, ...]
    shape: tuple[int, int]
    rows: Array | None
    columns: Array | None
    shift: Array | None

    def __call__(self, *pieces: Any) -> Any:
        values = _joined(pieces)
        if values.shape != self.shape:
            raise ValueError(f"a chunk of X has shape {values.shape}, but Dask says {self.shape}")
        matrix = _local(values)
        matrix = matrix if self.rows is None else matrix.rows(self.rows)
        matrix = matrix if self.columns is None else matrix.columns(self.columns)
        matrix = matrix if self.shift is None else matrix.shifted(self.shift)
        with np.errstate(all="ignore"):
            return getattr(matrix, self.method)(*self.arguments)


@dataclass(eq=False)
class Chunked(Matrix):
    """Some rows and columns of a Dask array, less a shift."""

    _chunks: _Chunks
    _rows: Array | None = None
    _columns: Array | None = None
    _shift: Array | None = None

    in_memory = False

    @classmethod
    def of(cls, array: Any) -> "Chunked":
        """Wrap a 2-D Dask array whose chunks have known sizes."""
        return cls(_Chunks(array))

    def __post_init__(self) -> None:
        (n, d), self.dtype = self._chunks.array.shape, self._chunks.array.dtype
        self.shape = (
            int(n) if self._rows is None else len(self._rows),
            int(d) if self._columns is None else len(self._columns),
        )

    @property
    def cost(self) -> float:
        array, each = self._chunks.array, 1 if self._chunks.persisted else _READ_COST
        return float(each * array.size + _TASK_COST * array.npartitions)

    @lazy
    def _shares(self) -> list[tuple[int, slice, tuple[int, int], Array | None]]:
        """For each chunk with rows of this matrix: its number, their span, its shape and them."""
        edges, d = self._chunks.edges, self._chunks.array.shape[1]
        cuts = edges if self._rows is None else np.searchsorted(self._rows, edges)
        shares = []
        for i in np.flatnonzero(np.diff(cuts)).tolist():
            span, length, rows = slice(cuts[i], cuts[i + 1]), int(edges[i + 1] - edges[i]), None
            if self._rows is not None and span.stop - span.start < length:
                rows = (self._rows[span] - edges[i]).astype(np.min_scalar_type(length))
            shares.append((i, span, (length, d), rows))
        return shares

    def _jobs(self, method: str, common: Any, per_row: Sequence[Any]) -> Iterator[tuple[int, _Job]]:
        for i, span, shape, rows in self._shares:
            arguments = (*common, *(values[span] for values in per_row))
            yield i, _Job(method, arguments, shape, rows, self._columns, self._shift)

    def _stacked(self, method: str, *common: Any) -> Array:
        return np.concatenate(self._chunks.run(dict(self._jobs(method, common, ())), summed=False))

    def _summed(self, method: str, common: Any, per_row: Sequence[Any]) -> Any:
        jobs: dict[int, Any] = dict(self._jobs(method, common, per_row))
        return _add(*self._chunks.run(jobs, summed=True)) if jobs else 0

    def _apply(self, W: Array) -> Array:
        return self._stacked("apply", W)

    def _adjoint(self, U: Array) -> Array:
        product: Array = self._summed("adjoint", (), (U,))
        return product

    def reduce(self, kernel: Callable[..., Array], *per_row: Any, rows: Array | None = None) -> Any:
        return (self if rows is None else self.rows(rows))._summed("reduce", (kernel,), per_row)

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


RowMap = Callable[[Matrix, Any, int], Array]


def map_rows(function: RowMap, X: Any, offset: Any, outputs: tuple[int, ...]) -> Any:
    """Return the lazy array of `function(chunk of X, its offset, number of its first row)`.

    `outputs` is the shape of one row of the offset.
    """
    arrays = _dask("dask.array")
    X, offset = _aligned(X, offset, outputs)
    per_row = is_dask(offset)
    trial = np.zeros((1, *outputs), offset.dtype) if per_row else offset
    like = function(dense(np.zeros((1, X.shape[1]), X.dtype)), trial, 0)
    name, tail = f"predict-{uuid.uuid4().hex}", (0,) * (like.ndim - 1)
    firsts, tasks = np.cumsum([0, *X.chunks[0]]), {}
    for i, inputs in enumerate(X.__dask_keys__()):
        job = partial(_map_chunk, function, like[:0], i, firsts[i])
        if per_row:
            inputs = [(offset.name, i, *(0,) * len(outputs)), *inputs]
        tasks[name, i, *tail] = _task(
            (name, i, *tail), job if per_row else partial(job, offset), inputs
        )
    graphs = _dask("dask.highlevelgraph").HighLevelGraph
    graph = graphs.from_collections(name, tasks, [X, offset] if per_row else [X])
    chunks = X.chunks[0], *((size,) for size in like.shape[1:])
    return arrays.Array(graph, name, chunks, meta=like[:0])


def _aligned(X: Any, offset: Any, outputs: tuple[int, ...]) -> tuple[Any, Any]:
    """Return X, and the offset as None, a number or a Dask array with the same chunks of rows."""
    if offset is None or np.ndim(offset) == 0:
        return X, None if offset is None else as_offset(offset, ())[()]
    if not is_dask(offset):
        X = measured(X)
        offset = as_offset(offset, (X.shape[0], *outputs))
        return X, _dask("dask.array").from_array(offset, (X.chunks[0], *outputs), name=False)
    offset = as_dask_array(offset, "offset")
    # Two arrays cut from one frame match chunk for chunk, though neither knows its lengths.
    unknown = np.isnan([X.shape[0], offset.shape[0]]).all()
    alike = offset.shape[1:] == outputs and offset.npartitions == offset.numblocks[0]
    if unknown and alike and offset.npartitions == X.numblocks[0]:
        return X, offset
    X, offset = measured(X), measured(offset)
    if offset.shape != (shape := (X.shape[0], *outputs)):
        raise ValueError(f"offset must be a number or have shape {shape}, not {offset.shape}")
    return X, offset.rechunk((X.chunks[0], *outputs))


def _map_chunk(
    function: RowMap, empty: Array, number: int, first: float, offset: Any, *pieces: Any
) -> Array:
    values, known = _joined(pieces), not np.isnan(first)
    if not values.shape[0]:
        return empty
    start = int(first) if known else 0
    try:
        if np.ndim(offset) and not np.isfinite(offset).all():
            place = tuple(np.argwhere(~np.isfinite(offset))[0])
            raise ValueError(f"offset has {describe(offset[place])} at row {start + place[0]}")
        return function(_local(values), offset, start)
    except ValueError as error:
        if known:
            raise
        raise ValueError(f"{error}, counting from the start of chunk {number}") from None
