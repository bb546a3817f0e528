"""Majorizers that bound each row's loss by a quadratic, as in reweighted least squares."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from optframe.model.local_model import LocalModel, penalty_bound
from optframe.model.point import Point
from optframe.model.problem import Problem
from optframe.numerics.algebra import Array, ratio, row_dot, row_norm, typical
from optframe.numerics.curvature import Curvature
from optframe.parts.majorizer import Majorizer, Surrogate
from optframe.parts.part import returned

# A step that was shortened to the radius may pass it by its own rounding.
_RADIUS_SLACK = 1e-9
# A row on a kink is pinned. Were it any stiffer, the other rows would drown in its rounding.
_STIFFEST = 1e12
# A flat row gets this share of a typical weight, or rounding would set the step that it allows.
_FLATTEST = 1e-12


@dataclass(frozen=True, eq=False)
class Quadratic:
    """Row by row, with `d = q - at`: `value + Re inner(d, gradient) + weight |d|^2`.

    It holds for `|d| <= radius` and is infinite outside. `weight` and `radius` are numbers or have
    one number per row; exactly at a kink the weight may be infinite.
    """

    at: Array
    value: Array
    gradient: Array
    weight: Any
    radius: Any = np.inf

    def __call__(self, q: Array) -> Array:
        """Return each row's bound at predictions q."""
        d = q - self.at
        length = row_norm(d)
        rise = np.where(length > 0, self.weight, 0) * length**2
        bound = self.value + row_dot(d, self.gradient) + rise
        return np.where(length <= self.radius * (1 + _RADIUS_SLACK), bound, np.inf)


class QuadraticMajorizer(Majorizer):
    """A majorizer that bounds each row's loss by a quadratic, so that a step is least squares."""

    @abstractmethod
    def majorize(self, p: Array, y: Array, *_: Any, **data: Any) -> Quadratic:
        """Return a bound on each row's loss that touches it at p."""

    def surrogate(self, problem: Problem, point: Point) -> Surrogate:
        p = point.prediction
        bound = self.majorize(p, problem.y, **problem.loss_data)
        if not isinstance(bound, Quadratic):
            raise TypeError(f"{self.label}.majorize must return an optframe.Quadratic")
        returned(self, "majorize's gradient", bound.gradient, p.shape, p.dtype)
        if np.shape(bound.weight) not in ((), p.shape[:1]):
            raise ValueError(
                f"{self.label}.majorize returned weights of shape {np.shape(bound.weight)},"
                f" not {p.shape[:1]}"
            )
        if np.iscomplexobj(bound.weight):
            raise TypeError(f"{self.label}.majorize returned weights of a complex dtype")
        if not np.all(bound.weight >= 0) or np.isnan(bound.gradient).any():
            raise FloatingPointError(f"{self.label}.majorize returned NaN or a negative weight")
        return _QuadraticSurrogate(point, bound)


@dataclass(frozen=True, eq=False)
class _QuadraticSurrogate:
    touching: Point
    bound: Quadratic

    def value(self, point: Point) -> float:
        mean_bound = self.touching.problem.design.mean(self.bound(point.prediction))
        return mean_bound + penalty_bound(self.touching, point.coef)

    def minimize(self) -> Point:
        start, bound = self.touching, self.bound
        weight = np.broadcast_to(bound.weight, len(bound.at)).astype(float)
        size = np.abs(bound.at).max() or np.median(np.abs(start.problem.y)) or 1
        stiffest = _STIFFEST * (np.abs(bound.gradient).max() or 1) / size
        weight[weight == 0] = _FLATTEST * min(typical(weight), stiffest)
        gradient = bound.gradient.astype(bound.at.dtype)
        model = LocalModel(bound.at, gradient, Curvature(2 * np.minimum(weight, stiffest)))
        best = model.minimize(start)
        if np.all(np.isinf(bound.radius)):
            return best
        change = best.prediction - start.prediction
        reach = float(ratio(bound.radius, row_norm(change), np.inf).min())
        return best if reach >= 1 else start.moved(best.theta - start.theta, reach, change)
