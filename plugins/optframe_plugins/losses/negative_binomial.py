"""Counts that vary more than Poisson's do."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import special

import optframe as of
from optframe import Array
from optframe_plugins.losses._bound import EXP_BOUND, BoundedLoss
from optframe_plugins.losses._conjugates import entropy_gain, where_allowed
from optframe_plugins.losses.deviance import Poisson

# Past this, `log(1 + c exp(t))` is a straight line to every digit, and `exp` does not yet overflow.
_STRAIGHT = 500.0
# Stirling's series in odd powers of 1 / x, which is exact to rounding from this x on.
_STIRLING, _STIRLING_FROM = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188), 15
# A first theta is at most this many times the mean count, where the counts are nearly Poisson's.
_NEARLY_POISSON = 10


@dataclass(frozen=True)
class NegativeBinomial(BoundedLoss, of.Likelihood):
    """Minus the log-probability of y, with mean `mu = exp(p)` and variance `mu + mu^2 / theta`.

    By default `theta` is found by maximum likelihood. Outside a fit it is 1. The value is half the
    deviance plus its least value, as Loader (2000) splits it, so no large terms cancel.
    """

    theta: float | None = None

    domain = of.Domain(target="nonnegative")
    fitted: ClassVar = {"theta": "positive"}
    radius = 1.0
    orthogonal = True

    def __post_init__(self) -> None:
        if self.theta is not None:
            of.check_number("theta", self.theta, strict=True)

    @property
    def _theta(self) -> float:
        return float(self.theta or 1)

    def guess(self, problem: of.Problem) -> dict[str, float]:
        mean = problem.design.mean(problem.y) or 1.0
        excess = problem.design.mean((problem.y - mean) ** 2) - mean
        return {"theta": mean**2 / max(excess, mean / _NEARLY_POISSON)}

    def value(self, p: Array, y: Array) -> Array:
        return self.deviance(p, y) / 2 + self.infimum(y)

    def deviance(self, p: Array, y: Array) -> Array:
        # y and theta can trade places. Working with the smaller one keeps the digits.
        theta, empty = self._theta, y == 0
        t = p - np.log(y + empty)
        t, smaller = np.where(y > theta, -t, t), np.minimum(y, theta)
        curved = np.minimum(t, _STRAIGHT)
        growth = np.where(empty, np.exp(curved), smaller * np.expm1(curved))
        return np.asarray(
            2 * ((y + theta) * (np.log1p(growth / (y + theta)) + (t - curved)) - smaller * t)
        )

    def infimum(self, y: Array) -> Array:
        def saturated(y: Array) -> Array:
            spread = np.log(2 * math.pi * y) + np.log1p(y / self._theta)
            return np.asarray(spread / 2 + _stirling(y, 0) + self._stirling_change(y, 0))

        return _of_positive_counts(saturated, y)

    def _stirling_change(self, y: Array, order: int) -> Array:
        return _stirling(np.array([self._theta]), order) - _stirling(y + self._theta, order)

    def _shares(self, p: Array) -> tuple[Array, Array]:
        """Return `mu / (mu + theta)` and `theta / (mu + theta)`."""
        odds = np.exp(np.clip(p - math.log(self._theta), None, _STRAIGHT))
        rest = 1 / (1 + odds)
        return odds * rest, rest

    def gradient(self, p: Array, y: Array) -> Array:
        share, rest = self._shares(p)
        return np.asarray(self._theta * share - y * rest)

    def curvature(self, p: Array, y: Array) -> of.Curvature:
        share, rest = self._shares(p)
        return of.Curvature((y + self._theta) * share * rest)

    def information(self, p: Array, y: Array) -> of.Curvature:
        return of.Curvature(self._theta * self._shares(p)[0])

    def bound_weight(self, p: Array, y: Array) -> Array:
        return self.curvature(p, y).diagonal * EXP_BOUND

    def conjugate(self, u: Array, y: Array) -> Array:
        value = Poisson().conjugate(u, y) + self._theta * entropy_gain(-u / self._theta)
        return where_allowed(u <= self._theta, value - self.infimum(y))

    def sensitivities(
        self, p: Array, y: Array, *_: Any, weights: Array, **rest: Any
    ) -> of.Sensitivities:
        theta, mean = self._theta, np.exp(p)
        miss = (mean - y) / (mean + theta)
        logarithm = np.log1p(np.abs(mean - y) / (np.minimum(mean, y) + theta))

        def slope(y: Array) -> Array:
            return self._stirling_change(y, 1) - y / (2 * theta * (y + theta))

        def bend(y: Array) -> Array:
            return self._stirling_change(y, 2) + y * (y / 2 + theta) / (theta * (y + theta)) ** 2

        scores = np.copysign(logarithm, miss) - miss + _of_positive_counts(slope, y)
        bends = _of_positive_counts(bend, y) - miss**2 / (y + theta)
        mixed = miss * mean / (mean + theta)
        return of.Sensitivities(scores[None], mixed[None], np.array([[weights @ bends]]))

    def mean(self, p: Array) -> Array:
        return np.exp(p)

    def recession(self, y: Array) -> Any:
        return Poisson().recession(y)


def _stirling(x: Array, order: int) -> Array:
    """Return what Stirling's formula misses of `log Gamma(x)`, or a derivative of that."""
    far, near = np.maximum(x, _STIRLING_FROM), x[x < _STIRLING_FROM]
    powers = 2 * np.arange(len(_STIRLING)) + 1
    factors = (-1) ** order * special.poch(powers, order) * _STIRLING
    remainder: Array = np.polyval(factors[::-1], 1 / far**2) / far ** (order + 1)
    if order == 0:
        exact = special.gammaln(near) - (near - 1 / 2) * np.log(near) + near
        exact -= math.log(2 * math.pi) / 2
    elif order == 1:
        exact = special.digamma(near) - np.log(near) + 1 / (2 * near)
    else:
        exact = special.zeta(2, near) - 1 / near - 1 / (2 * near**2)
    remainder[x < _STIRLING_FROM] = exact
    return remainder


def _of_positive_counts(function: Callable[[Array], Array], y: Array) -> Array:
    """Return a dear function of y, and zero where y is. Small whole numbers come from a table."""
    if (most := y.max()) < len(y) and ((counts := y.astype(np.intp)) == y).all():
        return np.append(0, function(np.arange(1, most + 1))).astype(y.dtype).take(counts)
    return np.where(y > 0, function(y + (y == 0)), 0).astype(y.dtype)
