"""`infer`: from a fit to its standard errors."""

import math
from numbers import Integral
from typing import Any, Literal, get_args

import numpy as np

from optframe.driver.result import Result
from optframe.model.problem import Problem, check_is_problem
from optframe.numerics.algebra import Array, flat_real
from optframe.parts.function import Function
from optframe.parts.likelihood import Likelihood
from optframe.parts.loss import is_bare
from optframe.tasks.inference import model, thresholds
from optframe.tasks.inference.bootstrap import bootstrap_covariance
from optframe.tasks.inference.fit import Fit
from optframe.tasks.inference.observations import Meaning, Observations
from optframe.tasks.inference.polish import at_limit, polished
from optframe.tasks.inference.quantile import quantile_covariance
from optframe.tasks.inference.results import (
    check_overlap,
    check_result,
    point_of,
    quiet_solve,
    without_constraints,
)
from optframe.tasks.inference.sandwich import gradient_variance
from optframe.tasks.inference.summary import Inference

Kind = Literal["model", "robust", "bootstrap"]


def infer(
    problem: Problem,
    result: Result | None = None,
    *,
    cov: Kind | None = None,
    clusters: Any = None,
    weights: Meaning | None = None,
    resamples: int = 500,
    seed: int | np.random.Generator = 0,
) -> Inference:
    """Return standard errors, intervals and tests for a problem's `result`, or for a new fit.

    `cov` is `"model"`, the default for a likelihood; `"robust"`, the default otherwise and with
    `clusters`, which label each row; or `"bootstrap"`, from `resamples` fits drawn with `seed`.
    `weights` says whether the problem's are `"frequency"` or `"precision"` weights. A fit whose
    errors would be invalid raises `ValueError`, with the reason.
    """
    kind = _checked_kind(problem, cov, clusters is not None)
    if not (isinstance(resamples, Integral) and resamples >= 2):
        raise ValueError(f"resamples must be a whole number of at least 2, not {resamples!r}")
    observations = Observations.of(problem, weights, clusters)
    result = quiet_solve(problem) if result is None else result
    check_result(problem, result)
    problem, result = without_constraints(problem, result)

    loss = problem.loss
    fields = tuple(field for field in loss.unknown if loss.fitted[field] != "scale")
    fit = Fit.at(point_of(problem, result), fields)
    check_overlap(fit.point)
    if not fit.size:
        raise ValueError("the fit has no parameter to infer")
    if not problem.terms:
        observations.check_enough(fit.size, fit.width)
    whole = fit
    if at_limit(fit):
        fit = Fit(fit.point, (), fit.coordinates)
    # A loss that gives only its gradient may have kinks, which the bootstrap does not mind.
    if loss.smooth and not (kind == "bootstrap" and is_bare(loss)):
        fit = polished(fit)
    used = model.degrees_of_freedom(fit) + whole.size - fit.size
    observations.check_enough(used, fit.width)

    if kind == "bootstrap":
        rng = np.random.default_rng(seed)
        covariance = bootstrap_covariance(problem, result, fit, observations, resamples, rng)
    elif loss.smooth:
        covariance = fit.user_covariance(_smooth_covariance(fit, observations, kind, used))
    else:
        found = quantile_covariance(fit, result, observations, alike=kind == "model")
        covariance = fit.user_covariance(found)
    estimates, covariance = _with_gaps(fit.estimates(), covariance, whole.values[len(fit.values) :])
    df = _test_freedom(fit, observations, kind, used)
    method = _method(problem, observations, kind, resamples)
    goodness = model.goodness(fit, observations, used)
    return Inference(whole.names(), estimates, covariance, df, method, *goodness, result)


def _checked_kind(problem: Problem, cov: Kind | None, clustered: bool) -> Kind:
    check_is_problem(problem)
    if isinstance(problem.loss, Function):
        raise ValueError("infer needs rows of data, which a problem made from a function lacks")
    if (count := flat_real(problem.zeros()).size) > thresholds.MOST_PARAMETERS:
        raise ValueError(
            f"infer takes at most {thresholds.MOST_PARAMETERS} parameters, since their covariance"
            f" is a dense matrix, and this problem has {count}"
        )
    if cov is None:
        return "model" if isinstance(problem.loss, Likelihood) and not clustered else "robust"
    if not (isinstance(cov, str) and cov in get_args(Kind)):
        raise ValueError(f"cov must be one of {get_args(Kind)}, not {cov!r}")
    if cov == "model" and clustered:
        raise ValueError('cov="model" takes rows as independent; with clusters, use cov="robust"')
    return cov


def _smooth_covariance(fit: Fit, observations: Observations, kind: Kind, used: float) -> Array:
    """Return the sandwich, of which a model only supplies its own bread and filling."""
    if kind == "model" and not isinstance(fit.loss, Likelihood):
        hessian = model.pooled_hessian(fit, observations)
    else:
        hessian = fit.information
    if kind == "model":
        variance = model.model_variance(fit, observations, hessian, used)
    else:
        variance = gradient_variance(fit, observations)
    inverse = fit.inverse(hessian)
    return np.asarray(inverse @ variance @ inverse)


def _with_gaps(estimates: Array, covariance: Array, held: Array) -> tuple[Array, Array]:
    """Append the parameters that were `held` at a limit. They and aliased columns get no errors."""
    aliased = np.isnan(estimates)
    covariance = np.where(aliased | aliased[:, None], np.nan, (covariance + covariance.T) / 2)
    return np.append(estimates, held), np.pad(covariance, (0, len(held)), constant_values=np.nan)


def _test_freedom(fit: Fit, observations: Observations, kind: Kind, used: float) -> float:
    """Return the degrees of freedom of t where R estimates a scale, and otherwise infinity."""
    if observations.clusters is not None:
        return observations.cluster_count - 1
    loss = fit.loss
    scaled = loss.dispersed if isinstance(loss, Likelihood) else kind == "model" or not loss.smooth
    return float(observations.counts.sum() - used / fit.width) if scaled else math.inf


def _method(problem: Problem, observations: Observations, kind: Kind, resamples: int) -> str:
    names = {
        "model": "model-based",
        "robust": "robust (HC0)" if problem.loss.smooth else "robust (quantile sandwich)",
        "bootstrap": f"bootstrap ({resamples} fits)",
    }
    words = [names[kind]]
    if observations.clusters is not None:
        words.append(f"in {observations.cluster_count} clusters")
    if problem.terms:
        words.append("of estimates that the penalty biases")
    return ", ".join(words)
