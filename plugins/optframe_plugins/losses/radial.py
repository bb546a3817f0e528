"""Losses of a residual's size, for real, complex and vector residuals alike."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins.losses._bound import BoundedLoss
from optframe_plugins.losses._conjugates import where_allowed
from optframe_plugins.losses._ramp import RoundedRamp

# A bend and a slope over a norm that differ by less than this share differ only by rounding.
_ISOTROPIC = 8 * of.ROUNDING


def _residual(p: Array, y: Array) -> Array:
    r: Array = np.subtract(p, y)
    return r if r.dtype.kind in "fc" else r.astype(float)


class RadialLoss(BoundedLoss):
    """`profile(s)`, where `s = |p - y| - tube` is how far the residual sticks out of a tube."""

    domain = of.Domain(complex=True, vector=True)

    def tube(self, y: Array) -> float:
        """Return the radius of the tube."""
        return 0.0

    @abstractmethod
    def profile(self, s: Array) -> Array: ...

    @abstractmethod
    def slope(self, s: Array) -> Array: ...

    def _excess(self, size: Array, y: Array) -> Array:
        return size - tube if (tube := self.tube(y)) else size

    def value(self, p: Array, y: Array) -> Array:
        return self.profile(self._excess(of.row_norm(_residual(p, y)), y))

    def gradient(self, p: Array, y: Array) -> Array:
        r = _residual(p, y)
        size = of.row_norm(r)
        slope = self.slope(self._excess(size, y))
        if r.ndim == 1 and r.dtype.kind != "c":
            return np.asarray(np.copysign(slope, r, out=r))
        size += size == 0
        r *= of.per_row(slope / size, r)
        return r


class SmoothRadialLoss(RadialLoss):
    """A radial loss with a second derivative: `bend` along the residual, `slope / |r|` across."""

    @abstractmethod
    def bend(self, s: Array) -> Array: ...

    def curvature(self, p: Array, y: Array) -> of.Curvature:
        r = _residual(p, y)
        size = of.row_norm(r)
        s = self._excess(size, y)
        bend = self.bend(s)
        if r.size == len(r) and r.dtype.kind != "c":
            return of.Curvature(bend)
        centred = size == 0
        size = size + centred
        across = np.where(centred, bend, self.slope(s) / size)
        r /= of.per_row(size, r)
        along = bend - across
        # Where the loss is a parabola the two agree, and the row is isotropic.
        along[np.abs(along) < _ISOTROPIC * across] = 0
        return of.Curvature(across, ((along, r),))

    def bound_weight(self, p: Array, y: Array) -> Array | float:
        # The classical reweighting, valid for a loss that is concave in |r|^2.
        size = of.row_norm(_residual(p, y))
        return np.where(size > 0, of.ratio(self.slope(size), size), self.bend(size)) / 2


@dataclass(frozen=True)
class Squared(BoundedLoss, of.Likelihood):
    """`|r|^2`."""

    domain = of.Domain(complex=True, vector=True)
    quadratic = True
    dispersed = True

    def value(self, p: Array, y: Array) -> Array:
        r = _residual(p, y)
        return np.multiply(r, r, out=r) if r.ndim == 1 and r.dtype.kind == "f" else of.row_dot(r, r)

    def gradient(self, p: Array, y: Array) -> Array:
        r = _residual(p, y)
        r *= 2
        return r

    def curvature(self, p: Array, y: Array) -> of.Curvature:
        return of.Curvature(np.full(len(p), 2, p.real.dtype))

    def prox(self, p: Array, y: Array, step: float) -> Array:
        return np.asarray(y + (p - y) / (1 + 2 * step))

    def conjugate(self, u: Array, y: Array) -> Array:
        return of.row_dot(u, y + u / 4)

    def bound_weight(self, p: Array, y: Array) -> float:
        return 1.0

    def deviance(self, p: Array, y: Array) -> Array:
        return self.value(p, y)

    def log_likelihood(self, p: Array, y: Array, weights: Array, counts: Array) -> float:
        # Each real number in a residual is normal, and all have one variance.
        width = p[0].size * (2 if p.dtype.kind == "c" else 1)
        variance = weights @ self.value(p, y) / (width * counts.sum())
        return float(-width / 2 * counts @ (np.log(2 * np.pi * variance * counts / weights) + 1))


class TubeLoss(RadialLoss):
    """`max(|r| - tube, 0)`."""

    def profile(self, s: Array) -> Array:
        return np.maximum(s, 0)

    def slope(self, s: Array) -> Array:
        return (s > 0).astype(s.dtype)

    def envelope(self, width: float) -> of.Loss:
        return _RoundedTube(self, RoundedRamp(width))

    def prox(self, p: Array, y: Array, step: float) -> Array:
        return p - step * self.envelope(step).gradient(p, y)

    def conjugate(self, u: Array, y: Array) -> Array:
        size = of.row_norm(u)
        return where_allowed(size <= 1, of.row_dot(u, y) + self.tube(y) * size)

    def conic(self, y: Array) -> of.Conic:
        return (of.Cone(y, radius=self.tube(y)),)

    def bound_weight(self, p: Array, y: Array) -> Array:
        size, tube = of.row_norm(_residual(p, y)), self.tube(y)
        return of.ratio(1, np.where(size >= 2 * tube, 2 * size, 4 * np.abs(size - tube)), np.inf)


@dataclass(frozen=True)
class _RoundedTube(SmoothRadialLoss):
    sharp: TubeLoss
    ramp: RoundedRamp

    def tube(self, y: Array) -> float:
        return self.sharp.tube(y)

    def profile(self, s: Array) -> Array:
        return self.ramp.value(s)

    def slope(self, s: Array) -> Array:
        return self.ramp.slope(s)

    def bend(self, s: Array) -> Array:
        return self.ramp.bend(s)

    def bound_weight(self, p: Array, y: Array) -> float:
        return 1 / (2 * self.ramp.width)


@dataclass(frozen=True)
class Absolute(TubeLoss):
    """`|r|`."""


@dataclass(frozen=True)
class EpsilonInsensitive(TubeLoss):
    """`max(|r| - epsilon, 0)`."""

    epsilon: float

    def __post_init__(self) -> None:
        of.check_number("epsilon", self.epsilon)

    def tube(self, y: Array) -> float:
        return float(self.epsilon)


@dataclass(frozen=True)
class SquaredEpsilonInsensitive(SmoothRadialLoss):
    """`max(|r| - epsilon, 0)^2`."""

    epsilon: float

    def __post_init__(self) -> None:
        of.check_number("epsilon", self.epsilon)

    def tube(self, y: Array) -> float:
        return float(self.epsilon)

    def profile(self, s: Array) -> Array:
        return np.maximum(s, 0) ** 2

    def slope(self, s: Array) -> Array:
        return 2 * np.maximum(s, 0)

    def bend(self, s: Array) -> Array:
        return np.asarray(2 * (s >= 0).astype(s.dtype))

    def conjugate(self, u: Array, y: Array) -> Array:
        return of.row_dot(u, y + u / 4) + self.tube(y) * of.row_norm(u)

    def conic(self, y: Array) -> of.Conic:
        return (of.Cone(y, np.inf, self.tube(y), softness=0.5),)

    def bound_weight(self, p: Array, y: Array) -> float:
        return 1.0
