"""A block is one summand of the objective: a function of a real vector v, with its dual u."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from optframe import Array

FAINT = 1e-60
"""The slope of an entry that costs nothing: lost in every sum, yet its powers do not underflow."""


class Axes(NamedTuple):
    """The map `v -> sum over groups of along * axis * (axis @ v)`, each on its own entries."""

    along: Array
    axis: Array
    groups: Array

    def apply(self, v: Array) -> Array:
        lengths = self.along * np.bincount(self.groups, self.axis * v)
        return np.asarray(lengths[self.groups] * self.axis)


class Stiffness(NamedTuple):
    """A symmetric map: a diagonal, plus axes."""

    diagonal: Array
    axes: tuple[Axes, ...] = ()

    def apply(self, v: Array) -> Array:
        change: Array = self.diagonal * v
        for axes in self.axes:
            change += axes.apply(v)
        return change


class Block(ABC):
    """In each Newton step, the dual becomes `aim(...) + stiffness.apply(change in v)`.

    One iteration calls `linearise`; `aim` and `follow` for the predictor, and again for the
    corrector; and `advance`. A row's products aim at mu times its weight over the mean weight, its
    `share`, so that a weight of two takes the same steps as a repeated row.
    """

    dual: Array
    stiffness: Stiffness
    degree = 0
    """The number of complementarity products."""
    linear = False
    """Whether the optimality equations are linear with no primal-dual coupling, so that the two
    sides can take steps of different lengths."""

    @abstractmethod
    def start(self, v: Array, mu: float) -> None:
        """Choose slacks that suit v and the dual, with complementarity products of about mu."""

    @abstractmethod
    def linearise(self, v: Array) -> None:
        """Set `stiffness`, at this v."""

    @abstractmethod
    def aim(self, mu: float | None, trust: float = 1.0) -> Array:
        """Return the next dual if v stays put: the predictor's, or the corrector's for a target.

        `trust` multiplies the second-order term that the corrector takes from the predictor.
        """

    @abstractmethod
    def follow(self, change: Array, dual: Array) -> tuple[float, float]:
        """Complete the step that changes v so and ends at this dual, and remember it.

        Return the reciprocals of the longest primal and dual lengths that stay inside.
        """

    @abstractmethod
    def gap(self, primal: float = 0.0, dual: float = 0.0) -> float:
        """Return the sum of the complementarity products, after these lengths of the step."""

    @abstractmethod
    def advance(self, primal: float, dual: float) -> None:
        """Take these lengths of the step."""

    @abstractmethod
    def estimate(self, length: float) -> Array:
        """Return the dual after this length of the step."""

    def kinks(self, v: Array) -> Array:
        """Return the array to which a least-squares fit draws v."""
        return v

    def level(self) -> Array:
        """Return a typical stiffness for each entry, which is zero if the entry never matters."""
        stiffening = (a.along.clip(0)[a.groups] * a.axis**2 for a in self.stiffness.axes)
        return sum(stiffening, self.stiffness.diagonal)

    def compliance(self) -> Stiffness | None:
        """Return the inverse of `stiffness`, if the block has it in the same form."""
        return None

    def settle(self, v: Array, share: float) -> Array:
        """Put v on each kink to which the predictor leaves at most this share of the distance."""
        return v
