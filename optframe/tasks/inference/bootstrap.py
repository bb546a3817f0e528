"""The Bayesian bootstrap (Rubin, 1981), which draws weights for the rows and so never loses one.

Resampling rows would drop rare levels and separate rare classes, and those fits have no estimate.
"""

import numpy as np

from optframe.driver.result import Result
from optframe.model.problem import Problem
from optframe.numerics.algebra import Array
from optframe.parts.parameters import with_fields
from optframe.tasks.inference.fit import Fit
from optframe.tasks.inference.observations import Observations
from optframe.tasks.inference.results import point_of, refit


def bootstrap_covariance(
    problem: Problem,
    result: Result,
    fit: Fit,
    observations: Observations,
    resamples: int,
    rng: np.random.Generator,
) -> Array:
    """Return the covariance of the user's parameters among fits to reweighted data."""
    if problem.loss.couples_rows and not problem.loss.smooth:
        raise ValueError(
            f"{problem.loss.label} couples rows and has kinks, so that a few rows can decide the"
            " fit, and the bootstrap is not valid"
        )
    # As in the sandwich, an estimated scale stays as it is.
    unknown = with_fields(result.loss, dict.fromkeys(fit.fields)) if fit.fields else result.loss
    problem = problem.replace(loss=unknown)
    rows, clusters = np.arange(problem.design.n), observations.clusters
    if clusters is None:
        counts = observations.counts
        units = counts.sum()
    else:
        units = observations.cluster_count
    draws = []
    for _ in range(resamples):
        if clusters is None:
            factors = np.maximum(rng.gamma(counts) / counts, np.finfo(float).tiny)
        else:
            factors = rng.exponential(size=units)[clusters]
        point = point_of(problem, refit(problem.take(rows, factors), result))
        draws.append(Fit(point, fit.fields, fit.coordinates).estimates())
    # With this factor, the variance of a mean comes out unbiased.
    return np.atleast_2d(np.cov(draws, rowvar=False) * float((units + 1) / (units - 1)))
