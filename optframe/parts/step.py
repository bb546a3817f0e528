"""The `StepRule` interface."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING

from optframe.numerics.algebra import Array
from optframe.parts.part import Part

if TYPE_CHECKING:
    from optframe.model.batch import Batch
    from optframe.model.course import Course, Proposals
    from optframe.model.point import Point
    from optframe.model.problem import Problem


class StepRule(Part, ABC):
    """A way to propose points. The driver alone judges them."""

    @abstractmethod
    def steps(self, problem: "Problem", start: "Point") -> Iterator["Point"]:
        """Yield a point after each step, and return when no further step is possible."""

    def follow(self, course: "Course") -> "Proposals":
        """Yield fits for many strengths of a path at once, and receive the appraisal of each yield.

        A fit may be proposed again. Those that are left unproven are solved by `steps`.
        """
        self._lacks("follow")

    def together(self, batch: "Batch") -> Array:
        """Return a theta for every member of a batch. Those left unproven are solved by `steps`."""
        self._lacks("together")

    def check(self, problem: "Problem") -> None:
        """Raise `MissingCapability` if this rule cannot work with the problem's parts."""

    @property
    def subsolver(self) -> "StepRule | None":
        """The rule for the convex subproblems of this rule's runs; None is the default step.

        They are a loss's `start`, and a `LocalModel` under a penalty with kinks.
        """
        return None

    @property
    def monotone(self) -> bool:
        """Whether no proposal has a higher objective than the one before."""
        return False

    @property
    def textbook(self) -> bool:
        """Whether the driver reports each proposal as it is, rather than the best so far."""
        return False
