"""Huber's M-estimate with the scale of its own residuals: the fixed point of MASS::rlm."""

import math
from collections.abc import Callable

import optframe as of
from optframe_plugins.losses.robust import residuals, tuning


def fixed_point(problem: of.Problem, loss: Callable[[float], of.Loss], multiple: float) -> of.Point:
    """Return the fit under `loss(t)`, where t is a `multiple` of the fit's median residual.

    The secant method finds t, coming down from the targets' own spread, within a bracket.
    """
    centre = residuals.level(problem)
    spread, floor = residuals.spread_and_floor(problem, centre)
    point, threshold = problem.point(intercept=centre), max(multiple * spread, floor)
    low, high, miss = 0.0, math.inf, threshold
    earlier: tuple[float, float, of.Point] | None = None
    for _ in range(tuning.MOST_FITS):
        wanted = max(residuals.ACCURACY * threshold, tuning.FORCING * floor)
        finest = max(tuning.FINEST * threshold, wanted)
        error = max(tuning.FORCING * min(abs(miss), threshold), finest)
        point = fit = of.subsolve(point.on(problem.replace(loss=loss(threshold))), error**2 / 2)
        implied = multiple * residuals.median(residuals.sizes(fit), problem.design.weights)
        miss = max(implied, floor) - threshold
        if abs(miss) <= wanted and error == finest:
            break
        if high - low < tuning.FORCING * abs(miss):
            low, high = 0.0, math.inf  # no root is in there, so a fit at one end was not finished
        if abs(miss) * math.sqrt(tuning.FORCING) > error:  # or its sign could be the fit's error
            low, high = (threshold, high) if miss > 0 else (low, threshold)
        slope = -1.0
        if earlier is not None and earlier[0] != threshold:
            slope = min((miss - earlier[1]) / (threshold - earlier[0]), -1 / tuning.MOST_FACTOR)
        following = max(threshold - miss / slope, threshold / tuning.MOST_FACTOR, floor)
        following = min(following, threshold * tuning.MOST_FACTOR)
        if not low <= following <= high:
            following = math.sqrt(low * high)
        if earlier is not None and earlier[0] != threshold:
            # While no row changes sides, the fit is linear in the threshold.
            length = (following - threshold) / (threshold - earlier[0])
            point = fit.moved(fit.theta - earlier[2].theta, length) if abs(length) <= 1 else fit
        earlier, threshold = (threshold, miss, fit), following
    return fit
