"""From a cold start on many rows, the first few Newton steps are taken on a sample of them."""

from itertools import islice

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins.steps.lbfgs.method import descend
from optframe_plugins.steps.newton import tuning
from optframe_plugins.steps.newton.hessians import Hessians


def coarse_start(start: of.Point) -> of.Point:
    """Return the mean of rough fits to a sample of each band of X, if it is lower than `start`."""
    problem, design = start.problem, start.problem.design
    count = int(tuning.COARSE_FACTOR * design.n**tuning.COARSE_POWER)
    least = tuning.COARSE_ROWS_EACH * design.size
    most = tuning.COARSE_SHARE * design.n
    workers = design.matrix.workers
    if count < least:
        return start
    count = max(count, least * (workers.bands if workers else 1))
    if count > most or start.theta.any() or not (problem.convex and problem.portable):
        return start
    if not design.matrix.has_entries:
        return start
    total = problem.piecewise(_weighted_fit, of.spread_rows(design.n, count))
    if not (weight := total[-1].real.max()):
        return start
    mean = of.Point(problem, total[:-1] / weight).evaluated()
    return mean if mean.objective < start.objective else start


def _weighted_fit(piece: of.Problem) -> Array:
    """Return a rough fit's theta and a last row of ones, all times the piece's weight."""
    theta, design = piece.zeros(), piece.design
    enough = 2 * design.n >= tuning.COARSE_ROWS_EACH * design.size
    if enough:
        fit = _rough_fit(piece.take(np.arange(design.n)))
        theta = piece.point(fit.coef, fit.intercept).theta
    return np.asarray(
        np.concatenate([theta, np.ones_like(theta[:1])]) * enough * design.weights.sum()
    )


def _rough_fit(sample: of.Problem) -> of.Point:
    point = coarse_start(sample.point())
    # Any closer than this and the sample's optimum says no more about the whole's.
    noise = tuning.COARSE_ACCURACY * point.theta.size / sample.design.n
    steps = descend(point, Hessians(sample))
    for point in islice(steps, tuning.COARSE_STEPS):
        if point.promise is not None and point.promise < noise * abs(point.objective):
            break
    return point
