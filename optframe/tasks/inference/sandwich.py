"""The covariance of any M-estimate (Huber, 1967; White, 1980), and with clusters (Liang and Zeger,
1986): the variance of the gradient, between two inverse Hessians."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from optframe.numerics.algebra import Array
from optframe.numerics.curvature import Curvature
from optframe.parts.likelihood import Likelihood
from optframe.storage.matrix import block_rows
from optframe.storage.tuning import SMALL_ENTRIES
from optframe.tasks.inference import thresholds
from optframe.tasks.inference.curvature import CENTRAL_STEP
from optframe.tasks.inference.fit import Fit
from optframe.tasks.inference.observations import Observations


def gradient_variance(fit: Fit, observations: Observations) -> Array:
    """Estimate the variance of the mean loss's gradient, from the spread of its terms."""
    if observations.clusters is not None:
        return clustered_variance(fit, fit.point.derivative, observations.clusters)
    if fit.loss.couples_rows:
        n = len(fit.weights)
        S = _coupled_scores(fit, np.arange(n), n)
        return np.asarray(S.T / observations.counts @ S)
    return _independent_rows(fit, fit.weights**2 / observations.counts)


def clustered_variance(fit: Fit, g: Array, clusters: Array) -> Array:
    """Return `gradient_variance` for clusters of rows whose gradients are g."""
    count = int(clusters.max()) + 1
    squares = sum(S.T @ S for S in _cluster_scores(fit, g, clusters, count))
    return np.asarray(squares * count / (count - 1))


def _independent_rows(fit: Fit, shares: Array) -> Array:
    g, scores = fit.point.derivative, fit.sensitivities.scores
    if g.ndim == 1 and g.dtype.kind != "c":
        outer = Curvature(shares * g**2)
    else:
        outer = Curvature(np.zeros(len(g)), ((shares, g),))
    sides = np.array([(g.T * score).T for score in scores])
    squares = fit.bordered(fit.coordinates.gram(outer), sides, shares, scores * shares @ scores.T)
    # Under a penalty the terms do not sum to zero, and their mean is no part of their spread.
    mean, total = _sum(fit, g, fit.weights), _sum(fit, g, shares)
    cross = np.outer(mean, total - shares.sum() * mean / 2)
    return np.asarray(squares - cross - cross.T)


def _sum(fit: Fit, g: Array, weights: Array) -> Array:
    return np.concatenate([fit.weighted_adjoint(g, weights), fit.sensitivities.scores @ weights])


def _cluster_scores(fit: Fit, g: Array, clusters: Array, count: int) -> Iterator[Array]:
    """Yield each cluster's term of the gradient, for as many at a time as memory allows."""
    if fit.loss.couples_rows:
        yield _coupled_scores(fit, clusters, count)
        return
    mean, scores = _sum(fit, g, fit.weights), fit.sensitivities.scores
    batch, block = max(SMALL_ENTRIES // fit.size, 1), block_rows(fit.size)
    for first in range(0, count, batch):
        members = np.flatnonzero((clusters >= first) & (clusters < first + batch))
        sums = np.zeros((min(batch, count - first), fit.size))
        for rows in np.split(members, range(block, len(members), block)):
            terms = np.hstack([fit.coordinates.row_adjoints(rows, g[rows]), scores[:, rows].T])
            present, places = np.unique(clusters[rows] - first, return_inverse=True)
            sums[present] += _by_cluster(terms - mean, fit.weights[rows], places)
        yield sums


def _by_cluster(terms: Array, weights: Array, clusters: Array) -> Array:
    return np.asarray(sparse.csr_array((weights, (clusters, np.arange(len(terms))))) @ terms)


def _coupled_scores(fit: Fit, clusters: Array, count: int) -> Array:
    """Return how the gradient answers to each cluster's weight: the infinitesimal jackknife."""
    loss, problem, p = fit.loss, fit.problem, fit.point.prediction
    if (
        isinstance(loss, Likelihood)
        and loss.provides(Likelihood.score_residuals)
        and not fit.fields
    ):
        terms = loss.score_residuals(p, problem.y, fit.coordinates.columns(), **problem.loss_data)
        return _by_cluster(terms - fit.weights @ terms, fit.weights, clusters)
    if count * len(p) > thresholds.MOST_COUPLED_WORK:
        raise ValueError(
            f"{loss.label} couples rows, so robust errors take a pass over them for each of {count}"
            ' rows or clusters; use cov="bootstrap"'
        )

    def gradient(factors: Array) -> Array:
        weights = fit.weights * factors / (fit.weights @ factors)
        data = {**problem.loss_data, "weights": weights}
        found = fit.weighted_adjoint(loss.gradient(p, problem.y, **data), weights)
        if not fit.fields:
            return found
        scores = loss.sensitivities(p, problem.y, fields=fit.fields, **data).scores
        return np.concatenate([found, scores @ weights])

    steps = (CENTRAL_STEP * (clusters == cluster) for cluster in range(count))
    return np.array(
        [(gradient(1 + step) - gradient(1 - step)) / (2 * CENTRAL_STEP) for step in steps]
    )
