"""`Law`: one property of one part, searched for a counterexample by hypothesis."""

import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from textwrap import indent
from typing import Any

import hypothesis
import numpy as np
from hypothesis import HealthCheck, Phase, Verbosity
from hypothesis.strategies import SearchStrategy

from optframe.model.problem import Problem

Test = Callable[[Any], None]
Cases = SearchStrategy[Any]

_SHRINKS = 200


class Violation(Exception):
    """A case breaks a law."""


class Refused(Exception):
    """The part does not take this case, which it is entitled to say."""


class Skipped(Exception):
    """The law says nothing about this case."""


class _Enough(BaseException):
    """Ends the search. Hypothesis would take an `Exception` for one more counterexample."""


def require(holds: Any, complaint: str) -> None:
    """Raise `Violation` unless something holds."""
    if not holds:
        raise Violation(complaint)


def show(value: Any) -> str:
    """Write numbers with all their digits, or a problem with its data."""
    if not isinstance(value, Problem):
        return repr(np.asarray(value).tolist())
    X = value.matrix.block(np.arange(value.design.n))
    y = value.rows.labels if value.classifies else value.y
    return (
        f"{value!r} in {value.dtype}, intercept={value.design.intercept}\n"
        f"X = {show(X)}\ny = {show(y)}\n"
        f"{listed({'weights': value.design.weights, 'offset': value.offset, **value.rows.data})}"
    )


def listed(arrays: Mapping[str, Any]) -> str:
    """Write named arrays as the arguments of a call."""
    return ", ".join(f"{name} = {show(array)}" for name, array in arrays.items())


@dataclass(frozen=True)
class Rule:
    """A law in the abstract: its name, the usual cause of a failure, and a test of one case."""

    name: str
    hint: str
    test: Test

    def over(self, cases: Cases | list[Cases], examples: int = 50) -> "Law":
        """Return the law that this rule holds on this many examples from each strategy."""
        return Law(self.name, self, cases if isinstance(cases, list) else [cases], examples)


def rule(name: str, hint: str) -> Callable[[Test], Rule]:
    """Make a rule of a function that raises `Violation`."""
    return lambda test: Rule(name, hint, test)


@dataclass(frozen=True)
class Law:
    """A named check of one part. Calling it raises `AssertionError` if the part breaks it."""

    name: str
    rule: Rule = field(repr=False)
    cases: list[Cases] = field(repr=False)
    examples: int = field(repr=False)
    part: str = ""
    """The label of the part."""
    seed: int = 0
    shrink: bool = True

    def __call__(self) -> None:
        __tracebackhide__ = True
        search = _Search(self)
        search.run()
        if search.failure is None:
            return
        case, error = search.failure
        foreign = not isinstance(error, Violation)
        raise AssertionError(
            f"{self.part} breaks the law {self.name!r}: "
            f"{f'it raised {type(error).__name__}: ' if foreign else ''}{error}\n"
            f"Counterexample (seed={self.seed}):\n{indent(str(case), '    ')}\n"
            f"Hint: {'see the traceback above.' if foreign else self.rule.hint}"
        ) from (error if foreign else None)


class _Search:
    """A search for a counterexample, which keeps the last and therefore smallest failure."""

    def __init__(self, law: Law) -> None:
        self._law, self._shrinks_left, self._accepted = law, _SHRINKS * law.shrink, 0
        self._refusal: tuple[Any, Exception] | None = None
        self.failure: tuple[Any, Exception] | None = None

    def run(self) -> None:
        for number, cases in enumerate(self._law.cases):
            self._explore(cases, f"{self._law.seed} {self._law.name} {number}")
            if self.failure:
                return
        if self._refusal and not self._accepted:
            case, reason = self._refusal
            self.failure = case, Violation(f"it refused every problem, the last with: {reason}")

    def _explore(self, cases: Cases, seed: str) -> None:
        @hypothesis.seed(seed)
        @hypothesis.settings(
            max_examples=self._law.examples,
            database=None,
            deadline=None,
            derandomize=False,
            phases=(Phase.generate, Phase.shrink),
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
            verbosity=Verbosity.quiet,
        )
        @hypothesis.given(cases)
        def search(case: Any) -> None:
            self._try(case)

        # A part that keeps state does not fail the same way twice, which hypothesis calls flaky.
        with (
            suppress(_Enough, Violation, hypothesis.errors.Flaky),
            warnings.catch_warnings(action="ignore"),
            np.errstate(all="ignore"),
        ):
            search()

    def _try(self, case: Any) -> None:
        if self.failure:
            self._shrinks_left -= 1
            if self._shrinks_left < 0:
                raise _Enough
        try:
            self._law.rule.test(case)
        except Skipped:
            return
        except Refused as refusal:
            self._refusal = case, refusal
        except Exception as error:
            if not self._overflows(case):
                self.failure = case, error
                raise Violation from None
        else:
            self._accepted += 1

    def _overflows(self, case: Any) -> bool:
        """Say whether a failure at extreme values comes of leaving the floating-point range."""
        if not getattr(case, "extreme", False):
            return False
        try:
            # Not every library reports an overflow, and a formula may be capped to avoid one.
            if case.saturated():
                return True
            with np.errstate(all="raise"):
                self._law.rule.test(case)
        except Exception as error:
            return isinstance(error, ArithmeticError)
        return False
