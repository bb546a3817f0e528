"""`compare`, and the `Comparison` that it returns."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from optframe import registry
from optframe.driver.criteria import MaxIterations, Optimal
from optframe.driver.loop import ConvergenceWarning
from optframe.driver.result import Result
from optframe.model.problem import Problem
from optframe.parts.criterion import StoppingCriterion
from optframe.parts.part import MissingCapability
from optframe.parts.step import StepRule
from optframe.tasks.comparison.recording import Record, Recorded, Recorder
from optframe.tasks.comparison.trace import Trace, linear_rate
from optframe.tasks.solve import begin, solve

# The default step takes the best result on to its last digits, in at most so many steps.
_POLISH = Optimal(0) | MaxIterations(200)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Mapping[Any, Result]):
    """Each rule's result, by name. It prints as a table, and `plot.convergence` draws it."""

    results: Mapping[Any, Result]
    traces: Mapping[Any, Trace]
    optimum: float
    """The lowest objective known: the best result's, after the default step has polished it."""

    def __getitem__(self, name: Any) -> Result:
        return self.results[name]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    @property
    def rates(self) -> dict[Any, float | None]:
        """The factor by which each rule's step shrinks the excess, if that is steady."""
        return {name: linear_rate(t.objective, self.optimum) for name, t in self.traces.items()}

    def __repr__(self) -> str:
        table = [("", "status", "steps", "passes", "seconds", "excess", "rate")]
        for name, rate in self.rates.items():
            result, trace = self[name], self.traces[name]
            costs = str(len(trace.time) - 1), f"{trace.passes[-1]:.1f}", f"{trace.time[-1]:.2g}"
            excess = f"{result.objective - self.optimum:.1e}"
            table.append((str(name), result.status, *costs, excess, format_rate(rate)))
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = [
            "  ".join(f"{cell:{'<' if j < 2 else '>'}{widths[j]}}" for j, cell in enumerate(row))
            for row in table
        ]
        return "\n".join([*lines, f"optimum: {self.optimum:.15g}"])


def format_rate(rate: float | None) -> str:
    """Write a rate with two digits of its distance from one."""
    if rate is None:
        return "-"
    return f"{rate:.2g}" if rate < 0.5 else f"{1 - float(f'{1 - rate:.2g}'):.12g}"


def compare(
    problem: Problem,
    steps: Mapping[Any, str | StepRule],
    stop: str | StoppingCriterion | None = None,
    record: Record | None = None,
    *,
    start: Any = None,
) -> Comparison:
    """Run each named rule on a problem, from one start and with one criterion.

    `record` names functions of the state, whose values each trace keeps. A run that does not
    converge shows in its status, and does not warn.
    """
    if not isinstance(steps, Mapping) or not steps:
        raise TypeError('steps must be a dict from names to rules, such as {"Newton": "newton"}')
    record = {} if record is None else record
    if not isinstance(record, Mapping) or not all(map(callable, record.values())):
        raise TypeError("record must be a dict from names to functions of the state")
    rules = {name: begin(problem, step)[1] for name, step in steps.items()}
    criterion = None if stop is None else registry.criterion(stop)
    results, traces = {}, {}
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for name, rule in rules.items():
            # Whatever is loaded or compiled on first use must not be charged to a rule.
            solve(problem, rule, MaxIterations(1), start=start)
            recorded, recorder = Recorded(rule), Recorder(record)
            watch = recorder if criterion is None else criterion | recorder
            results[name] = solve(problem, recorded, watch, start=start)
            traces[name] = recorder.trace(recorded)
        best = min(results.values(), key=lambda result: result.objective)
        polished = _polished(problem.replace(loss=best.loss), best)
    lowest = min(float(trace.objective.min()) for trace in traces.values())
    return Comparison(results, traces, min(lowest, best.objective, polished))


def _polished(problem: Problem, start: Result) -> float:
    """Return the lowest objective that the default step reaches, if it takes the problem."""
    with suppress(MissingCapability):
        return float(solve(problem, stop=_POLISH, start=start).history.objective.min())
    return float("inf")
