"""Majorizers: surrogates that lie above the objective and touch it at a point."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import islice
from typing import Any, Protocol

import numpy as np

from optframe import registry
from optframe._algebra import Array, ratio, row_dot, row_norm
from optframe._curvature import Curvature
from optframe._loss import Loss
from optframe._part import Part, returned
from optframe._point import Point
from optframe._problem import Problem
from optframe.linalg import LeastSquares


class Surrogate(Protocol):
    """A function above the whole objective, penalty included, that touches it at one point."""

    def value(self, point: Point) -> float:
        """Return the surrogate's value."""

    def minimize(self) -> Point:
        """Return a point where the surrogate is least, or at any rate no higher."""


class Majorizer(Part, ABC):
    """A way to build surrogates."""

    @abstractmethod
    def surrogate(self, problem: Problem, point: Point) -> Surrogate:
        """Return a surrogate that touches the objective at `point`."""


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
        return np.where(length <= self.radius * (1 + 1e-9), bound, np.inf)


class QuadraticMajorizer(Majorizer):
    """A majorizer that bounds each row's loss by a quadratic, so that a step is least squares."""

    @abstractmethod
    def majorize(self, p: Array, y: Array) -> Quadratic:
        """Return a bound on each row's loss that touches it at p."""

    def surrogate(self, problem: Problem, point: Point) -> Surrogate:
        p = point.prediction
        bound = self.majorize(p, problem.y)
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
        problem, W = self.touching.problem, self.touching.coef
        convex = problem.convex_at(self.touching)
        lift = problem.penalty_value(W) - convex.penalty_value(W)
        mean_bound = problem.design.mean(self.bound(point.prediction))
        return mean_bound + convex.penalty_value(point.coef) + lift

    def minimize(self) -> Point:
        start, bound = self.touching, self.bound
        weight = np.broadcast_to(bound.weight, len(bound.at)).astype(float)
        # A row on a kink is pinned. Any stiffer than this and the others drown in its rounding.
        size = np.abs(bound.at).max() or np.median(np.abs(start.problem.y)) or 1
        stiffest = 1e12 * (np.abs(bound.gradient).max() or 1) / size
        gradient = bound.gradient.astype(bound.at.dtype)
        model = LocalModel(bound.at, gradient, Curvature(2 * np.minimum(weight, stiffest)))
        best = model.minimize(start)
        if np.all(np.isinf(bound.radius)):
            return best
        change = best.prediction - start.prediction
        reach = float(ratio(bound.radius, row_norm(change), np.inf).min())
        return best if reach >= 1 else start.moved(best.theta - start.theta, reach, change)


@dataclass(frozen=True, eq=False)
class LocalModel(Loss):
    """A quadratic in each row's `d = p - at`, with this `slope` and `bend` at d = 0."""

    at: Array
    slope: Array
    bend: Curvature

    quadratic = True

    def value(self, p: Array, y: Array) -> Array:
        return row_dot(p - self.at, self.slope + self.bend.apply(p - self.at) / 2)

    def gradient(self, p: Array, y: Array) -> Array:
        gradient: Array = self.slope + self.bend.apply(p - self.at)
        return gradient

    def curvature(self, p: Array, y: Array) -> Curvature:
        return self.bend

    def minimize(self, start: Point) -> Point:
        """Return the minimiser of this model plus the penalty, with the model's dual estimate."""
        problem = start.problem.convex_at(start).replace(loss=self)
        point, design = start.on(problem), problem.design
        if all(term.quadratic for term in problem.terms):
            penalties = [term.curvature(point.coef) for term in problem.terms]
            system = LeastSquares(design, point.theta, self.bend, penalties)
            step = system.solve(-point.gradient)
            step = step if problem.terms else design.rank.least_norm(step)
            point = point.moved(step, change=design.apply(step))
        else:
            far = 1e10 * (np.abs(self.at).max() + np.abs(problem.y).max() + 1)
            steps = registry.step("newton").steps(problem, point)
            for point in islice(steps, 200):
                if np.abs(point.theta.T * design.scale).max() > far:
                    raise FloatingPointError("the loss's local quadratic has no minimum")
        multipliers = point.multipliers if start.problem.convex else None
        return point.on(start.problem).with_estimates(point.derivative, multipliers)
