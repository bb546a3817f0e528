"""A proximal map from the gradient alone, for convex losses of one real number."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from optframe._algebra import Array
from optframe._loss import Loss, is_bare

if TYPE_CHECKING:
    from optframe._problem import Problem


@dataclass(frozen=True)
class _Bisected(Loss):
    loss: Loss

    @property
    def label(self) -> str:
        return self.loss.label

    def value(self, p: Array, y: Array) -> Array:
        return self.loss.value(p, y)

    def gradient(self, p: Array, y: Array) -> Array:
        return self.loss.gradient(p, y)

    def prox(self, p: Array, y: Array, step: float) -> Array:
        # The answer q has q + step * gradient(q) = p, so it lies within one gradient step of p.
        slope = self.gradient(p, y)
        near: Array = p - step * slope
        if not len(rows := np.flatnonzero(self.gradient(near, y) != slope)):
            return near
        p, y = p[rows], y[rows]
        low, high = np.minimum(p, near[rows]), np.maximum(p, near[rows])
        for _ in range(56):
            middle = (low + high) / 2
            below = middle + step * self.gradient(middle, y) < p
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        near[rows] = (low + high) / 2
        return near


def with_bisected_prox(problem: "Problem") -> "Problem | None":
    """Return the problem with its loss taken to have kinks, if it may hide some and allows that.

    It costs some sixty gradients for each proximal map, so it is a last resort.
    """
    loss = problem.loss
    scalar = problem.y.ndim == 1 and problem.dtype.kind != "c"
    return (
        problem.replace(loss=_Bisected(loss)) if is_bare(loss) and scalar and loss.convex else None
    )
