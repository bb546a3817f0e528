"""Running a rule apart from the driver, so that its own work can be told from the proofs'."""

from collections.abc import Callable, Iterator, Mapping
from time import perf_counter
from typing import Any

import numpy as np

from optframe.driver.state import State
from optframe.model.point import Point
from optframe.model.problem import Problem
from optframe.parts.criterion import StoppingCriterion
from optframe.parts.step import StepRule
from optframe.tasks.comparison.meter import Meter
from optframe.tasks.comparison.trace import Trace

Record = Mapping[str, Callable[[State], Any]]


class Recorded(StepRule):
    """One run of a rule. It shares no point with the driver, so neither profits from the other."""

    def __init__(self, rule: StepRule) -> None:
        self._rule = rule
        self.entries: list[tuple[float, float, float]] = []
        """The objective, seconds and passes at each proposal."""

    @property
    def label(self) -> str:
        return self._rule.label

    @property
    def subsolver(self) -> StepRule | None:
        return self._rule.subsolver

    @property
    def monotone(self) -> bool:
        return self._rule.monotone

    @property
    def textbook(self) -> bool:
        return self._rule.textbook

    def check(self, problem: Problem) -> None:
        self._rule.check(problem)

    def steps(self, problem: Problem, start: Point) -> Iterator[Point]:
        meter = Meter()
        own, seconds, began = meter.attached(problem), 0.0, perf_counter()
        for proposal in self._rule.steps(own, Point(own, start.theta.copy())):
            seconds += perf_counter() - began
            if isinstance(proposal, Point):  # the driver says what is wrong with anything else
                estimates = proposal.dual, proposal.multipliers, proposal.promise
                proposal = Point(problem, proposal.theta).with_estimates(*estimates)
                self.entries.append((proposal.objective, seconds, meter.passes))
            yield proposal
            began = perf_counter()


class Recorder(StoppingCriterion):
    """A criterion that never holds, and keeps functions of each state of one run."""

    def __init__(self, record: Record) -> None:
        self._record, self.needs_gap = record, bool(record)
        self._rows: list[dict[str, Any]] = []
        self._first = np.nan

    def check(self, state: State) -> None:
        self._first = self._first if self._rows else state.objective
        self._rows.append({name: function(state) for name, function in self._record.items()})

    def trace(self, rule: Recorded) -> Trace:
        """Return all that was seen of the run."""
        entries = [(self._first, 0.0, 0.0), *rule.entries][: len(self._rows)]
        records = {name: np.array([row[name] for row in self._rows]) for name in self._record}
        objective, time, passes = np.array(entries).T
        return Trace(objective, time, passes, records)
