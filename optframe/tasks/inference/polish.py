"""Taking a fit to the optimum, since a gap of 1e-8 promises only four digits of the estimates."""

import numpy as np

from optframe.model.point import Point
from optframe.numerics.algebra import Array
from optframe.numerics.rounding import SUM_ROUNDING
from optframe.parts.likelihood import Likelihood
from optframe.tasks.inference import thresholds, tuning
from optframe.tasks.inference.curvature import typical_residual
from optframe.tasks.inference.fit import Fit


def polished(fit: Fit) -> Fit:
    """Return the fit from which Newton's step is negligible, or refuse one that keeps moving."""
    for done in range(thresholds.NEWTON_STEPS):
        inverse = fit.inverse(fit.information if done < tuning.SCORING_STEPS else fit.loss_hessian)
        unit = typical_residual(fit.point, fit.expected_curvature)
        step = -inverse @ fit.gradient
        if (length := _length(fit, step, unit)) <= thresholds.SETTLED:
            return fit
        fit = _chord_steps(_moved(fit, step), inverse, unit, length)
    if length <= thresholds.JITTER:
        return fit
    raise ValueError(
        f"the estimate of {fit.most_moved(step)!r} does not settle. It may be infinite, as with"
        " separation"
    )


def at_limit(fit: Fit) -> bool:
    """Say whether the loss's parameters tend to a limit that leaves the coefficients' errors valid.

    A negative binomial's theta does on data that are not overdispersed: the limit is Poisson's.
    """
    if not (fit.fields and isinstance(fit.loss, Likelihood) and fit.loss.orthogonal):
        return False
    found = fit.sensitivities
    _, positive = fit.parameters.jacobian()
    slopes, bends = found.scores @ fit.weights, found.hessian.diagonal()
    return bool((positive & (np.abs(slopes) >= thresholds.JITTER * fit.values * bends)).all())


def _chord_steps(fit: Fit, inverse: Array, unit: float, before: float) -> Fit:
    """Go on with an earlier Hessian, which costs far less than a new one."""
    for _ in range(tuning.CHORD_STEPS):
        step = -inverse @ fit.gradient
        length = _length(fit, step, unit)
        if not thresholds.SETTLED < length / tuning.CHORD_RATE < before:
            break
        fit, before = _moved(fit, step), length
    return fit


def _length(fit: Fit, step: Array, unit: float) -> float:
    """Return the most that a step moves a row, in `unit`s, or a positive parameter's logarithm."""
    point, move = fit.point, np.abs(fit.predicted(step[: fit.coordinates.size])).max()
    rounding = SUM_ROUNDING * (point.size + fit.problem.design.rms(point.prediction))
    length = 0.0 if move <= rounding else move / max(unit, rounding)
    if not fit.fields:
        return float(length)
    free, logarithms = _in_free_terms(fit, step)
    return float(max(length, np.abs(free * logarithms).max()))


def _in_free_terms(fit: Fit, step: Array) -> tuple[Array, Array]:
    """Return a step in the parameters' free coordinates, and which of those are logarithms."""
    jacobian, logarithms = fit.parameters.jacobian()
    return np.linalg.solve(jacobian, step[fit.coordinates.size :]), logarithms


def _moved(fit: Fit, step: Array) -> Fit:
    problem = fit.problem
    if fit.fields:
        problem = problem.replace(loss=fit.parameters.moved(_in_free_terms(fit, step)[0]).loss)
    theta = fit.point.theta + fit.coordinates.direction(step[: fit.coordinates.size])
    return Fit(Point(problem, theta), fit.fields, fit.coordinates)
