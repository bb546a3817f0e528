"""A positive multiple of any penalty."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from optframe.numerics.algebra import Array
from optframe.numerics.curvature import GroupCurvature, SecondDerivative
from optframe.numerics.rounding import SUM_ROUNDING
from optframe.parts.conic import Cone, Conic, Peak, Ramp
from optframe.parts.penalty import Penalty, split


def multiple(term: Penalty, factor: float, like: Array) -> Penalty:
    """Return `factor * term`, for coefficients like these.

    A term whose strength is seen to be such a factor keeps its type, and with it its fast routes.
    """
    part = split(term)
    if part.outer.convex and (strength := getattr(part.outer, "strength", None)):
        probe = part.forward(np.random.default_rng(0).normal(size=like.shape) + 0 * like)
        outer = part.outer.with_strength(factor * strength)
        if np.isclose(outer.value(probe), factor * part.outer.value(probe), SUM_ROUNDING, 0):
            return part.rebuilt(outer)
    return term if term.provides(Penalty.bounds) else part.rebuilt(Multiple(part.outer, factor))


@dataclass(frozen=True, eq=False)
class Multiple(Penalty):
    """`factor * unit(W)`, with each capability that carries over."""

    unit: Penalty
    factor: float

    def __post_init__(self) -> None:
        for name in ("domain", "convex", "quadratic"):
            object.__setattr__(self, name, getattr(self.unit, name))

    @property
    def label(self) -> str:
        return self.unit.label

    @property
    def smooth(self) -> bool:
        return self.unit.smooth

    def provides(self, capability: Callable[..., Any]) -> bool:
        return super().provides(capability) and self.unit.provides(capability)

    def value(self, W: Array) -> float:
        return self.factor * self.unit.value(W)

    def gradient(self, W: Array) -> Array:
        return self.factor * self.unit.gradient(W)

    def curvature(self, W: Array) -> SecondDerivative:
        if isinstance(bend := self.unit.curvature(W), GroupCurvature):
            return replace(bend, across=self.factor * bend.across)
        return super().curvature(W)

    def prox(self, W: Array, step: Any) -> Array:
        return self.unit.prox(W, self.factor * step)

    def conjugate(self, Z: Array) -> float:
        return self.factor * self.unit.conjugate(Z / self.factor)

    def conic(self, W: Array) -> Conic:
        return tuple(_times(piece, self.factor) for piece in self.unit.conic(W))

    def majorizer(self, W: Array) -> Penalty:
        return multiple(self.unit.majorizer(W), self.factor, W)

    def blocks(self, d: int) -> Array:
        return self.unit.blocks(d)

    def recession(self, d: int) -> tuple[Array, Array]:
        return self.unit.recession(d)


def _times(piece: Ramp | Cone | Peak, factor: float) -> Ramp | Cone | Peak:
    if isinstance(piece, Peak):
        return replace(piece, slope=factor * piece.slope)
    softness = piece.softness / factor
    if isinstance(piece, Cone):
        return replace(piece, slope=factor * piece.slope, softness=softness)
    return replace(piece, low=factor * piece.low, high=factor * piece.high, softness=softness)
