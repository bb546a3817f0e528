"""`path`: one problem solved at many strengths of its penalty."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, overload

import numpy as np

from optframe import registry
from optframe.driver.criteria import MaxIterations
from optframe.driver.loop import drive
from optframe.driver.progress import progress_bar
from optframe.driver.result import Result
from optframe.driver.start import starting_point
from optframe.driver.state import State
from optframe.model.point import Point
from optframe.model.problem import Problem
from optframe.numerics.algebra import Array, row_norm
from optframe.parts.criterion import StoppingCriterion
from optframe.parts.loss import Loss
from optframe.parts.step import StepRule
from optframe.tasks.solve import begin
from optframe.tasks.strengths import at_strength, choose_strengths


@dataclass(frozen=True, eq=False, repr=False)
class Path(Sequence[Result]):
    """A sequence of results, one for each of `strengths`, strongest first."""

    strengths: Array
    results: tuple[Result, ...]

    def __len__(self) -> int:
        return len(self.results)

    @overload
    def __getitem__(self, index: int) -> Result: ...

    @overload
    def __getitem__(self, index: slice) -> "Path": ...

    def __getitem__(self, index: int | slice) -> "Result | Path":
        if isinstance(index, slice):
            return Path(self.strengths[index], self.results[index])
        return self.results[index]

    @property
    def coefs(self) -> Array:
        """Every result's `coef`, stacked along a new first axis."""
        return np.array([result.coef for result in self])

    @property
    def intercepts(self) -> Array:
        """Every result's `intercept`, stacked along a new first axis."""
        return np.array([result.intercept for result in self])

    def __repr__(self) -> str:
        lines = [
            f"{strength:<12.4g}{np.count_nonzero(row_norm(result.coef)):<10}"
            f"{result.objective:<14.7g}{result.status}"
            for strength, result in zip(self.strengths, self, strict=True)
        ]
        lines = lines if len(lines) <= 11 else [*lines[:5], "...", *lines[-5:]]
        return "\n".join([f"{'strength':<12}{'features':<10}{'objective':<14}status", *lines])


def path(
    problem: Problem,
    strengths: Any = None,
    *,
    count: int | None = None,
    ratio: float | None = None,
    step: str | StepRule = "newton",
    stop: str | StoppingCriterion | None = None,
    progress: bool = False,
) -> Path:
    """Solve a problem at each strength of its penalty, strongest first, with warm starts.

    In a sum of penalties a strength is the first term's, and the others keep their ratio to it.
    By default there are `count` (50) strengths, evenly spaced in the logarithm, from the one at
    which the model becomes empty down to `ratio` times that. `step` and `stop` apply to each fit.
    """
    strengths, empty = choose_strengths(problem, strengths, count, ratio)
    results = []
    with progress_bar(progress, "path", len(strengths), "fit") as bar:
        for result, state in fits(problem, strengths, step, stop, empty):
            results.append(result)
            bar.advance(state)
    return Path(strengths, tuple(results))


def fits(
    problem: Problem,
    strengths: Array,
    step: str | StepRule,
    stop: str | StoppingCriterion | None,
    empty: Point | None = None,
) -> Iterator[tuple[Result, State]]:
    """Yield the fit at each strength. `empty` is a point thought to be optimal at the first."""
    start: State | None = None
    problem, rule = begin(at_strength(problem, strengths[0] or 1.0), step)
    criterion = None if stop is None else registry.criterion(stop)
    for strength in strengths:
        current = at_strength(problem, strength)
        if empty is not None and start is None:
            result, start = _on_the_brink(current, rule, criterion, empty.on(current))
        else:
            # A loss that names its own start has local minima, in which a warm start would stay.
            cold = problem.loss.provides(Loss.start)
            result, start = drive(starting_point(current, None if cold else start), rule, criterion)
        yield result, start


def _on_the_brink(
    problem: Problem, rule: StepRule, stop: StoppingCriterion | None, empty: Point
) -> tuple[Result, State]:
    """Prove the empty model optimal where it stands, since a step's rounding would spoil its zeros.

    If its own multipliers are no proof, those of a run from it may be.
    """
    at_once = MaxIterations(0) if stop is None else MaxIterations(0) | stop
    judged = drive(empty := starting_point(problem, empty), rule, at_once)
    if judged[0].converged:
        return judged
    solved = drive(empty, rule, stop)
    reached = solved[1].point
    judged = drive(empty.with_estimates(reached.dual, reached.multipliers), rule, at_once)
    return judged if judged[0].converged else solved
