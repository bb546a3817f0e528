"""What a statistical model adds to a loss: the gradient's variance, a deviance and an AIC."""

from typing import NamedTuple

import numpy as np

from optframe.numerics.algebra import Array, flat_real, ratio, row_dot
from optframe.numerics.curvature import BlockCurvature, Curvature
from optframe.parts.likelihood import Likelihood
from optframe.tasks.inference import thresholds
from optframe.tasks.inference.curvature import typical_residual
from optframe.tasks.inference.fit import Fit
from optframe.tasks.inference.observations import Observations


class Goodness(NamedTuple):
    """The figures that R prints under a table of coefficients."""

    deviance: float | None = None
    log_likelihood: float | None = None
    aic: float | None = None
    dispersion: float | None = None


def degrees_of_freedom(fit: Fit) -> float:
    """Return how many parameters the fit has, or under a penalty their effective number."""
    if not (fit.problem.terms and fit.loss.smooth):
        return fit.size
    return float(np.sum(fit.inverse(fit.loss_hessian) * fit.loss_hessian))


def model_variance(fit: Fit, observations: Observations, expected: Array, used: float) -> Array:
    """Return the variance of the mean loss's gradient, if the model is right.

    `expected` is the `information`, and the fit has `used` so many degrees of freedom.
    """
    loss, total = fit.loss, observations.weights.sum()
    if isinstance(loss, Likelihood):
        if not loss.dispersed:
            return np.asarray(expected / total)
        if fit.width == 1:
            return np.asarray(_pearson(fit, observations, used) * expected / total)
    return _homoscedastic(fit, observations, used)


def _pearson(fit: Fit, observations: Observations, used: float) -> float:
    """Estimate the dispersion: Pearson's statistic over the residual degrees of freedom."""
    g, level = fit.point.derivative, fit.expected_curvature.level(fit.point.prediction)
    statistic = observations.weights @ ratio(row_dot(g, g), level)
    return float(statistic / (observations.counts.sum() - used / fit.width))


def _homoscedastic(fit: Fit, observations: Observations, used: float) -> Array:
    """Pool the gradients of rows whose errors are alike, as R's `lm` and `MASS::rlm` do."""
    g, counts = fit.point.derivative, observations.counts
    parts = flat_real(g).reshape(len(g), -1)
    pooled = parts.T * observations.weights @ parts / (counts.sum() - used / fit.width)
    return _alike(fit, pooled) / float(observations.weights.sum())


def _alike(fit: Fit, block: Array) -> Array:
    """Return the Hessian of the mean loss if every row's were this matrix."""
    if len(block) == 1:
        return fit.coordinates.gram(Curvature(block[0] * fit.weights))
    blocks = block[:, :, None] * fit.weights
    return fit.coordinates.gram(BlockCurvature(np.zeros(len(fit.weights)), blocks=blocks))


def pooled_hessian(fit: Fit, observations: Observations) -> Array:
    """Return the Hessian of a loss of residuals whose errors are alike in all rows.

    It has the correction for small samples of Huber (1981, section 7.6), as in `MASS::rlm`.
    """
    if not _depends_on_residual(fit):
        raise ValueError(
            f'cov="model" needs a likelihood or a loss of the residual, and {fit.loss.label} is'
            ' neither. Use cov="robust", or derive the loss from optframe.Likelihood'
        )
    p, counts = fit.point.prediction, observations.counts
    if not np.allclose(counts, observations.weights):
        raise ValueError(
            f'with precision weights the rows\' errors are not alike, which cov="model" assumes of'
            f' {fit.loss.label}; use cov="robust"'
        )
    blocks, count = BlockCurvature.of(fit.curvature.apply, p).blocks, counts.sum()
    mean, levels = blocks @ fit.weights, np.trace(blocks) / len(blocks)
    level = fit.weights @ levels
    variance = counts @ (levels - level) ** 2 / (count - 1)
    correction = 1 + fit.size / fit.width * ratio(variance, count * level**2)
    return _alike(fit, mean / correction)


def _depends_on_residual(fit: Fit) -> bool:
    problem, p, g = fit.problem, fit.point.prediction, fit.point.derivative
    if fit.loss.domain.target != "numbers" or problem.loss_data or fit.fields:
        return False
    # Moving targets and predictions alike, and off zero, must leave the gradient as it is.
    shift = typical_residual(fit.point, fit.curvature) - problem.y
    change = problem.design.rms(fit.loss.gradient(p + shift, problem.y + shift) - g)
    return change <= thresholds.SETTLED * fit.point.force


@np.errstate(divide="ignore", invalid="ignore")  # an exact fit has no finite likelihood
def goodness(fit: Fit, observations: Observations, used: float) -> Goodness:
    """Return a likelihood's figures as R gives them, and none for any other loss."""
    loss, problem, p, weights = fit.loss, fit.problem, fit.point.prediction, observations.weights
    if not isinstance(loss, Likelihood):
        return Goodness()
    data = {name: values for name, values in problem.loss_data.items() if name != "weights"}
    counts = np.ones(len(p)) if observations.meaning is None else observations.counts
    log_likelihood = loss.log_likelihood(p, problem.y, weights, counts, **data)
    if loss.couples_rows:
        deviance = -2 * log_likelihood
    else:
        deviance = float(weights @ loss.deviance(p, problem.y, **data))
    if not loss.dispersed:
        return Goodness(deviance, log_likelihood, 2 * (used - log_likelihood), 1.0)
    if observations.meaning is None:
        return Goodness(deviance, np.nan, np.nan, np.nan)
    # The deviance may be another multiple of the loss than the usual two.
    multiple = ratio(deviance, 2 * weights.sum() * fit.point.mean_loss)
    dispersion = float(multiple * _pearson(fit, observations, used))
    return Goodness(deviance, log_likelihood, 2 * (used + 1 - log_likelihood), dispersion)
