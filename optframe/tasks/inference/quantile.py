"""The sandwich of a quantile fit, whose Hessian is the density of y at the fitted quantile.

That density comes from two more fits, as in Hendricks and Koenker (1992) and quantreg's `"nid"`.
"""

import numpy as np
from scipy import special

from optframe import registry
from optframe.driver.result import Result
from optframe.driver.state import default_tolerance
from optframe.numerics.algebra import Array, typical
from optframe.numerics.curvature import Curvature
from optframe.tasks.inference import thresholds
from optframe.tasks.inference.fit import Fit
from optframe.tasks.inference.observations import Observations
from optframe.tasks.inference.results import point_of, refit
from optframe.tasks.inference.sandwich import clustered_variance

# The bandwidth is the best for intervals at this level.
_LEVEL = 0.95


def quantile_covariance(fit: Fit, result: Result, observations: Observations, alike: bool) -> Array:
    """Return the covariance in the coordinates. If errors are `alike`, rows share one density."""
    below, above = _slopes(fit)
    tau = below / (below + above)
    width = _hall_sheather(tau, observations.counts.sum())
    while not width < tau < 1 - width:
        width /= 2
    sizes = np.abs(fit.problem.y - fit.point.prediction)
    unproven = default_tolerance(sizes.dtype) * sizes.mean()
    near = max(thresholds.SAME_PREDICTION * np.median(sizes), unproven)
    on_fit, rise = sizes <= near, _rise(fit, result, tau - width, tau + width)
    rise = np.full(len(rise), fit.weights @ rise) if alike else rise
    if on_fit.sum() - fit.size > width * len(sizes) or rise.max() <= near:
        raise ValueError(
            'y has so many ties at the fitted quantile that it has no density; use cov="bootstrap"'
        )

    def inverse_with(otherwise: float) -> Array:
        bends = (below + above) * 2 * width / np.where(rise > near, rise, otherwise)
        return fit.inverse(fit.coordinates.gram(Curvature(bends * fit.weights)))

    # Rows where the two fits cross or meet say nothing of the density, and are left out. If they
    # alone determine a coefficient, as for a rare level, they get the usual density.
    try:
        inverse = inverse_with(np.inf)
    except ValueError:
        inverse = inverse_with(typical(rise * (rise > near)))
    if observations.clusters is None:
        shares = below * above * fit.weights**2 / observations.counts
        variance = fit.coordinates.gram(Curvature(shares))
    else:
        # Only rounding says on which side a row on the fit lies.
        variance = clustered_variance(fit, fit.point.derivative * ~on_fit, observations.clusters)
    return np.asarray(inverse @ variance @ inverse)


def _slopes(fit: Fit) -> tuple[float, float]:
    """Return how fast the loss rises either side of the target, if it is straight on both."""
    problem, p = fit.problem, fit.point.prediction
    if p.ndim == 1 and p.dtype.kind != "c" and not (problem.terms or problem.loss_data):
        below, above = -_one_slope(fit, -np.inf), _one_slope(fit, np.inf)
        if below > 0 and above > 0:
            return below, above
    raise ValueError(
        f"{fit.loss.label} has kinks, and among such fits only an unpenalised real quantile has a"
        ' formula for its errors; use cov="bootstrap"'
    )


def _one_slope(fit: Fit, side: float) -> float:
    """Return the slope on one side of the targets, or NaN if it differs further out."""
    problem = fit.problem
    near = np.nextafter(problem.y, side)
    far = near + np.copysign(fit.point.prediction - problem.y, side)
    slopes = np.concatenate([problem.derivative(near), problem.derivative(far)])
    return float(slopes[0]) if np.allclose(slopes, slopes[0], atol=0) else np.nan


def _rise(fit: Fit, result: Result, low: float, high: float) -> Array:
    """Return how far each row's fitted quantile rises between two probabilities."""
    ends = [fit.problem.replace(loss=registry.loss("quantile", tau=tau)) for tau in (low, high)]
    bottom, top = (point_of(problem, refit(problem, result)).prediction for problem in ends)
    return np.asarray(top - bottom)


def _hall_sheather(tau: float, count: float) -> float:
    """Return the bandwidth of Hall and Sheather (1988), as a difference of probabilities."""
    z, critical = special.ndtri(tau), special.ndtri((1 + _LEVEL) / 2)
    squared_density = np.exp(-(z**2)) / (2 * np.pi)
    return float((1.5 * critical**2 * squared_density / (2 * z**2 + 1) / count) ** (1 / 3))
