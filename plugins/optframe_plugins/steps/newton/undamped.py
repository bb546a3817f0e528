"""Newton's method with nothing added, which is all that most small fits need."""

from collections.abc import Generator

import numpy as np

import optframe as of
from optframe import EPS, Array
from optframe.linalg import Cholesky
from optframe_plugins.steps.lbfgs.line_search import line_search, whole_step
from optframe_plugins.steps.newton import tuning

# Half the digits of a step are then right, so damping has nothing to protect it from.
_MILD_CONDITION = EPS**-0.5


def undamped_newton(point: of.Point) -> Generator[of.Point, None, of.Point]:
    """Take exact steps on a small real problem for as long as they work; return the last point."""
    problem, design = point.problem, point.problem.design
    if (ridge := _ridge(point)) is None:
        return point
    held = False
    while True:
        curvature = problem.curvature(point.prediction)
        if not curvature.isotropic:
            break
        hessian = design.gram(curvature.diagonal * design.weights) + ridge
        if not ((factor := Cholesky.attempt(hessian, _MILD_CONDITION)) and factor.regular):
            break
        gradient = point.gradient
        direction = -factor.solve(gradient)
        gain, size = -float(gradient @ direction) / 2, abs(point.objective)
        if not gain > EPS**2 * size:
            break
        found = None if gain > tuning.SEARCH_GAIN * size else whole_step(point, direction)
        if not (found := found or line_search(point, direction)):
            break
        point, gradient = found[0], found[0].gradient
        promise = float(gradient @ factor.solve(gradient)) / 2
        point = point.with_estimates(promise=promise)
        if not (held := not held and needs_polish(point)):
            yield point
        if found[1] < tuning.SHORT_LENGTH or promise > gain:
            break
    if held:
        yield point
    return point


def needs_polish(point: of.Point) -> bool:
    """Say whether the driver might accept a point whose coefficients still lack digits."""
    size = abs(point.objective) or 1
    return tuning.POLISH_TO * size < (point.promise or 0) < tuning.POLISH_FROM * size


def _ridge(point: of.Point) -> Array | None:
    """Return the penalty's Hessian, if that is constant and diagonal and the problem suits."""
    problem, design, theta = point.problem, point.problem.design, point.theta
    small = design.n * design.size**2 <= tuning.SMALL_COST and design.matrix.in_memory
    if not (small and theta.ndim == 1 and theta.dtype == design.centre.dtype == np.float64):
        return None
    if problem.loss.couples_rows:
        return None
    ridge = np.zeros((design.size, design.size))
    for term in problem.terms:
        if not (term.quadratic and type(bend := term.curvature(point.coef)) is of.Curvature):
            return None
        ridge.flat[: design.d * design.size : design.size + 1] += bend.level(point.coef)
    return ridge
