"""Iterative refinement: the digits of a least-squares fit that one solve cannot give."""

import numpy as np

import optframe as of
from optframe import EPS, Array
from optframe.linalg import LeastSquares
from optframe.linalg.compensated import compensated_apply, compensated_weighted_adjoint

# On no more entries than this, extended precision costs next to nothing.
_TINY = 4000


def exact_minimum(start: of.Point, system: LeastSquares) -> of.Point:
    """Step to the minimiser of a quadratic, and correct it while the corrections keep shrinking."""
    problem, matrix = start.problem, start.problem.design.matrix
    point = start.moved(system.solve(-start.gradient)).evaluated()
    # Rounding in the gradient limits the relative accuracy to about EPS * condition.
    precise = matrix.in_memory and system.condition > (100 if matrix.cost <= _TINY else 1e9)
    enough = (EPS if matrix.cost <= _TINY else 1e-11) * point.size
    last = np.inf
    for _ in range(8):
        correction = system.solve(-(_precise_gradient(point) if precise else point.gradient))
        size = problem.design.norm(correction)
        if not enough < size < last / 4:
            break
        point, last = point.moved(correction).evaluated(), size
    return point


def _precise_gradient(point: of.Point) -> Array:
    problem, design = point.problem, point.problem.design
    p = compensated_apply(design, point.theta)
    p = p if problem.offset is None else p.plus(problem.offset)
    derivative = problem.derivative(p.high) + problem.curvature(p.high).apply(p.low)
    return compensated_weighted_adjoint(design, derivative) + point.penalty_gradient
