"""Bounds on the coefficients."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins.penalties._composable import Composable


@dataclass(frozen=True, eq=False)
class Box(Composable):
    """Zero where `lower <= W <= upper`, and infinite elsewhere.

    Each bound is a number, or has one per feature or per coefficient. None or infinity is no bound.
    With an `operator`, the bounds are on `operator @ W`.
    """

    lower: Any = None
    upper: Any = None
    operator: Any = None

    domain = of.Domain(vector=True)

    def __post_init__(self) -> None:
        self._read_operator()
        if of.has_names(self.lower) or of.has_names(self.upper):
            return  # `bind` puts them in order
        for name, absent in (("lower", -np.inf), ("upper", np.inf)):
            given = getattr(self, name)
            bound = np.array(absent if given is None else given)
            if bound.dtype.kind not in "biuf":
                raise TypeError(f"{name} must be real numbers, not {given!r}")
            if np.isnan(bound).any() or (bound == -absent).any():
                raise ValueError(f"{name} must not be NaN or {-absent}")
            object.__setattr__(self, name, bound.astype(float))
        if np.any(self.lower.T > self.upper.T):
            raise ValueError("lower must not exceed upper")

    def bind(self, columns: of.Columns) -> of.Penalty:
        columns = columns if self.operator is None else of.Columns()
        lower = columns.per_feature(self.lower, -np.inf, "lower")
        upper = columns.per_feature(self.upper, np.inf, "upper")
        same = lower is self.lower and upper is self.upper
        return self if same else replace(self, lower=lower, upper=upper)

    def _bounds(self, W: Array) -> tuple[Array, Array]:
        self._refuse_operator()
        return of.per_row(self.lower, W).astype(W.dtype), of.per_row(self.upper, W).astype(W.dtype)

    def bounds(self, shape: tuple[int, ...]) -> tuple[Array, Array]:
        lower, upper = self._bounds(np.empty(shape))
        return np.broadcast_to(lower, shape), np.broadcast_to(upper, shape)

    def _value(self, W: Array) -> float:
        lower, upper = self._bounds(W)
        return 0.0 if ((lower <= W) & (upper >= W)).all() else np.inf

    def gradient(self, W: Array) -> Array:
        return np.zeros_like(W)

    def curvature(self, W: Array) -> of.GroupCurvature:
        lower, upper = self._bounds(W)
        return of.GroupCurvature(np.where((lower >= W) | (upper <= W), np.inf, 0))

    def prox(self, W: Array, step: Any) -> Array:
        return W.clip(*self._bounds(W))

    def conjugate(self, Z: Array) -> float:
        lower, upper = self._bounds(Z)
        return float((Z * np.where(Z > 0, upper, np.where(Z < 0, lower, 0))).sum())

    def conic(self, W: Array) -> of.Conic:
        lower, upper = self._bounds(W)
        # Equal bounds leave no interior, so they are one ramp that forbids both sides.
        fixed = lower == upper
        below = of.Ramp(lower, -np.inf, np.where(fixed, np.inf, 0))
        above = of.Ramp(np.where(fixed, np.inf, upper), 0, np.inf)
        return tuple(ramp for ramp in (below, above) if np.isfinite(ramp.centre).any())

    def _check(self, shape: tuple[int, ...]) -> None:
        for bound in (self.lower, self.upper):
            if bound.shape not in ((), shape[:1], shape):
                raise ValueError(f"a bound of shape {bound.shape} does not suit values of {shape}")

    def blocks(self, d: int) -> Array:
        return np.arange(d)

    def restrict(self, features: Array) -> of.Penalty:
        return Box(*(b[features] if b.ndim else b for b in (self.lower, self.upper)))

    def recession(self, d: int) -> tuple[Array, Array]:
        down, up = (
            b.all(axis=1) if b.ndim == 2 else b for b in map(np.isinf, (self.lower, self.upper))
        )
        return np.broadcast_to(down, d), np.broadcast_to(up, d)
