"""Newton's method with nothing added, which is all that most small fits need."""

import math
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

import optframe as of
from optframe import EPS, Array
from optframe.linalg import Cholesky, Design
from optframe_plugins.steps.lbfgs.line_search import line_search, whole_step
from optframe_plugins.steps.newton import tuning

# Half the digits of a step are then right, so damping has nothing to protect it from.
_MILD_CONDITION = EPS**-0.5


class _Step(NamedTuple):
    direction: Array
    gain: float
    """What the quadratic model promises: half the squared Newton decrement."""


def undamped_newton(point: of.Point) -> Generator[of.Point, None, of.Point]:
    """Take exact steps on a small real problem for as long as they work; return the last point.

    Once a step has been seen to work, the rest are taken unseen and proposed as one.
    """
    problem, trusted = point.problem, False
    if (ridge := _ridge(point)) is None:
        return point
    while step := _step(problem, point.prediction, point.gradient, ridge):
        before = point.objective
        last_gain = tuning.POLISH_FROM * abs(before)
        end = _whole_steps(point, step, ridge, last_gain) if trusted else None
        if end and of.no_higher(end.objective, before):
            point, length = end, 1.0
        elif found := whole_step(point, step.direction) or line_search(point, step.direction):
            point, length = found[0].with_estimates(promise=step.gain), found[1]
        else:
            break
        yield point
        if step.gain < last_gain or point.objective >= before or length < tuning.UNDAMPED_LENGTH:
            break
        # Where the problem is not convex, long steps that are not looked at could change basins.
        trusted = problem.convex or step.gain < tuning.NEAR_MINIMUM * abs(before)
    return point


def _step(problem: of.Problem, p: Array, gradient: Array, ridge: Array) -> _Step | None:
    """Return Newton's step, unless the Hessian is so weak in some direction as to need damping."""
    hessian = _hessian(problem.design, problem.curvature(p), ridge, gradient)
    if not ((factor := Cholesky.attempt(hessian, _MILD_CONDITION)) and factor.regular):
        return None
    flat = gradient.ravel()
    solved = factor.solve(flat)
    return _Step(-solved.reshape(gradient.shape), float(flat @ solved) / 2)


def _hessian(design: Design, curvature: of.Curvature, ridge: Array, like: Array) -> Array:
    """Return the matrix that acts on the flattened theta."""
    if like.ndim == 1 and curvature.isotropic:
        hessian = design.gram(curvature.diagonal * design.weights)
        hessian.flat[:: design.size + 1] += ridge
        return hessian
    hessian = design.real_gram(curvature.scaled(design.weights), None, like)
    own, k = np.arange(design.size), like.size // design.size
    blocks = np.multiply.outer(ridge, np.eye(k))
    if curvature.ignores_shift:
        # Nothing pulls on the shift of an unpenalised row, so stiffening it changes no step.
        blocks += ((ridge == 0) * hessian.diagonal()[::k])[:, None, None] / k
    hessian.reshape(design.size, k, design.size, k)[own, :, own] += blocks
    return hessian


def _whole_steps(start: of.Point, step: _Step, ridge: Array, last_gain: float) -> of.Point:
    """Follow Newton's steps while each promises clearly less than the one before."""
    problem, design = start.problem, start.problem.design
    at, penalty_gradient, move = start.prediction, start.penalty_gradient, step.direction
    bends = of.per_row(ridge, move)
    while step.gain > last_gain:
        p = at + design.apply(move)
        gradient = design.weighted_adjoint(problem.derivative(p)) + penalty_gradient + bends * move
        finite = math.isfinite(of.dot(gradient, move))
        following = _step(problem, p, gradient, ridge) if finite else None
        if not (following and following.gain < tuning.UNDAMPED_CONTRACTION * step.gain):
            return of.Point(problem, start.theta + move, promise=step.gain)
        step, move = following, move + following.direction
    # The last step squares an error that was small already.
    error = step.gain / (abs(start.objective) or 1)
    return of.Point(problem, start.theta + move, promise=error * step.gain)


def _ridge(point: of.Point) -> Array | None:
    """Return the penalty's curvature in each row of theta, if that is all and the problem suits."""
    problem, design, theta = point.problem, point.problem.design, point.theta
    small = design.n * theta.size**2 <= tuning.SMALL_COST and design.matrix.in_memory
    real = theta.dtype == design.centre.dtype == np.float64
    if not (small and real and design.affords_gram) or problem.loss.couples_rows:
        return None
    ridge = np.zeros(design.size)
    for term in problem.terms:
        bend = term.curvature(point.coef) if term.quadratic else None
        if not (type(bend) is of.Curvature and bend.isotropic):
            return None
        ridge[: design.d] += bend.diagonal
    return ridge
