"""The smoothly clipped absolute deviation (Fan and Li, JASA 96, 2001)."""

from dataclasses import dataclass

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins.penalties._weighted import WeightedPenalty
from optframe_plugins.penalties.norms import L1


@dataclass(frozen=True, eq=False)
class SCAD(WeightedPenalty):
    """Like `l1` up to `|W| = strength`; its slope then falls evenly, to 0 at `gamma strength`."""

    gamma: float = 3.7

    convex = False

    def __post_init__(self) -> None:
        super().__post_init__()
        of.check_number("gamma", self.gamma, 1, strict=True)

    def value(self, W: Array) -> float:
        strengths = self._strengths(W)
        size = np.minimum(np.abs(W), self.gamma * strengths)
        beyond = np.maximum(size - strengths, 0)
        return float((strengths * size - beyond**2 / (2 * (self.gamma - 1))).sum())

    def majorizer(self, W: Array) -> of.Penalty:
        # The local linear approximation (Zou and Li, Annals of Statistics 36, 2008).
        strengths = self._strengths(W)
        falling = (self.gamma * strengths - np.abs(W)) / (self.gamma - 1)
        return L1(factors=np.clip(falling, 0, strengths))
