"""From data as users hold it to clean arrays, with errors that name the cause."""

from typing import Any

import numpy as np
from scipy import sparse

from optframe.numerics.algebra import Array

MAX_CLASSES = 1000
"""A y with more distinct labels than this is taken for a measurement, and refused."""


def name_column(j: int, names: tuple[str, ...] | None) -> str:
    """Return how a message refers to column j."""
    return str(j) if names is None else repr(names[j])


def _as_array(values: Any, name: str) -> Array:
    if values is None:
        raise TypeError(f"{name} is None, not an array")
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        place = np.argwhere(np.ma.getmaskarray(values))[0]
        raise ValueError(f"{name} has a masked entry at {_place(place)}; fill it or drop the row")
    if isinstance(values, np.memmap):
        return values
    try:
        return np.asarray(values.toarray() if sparse.issparse(values) else values)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: {error}") from None


def _place(index: Any) -> str:
    return ", ".join(f"{axis} {i}" for axis, i in zip(("row", "column"), index, strict=False))


def _is_missing(item: Any) -> bool:
    # pandas' NA compares to itself as NA, and NaN as False.
    return item is None or not isinstance(same := item == item, bool | np.bool_) or not same


def as_numbers(values: Any, name: str) -> Array:
    """Return a numeric array, without a copy where possible. It may still hold NaN."""
    array = _as_array(values, name)
    if array.dtype.kind in "biufc":
        return array
    if array.dtype.kind != "O":
        kind = "text" if array.dtype.kind in "UST" else f"values of type {array.dtype}"
        raise TypeError(f"{name} must hold numbers, but holds {kind}")
    for index, item in np.ndenumerate(array):
        if isinstance(item, str | bytes):
            raise TypeError(f"{name} must hold numbers, but has text at {_place(index)}: {item!r}")
        if array.ndim and _is_missing(item):
            raise ValueError(f"{name} has a missing value at {_place(index)}")
    try:
        numbers = array.astype(np.complex128)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must hold numbers: {error}") from None
    return numbers if numbers.imag.any() else numbers.real.copy()


def as_finite(values: Any, name: str, rows: Array | None = None) -> Array:
    """Return a new array in double precision (of `rows`, if given), refusing NaN and infinity."""
    array = as_numbers(values, name)
    array = array if rows is None else array[rows]
    array = np.array(array, np.complex128 if array.dtype.kind == "c" else np.float64, order="C")
    if not np.isfinite(array).all():
        index = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0]
        found = np.atleast_1d(array)[tuple(index)]
        index[0] = index[0] if rows is None else rows[index[0]]
        raise ValueError(f"{name} has {describe(found)} at {_place(index)}")
    return array


def describe(value: Any) -> str:
    """Name a number that is not finite."""
    return "NaN (a missing value)" if np.isnan(value) else "infinity"


def check_rows(array: Array, name: str, n: int, dimensions: tuple[int, ...]) -> None:
    """Refuse an array that does not have one item for each of n rows."""
    if array.ndim not in dimensions or 0 in array.shape[1:]:
        allowed = " or ".join(f"{count}-D" for count in dimensions)
        raise ValueError(f"{name} must be {allowed} and not empty, but has shape {array.shape}")
    if len(array) != n:
        raise ValueError(f"{name} has {len(array)} rows but X has {n}: the shapes do not match")


def as_weights(weights: Any, n: int) -> Array:
    """Return one non-negative weight per row, the largest being 1."""
    array = as_finite(weights, "weights")
    check_rows(array, "weights", n, (1,))
    if array.dtype.kind == "c":
        raise TypeError("weights must be real, not complex")
    if array.min() < 0:
        raise ValueError(f"weights must not be negative, but row {array.argmin()}'s is")
    if array.max() == 0:
        raise ValueError("weights are all zero, which leaves no rows")
    scaled: Array = array / array.max()
    return scaled


def as_offset(offset: Any, shape: tuple[int, ...], rows: Array | None = None) -> Array:
    """Return the offset of predictions of this shape, of which `rows` are kept."""
    array = as_numbers(offset, "offset")
    if array.ndim and array.shape != shape:
        raise ValueError(f"offset must be a number or have shape {shape}, not {array.shape}")
    return as_finite(np.broadcast_to(array, shape), "offset", rows)


def as_labels(y: Any, n: int, rows: Array | None) -> tuple[Array, Array]:
    """Return the sorted distinct labels among `rows`, and each of those rows' place among them."""
    # NumPy would turn a NaN in a list of strings into the label "nan".
    mixed = isinstance(y, list | tuple) and len({isinstance(item, str) for item in y}) > 1
    labels = np.array(y, object) if mixed else _as_array(y, "y")
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    check_rows(labels, "y, as class labels,", n, (1,))
    labels = labels if rows is None else labels[rows]
    is_object = labels.dtype.kind == "O"
    if is_object:
        # Hashing finds the few distinct objects far faster than sorting them all.
        distinct = set(labels)
        missing = np.array([*map(_is_missing, labels)] if any(map(_is_missing, distinct)) else [])
    else:
        missing = ~np.isfinite(labels) if labels.dtype.kind in "fcmM" else np.array([])
    if missing.any():
        row = missing.argmax() if rows is None else rows[missing.argmax()]
        raise ValueError(f"y has a missing label (NaN, None or infinity) at row {row}")
    if labels.dtype.kind in "biuf":
        # Two numeric labels, the commonest case, need no sorting.
        ends = np.array([labels.min(), labels.max()])
        later = labels == ends[1]
        if np.count_nonzero(later) + np.count_nonzero(labels == ends[0]) == len(labels):
            return ends, later.view(np.uint8)
        if labels.dtype.kind in "iu" and ends[0] >= 0 and ends[1] < MAX_CLASSES:
            present = np.bincount(labels.astype(np.intp, copy=False)) > 0  # nor do small integers
            places = (np.cumsum(present) - 1).astype(np.min_scalar_type(len(present)))
            return np.flatnonzero(present).astype(labels.dtype), places.take(labels)
    try:
        classes = np.fromiter(sorted(distinct), object) if is_object else np.unique(labels)
    except TypeError:
        raise TypeError("y mixes labels of types that cannot be sorted together") from None
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"y has {len(classes)} distinct labels, and a classifier takes at most {MAX_CLASSES}"
            " classes. If y is a measurement, use a regression loss such as 'squared'"
        )
    if not is_object:
        return classes, np.searchsorted(classes, labels).astype(np.min_scalar_type(len(classes)))
    numbers = {label: place for place, label in enumerate(classes)}
    return classes, np.fromiter(map(numbers.__getitem__, labels), np.intp, len(labels))


def as_label_numbers(values: Any, name: str, n: int, rows: Array | None) -> Array:
    """Return a number for the label of each of `rows`: its place in sorted order."""
    labels = _as_array(values, name)
    check_rows(labels, name, n, (1,))
    labels = labels if rows is None else labels[rows]
    if any(map(_is_missing, set(labels.tolist()))):
        raise ValueError(f"{name} has a missing label")
    return np.unique(labels, return_inverse=True)[1]
