"""The laws of a stopping criterion."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from hypothesis import strategies as st

from optframe import registry
from optframe.driver.criteria import MaxIterations
from optframe.driver.state import State
from optframe.parts.criterion import StoppingCriterion
from optframe.proof.tolerance import Yardstick
from optframe.tasks.solve import iterate
from optframe.testing import strategies
from optframe.testing._law import Law, require, rule
from optframe.testing._runs import Run, runs, untouched


def _states(run: Run) -> list[State]:
    """Return a run's states from its start, and then the last as a long run would end."""
    start = run.start
    states = [State(0, start.objective, None, None, 0.0, Yardstick(start))]
    states += islice(iterate(run.problem, start=start), 6)
    late = replace(states[-1], iteration=10**6, time=1e6, before=None)
    return [*states, late, replace(late, gap=0.0, residual=0.0)]


@rule(
    "reasons",
    "return None to go on, and a sentence to stop. `gap`, `residual`, `objective_change` and"
    " `step_size` can each be None.",
)
def reasons(run: Run) -> None:
    for state in _states(run):
        reason = run.part.check(state)
        require(isinstance(reason, str) or not reason, f"it returned {reason!r} for {state}")


@rule("inputs_untouched", "a criterion only reads the state; copy an array before changing it.")
def inputs_untouched(run: Run) -> None:
    for state in _states(run):
        with untouched(state.point):
            run.part.check(state)


@rule(
    "stateless",
    "one criterion serves many runs, so it keeps nothing between calls; `state.iteration`,"
    " `state.objective_change` and `state.step_size` tell it about the past.",
)
def stateless(run: Run) -> None:
    states = _states(run)
    answers = [bool(run.part.check(state)) for state in states]
    for state, first in reversed(list(zip(states, answers, strict=True))):
        same = all(bool(run.part.check(state)) == first for _ in range(25))
        require(same, f"asked again about {state}, it changed its answer")


@rule("combination", "leave `|`, `&`, `__bool__` and `leaves` to the base class.")
def combination(run: Run) -> None:
    limit = MaxIterations(2)
    for state in _states(run):
        mine, other = bool(run.part.check(state)), bool(limit.check(state))
        require(bool((run.part | limit).check(state)) == (mine or other), f"`|` fails at {state}")
        require(bool((run.part & limit).check(state)) == (mine and other), f"`&` fails at {state}")


def criterion_laws(criterion: StoppingCriterion) -> Iterator[Law]:
    """Yield the laws of a criterion, on runs with a gap and without."""
    ridge = registry.penalty("ridge", strength=0.1)
    pairs = st.sampled_from([("squared", None), ("logistic", ridge), ("cauchy", None)])
    cases = runs(criterion, pairs.flatmap(lambda pair: strategies.problems(*pair)))
    # State shows best while the criterion is new, so that law comes first.
    return (law.over(cases, 10) for law in (stateless, reasons, inputs_untouched, combination))
