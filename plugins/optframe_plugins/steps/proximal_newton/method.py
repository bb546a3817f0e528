"""Proximal Newton: a smooth loss with one penalty that has kinks."""

import math
from collections.abc import Iterator

import numpy as np

import optframe as of
from optframe_plugins.steps.common import negligible
from optframe_plugins.steps.lbfgs.line_search import line_search
from optframe_plugins.steps.newton.hessians import Hessians
from optframe_plugins.steps.proximal_newton.model import ProximalModel


def _tolerance(point: of.Point, violation: float) -> float:
    """Return the factor by which a step should shrink the model's violation."""
    problem, distance = point.problem, violation / (abs(point.objective) or 1)
    if problem.loss.quadratic and problem.design.n > 20 * problem.design.size:
        return 1e-14  # the model is exact, and far cheaper than a pass over X
    # Far from the optimum the model, or the working set, is about to change: a rough step does.
    tolerance = max(distance**2, 1e-12) if problem.loss.quadratic else max(distance, 1e-4)
    # The gap is about the root of the violation, so a step pauses where that may prove six digits.
    return min(max(tolerance, 1e-15 / distance if distance > 1e-13 else 1e-5), 1e-2)


def proximal_newton(problem: of.Problem, point: of.Point) -> Iterator[of.Point]:
    """Minimise each local quadratic with the penalty, and search towards that minimiser."""
    (term,), hessians, last, idle = problem.kinked_terms, Hessians(problem), np.inf, 0
    while True:
        hessians.update(point)
        model = ProximalModel(point, hessians.system, term)
        target = model.minimize(_tolerance(point, model.initial_violation))
        direction = target - point.theta
        if negligible(direction, point) or not (found := line_search(point, direction, target)):
            return
        before, (point, length) = point, found
        violation = model.violation(point.theta, point.gradient) / 2
        hessians.learn(length, violation / last)
        if violation > last / 2:
            hessians.discard()  # whole steps on an old Hessian can swing about the optimum for ever
        # At a kink the gap is of first order in the gradient's error.
        promise = max(violation, 0.03 * math.sqrt(violation * abs(point.objective)))
        yield point.with_estimates(promise=promise)
        idle = idle + 1 if violation >= last and point.objective >= before.objective else 0
        if violation == 0 or idle == 3:
            return
        last = violation
