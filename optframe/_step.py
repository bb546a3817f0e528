"""The `StepRule` interface."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING

from optframe._part import Part

if TYPE_CHECKING:
    from optframe._point import Point
    from optframe._problem import Problem


class StepRule(Part, ABC):
    """A way to propose points. The driver alone judges them."""

    @abstractmethod
    def steps(self, problem: "Problem", start: "Point") -> Iterator["Point"]:
        """Yield a point after each step, and return when no further step is possible."""

    def check(self, problem: "Problem") -> None:
        """Raise `MissingCapability` if this rule cannot work with the problem's parts."""

    @property
    def monotone(self) -> bool:
        """Whether no proposal has a higher objective than the one before."""
        return False

    @property
    def textbook(self) -> bool:
        """Whether the driver reports each proposal as it is, rather than the best so far."""
        return False
