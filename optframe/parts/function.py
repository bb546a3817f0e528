"""`Function`: any real function of an array, in the place of a loss."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from optframe.numerics.algebra import Array
from optframe.parts.domain import Domain
from optframe.parts.function_hessian import DifferencedHessian, differenced_hessian
from optframe.parts.loss import Loss

# What a formula raises outside its domain, as `math.log` and `np.linalg.cholesky` do.
_OUTSIDE = (ValueError, ArithmeticError)
# A move of t along unit negative curvature gains t^2 / 2, so the first gains eight times enough.
_STRIDES = 4.0 ** np.arange(1, 20)


@dataclass(frozen=True, eq=False)
class Function(Loss):
    """The loss of `Problem.from_function`, whose design is the identity.

    Its predictions are therefore the coefficients, and every row's value is the function's.
    """

    evaluate: Callable[[Array], Any]
    differentiate: Callable[[Array], Any] = field(repr=False)
    origin: Array = field(repr=False)
    """The start that the user gave."""
    convex: bool = False

    domain = Domain(complex=True, vector=True)
    couples_rows = True

    @property
    def label(self) -> str:
        return "the function"

    def argument(self, theta: Array) -> Array:
        """Return a copy of theta in the shape that the user's functions take."""
        return theta.reshape(self.origin.shape).copy()

    def at(self, theta: Array) -> float:
        """Return the function's value, which is infinite outside its domain."""
        try:
            value = float(self.evaluate(self.argument(theta)))
        except _OUTSIDE:
            return np.inf
        return np.inf if np.isnan(value) else value

    def slope(self, theta: Array) -> Array:
        """Return the function's gradient, shaped like theta. Outside its domain it may be NaN."""
        try:
            slope = self.differentiate(self.argument(theta))
        except _OUTSIDE:
            return np.full_like(theta, np.nan)
        return np.array(slope, theta.dtype).reshape(theta.shape)

    def hessian(self, theta: Array) -> DifferencedHessian:
        """Return the second derivative, from differences of the gradient."""
        return differenced_hessian(self.slope, theta)

    def below_saddle(self, theta: Array, hessian: DifferencedHessian, least: float) -> Array | None:
        """Return a point that is lower by more than `least`, along negative curvature, or None."""
        if (down := hessian.way_down()) is None:
            return None
        found, lowest = None, self.at(theta) - least
        for length in math.sqrt(least) * _STRIDES:
            trial = min(theta + length * down, theta - length * down, key=self.at)
            if not (value := self.at(trial)) < lowest:
                break
            found, lowest = trial, value
        return found

    def value(self, p: Array, y: Array, weights: Array | None = None) -> Array:
        return np.full(len(p), self.at(p))

    def gradient(self, p: Array, y: Array, weights: Array | None = None) -> Array:
        return len(p) * self.slope(p)
