"""Smooth summands, which enter each Newton step through their gradient and curvature."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins.steps.interior_point import tuning
from optframe_plugins.steps.interior_point.blocks import Axes, Block, Stiffness
from optframe_plugins.steps.interior_point.real_form import flat, repeated, shaped


@dataclass(eq=False)
class Smooth(Block):
    """A function of arrays shaped as `like`, whose curvature acts on each row alone."""

    like: Array
    quadratic: bool
    value: Callable[[Array], float]
    gradient: Callable[[Array], Array]
    curvature: Callable[[Array], of.Curvature]
    _fixed: bool = False

    def start(self, v: Array, mu: float) -> None:
        pass

    def linearise(self, v: Array) -> None:
        self._v, like = v, self.like
        at = shaped(v, like)
        self.dual = flat(self.gradient(at))
        if not self._fixed:
            bend, rows = self.curvature(at), np.arange(len(like))
            axes = tuple(Axes(a, flat(u), repeated(rows, like)) for a, u in bend.axes)
            self.stiffness = Stiffness(repeated(bend.diagonal, like), axes)
            self._fixed = self.quadratic

    def level(self) -> Array:
        if self.quadratic:
            return super().level()
        # A row that does not bend yet may do so later, in the coordinates in which others do.
        level = super().level().reshape(-1, len(self.like))
        largest = level.max(axis=1, keepdims=True) if level.any() else 1.0
        return np.ravel(level + tuning.LEAST_LEVEL * largest)

    def aim(self, mu: float | None, trust: float = 1.0) -> Array:
        return self.dual

    def follow(self, change: Array, dual: Array) -> tuple[float, float]:
        self._change, self._step = change, dual - self.dual
        return 0.0, 0.0

    def gap(self, primal: float = 0.0, dual: float = 0.0) -> float:
        return 0.0

    def advance(self, primal: float, dual: float) -> None:
        pass

    def estimate(self, length: float) -> Array:
        return np.asarray(self.dual + length * self._step)

    def decrement(self) -> float:
        """Return the step's squared length under this curvature."""
        return float(self._change @ self._step)

    def remainder(self, length: float) -> float:
        """Return how far the function clearly lies above its tangent, at this length of step."""
        here, there = (
            self.value(shaped(self._v + t * self._change, self.like)) for t in (0, length)
        )
        return there - here - length * float(self.dual @ self._change) - of.ROUNDING * abs(here)
