"""Terms that many losses' conjugates share."""

import numpy as np

from optframe import Array


def where_allowed(allowed: Array, values: Array) -> Array:
    """Return a conjugate's values inside its domain, and infinity outside."""
    return values if allowed.all() else np.where(allowed, values, np.inf)


def x_log_x(x: Array) -> Array:
    """Return `x log x`, which is zero at zero."""
    product: Array = x * np.log(np.maximum(x, np.finfo(x.dtype).tiny))
    return product


def entropy_gain(x: Array) -> Array:
    """Return `(1 + x) log(1 + x) - x`."""
    return np.asarray((1 + x) * np.log1p(np.maximum(x, np.finfo(x.dtype).epsneg - 1)) - x)
