"""The minimax concave penalty (Zhang, Annals of Statistics 38, 2010)."""

from dataclasses import dataclass

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins.penalties._weighted import WeightedPenalty
from optframe_plugins.penalties.norms import L1


@dataclass(frozen=True, eq=False)
class MCP(WeightedPenalty):
    """For each `t = |W|`: `strength t - t^2 / (2 gamma)` up to `gamma strength`, then constant."""

    gamma: float = 3.0

    convex = False

    def __post_init__(self) -> None:
        super().__post_init__()
        of.check_number("gamma", self.gamma, strict=True)

    def value(self, W: Array) -> float:
        strengths = self._strengths(W)
        size = np.minimum(np.abs(W), self.gamma * strengths)
        return float((size * (strengths - size / (2 * self.gamma))).sum())

    def majorizer(self, W: Array) -> of.Penalty:
        # Concave in |W|, so its tangent there is a weighted l1 penalty. At zero, it is the lasso.
        return L1(factors=np.maximum(self._strengths(W) - np.abs(W) / self.gamma, 0))
