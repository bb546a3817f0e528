"""From the end of a run to its `Result`."""

import numpy as np

from optframe.driver.diagnosis import Ending
from optframe.driver.judge import Judge
from optframe.driver.result import History, Result
from optframe.driver.single_precision import rounded
from optframe.driver.state import Status
from optframe.parts.loss import Loss


def report(judge: Judge, trace: list[tuple[float, float]], ending: Ending) -> Result:
    """Return the result of a run, given each iteration's objective and time."""
    state, problem = judge.state, judge.problem
    status, message = ending
    coef, intercept, objective = state.coef, state.intercept, state.objective
    if problem.dtype != state.point.theta.dtype and status is not Status.DIVERGED:
        coef, intercept, objective = rounded(state)
        if (cost := objective - state.objective) > state.default_tolerance * state.scale:
            message += f"; rounding to {problem.dtype} then added {cost:.2g} to the objective"
    loss = problem.loss
    if problem.design.intercept and loss.provides(Loss.absorb):
        loss, intercept = loss.absorb(float(intercept)), np.zeros_like(intercept)[()]
    objectives, times = np.array(trace).T
    objectives[-1], times[-1] = objective, state.time
    gaps = np.maximum(objectives - (np.nan if state.gap is None else judge.prover.bound), 0)
    if state.gap is not None:
        gaps[-1] = max(state.gap + (objective - state.objective), 0)
    return Result(
        formula=problem.layout.formula,
        coef=coef.copy(),
        intercept=intercept.copy(),
        objective=float(objective),
        gap=None if state.gap is None else float(gaps[-1]),
        status=status,
        message=message,
        iterations=len(trace) - 1,
        history=History(objectives, gaps, times),
        loss=loss,
        classes=problem.layout.classes,
        feature_names=problem.layout.feature_names,
        columns=problem.layout.columns,
        needs_offset=problem.offset is not None,
    )
