"""The Hessian of any function, from central differences of its gradient.

A small one is tabulated, and its eigenvalues are taken positive. A large one is only applied, in
conjugate gradients (Nocedal and Wright, Numerical Optimization, sections 3.4, 7.1 and 8.1).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from optframe.linalg.conjugate_gradients import conjugate_gradients
from optframe.numerics.algebra import Array, dot, flat_real, from_real, norm, ratio
from optframe.numerics.rounding import EPS

Gradient = Callable[[Array], Array]

LARGEST_TABLE = 200
"""Tuning: the most real variables whose Hessian is tabulated, at two gradients each."""
CG_STEPS = 5000
"""Tuning: the most products in one solve."""

# The relative step at which truncation and rounding balance, and the relative error that is left.
_STEP, _BLUR = EPS ** (1 / 3), EPS ** (2 / 3)
# A step is taken again, at most so many times, if it should have been this much longer or shorter.
_RETAKES, _MISFIT = 4, 100
# Rounds of Ruiz's equilibration, each of which halves the logarithm of what is left to scale.
_EQUILIBRATIONS = 4


class DifferencedHessian(ABC):
    """The second derivative at a point, made positive."""

    tabulated: bool
    singular = False
    """Whether some curvature is known to be lost in the error of the differences."""

    @abstractmethod
    def solve(self, gradient: Array, tolerance: float) -> tuple[Array, bool]:
        """Return the inverse times a gradient, and whether it is that to a relative `tolerance`."""

    @abstractmethod
    def rise(self, errors: Array) -> float:
        """Return the typical `d^H H d`, for a move d whose entries have these sizes."""

    def way_down(self) -> Array | None:
        """Return a direction of negative curvature, with `d^H H d = -1`, if one is known."""
        return None


def differenced_hessian(gradient: Gradient, at: Array) -> DifferencedHessian:
    """Return the Hessian of the function that has this gradient."""
    return (_Table if flat_real(at).size <= LARGEST_TABLE else _Products)(gradient, at)


def _change(gradient: Gradient, at: Array, move: Array) -> Array:
    """Return the Hessian times a short move. It is shortened until it stays within the domain."""
    for share in float(_MISFIT) ** -np.arange(_RETAKES):
        change: Array = (gradient(at + share * move) - gradient(at - share * move)) / (2 * share)
        if np.isfinite(change).all():
            return change
    return np.zeros_like(at)


class _Table(DifferencedHessian):
    tabulated = True

    def __init__(self, gradient: Gradient, at: Array) -> None:
        x = flat_real(at)
        steps = _STEP * np.where(x, np.abs(x), np.abs(x).max() or 1)
        table = np.zeros((x.size,) * 2)
        stale = np.ones(x.size, bool)
        for _ in range(_RETAKES):
            for j in np.flatnonzero(stale):
                move = from_real(steps[j] * (np.arange(x.size) == j), at)
                table[j] = flat_real(_change(gradient, at, move)) / steps[j]
            # A variable near zero, or in other units, is moved as far as has a like effect.
            self._diagonal = np.abs(table.diagonal())
            wanted = _STEP * np.sqrt(ratio(self._diagonal @ x**2, self._diagonal, np.inf))
            stale = (wanted > _MISFIT * steps) & (self._diagonal > 0) | ~table.any(axis=1)
            steps = np.where(stale, np.minimum(wanted, _MISFIT**2 * steps), steps)
        # Scaled to entries of at most one, the eigenvalues do not depend on the variables' units.
        table = (table + table.T) / 2
        self._units = np.sqrt(ratio(1, self._diagonal, 1.0))
        for _ in range(_EQUILIBRATIONS):
            largest = np.abs(table * np.outer(self._units, self._units)).max(axis=1)
            self._units /= np.sqrt(np.maximum(largest, 1))
        self._values, self._vectors = np.linalg.eigh(table * np.outer(self._units, self._units))
        self._like = at
        sizes = np.abs(self._values)
        self.singular = bool(sizes.min() <= _BLUR * sizes.max())

    def solve(self, gradient: Array, tolerance: float) -> tuple[Array, bool]:
        sizes = np.abs(self._values)
        if not sizes.any():
            return gradient, not gradient.any()
        shares = (self._units * flat_real(gradient)) @ self._vectors
        step = self._vectors @ (shares / np.maximum(sizes, _BLUR * sizes.max()))
        return from_real(self._units * step, gradient), True

    def rise(self, errors: Array) -> float:
        return float(
            self._diagonal @ np.repeat(errors.ravel() ** 2, len(self._diagonal) // errors.size)
        )

    def way_down(self) -> Array | None:
        if not self._values[0] < -_STEP * self._values[-1]:
            return None
        return from_real(self._units * self._vectors[:, 0] / np.sqrt(-self._values[0]), self._like)


class _Products(DifferencedHessian):
    tabulated = False

    def __init__(self, gradient: Gradient, at: Array) -> None:
        self._gradient, self._at = gradient, at
        self._length = _STEP * (norm(at) / np.sqrt(at.size) or 1)
        self._signs = np.random.default_rng(0).choice([-1.0, 1.0], at.shape).astype(at.dtype)
        # Damping gives a flat direction, in which the products are all error, a finite step.
        self._damping = _BLUR * norm(self._apply(self._signs)) / norm(self._signs)

    def _apply(self, v: Array) -> Array:
        length = self._length / (np.abs(v).max() or 1)
        return np.asarray(_change(self._gradient, self._at, length * v) / length)

    def solve(self, gradient: Array, tolerance: float) -> tuple[Array, bool]:
        def damped(v: Array) -> Array:
            return np.asarray(self._apply(v) + self._damping * v)

        return conjugate_gradients(damped, np.copy, gradient, tolerance, CG_STEPS)

    def rise(self, errors: Array) -> float:
        return abs(dot(self._signs * errors, self._apply(self._signs * errors)))
