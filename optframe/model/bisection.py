"""A proximal map from the gradient alone, for convex losses of one real number."""

from dataclasses import dataclass

import numpy as np

from optframe.model.problem import Problem
from optframe.numerics.algebra import Array
from optframe.parts.loss import Loss, is_bare

# These leave less than a double's 53 bits of the bracket.
_HALVINGS = 56


@dataclass(frozen=True)
class _Bisected(Loss):
    loss: Loss

    def __post_init__(self) -> None:
        object.__setattr__(self, "domain", self.loss.domain)

    @property
    def label(self) -> str:
        return self.loss.label

    def value(self, p: Array, y: Array, **data: Array) -> Array:
        return self.loss.value(p, y, **data)

    def gradient(self, p: Array, y: Array, **data: Array) -> Array:
        return self.loss.gradient(p, y, **data)

    def prox(self, p: Array, y: Array, step: float, **data: Array) -> Array:
        # The answer q has q + step * gradient(q) = p, so it lies within one gradient step of p.
        slope = self.gradient(p, y, **data)
        near: Array = p - step * slope
        if not len(rows := np.flatnonzero(self.gradient(near, y, **data) != slope)):
            return near
        p, y, data = p[rows], y[rows], {name: values[rows] for name, values in data.items()}
        low, high = np.minimum(p, near[rows]), np.maximum(p, near[rows])
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            below = middle + step * self.gradient(middle, y, **data) < p
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        near[rows] = (low + high) / 2
        return near


def with_bisected_prox(problem: Problem) -> Problem | None:
    """Return the problem with its loss taken to have kinks, if it may hide some and allows that.

    It costs some sixty gradients for each proximal map, so it is a last resort.
    """
    loss = problem.loss
    scalar = problem.y.ndim == 1 and problem.dtype.kind != "c" and not loss.couples_rows
    return (
        problem.replace(loss=_Bisected(loss)) if is_bare(loss) and scalar and loss.convex else None
    )
