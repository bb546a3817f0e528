"""The quantile (pinball) loss."""

from dataclasses import dataclass

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins.losses._bound import BoundedLoss
from optframe_plugins.losses._conjugates import where_allowed
from optframe_plugins.losses._ramp import RoundedRamp


@dataclass(frozen=True)
class Quantile(BoundedLoss):
    """`max(tau (y - p), (tau - 1)(y - p))`. Real and scalar only."""

    tau: float = 0.5

    def __post_init__(self) -> None:
        of.check_number("tau", self.tau, 0, 1, strict=True)

    def value(self, p: Array, y: Array) -> Array:
        return np.asarray((p - y) * self.gradient(p, y))

    def gradient(self, p: Array, y: Array) -> Array:
        return np.asarray((p > y).astype(p.dtype) - float(self.tau))

    def envelope(self, width: float) -> of.Loss:
        return _RoundedQuantile(RoundedRamp(width, -float(self.tau), 1 - float(self.tau)))

    def prox(self, p: Array, y: Array, step: float) -> Array:
        return p - step * self.envelope(step).gradient(p, y)

    def conjugate(self, u: Array, y: Array) -> Array:
        return where_allowed((u >= -self.tau) & (u <= 1 - self.tau), u * y)

    def conic(self, y: Array) -> of.Conic:
        return (of.Ramp(y, -float(self.tau), 1 - float(self.tau)),)

    def bound_weight(self, p: Array, y: Array) -> Array:
        return of.ratio(1, 4 * np.abs(p - y), np.inf)


@dataclass(frozen=True)
class _RoundedQuantile(of.Loss):
    ramp: RoundedRamp

    def value(self, p: Array, y: Array) -> Array:
        return self.ramp.value(p - y)

    def gradient(self, p: Array, y: Array) -> Array:
        return self.ramp.slope(p - y)

    def curvature(self, p: Array, y: Array) -> of.Curvature:
        return of.Curvature(self.ramp.bend(p - y))
