"""The sizes of residuals: their weighted median, and the least scale that means anything."""

import numpy as np

import optframe as of
from optframe import EPS, Array

NORMAL_MEDIAN = 0.6745
"""The median size of a standard normal variable, to the digits that MASS::rlm uses."""

ACCURACY = 1e-7
"""A scale and its fit's predictions are found to this share of that scale."""

# Where most residuals are zero, so is their scale. This share of the targets' spread stands in for
# it, or this share of their size if the predictions' rounding would swamp that.
_OF_THE_SPREAD, _OF_THE_SIZE = 1e-9, 1024 * EPS


def sizes(point: of.Point) -> Array:
    """Return the modulus or norm of each row's residual."""
    return of.row_norm(point.prediction - point.problem.y)


def median(values: Array, weights: Array) -> float:
    """Return the median that integer weights would give as repeated rows."""
    if of.is_constant(weights):
        return float(np.median(values))
    order = np.argsort(values)
    shares = np.cumsum(weights[order])
    # The mean of two neighbours is taken where the weight below is one half, but for rounding.
    ends = shares[-1] / 2 * (1 + len(shares) * EPS * np.array([-1, 1]))
    return float(values[order[np.searchsorted(shares, ends)]].mean())


def targets(problem: of.Problem) -> Array:
    """Return y less the offset."""
    return problem.y if problem.offset is None else problem.y - problem.offset


def level(problem: of.Problem) -> Array:
    """Return the median of each real coordinate of the targets, or zero without an intercept."""
    y = targets(problem)
    centre = np.median(y.real, axis=0)
    if problem.zeros().dtype.kind == "c":
        centre = centre + 1j * np.median(y.imag, axis=0)
    return np.asarray(centre * problem.design.intercept)


def spread_and_floor(problem: of.Problem, centre: Array) -> tuple[float, float]:
    """Return the targets' typical distance from a centre, and the least scale of residuals."""
    size = float(of.norm(centre))
    spread = of.typical(of.row_norm(targets(problem) - centre)) or size or 1.0
    return spread, max(_OF_THE_SPREAD * spread, _OF_THE_SIZE * size)


def unless_exact(fit: of.Point, scale: float) -> float:
    """Return the scale, or the targets' spread if the fit is exact and so suits any scale."""
    spread, floor = spread_and_floor(fit.problem, level(fit.problem))
    return scale if sizes(fit).max() > floor else spread
