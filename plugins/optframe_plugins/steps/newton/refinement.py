"""Iterative refinement: the digits of a least-squares fit that one solve cannot give."""

from collections.abc import Iterator

import numpy as np

import optframe as of
from optframe import EPS, Array
from optframe.linalg import LeastSquares, compensated_apply, compensated_weighted_adjoint
from optframe_plugins.steps.newton import tuning


def exact_minima(start: of.Point) -> Iterator[of.Point]:
    """Yield a quadratic problem's minimiser, and then a finer one, if its Hessian has a factor."""
    problem, design = start.problem, start.problem.design
    if not design.affords_gram:
        return
    penalties = [term.curvature(start.coef) for term in problem.terms]
    system = LeastSquares(design, start.theta, problem.curvature(start.prediction), penalties)
    if not system.direct:
        return
    design.workspace.needs_gram = True
    point = start.moved(system.solve(-start.gradient)).evaluated()
    # Rounding in the gradient limits the relative accuracy to about EPS * condition.
    tiny = design.matrix.cost <= tuning.TINY_COST
    worst = tuning.TINY_CONDITION if tiny else tuning.LARGE_CONDITION
    precise = design.matrix.in_memory and system.condition > worst
    for accuracy in (EPS,) if tiny else (tuning.LARGE_ACCURACY, EPS):
        point = _refined(point, system, precise, accuracy * point.size)
        yield point.with_estimates(promise=0.0)


def _refined(point: of.Point, system: LeastSquares, precise: bool, enough: float) -> of.Point:
    last = np.inf
    for _ in range(tuning.CORRECTIONS):
        correction = system.solve(-(_precise_gradient(point) if precise else point.gradient))
        size = system.design.norm(correction)
        if not enough < size < last / tuning.CORRECTION_SHRINK:
            break
        point, last = point.moved(correction).evaluated(), size
    return point


def _precise_gradient(point: of.Point) -> Array:
    problem, design = point.problem, point.problem.design
    p = compensated_apply(design, point.theta)
    p = p if problem.offset is None else p.plus(problem.offset)
    derivative = problem.derivative(p.high) + problem.curvature(p.high).apply(p.low)
    return compensated_weighted_adjoint(design, derivative) + point.penalty_gradient
