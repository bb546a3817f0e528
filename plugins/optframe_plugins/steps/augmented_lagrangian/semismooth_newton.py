"""The semismooth Newton augmented Lagrangian method (Li, Sun and Toh, 2018).

An envelope's Hessian involves only the rows that are near a kink, which on tall data are few.
"""

from collections.abc import Iterator
from dataclasses import replace

import optframe as of
from optframe_plugins.steps.augmented_lagrangian import tuning
from optframe_plugins.steps.augmented_lagrangian.method import augmented_lagrangian
from optframe_plugins.steps.augmented_lagrangian.widths import Schedule
from optframe_plugins.steps.lbfgs.method import descend
from optframe_plugins.steps.newton.hessians import Hessians

_SCHEDULE = Schedule(shrink=0.3, quick=15, limit=200, report=10, second_order=True)
# Narrow envelopes slow conjugate gradients down.
_ITERATIVE_SCHEDULE = replace(_SCHEDULE, shrink=0.5)


def semismooth_newton(problem: of.Problem, start: of.Point) -> Iterator[of.Point]:
    """Yield points of a problem with kinks, each with its multipliers."""
    schedule = _SCHEDULE if problem.design.affords_gram else _ITERATIVE_SCHEDULE
    return augmented_lagrangian(_coarse_start(start) or start, _newton, schedule)


def _newton(problem: of.Problem, point: of.Point, width: float) -> Iterator[of.Point]:
    finite = all(term.quadratic for term in problem.terms)
    return descend(point, Hessians(problem, tightest=tuning.LOOSEST_SOLVE), smoothed=finite)


def _coarse_start(start: of.Point) -> of.Point | None:
    """Return a rough fit to a sample of the rows, if the start is cold and that is lower."""
    problem, design = start.problem, start.problem.design
    count = int(tuning.COARSE_SHARE * design.n)
    if design.n < tuning.COARSE_ROWS or count < tuning.COARSE_ROWS_EACH * start.theta.size:
        return None
    if start.theta.any() or problem.loss.smooth or problem.loss.couples_rows:
        return None
    if problem.kinked_terms or not design.matrix.in_memory:
        return None
    sample = problem.take(of.spread_rows(design.n, count))
    for fit in semismooth_newton(sample, sample.point()):
        if fit.promise is not None and fit.promise <= tuning.COARSE_GAP * abs(fit.objective):
            point = problem.point(fit.coef, fit.intercept)
            lower = point.objective < start.objective
            return point.with_estimates(point.derivative) if lower else None
    return None
