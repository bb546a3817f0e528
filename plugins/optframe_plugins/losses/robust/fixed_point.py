"""Huber's M-estimate with the scale of its own residuals: the fixed point of MASS::rlm."""

import math
from collections.abc import Callable
from typing import NamedTuple

import optframe as of
from optframe_plugins.losses.robust import residuals, tuning


class _Trial(NamedTuple):
    """A threshold, how far the one that its fit implies is above it, and that fit."""

    threshold: float
    miss: float
    fit: of.Point

    def secant(self, earlier: "_Trial | None") -> float:
        """Return the next threshold to try."""
        slope, most = -1.0, tuning.MOST_FACTOR
        if earlier and (moved := self.threshold - earlier.threshold):
            slope = min((self.miss - earlier.miss) / moved, -1 / most)
        following = self.threshold - self.miss / slope
        return min(max(following, self.threshold / most), self.threshold * most)

    def predicted(self, earlier: "_Trial | None", threshold: float) -> of.Point:
        """Guess the fit at a near threshold. While no row changes sides, it is linear in that."""
        ahead = threshold - self.threshold
        if earlier and abs(ahead) < abs(moved := self.threshold - earlier.threshold):
            return self.fit.moved(self.fit.theta - earlier.fit.theta, ahead / moved)
        return self.fit


def fixed_point(problem: of.Problem, loss: Callable[[float], of.Loss], multiple: float) -> of.Point:
    """Return the fit under `loss(t)`, where t is a `multiple` of the fit's median residual.

    The secant method finds t, coming down from the targets' own spread, within a bracket.
    """
    centre = residuals.level(problem)
    spread, floor = residuals.spread_and_floor(problem, centre)
    point, threshold = problem.point(intercept=centre), max(multiple * spread, floor)
    low, high, miss = 0.0, math.inf, threshold
    earlier: _Trial | None = None
    for _ in range(tuning.MOST_FITS):
        wanted = max(residuals.ACCURACY * threshold, tuning.FORCING * floor)
        finest = max(tuning.FINEST * threshold, wanted)
        error = max(tuning.FORCING * min(abs(miss), threshold), finest)
        fit = of.subsolve(point.on(problem.replace(loss=loss(threshold))), error**2 / 2)
        implied = multiple * residuals.median(residuals.sizes(fit), problem.design.weights)
        miss = max(implied, floor) - threshold
        if abs(miss) <= wanted and error == finest:
            break
        if high - low < tuning.FORCING * abs(miss):
            low, high = 0.0, math.inf  # no root is in there, so a fit at one end was not finished
        if abs(miss) * math.sqrt(tuning.FORCING) > error:  # or its sign could be the fit's error
            low, high = (threshold, high) if miss > 0 else (low, threshold)
        trial = _Trial(threshold, miss, fit)
        threshold = max(trial.secant(earlier), floor)
        if not low <= threshold <= high:
            threshold = math.sqrt(low * high)
        point, earlier = trial.predicted(earlier, threshold), trial
    if threshold > floor:
        return fit
    return fit.on(problem.replace(loss=loss(residuals.unless_exact(fit, threshold))))
