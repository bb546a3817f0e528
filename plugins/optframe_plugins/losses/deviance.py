"""Half the Tweedie deviance with a log link, of which Poisson and gamma are cases."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse, special

import optframe as of
from optframe import Array
from optframe_plugins.losses._bound import BoundedLoss
from optframe_plugins.losses._conjugates import entropy_gain, where_allowed, x_log_x

# After a Newton step this short, the conjugate errs by its fourth power. A few steps get there.
_LAST_STEP, _MOST_STEPS = of.EPS ** (1 / 3), 60


def _growth(rate: float, t: Array) -> Array:
    """Return `(exp(rate t) - 1) / rate`, which is t at a rate of zero."""
    if rate == 1:
        return np.expm1(t)
    return np.expm1(rate * t) / rate if rate else t


def _exp(rate: float, p: Array) -> Array | float:
    return np.exp(p if rate == 1 else rate * p) if rate else 1.0


@dataclass(frozen=True)
class Tweedie(BoundedLoss, of.Likelihood):
    """With `mu = exp(p)`, the loss that is zero at `mu = y` and has slope `(mu - y) mu^(1-power)`.

    It is convex for a power from 1 to 2, and takes no power between 0 and 1.
    """

    power: float = 1.5

    radius = 1.0
    dispersed = True

    def __post_init__(self) -> None:
        of.check_number("power", self.power, -math.inf)
        if 0 < self.power < 1:
            raise ValueError(f"power must not lie between 0 and 1, not {self.power!r}")
        object.__setattr__(self, "convex", 1 <= self.power <= 2)
        object.__setattr__(
            self, "domain", of.Domain(target="positive" if self.power >= 2 else "nonnegative")
        )

    @property
    def _rates(self) -> tuple[float, float]:
        """a and b in the gradient, `exp(a p) - y exp(b p)`."""
        return 2 - float(self.power), 1 - float(self.power)

    def value(self, p: Array, y: Array) -> Array:
        # Working from p - log y keeps the digits of a close fit.
        a, b = self._rates
        empty = y == 0
        filled = y + empty
        t = p - np.log(filled)
        value = _growth(a, t) - _growth(b, t)
        if a:
            value *= filled if a == 1 else filled**a
        if len(places := np.flatnonzero(empty)):
            value[places] = _exp(a, p[places]) / a
        return value

    def _terms(self, p: Array, y: Array) -> tuple[Array | float, Array]:
        a, b = self._rates
        return _exp(a, p), y * _exp(b, p * (y != 0)) if b else y

    def gradient(self, p: Array, y: Array) -> Array:
        rising, falling = self._terms(p, y)
        return rising - falling

    def curvature(self, p: Array, y: Array) -> of.Curvature:
        a, b = self._rates
        rising, falling = self._terms(p, y)
        return of.Curvature(a * rising - b * falling)

    def information(self, p: Array, y: Array) -> of.Curvature:
        return of.Curvature(np.exp(self._rates[0] * p))

    def log_likelihood(self, p: Array, y: Array, weights: Array, counts: Array) -> float:
        return math.nan  # the density is an infinite series

    def bound_weight(self, p: Array, y: Array) -> Array:
        a, b = (math.expm1(abs(rate)) / abs(rate) - 1 if rate else 0 for rate in self._rates)
        rising, falling = self._terms(p, y)
        return a * rising + b * falling

    def provides(self, capability: Any) -> bool:
        if capability is of.Loss.conjugate:
            return self.convex
        if capability is of.Loss.start:
            return not self.convex
        return super().provides(capability)

    def start(self) -> of.Loss:
        return Gamma() if self.power > 2 else Poisson()

    def conjugate(self, u: Array, y: Array) -> Array:
        empty = y == 0
        filled = y + empty
        with np.errstate(all="ignore"):
            if self.power == 1:
                change = u / filled
                inside, kernel = change >= -1, filled * entropy_gain(change)
            elif self.power == 2:
                inside, kernel = u <= 1, entropy_gain(-u)
            else:
                inside, kernel = np.isfinite(u), self._conjugate_kernel(u, filled)
            value = u * np.log(filled) + kernel
            if empty.any():
                inside = np.where(empty, u >= 0, inside)
                value = np.where(empty, (x_log_x(u) - u) / self._rates[0], value)
        return where_allowed(inside, value)

    def _conjugate_kernel(self, u: Array, y: Array) -> Array:
        """Return `conjugate - u log y` by Newton's method, on an equation that is nearly linear."""
        a, b = self._rates
        wanted, t = u / y**a, np.zeros_like(u)
        above, below = np.log(np.maximum(wanted, 0)), np.log(np.maximum(-wanted, 0))
        for _ in range(_MOST_STEPS):
            left, right = np.logaddexp(a * t, below), np.logaddexp(b * t, above)
            step = (left - right) / (a * np.exp(a * t - left) - b * np.exp(b * t - right))
            t = t - step
            if not np.abs(step).max() > _LAST_STEP:
                break
        return np.asarray(u * t - (_growth(a, t) - _growth(b, t)) * y**a)

    def mean(self, p: Array) -> Array:
        return np.exp(p)

    def recession(self, y: Array) -> Any:
        if self.power >= 2:
            return None
        # Where y is zero the prediction may fall for ever; elsewhere it may not move.
        identity = sparse.eye_array(len(y), format="csr")
        return sparse.vstack([-identity, identity[y > 0]], format="csr")


@dataclass(frozen=True)
class Poisson(Tweedie):
    """`y log(y / mu) - y + mu`, with `mu = exp(p)`."""

    power: float = field(default=1.0, init=False, repr=False)

    dispersed = False

    def log_likelihood(self, p: Array, y: Array, weights: Array, counts: Array) -> float:
        saturated = x_log_x(y) - y - special.gammaln(y + 1)
        return float(weights @ (saturated - self.value(p, y)))


@dataclass(frozen=True)
class Gamma(Tweedie):
    """`log(mu / y) + y / mu - 1`, with `mu = exp(p)`."""

    power: float = field(default=2.0, init=False, repr=False)

    def log_likelihood(self, p: Array, y: Array, weights: Array, counts: Array) -> float:
        # As in R, the shape is one over the mean deviance.
        shape = weights.sum() / (weights @ self.deviance(p, y))
        saturated = shape * (np.log(shape) - 1) - special.gammaln(shape) - np.log(y)
        return float(weights @ (saturated - shape * self.value(p, y)))
