"""From a cold start on many rows, the first few Newton steps are taken on a sample of them."""

from itertools import islice

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins.steps.lbfgs.method import descend
from optframe_plugins.steps.newton.hessians import Hessians

# With fewer rows than this for each row of theta, a sample's fit is mostly noise.
_ROWS_EACH = 40


def coarse_start(start: of.Point) -> of.Point:
    """Return the mean of rough fits to a sample of each band of X, if it is lower than `start`."""
    problem, design = start.problem, start.problem.design
    count = int(9 * design.n**0.6)  # a sixth of 20,000 rows, and a thirtieth of a million
    least = _ROWS_EACH * design.size
    if count < least or (count := max(count, least * design.matrix.bands)) > design.n / 5:
        return start
    if start.theta.any() or not (problem.convex and problem.portable):
        return start
    if not design.matrix.has_entries or design.matrix.is_sparse:
        return start
    total = problem.piecewise(_weighted_fit, of.spread_rows(design.n, count))
    if not (weight := total[-1].real.max()):
        return start
    mean = of.Point(problem, total[:-1] / weight).evaluated()
    return mean if mean.objective < start.objective else start


def _weighted_fit(piece: of.Problem) -> Array:
    """Return a rough fit's theta and a last row of ones, all times the piece's weight."""
    theta, design = piece.zeros(), piece.design
    enough = 2 * design.n >= _ROWS_EACH * design.size
    if enough:
        fit = _rough_fit(piece.take(np.arange(design.n)))
        theta = piece.point(fit.coef, fit.intercept).theta
    return np.asarray(
        np.concatenate([theta, np.ones_like(theta[:1])]) * enough * design.weights.sum()
    )


def _rough_fit(sample: of.Problem) -> of.Point:
    point = coarse_start(sample.point())
    # Any closer than this and the sample's optimum says no more about the whole's.
    noise, steps = point.theta.size / sample.design.n, descend(point, Hessians(sample))
    for point in islice(steps, 6):
        if point.promise is not None and point.promise < 0.1 * noise * abs(point.objective):
            break
    return point
