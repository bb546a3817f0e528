"""Proximal Newton (Lee, Sun and Saunders, 2014), for any penalty with a proximal map."""

import math
from collections.abc import Iterator

import numpy as np

import optframe as of
from optframe_plugins.steps.common import negligible
from optframe_plugins.steps.lbfgs.line_search import line_search
from optframe_plugins.steps.newton.hessians import Hessians
from optframe_plugins.steps.proximal_newton import tuning
from optframe_plugins.steps.proximal_newton.model import ProximalModel


def _tolerance(point: of.Point, violation: float) -> float:
    """Return the factor by which a step should shrink the model's violation."""
    problem, distance = point.problem, violation / (abs(point.objective) or 1)
    if problem.loss.quadratic and problem.design.n > tuning.TALL * problem.design.size:
        return tuning.EXACT
    # Far from the optimum the model, or the working set, is about to change: a rough step does.
    tolerance = max(distance, tuning.TIGHTEST)
    if problem.loss.quadratic:
        tolerance = max(distance**2, tuning.TIGHTEST_QUADRATIC)
    near = tuning.LOOSEST * distance <= tuning.PAUSE
    least = tuning.LAST_STEP if near else tuning.PAUSE / distance
    return min(max(tolerance, least), tuning.LOOSEST)


def proximal_newton(problem: of.Problem, point: of.Point) -> Iterator[of.Point]:
    """Minimise each local quadratic with the penalty, and search towards that minimiser."""
    (term,) = problem.kinked_terms
    hessians, last, idle = Hessians(problem), np.inf, 0
    while True:
        hessians.update(point)
        model = ProximalModel(point, hessians.system, term)
        target = model.minimize(_tolerance(point, model.initial_violation))
        direction = target - point.theta
        if negligible(direction, point) or not (found := line_search(point, direction, target)):
            return
        before = point
        point, length = found
        violation = model.violation(point.theta, point.gradient) / 2
        hessians.learn(length, violation / last)
        # Whole steps on an old Hessian can swing about the optimum, or crawl under its damping.
        if violation > last * (tuning.STALE_SAMPLE if hessians.sampled else tuning.STALE):
            hessians.discard()
        promise = max(violation, tuning.GAP_PER_ROOT * math.sqrt(violation * abs(point.objective)))
        yield point.with_estimates(promise=promise)
        idle = idle + 1 if violation >= last and point.objective >= before.objective else 0
        if violation == 0 or idle == tuning.IDLE_STEPS:
            return
        last = violation
