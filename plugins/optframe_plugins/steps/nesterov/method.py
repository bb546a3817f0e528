"""Nesterov's momentum, with restarts, around any step that descends."""

from collections.abc import Callable, Iterator

import optframe as of
from optframe import no_higher
from optframe_plugins.steps.common import negligible

Update = Callable[[of.Point], of.Point]


def with_momentum(point: of.Point, update: Update) -> Iterator[of.Point]:
    """Apply `update` ahead of each point, and at the point itself whenever that would climb."""
    problem, ahead, run = point.problem, point, 0
    squares = of.per_row(problem.design.scale**2, point.theta)
    while True:
        new = update(ahead)
        if not no_higher(new.objective, point.objective):
            if ahead is not point:
                ahead, run = point, 0
                continue
            # A plain step cannot climb, except by rounding in the predictions.
            if not new.objective <= point.objective + 1e-12 * abs(point.objective):
                return
        advance = new.theta - point.theta
        run = run + 1 if of.dot(new.theta - ahead.theta, squares * advance) >= 0 else 1
        yield new.with_estimates(
            new.dual, new.multipliers, run * abs(point.objective - new.objective)
        )
        if ahead is point and negligible(advance, new):
            return
        ahead, momentum = new, (run - 1) / (run + 2)
        if momentum and not negligible(advance, new):
            # The predictions are recomputed: extrapolating them would amplify their rounding error.
            ahead = problem.feasible(new.moved(advance, momentum))
            ahead = ahead if ahead.objective < float("inf") else new
        point = new
