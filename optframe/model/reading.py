"""Reading the arguments of `Problem`, and checking them against what the loss accepts."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from optframe.inputs.arrays import (
    as_finite,
    as_labels,
    as_numbers,
    as_offset,
    as_weights,
    check_rows,
    column_names,
)
from optframe.inputs.layout import Layout
from optframe.inputs.matrices import as_matrix
from optframe.inputs.rows import Rows, as_row_data
from optframe.model.validation import check_classes, check_targets
from optframe.numerics.algebra import Array
from optframe.parts.loss import Loss
from optframe.storage.chunked import gathered
from optframe.storage.matrix import Matrix, double


def read(
    X: Any, y: Any, loss: Loss, *, weights: Any, offset: Any, data: Any, standardize: bool
) -> tuple[Matrix, Rows, Layout]:
    """Return the rows of positive weight, as the solvers take them."""
    matrix, y, weights, offset = as_matrix(X), gathered(y), gathered(weights), gathered(offset)
    n, kept, dtype = matrix.shape[0], None, _floating(matrix.dtype)
    if weights is None:
        weights = np.broadcast_to(1.0, n)
    elif not (weights := as_weights(weights, n)).all():
        kept = np.flatnonzero(weights)
        matrix, weights = matrix.most_rows(kept), weights[kept]

    classes = labels = codes = None
    if loss.domain.labelled:
        classes, labels = as_labels(y, n, kept)
        check_classes(loss, classes)
        codes = np.asarray(loss.codes(len(classes)), np.float64)
        targets = codes.T.take(labels, axis=-1).T
    else:
        check_rows(numbers := as_numbers(y, "y"), "y", n, (1, 2))
        check_targets(loss, targets := as_finite(numbers, "y", kept), kept)
        if numbers.dtype.kind in "fc":
            dtype = np.result_type(dtype, _floating(numbers.dtype))
        targets = targets.astype(double(dtype), "F", copy=False)

    outputs = targets.shape[1:]
    offset = None if offset is None else as_offset(offset, (n, *outputs), kept)
    if offset is not None and offset.dtype.kind == "c" and dtype.kind != "c":
        raise TypeError("offset is complex, but X and y are real")
    if outputs == (1,) and not (loss.domain.vector or loss.domain.labelled):
        targets, offset = targets[:, 0], None if offset is None else offset[:, 0]
    targets.flags.writeable = False
    rows = Rows(targets, weights, offset, labels, _loss_data(loss, data, n, kept))
    layout = Layout(dtype, outputs, column_names(X), classes, codes, n, kept, standardize)
    return matrix, rows, layout


def _loss_data(loss: Loss, data: Any, n: int, kept: Array | None) -> dict[str, Array]:
    declared, data = loss.domain.data, {} if data is None else data
    if not isinstance(data, Mapping):
        raise TypeError(f"data must be a dict from names to arrays, not {type(data).__name__}")
    for name in data:
        if name not in declared:
            known = ", ".join(map(repr, declared)) or "none"
            raise ValueError(f"{loss.label} takes no data called {name!r}; it takes {known}")
    for name in declared:
        if name not in data and name not in loss.domain.optional:
            raise ValueError(f"{loss.label} needs data={{{name!r}: ...}}, with one value a row")
    return {
        name: as_row_data(gathered(values), declared[name], f"data[{name!r}]", n, kept)
        for name, values in data.items()
    }


def _floating(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Return single precision for data that are stored in it or in less, and else double."""
    single = np.dtype(np.complex64 if dtype.kind == "c" else np.float32)
    return single if dtype.kind in "fc" and dtype.itemsize <= single.itemsize else double(dtype)
