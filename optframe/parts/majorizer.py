"""The `Majorizer` interface: surrogates that lie above the objective and touch it at a point."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, Protocol

from optframe.parts.part import Part

if TYPE_CHECKING:
    from optframe.model.point import Point
    from optframe.model.problem import Problem


class Surrogate(Protocol):
    """A function above the whole objective, penalty included, that touches it at one point."""

    def value(self, point: "Point") -> float:
        """Return the surrogate's value."""

    def minimize(self) -> "Point":
        """Return a point where the surrogate is least, or at any rate no higher."""


class Majorizer(Part, ABC):
    """A way to build surrogates."""

    @abstractmethod
    def surrogate(self, problem: "Problem", point: "Point") -> Surrogate:
        """Return a surrogate that touches the objective at `point`."""

    def for_loss(self, loss: Any) -> "Majorizer":
        """Return the majorizer to use on a loss, whose fitted parameters have their values by now.

        A bound that needs those values reads them here. It refuses a loss with `MissingCapability`.
        """
        return self
