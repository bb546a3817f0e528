"""Penalties that are not convex: minimise one convex majorizer after another."""

from collections.abc import Iterator

import optframe as of
from optframe_plugins.steps.common import Steps, lowest_so_far, negligible
from optframe_plugins.steps.mm import tuning


def reweighted(problem: of.Problem, point: of.Point, inner: Steps) -> Iterator[of.Point]:
    """Run `inner` on the problem, or on a sequence of its convex majorizers if it needs them."""
    if all(term.convex for term in problem.terms):
        yield from inner(problem, point)
        return
    while True:
        convex, before = problem.convex_at(point), point
        start = point.on(convex)
        for reached in lowest_so_far(start, inner(convex, start)):
            promise, gain = reached.promise, start.objective - reached.objective
            latest = reached.on(problem)
            # The majorizer's lowest point need not be the objective's, which is the one reported.
            point = latest if of.no_higher(latest.objective, point.objective) else point
            yield latest.with_estimates(reached.dual, reached.multipliers, max(promise or 0, gain))
            if promise is not None and promise < tuning.INNER_SHARE * gain:
                break
        if negligible(point.theta - before.theta, point, tuning.IDLE_ROUNDINGS):
            return
