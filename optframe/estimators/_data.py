"""scikit-learn's checks on data, less those that `Problem` makes in a pass it needs anyway."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from optframe.inputs.arrays import as_labels, as_numbers, as_weights, column_names
from optframe.numerics.algebra import Array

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
    """Return X, neither copied nor read. A frame stays one, so that errors can name a column."""
    if column_names(X) is None:
        X = check_array(X, accept_sparse=True, ensure_all_finite=False, estimator=estimator)
    elif any("complex" in str(dtype) for dtype in X.dtypes):
        raise ValueError(_COMPLEX)
    return validate_data(estimator, X, reset=reset, skip_check_array=True)


@_pointing_to_solve()
def targets(y: Any, *, several: bool = False) -> Any:
    """Return y, with a column flattened unless there may be `several` targets in a row."""
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    array = np.asarray(y)
    if array.dtype.kind == "c":
        raise ValueError(_COMPLEX)
    if array.shape[1:] == (1,) and not several:
        return column_or_1d(array, warn=True)
    # A list may hide a NaN among strings, and a frame has names; the core looks at both.
    return y if isinstance(y, list | tuple) or array.ndim != 1 else array


def row_weights(sample_weight: Any, n: int) -> tuple[Array | None, float]:
    """Return checked weights, and their sum as given."""
    if sample_weight is None:
        return None, n
    given = as_numbers(sample_weight, "sample_weight")
    given = given if given.ndim else np.full(n, given)
    return as_weights(given, n), float(given.sum(dtype=np.float64))


def coded_labels(y: Any, n: int, weights: Array | None) -> tuple[Array, Array]:
    """Return the classes among rows of positive weight, and each row's place among them."""
    kept = None if weights is None or weights.all() else np.flatnonzero(weights)
    classes, found = as_labels(targets(y), n, kept)
    if any(isinstance(label, float) and label % 1 for label in classes.tolist()):
        raise ValueError("Unknown label type: continuous. For a measurement, use Regressor")
    places = np.zeros(n, np.int16)
    places[slice(None) if kept is None else kept] = found
    return classes, places
