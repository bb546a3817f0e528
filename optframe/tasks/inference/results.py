"""From a result to the point that it stands for, refusing those whose errors would be invalid."""

import warnings

import numpy as np

from optframe.driver.loop import ConvergenceWarning
from optframe.driver.result import Result
from optframe.driver.state import Status
from optframe.model.point import Point
from optframe.model.problem import Problem
from optframe.numerics.rounding import SUM_ROUNDING
from optframe.parts.loss import Loss
from optframe.parts.parameters import with_fields
from optframe.parts.penalty import Penalty, Sum
from optframe.tasks.inference import thresholds
from optframe.tasks.solve import solve


def quiet_solve(problem: Problem, start: Result | None = None) -> Result:
    """Solve, and leave a failure for the caller to report."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return solve(problem, start=start)


def refit(problem: Problem, start: Result) -> Result:
    """Return one of the further fits that a covariance is made of."""
    if not (result := quiet_solve(problem, start)).converged:
        raise ValueError(
            f"a further fit that these errors need is {result.status}: {result.message}"
        )
    return result


def point_of(problem: Problem, result: Result) -> Point:
    """Return a result as a point, on the problem with the result's fitted loss."""
    coef = problem.layout.model_coef(result.coef)
    intercept = np.reshape(result.intercept, problem.zeros().shape[1:])
    return problem.replace(loss=result.loss).point(coef, intercept)


def check_result(problem: Problem, result: Result) -> None:
    """Refuse a result that is not this problem's optimum."""
    if not isinstance(result, Result):
        raise TypeError(f"result must be an optframe.Result, not {type(result).__name__}")
    if fault := _difference(problem, result):
        raise ValueError(f"the result belongs to another problem: {fault}")
    if result.status is Status.NO_MINIMIZER:
        raise ValueError(
            f"there are no errors, as an estimate is infinite (separation): {result.message}"
        )
    if not result.converged:
        raise ValueError(f"the fit has not converged; it is {result.status}: {result.message}")


def check_overlap(point: Point) -> None:
    """Refuse classes that X separates. A loss that is flat beyond a margin then has many optima."""
    problem, classes = point.problem, point.problem.layout.classes
    if classes is None or problem.terms or problem.offset is not None:
        return
    if (problem.loss.classify(point.prediction, len(classes)) == problem.rows.labels).all():
        raise ValueError(
            "there are no errors, as the fit gets every row's class right (separation)"
        )


def _difference(problem: Problem, result: Result) -> str | None:
    loss = problem.loss
    if result.coef.shape != problem.coef_shape:
        return f"its coef has shape {result.coef.shape}, not {problem.coef_shape}"
    if result.coef.dtype.kind != problem.dtype.kind:
        return f"its coef is {result.coef.dtype}, not {problem.dtype}"
    if type(result.loss) is not type(loss):
        return f"its loss is {result.loss!r}, not {loss!r}"
    if loss.provides(Loss.absorb):
        loss = result.loss
    elif loss.unknown:
        loss = with_fields(loss, {field: getattr(result.loss, field) for field in loss.unknown})
    if not result.converged:
        return None
    with np.errstate(all="ignore"):
        point = point_of(problem, result).on(problem.replace(loss=loss))
        excess = abs(point.objective - result.objective)
        allowed = thresholds.SAME_OBJECTIVE * abs(result.objective)
        if excess <= allowed or excess <= _rounding(point):
            return None
    return f"its objective is {result.objective:.8g}, but here it would be {point.objective:.8g}"


def _rounding(point: Point) -> float:
    """Return the objective's rounding error, which is all of it if a fit is exact."""
    problem, p = point.problem, point.prediction
    here, there = problem.losses(p), problem.losses(p + SUM_ROUNDING * point.size)
    return problem.design.mean(np.abs(there - here) + SUM_ROUNDING * np.abs(here))


def without_constraints(problem: Problem, result: Result) -> tuple[Problem, Result]:
    """Return the problem less its inactive constraints, and its fit. Refuse any other kink."""
    if not (kinked := [term for term in problem.terms if not (term.smooth and term.convex)]):
        return problem, result
    _check_idle(kinked, point_of(problem, result))
    smooth = tuple(term for term in problem.terms if term.smooth and term.convex)
    freed = problem.replace(penalty=Sum(smooth) if smooth else None)
    result = quiet_solve(freed, result)
    _check_idle(kinked, point_of(freed, result))
    check_result(freed, result)
    return freed, result


def _check_idle(terms: list[Penalty], point: Point) -> None:
    for term in terms:
        if (value := term.value(point.coef)) == np.inf:
            raise ValueError(
                f"the constraint {term.label} is active, and an estimate on a bound is not normally"
                " distributed. Fit without it, or move what it fixes into the offset"
            )
        if value != 0:
            raise ValueError(
                f"the penalty {term.label} selects features, and errors after a selection from the"
                " same data are invalid. Select on some rows, and infer without it on the others"
            )
