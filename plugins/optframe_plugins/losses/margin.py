"""Two-class losses of the margin `m = y Re p`, with labels coded as -1 and +1."""

import math
from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins.losses._bound import EXP_BOUND, BoundedLoss
from optframe_plugins.losses._conjugates import where_allowed, x_log_x
from optframe_plugins.losses._ramp import RoundedRamp


class MarginLoss(BoundedLoss):
    """`profile(m)`, which falls at the rate `descent(m)`."""

    domain = of.Domain(complex=True, target="binary")

    @abstractmethod
    def profile(self, m: Array) -> Array: ...

    @abstractmethod
    def descent(self, m: Array) -> Array: ...

    def value(self, p: Array, y: Array) -> Array:
        return self.profile(y.real * p.real)

    def gradient(self, p: Array, y: Array) -> Array:
        gradient = self.descent(y.real * p.real)
        gradient *= y.real
        return np.negative(gradient, out=gradient).astype(p.dtype, copy=False)


class SmoothMarginLoss(MarginLoss):
    """A margin loss with a second derivative, `bend(m)`."""

    @abstractmethod
    def bend(self, m: Array) -> Array: ...

    def curvature(self, p: Array, y: Array) -> of.Curvature:
        bend = self.bend(y.real * p.real)
        if p.dtype.kind != "c":
            return of.Curvature(bend)
        return of.Curvature(np.zeros_like(bend), ((bend, np.ones_like(p)),))


def _descent_of(u: Array, y: Array, most: float) -> tuple[Array, Array]:
    """Return a dual point's rate of descent, clipped to `[0, most]`, and where it was in range."""
    descent = -y.real * u.real
    clipped = descent.clip(0, most)
    return clipped, (descent == clipped) & (u.imag == 0 if u.dtype.kind == "c" else True)


@np.errstate(over="ignore")
def _logistic(m: Array) -> Array:
    """Return `1 / (1 + exp(m))`."""
    share: Array = np.exp(m)
    share += 1
    return np.reciprocal(share, out=share)


@dataclass(frozen=True)
class Exponential(SmoothMarginLoss):
    """`exp(-m)`. It has no global quadratic bound, so its majorizer holds within a radius of 1."""

    radius = 1.0

    def profile(self, m: Array) -> Array:
        return np.exp(-m)

    descent = bend = profile

    def conjugate(self, u: Array, y: Array) -> Array:
        descent, allowed = _descent_of(u, y, np.inf)
        return where_allowed(allowed, x_log_x(descent) - descent)

    def bound_weight(self, p: Array, y: Array) -> Array:
        return self.value(p, y) * EXP_BOUND

    def probabilities(self, p: Array) -> Array:
        return Logistic().probabilities(2 * p)


@dataclass(frozen=True)
class Logistic(SmoothMarginLoss, of.Likelihood):
    """`log(1 + exp(-m))`."""

    def profile(self, m: Array) -> Array:
        value: Array = np.log1p(np.exp(-np.abs(m)))
        value -= np.minimum(m, 0)
        return value

    def descent(self, m: Array) -> Array:
        return _logistic(m)

    def bend(self, m: Array) -> Array:
        odds: Array = np.exp(-np.abs(m))
        odds /= (1 + odds) ** 2
        return odds

    def conjugate(self, u: Array, y: Array) -> Array:
        descent, allowed = _descent_of(u, y, 1)
        rest = (1 - descent) * np.log1p(-np.minimum(descent, 1 - np.finfo(descent.dtype).epsneg))
        return where_allowed(allowed, x_log_x(descent) + rest)

    def bound_weight(self, p: Array, y: Array) -> Array:
        # The tightest quadratic bound (Jaakkola and Jordan); it touches at m and at -m.
        size = np.maximum(np.abs(p.real), math.sqrt(of.EPS))  # below this it is 1/8 to rounding
        return np.asarray(np.tanh(size / 2) / (4 * size))

    def probabilities(self, p: Array) -> Array:
        return np.stack([_logistic(p.real), _logistic(-p.real)], axis=1)


@dataclass(frozen=True)
class SquaredHinge(SmoothMarginLoss):
    """`max(1 - m, 0)^2`."""

    def profile(self, m: Array) -> Array:
        return np.asarray(np.maximum(1 - m, 0) ** 2)

    def descent(self, m: Array) -> Array:
        return np.asarray(2 * np.maximum(1 - m, 0))

    def bend(self, m: Array) -> Array:
        return np.asarray(2 * (m < 1).astype(m.dtype))

    def conjugate(self, u: Array, y: Array) -> Array:
        descent, allowed = _descent_of(u, y, np.inf)
        return where_allowed(allowed, descent * (descent / 4 - 1))

    def conic(self, y: Array) -> of.Conic:
        rises = y.real < 0
        return (of.Ramp(y, np.where(rises, 0, -np.inf), np.where(rises, np.inf, 0), softness=0.5),)

    def bound_weight(self, p: Array, y: Array) -> float:
        return 1.0


@dataclass(frozen=True)
class Hinge(MarginLoss):
    """`max(1 - m, 0)`."""

    def profile(self, m: Array) -> Array:
        return np.asarray(np.maximum(1 - m, 0))

    def descent(self, m: Array) -> Array:
        return (m < 1).astype(m.dtype)

    def envelope(self, width: float) -> of.Loss:
        return _RoundedHinge(RoundedRamp(width))

    def prox(self, p: Array, y: Array, step: float) -> Array:
        return p - step * self.envelope(step).gradient(p, y)

    def conjugate(self, u: Array, y: Array) -> Array:
        descent, allowed = _descent_of(u, y, 1)
        return where_allowed(allowed, -descent)

    def conic(self, y: Array) -> of.Conic:
        return (of.Ramp(y, np.minimum(-y.real, 0), np.maximum(-y.real, 0)),)

    def bound_weight(self, p: Array, y: Array) -> Array:
        return of.ratio(1, 4 * np.abs(1 - y.real * p.real), np.inf)


@dataclass(frozen=True)
class _RoundedHinge(SmoothMarginLoss):
    ramp: RoundedRamp

    def profile(self, m: Array) -> Array:
        return self.ramp.value(1 - m)

    def descent(self, m: Array) -> Array:
        return self.ramp.slope(1 - m)

    def bend(self, m: Array) -> Array:
        return self.ramp.bend(1 - m)

    def bound_weight(self, p: Array, y: Array) -> float:
        return 1 / (2 * self.ramp.width)
