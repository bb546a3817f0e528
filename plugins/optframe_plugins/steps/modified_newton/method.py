"""Newton's method for any function, with its Hessian made positive, and a line search.

See Nocedal and Wright, Numerical Optimization, sections 3.4 and 7.1.
"""

import math
from collections.abc import Iterator

import optframe as of
from optframe import Array
from optframe_plugins.steps.common import negligible
from optframe_plugins.steps.lbfgs.method import descend
from optframe_plugins.steps.modified_newton import tuning
from optframe_plugins.steps.modified_newton.saddles import past_saddles


def modified_newton(function: of.Function, point: of.Point) -> Iterator[of.Point]:
    """Yield ever lower points."""
    return past_saddles(point, lambda start: descend(start, _Hessians(function, start)))


def textbook_newton(function: of.Function, point: of.Point, rate: float) -> Iterator[of.Point]:
    """Yield the points `x - rate * H^-1 g`."""
    while True:
        step = function.hessian(point.theta).solve(point.gradient, tuning.EXACT)[0]
        point = point.moved(step, -rate)
        yield point
        if negligible(step, point):
            return


class _Hessians:
    """The Hessian at the latest point, or at a recent one if it is dear to tabulate."""

    def __init__(self, function: of.Function, start: of.Point) -> None:
        self._function, self._steps_left = function, 0
        self._first_slope = of.norm(start.gradient) or 1.0

    def update(self, point: of.Point) -> bool:
        self._steps_left -= 1
        if self._steps_left > 0:
            return False
        self._hessian = self._function.hessian(point.theta)
        if self._hessian.tabulated:
            self._steps_left = point.theta.size // tuning.VARIABLES_PER_STEP
        # What differences cannot resolve, the steps themselves still reveal.
        return not self._hessian.singular

    def solve(self, gradient: Array) -> Array:
        # Solving more closely as the gradient shrinks makes the convergence superlinear.
        forcing = min(tuning.LOOSEST, math.sqrt(of.norm(gradient) / self._first_slope))
        return self._hessian.solve(gradient, max(forcing, tuning.EXACT))[0]

    def record(self, before: of.Point, after: of.Point, length: float) -> float:
        if self._hessian.tabulated:
            return of.dot(after.gradient, self.solve(after.gradient))
        shrinkage = of.norm(after.gradient) / of.norm(before.gradient)
        return float(abs(before.objective - after.objective) * shrinkage**2)
