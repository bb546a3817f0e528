"""Proximal Newton: a smooth loss with one penalty that has kinks."""

import math
from collections.abc import Iterator

import numpy as np

import optframe as of
from optframe_plugins.steps._common import negligible, no_higher
from optframe_plugins.steps._hessians import Hessians
from optframe_plugins.steps._proximal_model import ProximalModel


def proximal_newton(problem: of.Problem, point: of.Point) -> Iterator[of.Point]:
    """Minimise each local quadratic with the penalty, and backtrack towards that minimiser."""
    (term,), hessians, last = problem.kinked_terms, Hessians(problem), np.inf
    while True:
        hessians.update(point)
        model = ProximalModel(point, hessians.system, term)
        # A working set may change after the first step, which is therefore a rough one.
        target = model.minimize(1e-3 if last == np.inf or not problem.loss.quadratic else 1e-8)
        direction = target - point.theta
        if negligible(direction, point) or not (found := _backtrack(point, target)):
            return
        before, (point, length) = point, found
        violation = model.violation(point.theta, point.gradient) / 2
        hessians.learn(length, violation / last)
        # At a kink the gap is of first order in the gradient's error.
        point.promise = max(violation, 0.03 * math.sqrt(violation * abs(point.objective)))
        yield point
        if violation == 0 or (violation >= last and point.objective >= before.objective):
            return
        last = violation


def _backtrack(point: of.Point, target: of.Array) -> tuple[of.Point, float] | None:
    problem, direction = point.problem, target - point.theta
    (term,), change = problem.kinked_terms, problem.design.apply(direction)
    rise = term.value(target[: len(point.coef)]) - term.value(point.coef)
    expected = min(of.dot(point.gradient, direction) + rise, 0)
    # The whole step lands on the target itself, so that zeros and bounds are met exactly.
    trial, length = point.moved(direction, 1, change), 1.0
    trial.theta = target
    for cuts in range(60):
        # Near the optimum the values drown in rounding, and a slope that has flattened decides.
        if no_higher(trial.objective - 0.01 * length * expected, point.objective) or (
            -expected <= 1e-10 * abs(point.objective)
            and abs(trial.objective - point.objective) <= 1e-12 * abs(point.objective)
        ):
            return trial, length
        length *= 0.5 if cuts < 3 else 0.1
        trial = problem.feasible(point.moved(direction, length, change))
    return None
