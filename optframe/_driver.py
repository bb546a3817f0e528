"""The one loop: `iterate` exposes it, and `solve` consumes it."""

import warnings
from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Any

import numpy as np

from optframe import registry
from optframe._judge import Judge
from optframe._point import Point
from optframe._problem import Problem
from optframe._progress import progress_bar
from optframe._result import History, Result
from optframe._rounding import rounded
from optframe._start import starting_point
from optframe._state import State, Status, default_tolerance
from optframe._step import StepRule
from optframe.stop import MaxIterations, Optimal, StoppingCriterion, TimeLimit

ITERATION_CAP = 10_000


class ConvergenceWarning(UserWarning):
    """A run ended without converging, and not by the caller's own criterion."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C ended a solve. `result` holds its last iterate."""

    def __init__(self, result: Result) -> None:
        super().__init__(
            f"at iteration {result.iterations}; the last iterate is this error's .result"
        )
        self.result = result


@np.errstate(all="ignore")
def _begin(
    problem: Problem, step: str | StepRule, start: Any, tolerance: float | None, watched: bool
) -> tuple[Judge, Iterator[State]]:
    began = perf_counter()
    if not isinstance(problem, Problem):
        raise TypeError(f"problem must be an optframe.Problem, not {type(problem).__name__}")
    rule = registry.step(step)
    rule.check(problem)
    point = starting_point(problem, start)
    tolerance = default_tolerance(problem.dtype) if tolerance is None else tolerance
    judge = Judge(point, rule, tolerance, watched, began)
    return judge, _loop(judge, rule, point)


def _loop(judge: Judge, rule: StepRule, start: Point) -> Iterator[State]:
    problem = start.problem
    proposals = iter(rule.steps(problem, start))
    del start
    while judge.ending is None:
        state = None
        # Overflow at a trial point is routine. The caller's own code runs outside this block.
        with np.errstate(all="ignore"):
            try:
                state = judge.consider(_admitted(next(proposals), rule, problem))
            except StopIteration:
                judge.end(f"{rule.label} can make no further step")
            except (FloatingPointError, np.linalg.LinAlgError) as error:
                judge.end(str(error), failed=rule.textbook)
        if state is not None:
            yield state


def _admitted(proposal: Any, rule: StepRule, problem: Problem) -> Point:
    """Check a proposal, and give it the least norm if collinear columns leave a choice."""
    if not isinstance(proposal, Point):
        raise TypeError(f"{rule.label}.steps must yield points, not {type(proposal).__name__}")
    like = problem.zeros()
    if (proposal.theta.shape, proposal.theta.dtype) != (like.shape, like.dtype):
        raise ValueError(
            f"{rule.label} proposed parameters of shape {proposal.theta.shape} and dtype"
            f" {proposal.theta.dtype}, not {like.shape} and {like.dtype}"
        )
    if proposal.dual is not None and np.shape(proposal.dual) != problem.y.shape:
        raise ValueError(f"{rule.label} proposed a dual that is not of shape {problem.y.shape}")
    point = proposal.on(problem)
    theta = (
        point.theta
        if problem.terms or rule.textbook
        else problem.design.rank.least_norm(point.theta)
    )
    if theta is point.theta:
        return point
    return Point(problem, theta).with_estimates(point.dual, point.multipliers, point.promise)


def iterate(
    problem: Problem, step: str | StepRule = "newton", *, start: Any = None
) -> Iterator[State]:
    """Yield an immutable state after each step, until no further step is possible."""
    return _begin(problem, step, start, None, watched=True)[1]


