"""Levenberg-Marquardt damping: curvature that keeps a step along a flat direction within reach."""

import math

import numpy as np

import optframe as of
from optframe import EPS
from optframe_plugins.steps.common import forward_backward, proximal_steps
from optframe_plugins.steps.newton import tuning

# The rounding of a gradient, relative to the size of the rows' derivatives.
_GRADIENT_ROUNDING = 32 * EPS
# Relative to the mean curvature, the rounding of a Gram matrix. Whitening can resolve its square.
_GRAM_ROUNDING = 2**9 * EPS
_WHITENED_ROUNDING = (64 * EPS) ** 2


class Damping:
    """One run's damping. It is proportional to the gradient, so it keeps Newton's fast finish."""

    def __init__(self) -> None:
        self._radius: float | None = None

    def at(self, point: of.Point, mean_curvature: float) -> float:
        """Return the curvature to add to every row."""
        problem = point.problem
        if self._radius is None:
            self._radius = max(point.size, _typical_residual(point)) or 1.0
        slope = _unbalanced_gradient(point) if problem.kinked_terms else point.pull
        # A weak penalty, or the rows beside a huge one, may be all the curvature in a direction.
        # Where columns may be collinear, though, so little would amplify rounding errors.
        sound = problem.terms or problem.design.rank.full
        least = mean_curvature * (_WHITENED_ROUNDING if sound else _GRAM_ROUNDING)
        # Nor may the gradient's rounding alone carry the point further than its own size.
        noise = _GRADIENT_ROUNDING * point.force / (point.size or self._radius)
        return max(least, tuning.DAMPING * slope / self._radius, noise)

    def learn(self, length: float) -> None:
        """Widen the radius after a long step. Narrowing it would spoil the finish at kinks."""
        if length > tuning.LONG_LENGTH and self._radius is not None:
            wider = tuning.RADIUS_GROWTH * self._radius
            self._radius = wider if wider < math.inf else self._radius


def _typical_residual(point: of.Point) -> float:
    """Return how far a typical row's loss would take to reach zero at its present slope."""
    problem, mean = point.problem, abs(point.mean_loss) / (point.force or 1)
    if problem.loss.quadratic or mean < point.size:
        return mean
    rows = of.spread_rows(problem.design.n, tuning.RADIUS_ROWS)
    if problem.loss.couples_rows:
        losses, slopes = point.losses_of(rows), point.derivative[rows]
    else:
        p = point.prediction_of(rows)  # once, since on a cluster it is a round trip
        losses, slopes = problem.losses(p, rows), problem.derivative(p, rows)
    return of.typical(of.ratio(np.abs(losses), of.row_norm(slopes)))


def _unbalanced_gradient(point: of.Point) -> float:
    """Return `point.pull`, less what the one term with kinks withstands."""
    problem, design = point.problem, point.problem.design
    if not (point.size and point.pull):
        return point.pull
    (term,) = problem.kinked_terms
    bend = point.pull / (tuning.KINK_PROBE * point.size)
    steps = proximal_steps(term, bend * design.scale**2, design.d)
    moved = forward_backward(problem, term, point.theta, point.gradient, steps)
    return design.norm((moved - point.theta) / of.per_row(steps * design.scale**2, moved))
