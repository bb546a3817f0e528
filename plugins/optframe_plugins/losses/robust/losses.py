"""Huber's, Cauchy's and Tukey's losses. Each estimates its scale unless it is given one."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins.losses._conjugates import where_allowed
from optframe_plugins.losses.radial import SmoothRadialLoss
from optframe_plugins.losses.robust.fixed_point import fixed_point
from optframe_plugins.losses.robust.residuals import ACCURACY, NORMAL_MEDIAN, unless_exact
from optframe_plugins.losses.robust.s_estimate import s_estimate


@dataclass(frozen=True)
class Huber(SmoothRadialLoss):
    """`|r|^2 / 2` up to `delta`, then `delta (|r| - delta / 2)`.

    By default `delta` is 1.345 times the fit's own median `|r|` over 0.6745. Outside a fit it is 1.
    """

    delta: float | None = None

    fitted: ClassVar = {"delta": "scale"}
    efficient: ClassVar[float] = 1.345
    """The threshold, in standard deviations, that is 95% efficient for normal errors."""

    def __post_init__(self) -> None:
        if self.delta is not None:
            of.check_number("delta", self.delta, strict=True)

    @property
    def _delta(self) -> float:
        return float(self.delta or 1)

    def profile(self, s: Array) -> Array:
        slope = self.slope(s)
        return slope * (s - slope / 2)

    def slope(self, s: Array) -> Array:
        return np.minimum(s, self._delta)

    def bend(self, s: Array) -> Array:
        return (s <= self._delta).astype(s.dtype)

    def conjugate(self, u: Array, y: Array) -> Array:
        return where_allowed(of.row_norm(u) <= self._delta, of.row_dot(u, y + u / 2))

    def conic(self, y: Array) -> of.Conic:
        return (of.Cone(y, slope=self._delta, softness=1.0),)

    def calibrate(self, problem: of.Problem) -> of.Point:
        multiple = self.efficient / NORMAL_MEDIAN
        return fixed_point(problem, lambda delta: replace(self, delta=delta), multiple)


@dataclass(frozen=True)
class _Redescending(SmoothRadialLoss):
    """A loss that gives up on residuals much larger than `scale`.

    By default the scale and the start are an S-estimate's, which makes the fit an MM-estimate
    (Yohai, 1987). Given a scale, it starts from a Huber fit. Outside a fit the scale is 1.
    """

    scale: float | None = None

    convex = False
    fitted: ClassVar = {"scale": "scale"}
    efficient: ClassVar[float]
    """The scale, in standard deviations, that is 95% efficient for normal errors."""

    def __post_init__(self) -> None:
        if self.scale is not None:
            of.check_number("scale", self.scale, strict=True)

    @property
    def _scale(self) -> float:
        return float(self.scale or 1)

    def _squared(self, s: Array) -> Array:
        return (s / self._scale) ** 2

    def infimum(self, y: Array) -> Array:
        return np.zeros(len(y), y.real.dtype)

    def start(self) -> of.Loss:
        return Huber(self._scale / 3)

    def calibrate(self, problem: of.Problem) -> of.Point:
        point, scale = s_estimate(problem, Tukey, Huber().calibrate)
        scale = unless_exact(point, scale)
        settled = problem.replace(loss=replace(self, scale=self.efficient * scale))
        return of.subsolve(point.on(settled), (ACCURACY * scale) ** 2 / 2)


class Cauchy(_Redescending):
    """`c^2 log(1 + |r|^2 / c^2) / 2`, with `c = scale`. Not convex."""

    efficient = 2.385

    def profile(self, s: Array) -> Array:
        return self._scale**2 / 2 * np.log1p(self._squared(s))

    def slope(self, s: Array) -> Array:
        return np.asarray(s / (1 + self._squared(s)))

    def bend(self, s: Array) -> Array:
        share = 1 / (1 + self._squared(s))
        return np.asarray(share * (2 * share - 1))


class Tukey(_Redescending):
    """`c^2 (1 - max(1 - |r|^2 / c^2, 0)^3) / 6`, with `c = scale`. Not convex."""

    efficient = 4.685

    def _squared(self, s: Array) -> Array:
        return super()._squared(np.minimum(s, self._scale))

    def profile(self, s: Array) -> Array:
        q = self._squared(s)
        return np.asarray(self._scale**2 / 6 * q * (3 - q * (3 - q)))

    def slope(self, s: Array) -> Array:
        return np.asarray(s * (1 - self._squared(s)) ** 2)

    def bend(self, s: Array) -> Array:
        q = self._squared(s)
        return np.asarray((1 - q) * (1 - 5 * q))
