"""The sorted l1 norm (Bogdan, van den Berg, Sabatti, Su and Candes, Ann. Appl. Stat. 9, 2015)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

import optframe as of
from optframe import Array


@dataclass(frozen=True, eq=False)
class Slope(of.Penalty):
    """`strength * sum of weights[i] * (the i-th largest |W|)`, over all m entries of W.

    `weights` may not rise. They default to those of Benjamini and Hochberg for the false discovery
    rate `fdr`: the normal quantiles at `1 - fdr i / (2 m)`.
    """

    strength: float = 1.0
    weights: Any = None
    fdr: float = 0.1

    def __post_init__(self) -> None:
        of.check_number("strength", self.strength)
        of.check_number("fdr", self.fdr, 0, 1, strict=True)
        if self.weights is None:
            return
        weights = np.array(self.weights)
        if weights.dtype.kind not in "biuf" or weights.ndim != 1 or not weights.size:
            raise TypeError("weights must be a sequence of real numbers, one per coefficient")
        weights = weights.astype(float)
        if not (np.isfinite(weights) & (weights >= 0)).all() or (np.diff(weights) > 0).any():
            raise ValueError("weights must be finite and not negative, with the largest first")
        object.__setattr__(self, "weights", weights)

    def _strengths(self, m: int) -> Array:
        if self.weights is not None:
            return np.asarray(self.strength * self.weights)
        return np.asarray(-self.strength * ndtri(self.fdr * np.arange(1, m + 1) / (2 * m)))

    def value(self, W: Array) -> float:
        return float(self._strengths(W.size) @ _descending(W))

    def prox(self, W: Array, step: Any) -> Array:
        from scipy.optimize import isotonic_regression  # too slow to load for every solve

        # Shrinking must keep the moduli in order, so those that would cross are pooled.
        sizes = np.abs(W).ravel()
        order, shrunk = np.argsort(-sizes), np.empty_like(sizes)
        pooled = isotonic_regression(
            sizes[order] - step * self._strengths(W.size), increasing=False
        )
        shrunk[order] = np.maximum(pooled.x, 0)
        return np.asarray(np.sign(W) * shrunk.reshape(W.shape))

    def conjugate(self, Z: Array) -> float:
        inside = (_descending(Z).cumsum() <= self._strengths(Z.size).cumsum()).all()
        return 0.0 if inside else np.inf

    def recession(self, d: int) -> tuple[Array, Array]:
        free = np.full(d, not self._strengths(1)[0])
        return free, free

    def check(self, shape: tuple[int, ...]) -> None:
        if self.weights is not None and len(self.weights) != (m := int(np.prod(shape))):
            raise ValueError(
                f"Slope needs {m} weights, one per coefficient, not {len(self.weights)}"
            )


def _descending(W: Array) -> Array:
    return np.sort(np.abs(W), axis=None)[::-1]
