"""The optimality residual of any function: its squared Newton decrement, `g^H H^-1 g`."""

import numpy as np

from optframe.model.point import Point
from optframe.numerics.algebra import Array, dot
from optframe.numerics.rounding import EPS, ROUNDING, SUM_ROUNDING
from optframe.parts.function import Function
from optframe.parts.function_hessian import DifferencedHessian
from optframe.proof import thresholds
from optframe.proof.residual import NO_RESIDUAL, Residual

# Conjugate gradients reach the decrement from below, so they go on while the products have digits.
_ACCURACY = EPS ** (1 / 3)
# The value's rounding is sampled at these relative distances, which flip ever more of its digits.
_NUDGES = ROUNDING * 2.0 ** np.arange(6)


def function_residual(function: Function, point: Point, enough: float, final: bool) -> Residual:
    """Measure a point's residual, trusting the curvature only if Newton steps bear it out."""
    theta, gradient = point.theta, point.gradient
    if point.problem.terms or not np.isfinite(gradient).all():
        return NO_RESIDUAL
    hessian = function.hessian(theta)
    step, solved = hessian.solve(gradient, _ACCURACY)
    if not solved:
        return NO_RESIDUAL
    decrement, floor = dot(step, gradient), _floor(function, point, hessian, final)
    if decrement <= enough + floor:
        saddle = function.below_saddle(theta, hessian, enough + floor) is not None
        if saddle or not _borne_out(function, hessian, theta, step, decrement, floor):
            return NO_RESIDUAL
    return Residual(max(decrement - floor, 0.0), decrement)


def _borne_out(
    function: Function,
    hessian: DifferencedHessian,
    theta: Array,
    step: Array,
    decrement: float,
    floor: float,
) -> bool:
    """Say whether Newton steps stay inside the domain and shrink the gradient.

    Differences across a kink show a huge curvature, but there the gradient keeps its size. That
    comes to light in a second step, once the first has dealt with the smooth directions.
    """
    for _ in range(2):
        if decrement <= floor:
            break
        theta = theta - step
        gradient = function.slope(theta)
        step, before = hessian.solve(gradient, _ACCURACY)[0], decrement
        decrement = dot(step, gradient)
        if not (function.at(theta) < np.inf and decrement <= thresholds.LASTING * before + floor):
            return False
    return True


def _floor(function: Function, point: Point, hessian: DifferencedHessian, final: bool) -> float:
    """Return the gain that no method could tell from rounding, even where the minimum is zero."""
    theta, value, size = point.theta, point.objective, np.abs(point.theta)
    shares = np.random.default_rng(0).uniform(-1, 1, (len(_NUDGES), *theta.shape))
    moves = [nudge * share * theta for nudge, share in zip(_NUDGES, shares, strict=True)]
    noise = max(abs(function.at(theta + d) - value - dot(d, point.gradient)) for d in moves)
    # A jump or an edge of the domain is no rounding: the terms that cancel have a limited size.
    terms = abs(value) + hessian.rise(size)
    floor = min(2 * noise, SUM_ROUNDING * terms) + SUM_ROUNDING * abs(value)
    # If the minimiser is zero too, only the start has a size. It may be far too large, so it
    # counts for next to nothing until the rule can go no further.
    share = thresholds.NEGLIGIBLE ** (1 if final else 2)
    vanished = share * hessian.rise(np.abs(function.origin).reshape(theta.shape))
    return floor + thresholds.NEGLIGIBLE * terms + vanished
