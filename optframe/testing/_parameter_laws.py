"""The laws of a loss's fitted parameters."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from optframe.driver.settling import calibrated, guessed, lacks_scale
from optframe.model.problem import Problem
from optframe.numerics.algebra import norm
from optframe.parts.loss import Loss
from optframe.parts.parameters import Parameters
from optframe.testing import strategies
from optframe.testing._law import Law, first_case, needs, require, rule, show
from optframe.testing._limits import DIFFERENCE_ERROR
from optframe.testing._runs import Problems, Run, runs


def _likelihood_fields(loss: Loss) -> tuple[str, ...]:
    return tuple(field for field, kind in loss.fitted.items() if kind != "scale")


def settled(loss: Loss, problems: Problems | None) -> Loss:
    """Return a loss that can be evaluated: its unknown parameters get ordinary values."""
    unknown = tuple(field for field in loss.unknown if field in _likelihood_fields(loss))
    if not unknown:
        return loss
    problem = first_case(strategies.problems(loss) if problems is None else problems)
    parameters = Parameters(guessed(problem.replace(loss=loss)).loss, unknown)
    return parameters.moved(np.cos(np.arange(len(parameters.values))) / 3).loss


def with_known_loss(problem: Problem) -> Problem:
    """Return the problem as a step rule meets it, with a value for each fitted parameter."""
    problem = calibrated(problem)
    return guessed(problem) if problem.loss.unknown else problem


@rule("guess", "it gives each fitted field a value of its kind, at which the loss is finite.")
def guess(run: Run) -> None:
    problem = guessed(run.problem.replace(loss=run.part))
    for field in _likelihood_fields(run.part):
        values, kind = np.atleast_1d(getattr(problem.loss, field)), run.part.fitted[field]
        positive = {"positive": values, "increasing": np.diff(values)}.get(kind, np.ones(1))
        valid = np.isfinite(values).all() and (positive > 0).all()
        require(valid, f"{field} is guessed as {show(values)}, but its kind is {kind!r}")
    require(not np.isnan(run.start.on(problem).objective), f"under {problem.loss!r} it is NaN")


@rule("sensitivities", "differentiate in the fields themselves, not in their logarithms.")
def sensitivities(run: Run) -> None:
    problem = run.problem.replace(loss=run.part)
    problem = guessed(problem) if run.part.unknown else problem
    point, fields = run.start.on(problem), _likelihood_fields(run.part)
    needs(np.isfinite(point.objective))
    p, y, data = point.prediction, problem.y, {**problem.loss_data, "weights": problem.rows.weights}
    claimed = problem.loss.sensitivities(p.copy(), y, fields=fields, **data)
    measured = Parameters(problem.loss, fields).differenced(p, y, **data)
    for name, ours, theirs in zip(measured._fields, measured, claimed, strict=True):
        same = ours.shape == theirs.shape and (
            norm(ours - theirs)
            <= DIFFERENCE_ERROR * (norm(ours) + DIFFERENCE_ERROR * point.objective)
        )
        require(same, f"`{name}` is {show(theirs)}, but differences give {show(ours)}")


@rule("calibrate", "an estimated scale is positive and follows the units of y, however small.")
def calibrate(run: Run) -> None:
    problem = run.problem
    fields = [field for field in run.part.unknown if run.part.fitted[field] == "scale"]

    def scales(unit: float) -> list[float]:
        rows, X = problem.rows, problem.matrix.block(np.arange(problem.design.n))
        offset = None if rows.offset is None else unit * rows.offset
        options: dict[str, Any] = {"weights": rows.weights, "offset": offset, "data": rows.data}
        scaled = Problem(X, unit * rows.y, run.part, intercept=problem.design.intercept, **options)
        loss = run.part.calibrate(scaled).problem.loss
        require(not lacks_scale(loss), f"it returned a point whose loss is {loss!r}")
        return [getattr(loss, field) / unit for field in fields]

    plain, small = scales(1), scales(2**-10)
    require(min(plain) > 0, f"the scale is {show(plain)}")
    same = np.allclose(plain, small, DIFFERENCE_ERROR, 0)
    require(same, f"in y's units the scale is {show(plain)}, but {show(small)} for y / 1024")


def parameter_laws(loss: Loss, problems: Problems | None) -> Iterator[Law]:
    """Yield the laws of whatever a loss leaves to be fitted."""
    cases = runs(loss, strategies.problems(loss) if problems is None else problems)
    if set(_likelihood_fields(loss)) & set(loss.unknown):
        yield guess.over(cases, 10)
    if _likelihood_fields(loss) and loss.provides(Loss.sensitivities):
        yield sensitivities.over(cases, 10)
    if lacks_scale(loss):
        yield calibrate.over(cases, 5)
