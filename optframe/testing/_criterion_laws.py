"""The laws of a stopping criterion."""

import copy
import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import cast

import numpy as np
from hypothesis import strategies as st

from optframe import registry
from optframe.driver.criteria import MaxIterations
from optframe.driver.state import State
from optframe.model.point import Point
from optframe.model.problem import Problem
from optframe.parts.criterion import StoppingCriterion
from optframe.proof.tolerance import Yardstick
from optframe.tasks.solve import iterate
from optframe.testing._law import Law, Refused, require, rule
from optframe.testing._runs import Problems, Run, Shape, runs, standard, untouched

# A criterion that counts its calls shows it within this many runs.
_REPEATS = 25
# It is shown the states of so many steps, by which most small problems are solved.
_STEPS = 6
# The shape that a criterion's own data ask for is sought among vectors and matrices this large.
_MOST_FEATURES, _MOST_ROWS, _MOST_COLUMNS = 1024, 64, 10


def _first_state(start: Point) -> State:
    return State(0, start.objective, None, None, 0.0, Yardstick(start))


def _states(run: Run) -> list[State]:
    """Return a run's states from its start, and then the last as a long run would end."""
    start = run.start
    states = [_first_state(start)]
    states += islice(iterate(run.problem, start=start), _STEPS)
    late = replace(states[-1], iteration=10**6, time=1e6, before=None)
    return [*states, late, replace(late, gap=0.0, residual=0.0)]


def _watcher(run: Run) -> StoppingCriterion:
    try:
        watcher = run.part.for_run(run.problem)
    except ValueError as refusal:
        raise Refused(refusal) from None
    require(isinstance(watcher, StoppingCriterion), f"for_run returned {watcher!r}")
    return cast(StoppingCriterion, watcher)


@rule(
    "reasons",
    "return None to go on, and a sentence to stop. `gap`, `residual`, `objective_change` and"
    " `step_size` can each be None.",
)
def reasons(run: Run) -> None:
    watcher, states = _watcher(run), _states(run)
    for state in states:
        reason = watcher.check(state)
        require(isinstance(reason, str) or not reason, f"it returned {reason!r} for {state}")
    if (choice := watcher.choice()) is not None:
        seen = isinstance(choice, tuple) and any(choice[0] is state for state in states)
        require(seen, f"it chose {choice!r}", "`choice` gives a state that it saw, and a reason.")


@rule("inputs_untouched", "a criterion only reads the state; copy an array before changing it.")
def inputs_untouched(run: Run) -> None:
    watcher = _watcher(run)
    for state in _states(run):
        with untouched(state.point):
            watcher.check(state)


@rule(
    "stateless",
    "one criterion serves many runs, so it keeps nothing itself. To remember something, return a"
    " new object from `for_run` and keep it there.",
)
def stateless(run: Run) -> None:
    states = _states(run)

    def answers() -> list[bool]:
        watcher = _watcher(run)
        return [bool(watcher.check(state)) for state in states]

    first = answers()
    for _ in range(_REPEATS):
        require(answers() == first, "shown the same states in another run, it changed its answers")


@rule("combination", "leave `|`, `&`, `__bool__` and `leaves` to the base class.")
def combination(run: Run) -> None:
    limit, alone = MaxIterations(2), _watcher(run)
    either, both = (pair.for_run(run.problem) for pair in (run.part | limit, run.part & limit))
    for state in _states(run):
        mine, other = bool(alone.check(state)), bool(limit.check(state))
        require(bool(either.check(state)) == (mine or other), f"`|` fails at {state}")
        require(bool(both.check(state)) == (mine and other), f"`&` fails at {state}")


def _takes(criterion: StoppingCriterion, shape: Shape) -> bool:
    """Say whether a criterion can look at coefficients of this shape."""
    problem = Problem(np.ones((1, shape[0])), np.ones((1, *shape[1:])), "squared", intercept=False)
    try:
        with np.errstate(all="ignore"):
            copy.copy(criterion).for_run(problem).check(_first_state(problem.point()))
    except (ValueError, IndexError):
        return False
    except Exception:  # a fault of another kind, which the laws report
        pass
    return True


def _own_shape(criterion: StoppingCriterion) -> Shape | None:
    """Return the shape of W that a criterion's own data ask for, if they ask for one."""
    if all(_takes(criterion, shape) for shape in [(2,), (3,), (3, 2)]):
        return None
    # One feature comes last, since it broadcasts against any.
    vectors = [(d,) for d in (*range(2, _MOST_FEATURES + 1), 1)]
    matrices = [(d, k) for d in range(2, _MOST_ROWS + 1) for k in range(2, _MOST_COLUMNS + 1)]
    shapes = sorted(
        vectors + matrices, key=lambda shape: (shape == (1,), math.prod(shape) ** len(shape))
    )
    return next((shape for shape in shapes if _takes(criterion, shape)), None)


def criterion_laws(
    criterion: StoppingCriterion, shape: Shape | None = None, problems: Problems | None = None
) -> Iterator[Law]:
    """Yield the laws of a criterion, on runs with a gap and without."""
    if problems is None:
        ridge = registry.penalty("ridge", strength=0.1)
        pairs = [("squared", None), ("logistic", ridge), (registry.loss("cauchy", scale=1), None)]
        own = None if shape else _own_shape(criterion)
        # Data of its own are likely to be real, as the coefficients then must be.
        problems = st.one_of(standard(pairs, shape or own, float if shape or own else None))
    cases = runs(criterion, problems)
    # State shows best while the criterion is new, so that law comes first.
    return (law.over(cases, 10) for law in (stateless, reasons, inputs_untouched, combination))
