"""The kernel's bound for all members of a batch at once, where it is at its simplest.

The dual point is the gradient of the loss and of the ridge, so every Fenchel-Young gap is zero, and
only the price of the KKT residual is left. A member that needs more goes to the full certificate.
"""

import math
from typing import NamedTuple

import numpy as np

from optframe.model.batch import Batch, Inverses
from optframe.numerics.algebra import Array
from optframe.numerics.rounding import EPS, ROUNDING
from optframe.proof import thresholds


class MemberBounds(NamedTuple):
    """One entry for each member."""

    objectives: Array
    errors: Array
    """A bound on `objective - optimum`, or infinity."""
    scales: Array
    """At most what a single run would measure the error against."""


def member_bounds(batch: Batch, thetas: Array) -> MemberBounds:
    """Bound each member's excess, from its data and its theta alone."""
    p = batch.predictions(thetas)
    losses, u, penalties = batch.losses(p), batch.derivatives(p), batch.penalties(thetas)
    objectives, slopes = batch.mean(losses) + penalties, np.abs(u)
    force, size = np.sqrt(batch.mean(slopes**2)), np.sqrt(batch.mean(np.abs(p) ** 2))
    r, even, c = batch.gradients(thetas, u), batch.even, batch.even_curvature
    conditions = _conditions(batch, slopes, force)
    # With H the even Hessian, `<r, theta - optimum>` is at most `|r|_(1/H) |theta - optimum|_H`.
    change = np.sqrt(c * np.abs(np.vecdot(r, even.solve(r)))) + EPS * force * np.sqrt(conditions)
    reach = size + math.sqrt(p.shape[1]) * np.abs(objectives) / force
    reach += 2 * np.sqrt(2 * np.abs(objectives) / c) * batch.ridge.any()
    summands = (np.abs(thetas) * np.sqrt(even.diagonals / c)).sum(axis=1)
    errors = change * reach + ROUNDING * (np.abs(objectives) + force * (summands + size))
    sound = (change <= thresholds.FEASIBILITY * force) & (conditions < thresholds.WELL_CONDITIONED)
    scales = np.abs(objectives)
    if not batch.template.classifies:
        caps = thresholds.OUTLIER * np.median(losses, axis=1, keepdims=True)
        scales = np.minimum(scales, np.abs(batch.mean(np.minimum(losses, caps)) + penalties))
    return MemberBounds(objectives, np.where(sound, errors, np.inf), scales)


def _conditions(batch: Batch, slopes: Array, force: Array) -> Array:
    """Return how ill conditioned each design is without the rows that may be cramped.

    Those cannot answer for a residual, and may be on their way to separation.
    """
    diagonals = np.broadcast_to(batch.even.diagonals, (len(batch), batch.A.shape[2]))
    conditions = batch.even.conditions(diagonals)
    # Where r is tiny, a row that alone pulls in some direction has a slope below this.
    faint = slopes * batch.weights <= 2 * thresholds.FEASIBILITY * force[:, None]
    faint &= batch.weights > 0
    if not batch.template.loss.quadratic and len(some := np.flatnonzero(faint.any(axis=1))):
        others = batch.take(some).hessians(batch.even_curvature * ~faint[some])
        conditions[some] = Inverses.of(others).conditions(diagonals[some])
    return conditions
