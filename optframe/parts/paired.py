"""A penalty of complex values, as one of their real and imaginary parts."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from optframe.linalg.real_linear import paired, paired_rows, unpaired
from optframe.numerics.algebra import Array, per_row
from optframe.numerics.curvature import Curvature, GroupCurvature, SecondDerivative
from optframe.parts.conic import Cone, Conic
from optframe.parts.penalty import Composed, Penalty


def for_real_coefficients(term: Penalty) -> Penalty:
    """Return a term with a real operator in place of a complex one, and the same values."""
    if not isinstance(term, Composed):
        return term
    if term.operator.dtype.kind != "c" and not term.operator.real_linear:
        return term
    if not term.outer.domain.complex:
        raise TypeError(f"{term.outer.label} is real only, but its operator is complex")
    return Composed(Paired(term.outer), paired_rows(term.operator))


def _twice(values: Any) -> Any:
    """Repeat what there is one of for each row."""
    return np.repeat(values, 2, axis=0) if np.ndim(values) else values


@dataclass(frozen=True, eq=False)
class Paired(Penalty):
    """`whole(V[::2] + 1j * V[1::2])`, with each capability that carries over."""

    whole: Penalty

    def __post_init__(self) -> None:
        object.__setattr__(self, "convex", self.whole.convex)
        object.__setattr__(self, "quadratic", self.whole.quadratic)

    @property
    def label(self) -> str:
        return self.whole.label

    @property
    def smooth(self) -> bool:
        return self.whole.smooth

    def provides(self, capability: Callable[..., Any]) -> bool:
        return super().provides(capability) and self.whole.provides(capability)

    def value(self, W: Array) -> float:
        return self.whole.value(unpaired(W))

    def gradient(self, W: Array) -> Array:
        return paired(self.whole.gradient(unpaired(W)))

    def curvature(self, W: Array) -> SecondDerivative:
        bend = self.whole.curvature(unpaired(W))
        if isinstance(bend, GroupCurvature):
            axis = None if bend.axis is None else paired(bend.axis)
            return GroupCurvature(_twice(bend.across), _twice(bend.groups), axis)
        if type(bend) is Curvature and not bend.axes:
            return Curvature(_twice(bend.diagonal))
        return super().curvature(W)

    def prox(self, W: Array, step: Any) -> Array:
        return paired(self.whole.prox(unpaired(W), step[::2] if np.ndim(step) else step))

    def conjugate(self, Z: Array) -> float:
        return self.whole.conjugate(unpaired(Z))

    def conic(self, W: Array) -> Conic:
        V = unpaired(W)
        pieces = self.whole.conic(V)
        cones = [piece for piece in pieces if isinstance(piece, Cone)]
        if len(cones) < len(pieces):
            self._lacks("conic")
        return tuple(
            replace(
                cone,
                centre=paired(per_row(cone.centre, V) + np.zeros_like(V)),
                groups=_twice(cone.entry_groups(V)),
            )
            for cone in cones
        )

    def majorizer(self, W: Array) -> Penalty:
        return Paired(self.whole.majorizer(unpaired(W)))

    def blocks(self, d: int) -> Array:
        return np.repeat(self.whole.blocks(d // 2), 2)

    def recession(self, d: int) -> tuple[Array, Array]:
        free = np.repeat(np.logical_and(*self.whole.recession(d // 2)), 2)
        return free, free
