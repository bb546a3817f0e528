"""Checks that a problem's parts suit its data, with errors that name the cause."""

from typing import Any

import numpy as np

from optframe.inputs.arrays import describe, name_column
from optframe.inputs.rows import Rows, outside
from optframe.linalg import Matrix
from optframe.numerics.algebra import Array
from optframe.parts.loss import Loss
from optframe.parts.penalty import Penalty


def check_classes(loss: Loss, classes: Array) -> None:
    """Refuse a number of classes that the loss cannot take."""
    if len(classes) < 2:
        raise ValueError(f"{loss.label} needs at least two classes, but y has only one class")
    if loss.domain.target == "binary" and len(classes) > 2:
        raise ValueError(
            f"{loss.label} needs exactly two classes, but y has {len(classes)}; 'multinomial' and"
            " 'vda' take more"
        )


def check_targets(loss: Loss, y: Array, rows: Array | None) -> None:
    """Refuse regression targets outside the loss's domain."""
    if y.ndim == 2 and y.shape[1] > 1 and not loss.domain.vector:
        raise ValueError(
            f"{loss.label} takes one target per row, but y has shape {y.shape}; fit each column"
            " alone, or use a loss that takes vector targets, such as 'squared' or 'huber'"
        )
    if fault := outside(y, loss.domain.target, rows):
        raise ValueError(f"{loss.label} needs {fault[0]} targets, but y is {fault[1]}")


def check_earlier(loss: Loss, rows: Rows, kept: Array | None) -> None:
    """Refuse data that should come before y and do not."""
    for name, values in rows.data.items():
        if loss.domain.data[name] == "earlier" and (late := values >= rows.y).any():
            row = late.argmax()
            raise ValueError(
                f"data[{name!r}] must be less than y, but is {values[row]} where y is"
                f" {rows.y[row]}, at row {row if kept is None else kept[row]}"
            )


def check_flag(name: str, value: Any) -> bool:
    """Refuse an option that is neither true nor false."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def check_domains(loss: Loss, penalty: Penalty | None, W: Array) -> None:
    """Refuse coefficients of a type or shape that the loss or the penalty cannot take."""
    for part, other in ((loss, "'squared' or 'huber'"), (penalty, "'ridge' or 'l1'")):
        if part is not None and W.dtype.kind == "c" and not part.domain.complex:
            raise TypeError(
                f"{part.label} is real only, but the data are complex; {other} takes complex data"
            )
    if penalty is None or not len(W):
        return
    if W.ndim == 2 and not penalty.domain.vector:
        raise ValueError(
            f"{penalty.label} takes one column of coefficients, but {loss.label} needs shape"
            f" {W.shape} here; 'ridge', 'l1' and 'group' take several"
        )
    penalty.check(W.shape)


def non_finite_entry(
    matrix: Matrix, rows: Array | None, names: tuple[str, ...] | None
) -> ValueError:
    """Return the error for an X whose column sums are not finite."""
    n, d = matrix.shape
    row = int(np.isfinite(matrix.apply(np.full(d, 1 / d))).argmin()) if n else 0
    entries = matrix.block(np.array([row]))[0]
    column = int(np.isfinite(entries).argmin())
    if np.isfinite(entries[column]):
        return ValueError("X is so large that its sums overflow; rescale it")
    return ValueError(
        f"X has {describe(entries[column])} at row {row if rows is None else rows[row]},"
        f" column {name_column(column, names)}"
    )
