"""Stopping criteria. They hold no run state, and combine with `|` and `&`."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import NoReturn

from optframe._part import Part, check_number
from optframe._state import State

__all__ = [
    "GradientNorm",
    "MaxIterations",
    "ObjectiveChange",
    "Optimal",
    "StepSize",
    "StoppingCriterion",
    "TimeLimit",
]


class StoppingCriterion(Part, ABC):
    """A reason to end a run."""

    @abstractmethod
    def check(self, state: State) -> str | None:
        """Return the reason to stop, with its numbers, or None to go on."""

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

    def leaves(self) -> Iterator[StoppingCriterion]:
        yield from self.left.leaves()
        yield from self.right.leaves()

    def _reasons(self, state: State) -> list[str]:
        return [str(reason) for side in (self.left, self.right) if (reason := side.check(state))]


class _Either(_Pair):
    def check(self, state: State) -> str | None:
        return "; ".join(self._reasons(state)) or None


class _Both(_Pair):
    def check(self, state: State) -> str | None:
        reasons = self._reasons(state)
        return " and ".join(reasons) if len(reasons) == 2 else None


@dataclass(frozen=True)
class Optimal(StoppingCriterion):
    """The gap, or where it decides the residual, is at most `tol * state.scale + state.floor`.

    `tol` defaults to 1e-8, or 1e-5 in single precision. Only this criterion grants `converged`.
    """

    tol: float | None = None

    def __post_init__(self) -> None:
        if self.tol is not None:
            check_number("tol", self.tol)

    def check(self, state: State) -> str | None:
        tol = state.default_tolerance if self.tol is None else self.tol
        for name, error in (("gap", state.gap), ("optimality residual", state.residual)):
            # The scale is at most the objective, and both it and the floor take time to find.
            if error is None or error == float("inf"):
                continue
            if error <= tol * abs(state.objective) and error <= tol * state.scale:
                return f"the {name} {error:.2g} is within {tol:g} of the objective"
            if error <= tol * state.scale + state.floor:
                return f"the {name} {error:.2g} is within rounding error ({state.floor:.2g})"
        return None


@dataclass(frozen=True)
class _Threshold(StoppingCriterion):
    tol: float

    def __post_init__(self) -> None:
        check_number("tol", self.tol)

    def _below(self, what: str, size: float | None) -> str | None:
        holds = size is not None and size <= self.tol
        return f"{what} {size:.2g} is at most {self.tol:g}" if holds else None


class ObjectiveChange(_Threshold):
    """The last step changed the objective by at most `tol`, relative to its size."""

    def check(self, state: State) -> str | None:
        return self._below("the objective's relative change", state.objective_change)


class StepSize(_Threshold):
    """The last step moved W and b by at most `tol`, relative to their norm."""

    def check(self, state: State) -> str | None:
        return self._below("the relative step size", state.step_size)


class GradientNorm(_Threshold):
    """The gradient in the coefficients and intercept has a norm of at most `tol`."""

    def check(self, state: State) -> str | None:
        return self._below("the gradient norm", state.gradient_norm)


@dataclass(frozen=True)
class MaxIterations(StoppingCriterion):
    """`n` steps have been taken."""

    n: int

    def __post_init__(self) -> None:
        check_number("n", self.n)
        if not isinstance(self.n, Integral):
            raise TypeError(f"n must be a whole number of iterations, not {self.n!r}")

    def check(self, state: State) -> str | None:
        return f"reached the iteration limit of {self.n}" if state.iteration >= self.n else None


@dataclass(frozen=True)
class TimeLimit(StoppingCriterion):
    """`seconds` have passed. A step that is under way is finished first."""

    seconds: float

    def __post_init__(self) -> None:
        check_number("seconds", self.seconds)

    def check(self, state: State) -> str | None:
        passed = state.time >= self.seconds
        return (
            f"{state.time:.3g} s is past the time limit of {self.seconds:g} s" if passed else None
        )
