"""Settling a loss: giving a value to each of its fitted parameters before the run proper."""

import numpy as np

from optframe.driver.profile import maximum_likelihood
from optframe.model.point import Point
from optframe.model.problem import Problem
from optframe.parts.loss import Loss
from optframe.parts.parameters import with_fields

# With fewer rows than this for each coefficient, an unpenalised fit's residuals say little.
_ROWS_EACH = 2
# A first guess is raised by this factor at a time: only its order of magnitude matters.
_RAISE = 10


@np.errstate(all="ignore")
def calibrated(problem: Problem) -> Problem:
    """Return the problem with the scale that serves all strengths of a path, and all folds.

    It is that of the unpenalised fit, or of the intercept alone if X has too few rows for that.
    """
    if not lacks_scale(problem.loss):
        return problem
    bare = problem.replace(penalty=None)
    if problem.design.n >= _ROWS_EACH * problem.design.size:
        bare.design = bare.design.for_run()
        return with_scale_of(problem.loss.calibrate(bare), problem).problem
    return problem.replace(loss=problem.loss.calibrate(bare.restrict(np.arange(0))).problem.loss)


def lacks_scale(loss: Loss) -> bool:
    """Say whether a loss has a scale that is still to be estimated."""
    return any(loss.fitted[field] == "scale" for field in loss.unknown)


def with_scale_of(fit: Point, problem: Problem) -> Point:
    """Return the fit that `calibrate` gave, on the problem with its loss."""
    if lacks_scale(loss := fit.problem.loss):
        raise ValueError(f"{loss.label}.calibrate must return a point whose loss has its scale")
    settled = problem.replace(loss=loss)
    if not loss.convex:
        settled.default_start = problem.layout.user_coef(fit.coef), fit.intercept
    return fit.on(settled)


@np.errstate(all="ignore")
def guessed(problem: Problem, earlier: Loss | None = None) -> Problem:
    """Return the problem with first values for a likelihood's parameters, or an earlier fit's."""
    loss = problem.loss
    values = {field: v for field, v in loss.guess(problem).items() if field in loss.unknown}
    for field in loss.unknown:
        known = getattr(earlier, field) if type(earlier) is type(loss) else None
        if known is not None and np.shape(known) == np.shape(values[field]):
            values[field] = known
    first = problem.replace(loss=with_fields(loss, values))
    if loss.provides(Loss.guess) or type(earlier) is type(loss):
        return first
    return _in_the_units_of_y(first.point(), loss.unknown).problem


def _in_the_units_of_y(point: Point, fields: tuple[str, ...]) -> Point:
    """Raise each positive parameter again and again, for as long as that halves the loss."""
    for field in fields:
        while (loss := point.problem.loss).fitted[field] == "positive":
            raised = with_fields(loss, {field: _RAISE * getattr(loss, field)})
            trial = point.on(point.problem.replace(loss=raised))
            if not 0 < trial.mean_loss < point.mean_loss / 2:
                break
            point = trial
    return point


def fitted(start: Point, fields: tuple[str, ...]) -> Point:
    """Return the joint optimum, on a problem that says so if the parameters did not converge."""
    point, fault = maximum_likelihood(start, fields)
    problem = point.problem.replace()
    problem.unsettled = fault
    return point.on(problem)
