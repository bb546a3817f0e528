"""The built-in stopping criteria, which `optframe.stop` shows to users."""

from dataclasses import dataclass
from numbers import Integral

from optframe.driver.state import State
from optframe.numerics.checks import check_number
from optframe.parts.criterion import StoppingCriterion


class _BuiltIn(StoppingCriterion):
    needs_gap = False  # the driver seeks a proof whenever `Optimal` may hold


@dataclass(frozen=True)
class Optimal(_BuiltIn):
    """The gap, or where it decides the residual, is at most `tol * state.scale + state.floor`.

    `tol` defaults to 1e-8, or 1e-5 in single precision. Only this criterion grants `converged`.
    """

    tol: float | None = None

    def __post_init__(self) -> None:
        if self.tol is not None:
            check_number("tol", self.tol)

    def check(self, state: State) -> str | None:
        tol = state.default_tolerance if self.tol is None else self.tol
        for is_gap, error in ((True, state.gap), (False, state.residual)):
            # The scale is at most the objective, and both it and the floor take time to find.
            if error is None or error == float("inf"):
                continue
            if error <= tol * abs(state.objective) and error <= tol * state.scale:
                return proof_message(is_gap, error, tol)
            if error <= tol * state.scale + state.floor:
                return proof_message(is_gap, error, None)
        return None


def proof_message(is_gap: bool, error: float, tol: float | None) -> str:
    """Say why a fit is optimal: by a relative tolerance, or with None by the rounding floor."""
    why = "within rounding error" if tol is None else f"at most {tol:g} times the objective"
    return f"the {'gap' if is_gap else 'optimality residual'} {error:.2g} is {why}"


@dataclass(frozen=True)
class _Threshold(_BuiltIn):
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
class MaxIterations(_BuiltIn):
    """`n` steps have been taken."""

    n: int

    def __post_init__(self) -> None:
        check_number("n", self.n)
        if not isinstance(self.n, Integral):
            raise TypeError(f"n must be a whole number of iterations, not {self.n!r}")

    def check(self, state: State) -> str | None:
        return f"reached the iteration limit of {self.n}" if state.iteration >= self.n else None


@dataclass(frozen=True)
class TimeLimit(_BuiltIn):
    """`seconds` have passed. A step that is under way is finished first."""

    seconds: float

    def __post_init__(self) -> None:
        check_number("seconds", self.seconds)

    def check(self, state: State) -> str | None:
        passed = state.time >= self.seconds
        return (
            f"{state.time:.3g} s is past the time limit of {self.seconds:g} s" if passed else None
        )
