"""Nesterov's momentum, with restarts, around any step that descends.

The restarts are those of O'Donoghue and Candes (Found. Comput. Math. 15, 2015).
"""

from collections.abc import Callable, Iterator

import optframe as of
from optframe import no_higher
from optframe_plugins.steps.common import negligible

Update = Callable[[of.Point], of.Point]


# Predictions that cancel can put the objective off by many more roundings than its formula does.
_OBJECTIVE_ROUNDING = 2**12 * of.EPS


def about_as_low(new: of.Point, old: of.Point) -> bool:
    """Say whether a point is no higher than another, but for the rounding of its predictions."""
    return new.objective <= old.objective + _OBJECTIVE_ROUNDING * abs(old.objective)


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
            if not about_as_low(new, point):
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
