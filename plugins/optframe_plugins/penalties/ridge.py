"""The ridge penalty."""

from typing import Any

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins._portable import PortableIfBuiltIn
from optframe_plugins.penalties._weighted import OperatorPenalty


class Ridge(PortableIfBuiltIn, OperatorPenalty):
    """`strength * sum |W|^2`."""

    quadratic = True

    @property
    def smooth(self) -> bool:
        return True

    def _sizes(self, W: Array) -> Array:
        return (W * W.conj()).real

    def gradient(self, W: Array) -> Array:
        gradient: Array = 2 * self._strengths(W) * W
        return gradient

    def curvature(self, W: Array) -> of.Curvature:
        bend = 2 * self._strengths(W)
        if self.factors is not None and bend.size == len(W):
            bend = bend.ravel()
        return of.Curvature(np.zeros(len(W)) + bend if self.factors is None else bend)

    def prox(self, W: Array, step: Any) -> Array:
        return np.asarray(W / (1 + 2 * of.per_row(step, W) * self._strengths(W)))

    def conjugate(self, Z: Array) -> float:
        sizes, strengths = self._sizes(Z), self._strengths(Z)
        if np.logical_and.reduce(strengths, None):
            return float((sizes / (4 * strengths)).sum())
        if (Z * (strengths == 0)).any():
            return np.inf
        return float(of.ratio(sizes, 4 * strengths).sum())
