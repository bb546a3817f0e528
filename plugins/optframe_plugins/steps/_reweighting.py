"""Penalties that are not convex: minimise one convex majorizer after another."""

from collections.abc import Iterator

import optframe as of
from optframe_plugins.steps._common import Steps, negligible


def reweighted(problem: of.Problem, point: of.Point, inner: Steps) -> Iterator[of.Point]:
    """Run `inner` on the problem, or on a sequence of its convex majorizers if it needs them."""
    if all(term.convex for term in problem.terms):
        yield from inner(problem, point)
        return
    gain = abs(point.objective)
    while True:
        convex, before = problem.convex_at(point), point
        start = point.on(convex)
        lowest = start.objective
        for reached in inner(convex, start):
            promise, rounding = reached.promise, 1e-13 * abs(lowest)
            if reached.objective <= lowest + rounding:
                lowest = min(lowest, reached.objective)
                point = reached.on(problem).with_estimates(reached.dual, reached.multipliers)
                point.promise = max(promise or 0, start.objective - lowest)
                yield point
                if promise is not None and promise <= 1e-6 * min(gain, start.objective - lowest):
                    break
        if negligible(point.theta - before.theta, point, 100):
            return
        gain = start.objective - lowest
