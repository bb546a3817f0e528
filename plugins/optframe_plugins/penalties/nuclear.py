"""The nuclear norm, which makes a matrix of low rank."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

import optframe as of
from optframe import Array


@dataclass(frozen=True, eq=False)
class Nuclear(of.Penalty):
    """`strength *` the sum of the singular values of W, or of `W.reshape(shape)`."""

    strength: float = 1.0
    shape: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        of.check_number("strength", self.strength)
        if self.shape is None:
            return
        if (
            np.shape(self.shape) != (2,)
            or not all(isinstance(n, Integral) for n in self.shape)
            or min(self.shape) < 1
        ):
            raise ValueError(f"shape must be two positive whole numbers, not {self.shape!r}")
        object.__setattr__(self, "shape", tuple(self.shape))

    def _matrix(self, W: Array) -> Array:
        return W.reshape(self.shape or (len(W), -1))

    def _singular_values(self, W: Array) -> Array:
        if not np.isfinite(W).all():
            return np.full(1, np.inf)
        return np.linalg.svd(self._matrix(W), compute_uv=False)

    def value(self, W: Array) -> float:
        return self.strength * float(self._singular_values(W).sum())

    def prox(self, W: Array, step: Any) -> Array:
        # Singular value thresholding (Cai, Candes and Shen, SIAM J. Optim. 20, 2010).
        left, values, right = np.linalg.svd(self._matrix(W), full_matrices=False)
        threshold = float(step * self.strength)
        kept = values > threshold
        shrunk: Array = (left[:, kept] * (values[kept] - threshold)) @ right[kept]
        return shrunk.reshape(W.shape)

    def conjugate(self, Z: Array) -> float:
        return 0.0 if self._singular_values(Z)[0] <= self.strength else np.inf

    def recession(self, d: int) -> tuple[Array, Array]:
        free = np.full(d, self.strength == 0)
        return free, free

    def check(self, shape: tuple[int, ...]) -> None:
        if self.shape is not None and math.prod(self.shape) != math.prod(shape):
            raise ValueError(f"coefficients of shape {shape} do not fill a matrix of {self.shape}")
