"""A function of each row of a Dask array, as another Dask array: how predictions stay lazy."""

import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from optframe.inputs.arrays import as_offset, describe
from optframe.numerics.algebra import Array
from optframe.storage.chunked import as_dask_array, band_matrix, is_dask, joined, measured
from optframe.storage.chunks import dask, task
from optframe.storage.dense import dense
from optframe.storage.matrix import Matrix

RowMap = Callable[[Matrix, Any, int], Array]


def map_rows(function: RowMap, X: Any, offset: Any, outputs: tuple[int, ...]) -> Any:
    """Return the lazy array of `function(chunk of X, its offset, number of its first row)`.

    `outputs` is the shape of one row of the offset.
    """
    arrays = dask("dask.array")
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
        else:
            job = partial(job, offset)
        key = name, i, *tail
        tasks[key] = task(key, job, inputs)
    graphs = dask("dask.highlevelgraph").HighLevelGraph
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
        return X, dask("dask.array").from_array(offset, (X.chunks[0], *outputs), name=False)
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
    values, known = joined(pieces), not np.isnan(first)
    if not values.shape[0]:
        return empty
    start = int(first) if known else 0
    try:
        if np.ndim(offset) and not np.isfinite(offset).all():
            place = tuple(np.argwhere(~np.isfinite(offset))[0])
            raise ValueError(f"offset has {describe(offset[place])} at row {start + place[0]}")
        return function(band_matrix(values), offset, start)
    except ValueError as error:
        if known:
            raise
        raise ValueError(f"{error}, counting from the start of chunk {number}") from None
