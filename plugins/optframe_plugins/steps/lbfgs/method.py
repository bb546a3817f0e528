"""Descent on a smooth objective: a preconditioner, limited-memory BFGS and a line search."""

from collections import deque
from collections.abc import Iterator
from typing import Protocol

import optframe as of
from optframe import Array
from optframe_plugins.steps.common import negligible
from optframe_plugins.steps.lbfgs import tuning
from optframe_plugins.steps.lbfgs.line_search import line_search, whole_step


class Preconditioner(Protocol):
    """An approximate inverse Hessian that follows a run."""

    def update(self, point: of.Point) -> bool:
        """Adapt to a point. Return whether what earlier steps revealed is now of no use."""

    def solve(self, gradient: Array) -> Array:
        """Apply the approximate inverse."""

    def record(self, before: of.Point, after: of.Point, length: float) -> float:
        """Learn from a step, and return a guess at how far `after` is above the optimum."""


def descend(
    point: of.Point, preconditioner: Preconditioner, smoothed: bool = False, eager: bool = False
) -> Iterator[of.Point]:
    """Yield ever lower points until the steps are lost in rounding.

    If `eager`, whole steps are tried unseen, for as long as they are what the search would pick.
    """
    memory: deque[tuple[Array, Array, float]] = deque(maxlen=tuning.MEMORY)
    eager = eager and point.problem.fused
    trusting = eager
    while True:
        if preconditioner.update(point):
            memory.clear()
        direction = -_two_loops(point.gradient, memory, preconditioner)
        lost = negligible(direction, point, roundings=0.5)
        found = whole_step(point, direction) if trusting and not lost else None
        if not (found or lost):
            found = line_search(point, direction, smoothed=smoothed)
        if found is None:
            if not memory:
                return
            memory.clear()
            continue
        before = point
        point, length = found
        trusting = eager and tuning.TRUSTED_LENGTHS[0] < length < tuning.TRUSTED_LENGTHS[1]
        step, change = length * direction, point.gradient - before.gradient
        if (bend := of.dot(step, change)) > 0:
            memory.append((step, change, bend))
        point = point.with_estimates(promise=preconditioner.record(before, point, length))
        del before, found  # or their predictions would stay in memory through the next step
        yield point
        if negligible(step, point):
            return


def _two_loops(
    gradient: Array, memory: deque[tuple[Array, Array, float]], preconditioner: Preconditioner
) -> Array:
    """Apply the L-BFGS inverse (Nocedal, Updating quasi-Newton matrices, 1980)."""
    shares = []
    for step, change, bend in reversed(memory):
        shares.append(of.dot(step, gradient) / bend)
        gradient = gradient - shares[-1] * change
    direction = preconditioner.solve(gradient)
    for (step, change, bend), share in zip(memory, reversed(shares), strict=True):
        direction = direction + (share - of.dot(change, direction) / bend) * step
    return direction
