"""Where a run begins."""

from itertools import islice
from typing import Any

import numpy as np

from optframe.driver import settling, tuning
from optframe.driver.result import Result
from optframe.driver.state import State
from optframe.inputs.arrays import as_finite
from optframe.linalg import LeastSquares
from optframe.model.feasibility import check_feasible
from optframe.model.point import Point
from optframe.model.problem import Problem
from optframe.numerics.curvature import Curvature
from optframe.numerics.rounding import HUGE
from optframe.parts.loss import Loss
from optframe.parts.step import StepRule

# On a large problem, a gradient's shape and type are checked on this many rows.
_TRIAL_ROWS = 5


@np.errstate(all="ignore")
def starting_point(problem: Problem, start: Any, rule: StepRule | None = None) -> Point:
    """Return the point from which a rule runs, on the problem with its loss settled.

    The subsolver settles the loss, so that all rules see the same one. Its fit is the start only
    for itself, or where another start could lead to another local minimum.
    """
    if not (fields := problem.loss.unknown):
        return _finite(problem, start)
    if settling.lacks_scale(problem.loss):
        fit = settling.with_scale_of(problem.loss.calibrate(problem), problem)
        usable = start is None
    else:
        first = _finite(settling.guessed(problem, _loss_of(start)), start)
        fit, usable = settling.fitted(first, fields), True
    warm = rule is None or rule.subsolver is rule or not problem.convex
    return _finite(fit.problem, fit if warm and usable else start)


def _loss_of(start: Any) -> Loss | None:
    point = start.point if isinstance(start, State) else start
    if isinstance(point, Point):
        return point.problem.loss
    return start.loss if isinstance(start, Result) else None


def _finite(problem: Problem, start: Any) -> Point:
    """Return a point with a finite objective: the caller's if it has one, or else the default."""
    point = problem.feasible(_default(problem) if start is None else _given(problem, start))
    if point.objective < HUGE:
        # Evaluating both gradients once names a part whose answer has the wrong shape or type.
        few = np.arange(min(problem.design.n, _TRIAL_ROWS))
        _ = point.derivative if problem.design.explicit else point.derivative_of(few)
        _ = point.penalty_gradient
        return point
    others = _default(problem), problem.point(), _without_offset(problem)
    untried = others[1:] if start is None else others
    for other in map(problem.feasible, untried):
        if other.objective < point.objective or np.isnan(point.objective):
            point = other
    if np.isfinite(point.objective):
        return point
    check_feasible(problem.terms, point.coef)
    at_fault = problem.penalty if np.isfinite(point.mean_loss) else problem.loss
    assert at_fault is not None
    raise ValueError(
        f"{at_fault.label}.value is {'NaN' if np.isnan(point.objective) else 'infinite'} at the"
        " start; pass a `start` where it is finite"
    )


def _default(problem: Problem) -> Point:
    if problem.default_start is not None and problem.restriction is None:
        coef, intercept = problem.default_start
        return problem.point(problem.layout.model_coef(coef), intercept)
    if problem.loss.provides(Loss.initial):
        return problem.loss.initial(problem)
    point = problem.point()
    if not problem.loss.provides(Loss.start):
        return point
    relaxed = problem.convex_at(point).replace(loss=problem.loss.start())
    point = relaxed.feasible(point.on(relaxed))
    steps = relaxed.substeps(point)
    for point in islice(steps, tuning.START_STEPS):
        enough = tuning.START_ACCURACY * abs(point.objective)
        if point.promise is not None and point.promise <= enough:
            break
    return point.on(problem).with_estimates()


def _given(problem: Problem, start: Any) -> Point:
    point = start.point if isinstance(start, State) else start
    if isinstance(point, Point) and point.problem.design.same_map(problem.design):
        return point.on(problem)
    fitted = isinstance(start, Point | State | Result)
    coef = as_finite(start.coef if fitted else start, "start")
    if coef.shape not in (problem.coef_shape, problem.zeros()[: problem.design.d].shape):
        raise ValueError(f"start must have shape {problem.coef_shape}, not {coef.shape}")
    if coef.dtype.kind == "c" and problem.dtype.kind != "c":
        raise TypeError("start is complex, but the problem is real")
    # A point's coefficients are those of its own problem's design.
    coef = start.problem.layout.user_coef(coef) if isinstance(start, Point) else coef
    return problem.point(problem.layout.model_coef(coef), start.intercept if fitted else None)


def _without_offset(problem: Problem) -> Point:
    """Return the point whose predictions are nearest zero, for an offset that overflows."""
    zero, design = problem.point(), problem.design
    system = LeastSquares(design, zero.theta, Curvature(np.ones(design.n)))
    return zero.moved(system.solve(-design.weighted_adjoint(zero.prediction)))
