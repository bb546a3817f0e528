"""A two-metric projection method (Bertsekas, SIAM J. Control Optim. 20, 1982) with L-BFGS.

Coefficients that press on a bound stay there. The others take a quasi-Newton step, which is cut
back along its projection.
"""

from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins.steps.extension import has_barrier
from optframe_plugins.steps.projected_lbfgs import tuning


def suits_projection(problem: of.Problem) -> bool:
    """Say whether a large problem is smooth within bounds, and has no quicker route."""
    design = problem.design
    if design.affords_gram or not problem.loss.smooth or _region(problem) is None:
        return False
    return not design.matrix.has_entries or has_barrier(problem)


def _region(problem: of.Problem) -> tuple[Array, Array, Array] | None:
    """Return the bounds on theta, and the slope of the kinked terms if they are linear within."""
    boxes = [term for term in problem.kinked_terms if term.provides(of.Penalty.bounds)]
    if len(boxes) != 1:
        return None
    slope, d = problem.zeros(), problem.design.d
    lower, upper = slope - np.inf, slope + np.inf
    lower[:d], upper[:d] = boxes[0].bounds(slope[:d].shape)
    for term in problem.kinked_terms:
        if term is boxes[0]:
            continue
        # An l1 penalty is linear on coefficients that cannot be negative.
        norms = term.provides(of.Penalty.block_strengths) and slope.ndim == 1
        if not (norms and (lower[:d] >= 0).all() and len(term.block_strengths(d)) == d):
            return None
        slope[:d] += term.block_strengths(d)[term.blocks(d)]
    return lower, upper, slope


def projected_lbfgs(problem: of.Problem, point: of.Point) -> Iterator[of.Point]:
    """Yield ever lower points, until no step along the projected gradient gains anything."""
    descent, point = _Descent(problem), point.on(problem)
    while True:
        for _ in range(tuning.PROPOSE_EVERY):
            if (following := descent.step(point)) is None:
                yield point.with_estimates(promise=0.0)
                return
            point = following
        yield point.with_estimates(promise=descent.promise(point))


class _Descent:
    """The memory of one run. Its vectors are flat."""

    def __init__(self, problem: of.Problem) -> None:
        region = _region(problem)
        assert region is not None
        self._problem = problem
        self._lower, self._upper, self._slope = map(np.ravel, region)
        self._memory: deque[tuple[Array, Array]] = deque(maxlen=tuning.MEMORY)
        units = of.per_row(problem.design.scale, region[0]) + np.zeros_like(region[0])
        self._units = units.ravel()
        self._counts = has_barrier(problem) and np.isfinite(self._lower).any()

    def _gradient(self, point: of.Point) -> Array:
        return np.asarray(point.gradient.ravel() + self._slope)

    def _free(self, x: Array, gradient: Array) -> Array:
        held = ((x <= self._lower) & (gradient >= 0)) | ((x >= self._upper) & (gradient <= 0))
        return np.flatnonzero(~held)

    def promise(self, point: of.Point) -> float:
        """Return about the gap that the point's own gradient proves, which is of first order."""
        x, gradient = point.theta.ravel(), self._gradient(point)
        free = self._free(x, gradient)
        return float(np.abs(gradient[free]) @ np.abs(x[free]))

    def step(self, point: of.Point) -> of.Point | None:
        """Return a lower point, if there is one."""
        x, gradient = point.theta.ravel(), self._gradient(point)
        free = self._free(x, gradient)
        while gradient[free].any():
            direction = np.zeros_like(x)
            direction[free] = -self._solve(point, gradient[free], free)
            if (found := self._search(point, gradient, direction)) is not None:
                self._memory.append((found.theta.ravel() - x, self._gradient(found) - gradient))
                return found
            if not self._memory:
                break
            self._memory.clear()
        return None

    def _metric(self, x: Array, free: Array) -> Any:
        """Return a diagonal guess at the inverse Hessian, up to a factor.

        A count's curvature falls as its mean rises, so there the steps grow with the distance from
        the bound, as Richardson and Lucy's do (Bonettini and others, Inverse Problems 25, 2009).
        """
        units = self._units[free]
        if not self._counts:
            return units**-2
        bounded = np.isfinite(self._lower)
        room = np.where(bounded, x - self._lower, 0) * self._units
        mean = room.sum() / np.count_nonzero(bounded) or 1
        return np.where(bounded[free], room[free] + tuning.NEAR_BOUND * mean, mean) / units**2

    def _solve(self, point: of.Point, gradient: Array, free: Array) -> Array:
        """Apply the inverse Hessian of the free coefficients, by the two-loop recursion."""
        cut = ((step.take(free), change.take(free)) for step, change in self._memory)
        pairs = [(step, change, bend) for step, change in cut if (bend := step @ change) > 0]
        metric, shares = self._metric(point.theta.ravel(), free), []
        if not pairs:
            move = metric * gradient
            return np.asarray(move * ((abs(point.mean_loss) or 1) / (move @ gradient)))
        for step, change, bend in reversed(pairs):
            shares.append(step @ gradient / bend)
            gradient = gradient - shares[-1] * change
        _, change, bend = pairs[-1]
        move = metric * gradient * (bend / (change @ (metric * change)))
        for (step, change, bend), share in zip(pairs, reversed(shares), strict=True):
            move += (share - change @ move / bend) * step
        return np.asarray(move)

    def _search(self, point: of.Point, gradient: Array, direction: Array) -> of.Point | None:
        x = point.theta.ravel()
        for trial in range(tuning.TRIALS):
            moved = (x + tuning.BACKTRACK**trial * direction).clip(self._lower, self._upper)
            step = moved - x
            slope = gradient @ step
            if slope >= 0:
                continue
            found = of.Point(self._problem, moved.reshape(point.theta.shape))
            rise = found.objective - point.objective
            if abs(rise) <= of.ROUNDING * abs(point.objective):
                # Values can no longer tell, but the mean of the two slopes still can.
                rise = (slope + self._gradient(found) @ step) / 2
            if rise <= tuning.SUFFICIENT * slope:
                return found
        return None