def solve(
    problem: Problem,
    step: str | StepRule = "newton",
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
    return run(problem, step, stop, start=start, callback=callback, progress=progress)[0]


def run(
    problem: Problem,
    step: str | StepRule = "newton",
    stop: str | StoppingCriterion | None = None,
    *,
    start: Any = None,
    callback: Callable[[State], object] | None = None,
    progress: bool = False,
) -> tuple[Result, State]:
    """Do what `solve` does, and also return the last state, which makes the best warm start."""
    own = None if stop is None else registry.criterion(stop)
    leaves = [] if own is None else list(own.leaves())
    goals = [leaf for leaf in leaves if isinstance(leaf, Optimal)]
    implied: list[StoppingCriterion] = [] if goals else [Optimal()]
    if not any(isinstance(leaf, MaxIterations | TimeLimit) for leaf in leaves):
        implied.append(MaxIterations(ITERATION_CAP))
    goals = goals or [Optimal()]
    foreign = any(type(leaf).__module__ != Optimal.__module__ for leaf in leaves)
    tolerance = max(filter(None, (goal.tol for goal in goals)), default=goals[0].tol)
    judge, states = _begin(problem, step, start, tolerance, bool(foreign or callback or progress))

    trace = [(judge.state.objective, judge.state.time)]
    reason = own_reason = None if own is None else own.check(judge.state)
    try:
        with progress_bar(progress) as bar:
            while not reason and (state := next(states, None)):
                trace.append((state.objective, state.time))
                bar.advance(state)
                if callback is not None:
                    callback(state)
                own_reason = None if own is None else own.check(state)
                reason = own_reason or _first_reason(implied, state)
        result = _result(judge, trace, *_verdict(judge, goals, reason, bool(own_reason)))
    except KeyboardInterrupt:
        raise Interrupted(_result(judge, trace, Status.STOPPED, "interrupted")) from None
    if not result.converged and not (own_reason and result.status is Status.STOPPED):
        warnings.warn(f"{result.status}: {result.message}", ConvergenceWarning, stacklevel=3)
    return result, judge.state


def _first_reason(criteria: list[Any], state: State) -> str | None:
    return next(filter(None, (criterion.check(state) for criterion in criteria)), None)


@np.errstate(all="ignore")
def _verdict(
    judge: Judge, goals: list[Optimal], reason: str | None, asked: bool
) -> tuple[Status, str]:
    problem = judge.state.point.problem
    proof = _first_reason(goals, judge.state) or _first_reason(goals, judge.conclude())
    if not proof and not asked:
        judge.search_for_separation()
    if judge.ending and judge.ending[0] is not Status.STALLED:
        judge.conclude()
        return judge.ending
    if not proof:
        if asked or judge.ending is None:
            advice = "" if asked else judge.advice or '; step="newton" usually needs far fewer'
            return Status.STOPPED, f"{reason}{advice}"
        return judge.ending
    if not problem.convex:
        proof = f"a stationary point of a problem that is not convex: {proof}"
    space = None if problem.terms else problem.design.rank.row_space
    if space and space[0] < problem.design.d:
        proof += f"; X has rank {space[0]} with {problem.design.d} columns, so coef is not unique"
    return Status.OPTIMAL, proof


@np.errstate(all="ignore")
def _result(judge: Judge, trace: list[tuple[float, float]], status: Status, message: str) -> Result:
    state, problem = judge.state, judge.state.point.problem
    coef, intercept, objective = state.coef, state.intercept, state.objective
    if problem.dtype != state.point.theta.dtype and status is not Status.DIVERGED:
        coef, intercept, objective = rounded(state)
        if (cost := objective - state.objective) > state.default_tolerance * state.scale:
            message += f"; rounding to {problem.dtype} then added {cost:.2g} to the objective"
    objectives, times = np.array(trace).T
    objectives[-1], times[-1] = objective, state.time
    gaps = np.maximum(objectives - (np.nan if state.gap is None else judge.bound), 0)
    return Result(
        coef=coef.copy(),
        intercept=intercept.copy(),
        objective=float(objective),
        gap=None if state.gap is None else float(gaps[-1]),
        status=status,
        message=message,
        iterations=len(trace) - 1,
        history=History(objectives, gaps, times),
        loss=problem.loss,
        classes=problem.classes,
        feature_names=problem.feature_names,
        needs_offset=problem.offset is not None,
    )
