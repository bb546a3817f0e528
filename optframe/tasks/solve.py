"""`solve` and `iterate`: one problem, from the user's arguments to the driver."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from optframe import registry
from optframe.driver.judge import Judge
from optframe.driver.loop import drive, states
from optframe.driver.result import Result
from optframe.driver.start import starting_point
from optframe.driver.state import State, default_tolerance
from optframe.model.problem import Problem, check_is_problem
from optframe.parts.criterion import StoppingCriterion
from optframe.parts.step import StepRule


def solve(
    problem: Problem,
    step: str | StepRule = registry.DEFAULT_STEP,
    stop: str | StoppingCriterion | None = None,
    *,
    start: Any = None,
    callback: Callable[[State], object] | None = None,
    progress: bool = False,
) -> Result:
    """Minimise a problem's objective.

    `Optimal()` applies unless `stop` has an `Optimal` of its own, and a cap of 10,000 iterations
    unless it has a count or a time limit. `start` is coefficients, a state or a result. `callback`
    gets the state after each step.
    """
    criterion = None if stop is None else registry.criterion(stop)
    problem, rule = begin(problem, step)
    return drive(starting_point(problem, start, rule), rule, criterion, callback, progress)[0]


def iterate(
    problem: Problem, step: str | StepRule = registry.DEFAULT_STEP, *, start: Any = None
) -> Iterator[State]:
    """Yield an immutable state after each step, until no further step is possible."""
    problem, rule = begin(problem, step)
    point = starting_point(problem, start, rule)
    with np.errstate(all="ignore"):
        return states(Judge(point, rule, default_tolerance(problem.dtype), watched=True))


def begin(problem: Problem, step: str | StepRule) -> tuple[Problem, StepRule]:
    """Return the run's own copy of a problem, and a rule that has accepted it."""
    check_is_problem(problem)
    rule = registry.step(step)
    rule.check(problem)
    return problem.for_run(rule), rule
