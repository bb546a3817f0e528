"""`Rows`: all that a problem has one of for each row of X."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from optframe.inputs.arrays import as_finite, as_label_numbers, as_numbers, check_rows
from optframe.numerics.algebra import Array

Kind = Literal["flag", "label", "numbers", "nonnegative", "positive", "proportions", "earlier"]


@dataclass(frozen=True, eq=False)
class Rows:
    """Per-row data. It slices itself, so that a fold, a sample or a chunk is one call."""

    y: Array
    """The targets, with class labels replaced by the loss's codes."""
    weights: Array
    """Positive. A whole problem's sum to one."""
    offset: Array | None
    labels: Array | None
    """Each row's place among the sorted classes."""
    data: Mapping[str, Array]
    """The further arrays that the loss declares."""
    first: int = 0
    """In a piece of a problem, how many of the whole's rows come before these."""

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, rows: Array | slice) -> "Rows":
        return Rows(
            _taken(self.y, rows),
            self.weights[rows],
            None if self.offset is None else _taken(self.offset, rows),
            None if self.labels is None else self.labels[rows],
            {name: values[rows] for name, values in self.data.items()},
        )


def _taken(values: Array, rows: Array | slice) -> Array:
    """Keep several outputs stored by columns, since NumPy is slow along short rows."""
    return values[rows] if isinstance(rows, slice) else values.T.take(rows, axis=-1).T


def as_row_data(values: Any, kind: Kind, name: str, n: int, kept: Array | None) -> Array:
    """Return one read-only array of a kind, for the `kept` of n rows.

    Flags become booleans, labels their places in sorted order, and numbers double precision.
    """
    if kind == "label":
        array = as_label_numbers(values, name, n, kept)
    else:
        numbers = as_numbers(values, name)
        check_rows(numbers, name, n, (1,))
        array = as_finite(numbers, name, kept)
        if array.dtype.kind == "c":
            raise TypeError(f"{name} must be real, not complex")
        if fault := outside(array, kind, kept):
            raise ValueError(f"{name} must hold {fault[0]} values, but is {fault[1]}")
        array = array != 0 if kind == "flag" else array
    array.flags.writeable = False
    return array


def outside(values: Array, kind: str, kept: Array | None) -> tuple[str, str] | None:
    """If some value is not of this kind, return words for the kind and for the first such value."""
    match kind:
        case "nonnegative":
            words, wrong = "non-negative", values.real < 0
        case "positive":
            words, wrong = "positive", values.real <= 0
        case "proportions":
            words, wrong = "0 to 1", (values.real < 0) | (values.real > 1)
        case "flag":
            words, wrong = "true or false (1 or 0)", (values != 0) & (values != 1)
        case _:
            return None
    if not wrong.any():
        return None
    row = np.argwhere(wrong)[0, 0]
    return words, f"{values[row]} at row {row if kept is None else kept[row]}"
