"""The `StoppingCriterion` interface, and the combinations that `|` and `&` build."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NoReturn

from optframe.parts.part import Part

if TYPE_CHECKING:
    from optframe.driver.state import State
    from optframe.model.problem import Problem


class StoppingCriterion(Part, ABC):
    """A reason to end a run."""

    needs_gap = True
    """Whether each state that `check` sees must have a fresh gap, which costs about a step."""

    @abstractmethod
    def check(self, state: "State") -> str | None:
        """Return the reason to stop, with its numbers, or None to go on."""

    def for_run(self, problem: "Problem") -> "StoppingCriterion":
        """Return the criterion that one run asks, once for each state and in order.

        A criterion that must remember something returns a new object, which may then change.
        """
        return self

    def choice(self) -> "tuple[State, str] | None":
        """Return an earlier state for the result to report, with the reason, or None for the last.

        The driver asks what `for_run` returned, when the run has ended.
        """
        return None

    def leaves(self) -> Iterator["StoppingCriterion"]:
        """Yield the simple criteria that this one is made of."""
        yield self

    def __or__(self, other: "StoppingCriterion") -> "StoppingCriterion":
        return _Either(self, other) if isinstance(other, StoppingCriterion) else NotImplemented

    def __and__(self, other: "StoppingCriterion") -> "StoppingCriterion":
        return _Both(self, other) if isinstance(other, StoppingCriterion) else NotImplemented

    def __bool__(self) -> NoReturn:
        raise TypeError("combine stopping criteria with | and &, not with `or` and `and`")


@dataclass(frozen=True)
class _Pair(StoppingCriterion):
    left: StoppingCriterion
    right: StoppingCriterion

    def for_run(self, problem: "Problem") -> StoppingCriterion:
        return type(self)(self.left.for_run(problem), self.right.for_run(problem))

    def choice(self) -> "tuple[State, str] | None":
        return self.left.choice() or self.right.choice()

    def leaves(self) -> Iterator[StoppingCriterion]:
        yield from self.left.leaves()
        yield from self.right.leaves()

    def _reasons(self, state: "State") -> list[str]:
        return [str(reason) for side in (self.left, self.right) if (reason := side.check(state))]


class _Either(_Pair):
    def check(self, state: "State") -> str | None:
        return "; ".join(self._reasons(state)) or None


class _Both(_Pair):
    def check(self, state: "State") -> str | None:
        reasons = self._reasons(state)
        return " and ".join(reasons) if len(reasons) == 2 else None
