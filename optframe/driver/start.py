"""Where a run begins."""

from itertools import islice
from typing import Any

import numpy as np

from optframe.driver import tuning
from optframe.driver.result import Result
from optframe.driver.state import State
from optframe.inputs.arrays import as_finite
from optframe.linalg import LeastSquares
from optframe.model.point import Point
from optframe.model.problem import Problem
from optframe.numerics.curvature import Curvature
from optframe.numerics.rounding import HUGE
from optframe.parts.loss import Loss


@np.errstate(all="ignore")
def starting_point(problem: Problem, start: Any) -> Point:
    """Return a point with a finite objective: the caller's if it has one, or else the default."""
    point = problem.feasible(_default(problem) if start is None else _given(problem, start))
    if point.objective < HUGE:
        # Evaluating both gradients once names a part whose answer has the wrong shape or type.
        point.derivative_of(np.arange(min(problem.design.n, 5)))
        problem.penalty_gradient(point.theta)
        return point
    for other in map(problem.feasible, (problem.point(), _without_offset(problem))):
        if other.objective < point.objective or np.isnan(point.objective):
            point = other
    if np.isfinite(point.objective):
        return point
    at_fault = problem.penalty if np.isfinite(point.mean_loss) else problem.loss
    assert at_fault is not None
    raise ValueError(
        f"{at_fault.label}.value is {'NaN' if np.isnan(point.objective) else 'infinite'} at the"
        " start; pass a `start` where it is finite"
    )


def _default(problem: Problem) -> Point:
    point = problem.point()
    if not problem.loss.provides(Loss.start):
        return point
    relaxed = problem.convex_at(point).replace(loss=problem.loss.start())
    point = relaxed.feasible(point.on(relaxed))
    steps = relaxed.substeps(point)
    for point in islice(steps, tuning.START_STEPS):
        if point.promise is not None and point.promise <= tuning.START_ACCURACY * abs(
            point.objective
        ):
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
