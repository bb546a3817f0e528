"""Rounding bounds. They follow from the arithmetic, so none of them is tuning."""

import numpy as np

from optframe.numerics.algebra import Array

EPS = float(np.finfo(np.float64).eps)
SINGLE_EPS = float(np.finfo(np.float32).eps)

ROUNDING = 8 * EPS
"""The relative error of a short formula: a loss's value, or an entry of a proximal map."""

SUM_ROUNDING = 64 * EPS
"""The error of a long sum, relative to the sum of its terms' sizes. Pairwise summation of 2^64
terms stays within it, and a dot product's errors, which mostly cancel, do too."""

HUGE = 1e100
"""A size past which cubes overflow, so that a formula's result says nothing about the formula."""

TINY_STEP = 1e-300
"""A proximal step so short that the map only projects on the penalty's domain."""


def no_higher(new: float, old: float) -> bool:
    """Say whether `new <= old`, but for rounding."""
    return new <= old + ROUNDING * abs(old)


def shaken(a: Array) -> Array:
    """Return `a` with a few rounding errors, of opposite signs in neighbouring rows."""
    moved: Array = a * (1 + ROUNDING)
    moved[1::2] = a[1::2] * (1 - ROUNDING)
    return moved
