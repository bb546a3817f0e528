"""scikit-learn's checks on data, less those that `Problem` makes in a pass it needs anyway."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from optframe.inputs.arrays import as_labels, as_numbers, as_offset, as_weights
from optframe.inputs.columns import listed
from optframe.inputs.frames import check_index, in_declared_order, is_frame
from optframe.numerics.algebra import Array
from optframe.numerics.checks import check_number

_COMPLEX = "Complex data not supported"


@contextmanager
def _pointing_to_solve() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if not str(error).startswith(_COMPLEX):
            raise
        raise ValueError(
            f"{_COMPLEX} by scikit-learn estimators; complex data go through optframe.solve"
        ) from None


@_pointing_to_solve()
def features(estimator: Any, X: Any, *, reset: bool) -> Any:
    """Return X, neither copied nor read. A frame stays one, with its names and its factors."""
    if not is_frame(X):
        X = check_array(X, accept_sparse=True, ensure_all_finite=False, estimator=estimator)
    elif any("complex" in str(dtype) for dtype in X.dtypes):
        raise ValueError(_COMPLEX)
    return validate_data(estimator, X, reset=reset, skip_check_array=True)


@_pointing_to_solve()
def targets(y: Any, X: Any, *, several: bool = False) -> Any:
    """Return y, with a column flattened unless there may be `several` targets in a row."""
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    check_index(X, y, "y")
    array = np.asarray(y)
    if array.dtype.kind == "c":
        raise ValueError(_COMPLEX)
    if array.shape[1:] == (1,) and not several:
        return column_or_1d(array, warn=True)
    # A list may hide a NaN among strings, and a frame has names; the core looks at both.
    return y if isinstance(y, list | tuple) or array.ndim != 1 else array


def row_weights(sample_weight: Any, X: Any) -> Array | None:
    """Return checked weights, in the scale in which they were given."""
    if sample_weight is None:
        return None
    check_index(X, sample_weight, "sample_weight")
    given = as_numbers(sample_weight, "sample_weight")
    given = given if given.ndim else np.full(X.shape[0], given)
    as_weights(given, X.shape[0])
    return given.astype(np.float64, copy=False)


def total(weights: Array | None, X: Any) -> float:
    """Return the sum of the weights, which stands for the number of rows."""
    return float(X.shape[0] if weights is None else weights.sum())


class Labelled(NamedTuple):
    """A classifier's targets."""

    classes: Array
    """Those among the rows of positive weight."""
    places: Array
    """Each row's place among them."""
    weights: Array | None
    """The rows' own weights times those of their classes."""


def labelled(
    y: Any, X: Any, sample_weight: Any, class_weight: Any, ordered: bool = False
) -> Labelled:
    """Read labels and both kinds of weight. `ordered` labels keep any order that y declares."""
    n, weights = X.shape[0], row_weights(sample_weight, X)
    kept = None if weights is None or weights.all() else np.flatnonzero(weights)
    classes, found = as_labels(targets(y, X), n, kept)
    if ordered:
        classes, found = in_declared_order(y, classes, found)
    if any(isinstance(label, float) and label % 1 for label in classes.tolist()):
        raise ValueError("Unknown label type: continuous. For a measurement, use Regressor")
    places = np.zeros(n, np.int16)
    places[slice(None) if kept is None else kept] = found
    if class_weight is None:
        return Labelled(classes, places, weights)
    factors = _class_factors(class_weight, classes, np.bincount(places, weights))[places]
    # A class of weight zero is gone, like any row of weight zero.
    return labelled(y, X, factors if weights is None else factors * weights, None, ordered)


def _class_factors(class_weight: Any, classes: Array, sizes: Array) -> Array:
    if isinstance(class_weight, str) and class_weight == "balanced":
        return np.asarray(sizes.mean() / sizes)
    if not isinstance(class_weight, Mapping):
        raise ValueError(f'class_weight must be None, "balanced" or a dict, not {class_weight!r}')
    labels = classes.tolist()
    # A fold may lack a class that the dict names, but then the dict names all those that it has.
    unknown = [label for label in class_weight if label not in labels]
    if unknown and not all(label in class_weight for label in labels):
        raise ValueError(f"class_weight names {unknown[0]!r}, but the classes are {listed(labels)}")
    for label, factor in class_weight.items():
        check_number(f"class_weight[{label!r}]", factor)
    return np.array([class_weight.get(label, 1) for label in labels], np.float64)


def offset_of_each(offset: Any, X: Any, fits: int) -> list[Any]:
    """Return the offset of one fit, or of each fit of a class against the rest."""
    if fits == 1 or np.ndim(offset) == 0:
        return [offset] * fits
    check_index(X, offset, "offset")
    columns = as_offset(offset, (X.shape[0], fits))
    return list(columns.T)
