"""Vertex discriminant analysis (Lange and Wu, 2008)."""

import math
from dataclasses import dataclass

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins.losses.radial import TubeLoss


@dataclass(frozen=True)
class VDA(TubeLoss):
    """`max(|p - v| - epsilon, 0)`, where v is the class's vertex of a regular simplex.

    `epsilon` defaults to half the distance between vertices. For two classes that would let the
    all-zero model fit perfectly, so there it is 0.9.
    """

    epsilon: float | None = None

    domain = of.Domain(complex=True, vector=True, target="classes")

    def __post_init__(self) -> None:
        if self.epsilon is not None:
            of.check_number("epsilon", self.epsilon)

    def tube(self, y: Array) -> float:
        if self.epsilon is not None:
            return float(self.epsilon)
        k = y.shape[1] if y.ndim == 2 else 1
        return 0.9 if k == 1 else math.sqrt((2 * k + 2) / k) / 2

    def codes(self, count: int) -> Array:
        k = count - 1
        if k == 1:
            return np.array([[-1.0], [1.0]])
        others = math.sqrt((k + 1) / k) * np.eye(k) - (1 + math.sqrt(k + 1)) / k**1.5
        return np.vstack([np.full(k, k**-0.5), others])
