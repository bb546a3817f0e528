"""A loss's second derivative, signed and to many digits. A solver is content with less."""

from collections.abc import Callable

import numpy as np

from optframe.model.point import Point
from optframe.numerics.algebra import Array, row_dot, row_norm
from optframe.numerics.curvature import BlockCurvature, Curvature
from optframe.numerics.rounding import EPS
from optframe.parts.loss import Loss
from optframe.tasks.inference import thresholds

CENTRAL_STEP = EPS ** (1 / 3)
"""The relative step at which a central difference's rounding and truncation balance."""

# A step spans at least this many roundings of a prediction, and the probe for kinks so many steps.
_ROUNDINGS, _LONGER = 2**10, 16


def has_exact_curvature(loss: Loss) -> bool:
    """Say whether a loss gives a curvature that no solver's need for positivity has altered."""
    return loss.convex and loss.provides(Loss.curvature)


def typical_residual(point: Point, curvature: Curvature) -> float:
    """Return the predictions' unit: the distance over which the gradient changes by its size."""
    level = point.problem.design.mean(curvature.level(point.prediction))
    return point.problem.design.mean(row_norm(point.derivative)) / level if level > 0 else 0.0


def row_curvature(point: Point) -> Curvature:
    """Return the curvature of a loss whose rows are independent."""
    problem, p = point.problem, point.prediction
    rough = problem.curvature(p)
    if has_exact_curvature(problem.loss):
        return rough
    change = gradient_change(point, typical_residual(point, rough))
    if p.size == len(p) and p.dtype.kind != "c":
        return Curvature(change(np.ones_like(p)).ravel())
    return BlockCurvature.of(change, p)


def gradient_change(point: Point, unit: float) -> Callable[[Array], Array]:
    """Return the map from a change in the predictions, of size one, to that in the gradient."""
    problem, p = point.problem, point.prediction
    step = max(CENTRAL_STEP * unit, _ROUNDINGS * EPS * float(np.abs(p).max())) or CENTRAL_STEP
    step = 2.0 ** np.ceil(np.log2(step))  # a power of two is added without error

    def change(v: Array, step: float = step) -> Array:
        ahead, behind = problem.derivative(p + step * v), problem.derivative(p - step * v)
        return np.asarray((ahead - behind) / (2 * step))

    # A gradient that jumps would pass for a vast curvature, and give errors that are far too small.
    signs = np.random.default_rng(0).choice([-1.0, 1.0], p.shape)
    short, long = (
        problem.design.mean(np.abs(row_dot(change(signs, length), signs)))
        for length in (step, _LONGER * step)
    )
    if not abs(short - long) <= thresholds.KINK * long:
        raise ValueError(
            f"the gradient of {problem.loss.label} jumps at this fit, so there is no Hessian; use"
            ' cov="bootstrap"'
        )
    return change
