"""`Law`: one property of one part, searched for a counterexample by hypothesis."""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from tempfile import TemporaryDirectory
from textwrap import indent
from typing import Any

import hypothesis
import numpy as np
from hypothesis import HealthCheck, Phase, Verbosity
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.strategies import SearchStrategy

from optframe.model.problem import Problem
from optframe.parts.function import Function
from optframe.testing._limits import FEWEST_CASES

Test = Callable[[Any], None]
Cases = SearchStrategy[Any]

# The effort, in calls for each case that is wanted: to shrink a counterexample, and to find cases.
_SHRINKS, _DRAWS = 10, 3

_MOST_SHOWN = 1000
"""The entries of an X that a counterexample writes out."""

_OWN_DATA = "If the part is made for particular data, pass `problems=`."


class Violation(Exception):
    """A case breaks a law. Its `hint`, if it has one, replaces the law's."""

    def __init__(self, complaint: str, hint: str | None = None) -> None:
        super().__init__(complaint)
        self.hint = hint


class Skipped(Exception):
    """The law says nothing about this case, for the reason given."""


class Refused(Skipped):
    """The part does not take this case, which it is entitled to say."""


class _Enough(BaseException):
    """Ends the search. Hypothesis would take an `Exception` for one more counterexample."""


def require(holds: Any, complaint: str, hint: str | None = None) -> None:
    """Raise `Violation` unless something holds."""
    if not holds:
        raise Violation(complaint, hint)


def needs(holds: Any, lack: str = "the value is not finite") -> None:
    """Raise `Skipped` unless a case has what a law needs to judge it."""
    if not holds:
        raise Skipped(lack)


def show(value: Any) -> str:
    """Write numbers with all their digits, or a problem with its data."""
    if not isinstance(value, Problem):
        return repr(np.asarray(value).tolist())
    if isinstance(value.loss, Function) or math.prod(value.matrix.shape) > _MOST_SHOWN:
        return repr(value)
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


def outcome(name: str, count: int) -> str:
    """Write the line that reports a law that holds."""
    return f"ok      {name:<28}{count:>4} case{'s' * (count != 1)}"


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
    """A named check of one part.

    Calling it returns the number of cases that it judged. It raises `AssertionError` if the part
    breaks it, or if those cases are too few.
    """

    name: str
    rule: Rule = field(repr=False)
    cases: list[Cases] = field(repr=False)
    examples: int = field(repr=False)
    part: str = ""
    """The label of the part."""
    seed: int = 0
    shrink: bool = True

    def __call__(self) -> int:
        __tracebackhide__ = True
        search = _Search(self)
        search.run()
        if search.failure is not None:
            case, error = search.failure
            if isinstance(error, Violation):
                raise self._broken(str(error), case, error.hint or self.rule.hint)
            complaint = f"it raised {type(error).__name__}: {error}"
            raise self._broken(complaint, case, f"see the traceback above. {_OWN_DATA}") from error
        if search.judged < min(FEWEST_CASES, self.examples):
            case, reason = search.skipped
            if isinstance(reason, Refused) and not search.judged:
                complaint = f"it refused every problem, the last with: {reason}"
            else:
                complaint = f"only {search.judged} cases could be judged, too few; last: {reason}"
            raise self._broken(complaint, case, f"the cases do not suit it. {_OWN_DATA}")
        return search.judged

    def report(self) -> str:
        """Run the law, and return its line of a report."""
        return outcome(self.name, self())

    def _broken(self, complaint: str, case: Any, hint: str) -> AssertionError:
        return AssertionError(
            f"{self.part} breaks the law {self.name!r}: {complaint}\n"
            f"Counterexample (seed={self.seed}):\n{indent(str(case), '    ')}\nHint: {hint}"
        )


@contextmanager
def _quietly() -> Iterator[None]:
    """Keep warnings from the caller, and hypothesis's files out of the working directory."""
    with (
        TemporaryDirectory() as home,
        warnings.catch_warnings(action="ignore"),
        np.errstate(all="ignore"),
    ):
        set_hypothesis_home_dir(home)
        try:
            yield
        finally:
            set_hypothesis_home_dir(None)


def first_case(cases: Cases) -> Any:
    """Return the simplest case that a strategy draws."""
    found: list[Any] = []
    Rule("first", "", found.append).over(cases, 1)()
    return found[0]


class _Search:
    """A search for a counterexample, which keeps the last and therefore smallest failure."""

    def __init__(self, law: Law) -> None:
        self._law, self._calls_left, self.judged = law, 0, 0
        self.skipped: tuple[Any, Skipped] = "none", Skipped("no more could be drawn")
        self.failure: tuple[Any, Exception] | None = None

    def run(self) -> None:
        with _quietly():
            for number, cases in enumerate(self._law.cases):
                self._calls_left = _DRAWS * self._law.examples
                self._explore(cases, f"{self._law.seed} {self._law.name} {number}")
                if self.failure:
                    return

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
        with suppress(_Enough, Violation, hypothesis.errors.Flaky, hypothesis.errors.Unsatisfiable):
            search()

    def _try(self, case: Any) -> None:
        self._calls_left -= 1
        if self._calls_left < 0:
            raise _Enough
        try:
            self._law.rule.test(case)
        except Skipped as reason:
            self.skipped = case, reason
        except Exception as error:
            if not self._overflows(case):
                if self.failure is None:
                    self._calls_left = _SHRINKS * self._law.examples if self._law.shrink else 0
                self.failure = case, error
                raise Violation(self._law.name) from None
            self.skipped = case, Skipped("the formula overflows")
        else:
            self.judged += 1
            return
        hypothesis.reject()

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
