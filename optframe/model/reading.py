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
)
from optframe.inputs.frames import Frame, References, check_index, in_declared_order, is_frame
from optframe.inputs.layout import Layout
from optframe.inputs.matrices import as_matrix, check_shape, dask_columns
from optframe.inputs.rows import Rows, as_row_data
from optframe.model.validation import check_classes, check_earlier, check_targets
from optframe.numerics.algebra import Array, repeated
from optframe.parts.loss import Loss
from optframe.parts.penalty import Penalty
from optframe.storage.chunked import gathered, is_dask
from optframe.storage.matrix import Matrix, double


def read(
    X: Any,
    y: Any,
    loss: Loss,
    *,
    weights: Any,
    offset: Any,
    data: Any,
    standardize: bool,
    references: References,
) -> tuple[Matrix, Rows, Layout]:
    """Return the rows of positive weight, as the solvers take them."""
    for name, values in (("y", y), ("weights", weights), ("offset", offset)):
        if values is not None:
            check_index(X, values, name)
    source = Frame(X) if is_frame(X) and not is_dask(X) else as_matrix(X)
    n = check_shape(source, "X").shape[0]
    y, offset = _per_row(y, "y"), _per_row(offset, "offset")
    weights, total_weight, kept = _weights(gathered(weights), n)
    if isinstance(source, Frame):
        matrix, columns = source.fitted(kept, references)
    else:
        matrix = source if kept is None else source.most_rows(kept)
        columns = dask_columns(X)
    dtype = _floating(matrix.dtype)

    classes = labels = codes = None
    if loss.domain.labelled:
        classes, labels = as_labels(y, n, kept)
        if loss.domain.target == "ordered":
            classes, labels = in_declared_order(y, classes, labels)
        check_classes(loss, classes)
        codes = np.asarray(loss.codes(len(classes)), np.float64)
        targets = codes.T.take(labels, axis=-1).T
    else:
        targets, dtype = _measurements(loss, y, dtype, n, kept)

    outputs = targets.shape[1:]
    offset = None if offset is None else as_offset(offset, (n, *outputs), kept)
    if offset is not None and offset.dtype.kind == "c" and dtype.kind != "c":
        raise TypeError("offset is complex, but X and y are real")
    if outputs == (1,) and not (loss.domain.vector or loss.domain.labelled):
        targets = targets[:, 0]
        offset = None if offset is None else offset[:, 0]
    targets.flags.writeable = False
    rows = Rows(targets, weights, offset, labels, _loss_data(loss, data, X, n, kept))
    check_earlier(loss, rows, kept)
    layout = Layout(
        dtype=dtype,
        outputs=outputs,
        feature_names=columns.feature_names or None,
        classes=classes,
        codes=codes,
        given_rows=n,
        kept=kept,
        standardize=standardize,
        columns=columns,
        total_weight=total_weight,
    )
    return matrix, rows, layout


def reference_levels(loss: Loss, penalty: Penalty | None, intercept: bool) -> References:
    """Say which factors leave out a level: as in R, or none where that would sway a penalty."""
    if penalty is not None:
        return "none"
    return "all" if intercept or loss.provides(Loss.absorb) else "all but the first"


def _measurements(
    loss: Loss, y: Any, dtype: np.dtype[Any], n: int, kept: Array | None
) -> tuple[Array, np.dtype[Any]]:
    """Return a regression's targets, and the coefficients' type, given the one that X asks for."""
    numbers = as_numbers(y, "y")
    check_rows(numbers, "y", n, (1, 2))
    targets = as_finite(numbers, "y", kept)
    check_targets(loss, targets, kept)
    if numbers.dtype.kind in "fc":
        dtype = np.result_type(dtype, _floating(numbers.dtype))
    real_by_domain = loss.domain.target != "numbers"
    if real_by_domain and targets.dtype.kind == "c":
        raise TypeError(f"{loss.label} needs real targets, but y is complex")
    return targets.astype(float if real_by_domain else double(dtype), "F", copy=False), dtype


def _per_row(values: Any, name: str) -> Any:
    """Bring targets or an offset from a cluster, and read a frame of several by their types."""
    if is_frame(values) and not is_dask(values):
        frame = Frame(values, name)
        return frame.numbers() if frame.shape[1] > 1 else values
    return gathered(values)


def _weights(given: Any, n: int) -> tuple[Array, float, Array | None]:
    """Return the positive weights, their sum as given, and their rows unless that is all."""
    if given is None:
        return repeated(1.0, n), n, None
    numbers = as_numbers(given, "weights")
    weights = as_weights(numbers, n)
    total = float(weights.sum()) * float(numbers.max())
    kept = None if weights.all() else np.flatnonzero(weights)
    return weights if kept is None else weights[kept], total, kept


def _loss_data(loss: Loss, data: Any, X: Any, n: int, kept: Array | None) -> dict[str, Array]:
    declared = loss.domain.data
    if data is None and not declared:
        return {}
    data = {} if data is None else data
    if not isinstance(data, Mapping):
        raise TypeError(f"data must be a dict from names to arrays, not {type(data).__name__}")
    for name in data:
        check_index(X, data[name], f"data[{name!r}]")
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
