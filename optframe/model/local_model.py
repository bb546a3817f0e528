"""`LocalModel`: a quadratic in the predictions, minimised together with the penalty."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from optframe.linalg import LeastSquares
from optframe.model import tuning
from optframe.model.point import Point
from optframe.numerics.algebra import Array, row_dot
from optframe.numerics.curvature import Curvature
from optframe.numerics.rounding import ROUNDING
from optframe.parts.loss import Loss
from optframe.parts.majorizer import Surrogate

# A minimiser this many times the data's size is taken for a model that falls for ever.
_UNBOUNDED = 1e10
# An iterative solve ends when it expects to add no more than this share to what it has gained.
_EXACTNESS = 1e-12


@dataclass(frozen=True, eq=False)
class LocalModel(Loss):
    """A quadratic in each row's `d = p - at`, with this `slope` and `bend` (curvature) at d = 0."""

    at: Array
    slope: Array
    bend: Curvature

    quadratic = True
    couples_rows = True  # it holds its own rows, so it must be given them all

    def value(self, p: Array, y: Array, weights: Array | None = None) -> Array:
        return row_dot(p - self.at, self.slope + self.bend.apply(p - self.at) / 2)

    def gradient(self, p: Array, y: Array, weights: Array | None = None) -> Array:
        gradient: Array = self.slope + self.bend.apply(p - self.at)
        return gradient

    def curvature(self, p: Array, y: Array, weights: Array | None = None) -> Curvature:
        return self.bend

    def surrogate(self, touching: Point) -> Surrogate:
        """Return the surrogate that this model makes, if it bounds the loss's rise from a point."""
        return _ModelSurrogate(self, touching)

    def minimize(self, start: Point) -> Point:
        """Return the minimiser of this model plus the penalty, with the model's dual estimate."""
        problem = start.problem.convex_at(start).replace(loss=self)
        point, design = start.on(problem), problem.design
        if all(term.quadratic for term in problem.terms):
            penalties = [term.curvature(point.coef) for term in problem.terms]
            system = LeastSquares(design, point.theta, self.bend, penalties)
            step = system.solve(-point.gradient)
            point = point.line(step if problem.terms else design.rank.least_norm(step)).at(1)
        else:
            far = _UNBOUNDED * (np.abs(self.at).max() + np.abs(problem.y).max() + 1)
            steps, first = problem.substeps(point), point.objective
            noise = ROUNDING * abs(start.objective) * _EXACTNESS
            for point in islice(steps, tuning.LOCAL_MODEL_STEPS):
                if np.abs(point.theta.T * design.scale).max() > far:
                    raise FloatingPointError("the loss's local quadratic has no minimum")
                wanted = _EXACTNESS * (first - point.objective) + noise
                if point.promise is not None and point.promise <= wanted:
                    break
        multipliers = point.multipliers if start.problem.convex else None
        return point.on(start.problem).with_estimates(point.derivative, multipliers)


def penalty_bound(touching: Point, W: Array) -> float:
    """Return the penalty at W, or if it is not convex its majorizer that touches at a point."""
    problem, convex = touching.problem, touching.problem.convex_at(touching)
    lift = problem.penalty_value(touching.coef) - convex.penalty_value(touching.coef)
    return convex.penalty_value(W) + lift


@dataclass(frozen=True, eq=False)
class _ModelSurrogate:
    model: LocalModel
    touching: Point

    def value(self, point: Point) -> float:
        problem = self.touching.problem
        rise = problem.design.mean(self.model.value(point.prediction, problem.y))
        return self.touching.mean_loss + rise + penalty_bound(self.touching, point.coef)

    def minimize(self) -> Point:
        return self.model.minimize(self.touching)
