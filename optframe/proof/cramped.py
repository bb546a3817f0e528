"""Rows whose dual value has no room to move, as on the flat side of a classifier's loss.

The size of a KKT residual is that of the change of u that would cancel it, and a row with a huge
entry of X cancels much with little. If that row is cramped, though, the others have to do it.
"""

import numpy as np

from optframe.linalg import Design
from optframe.model.problem import Problem
from optframe.numerics.algebra import Array, per_row, row_norm
from optframe.numerics.rounding import SUM_ROUNDING
from optframe.parts.loss import Loss
from optframe.proof import thresholds


def cramped_rows(problem: Problem, u: Array, size: float) -> Array:
    """Return the rows whose u is all but zero, with an edge of its domain there."""
    room = thresholds.FEASIBILITY * size
    cramped: Array = row_norm(u) < room
    if cramped.any() and problem.loss.provides(Loss.conjugate):
        either_way = problem.conjugates(0 * u + room) + problem.conjugates(0 * u - room)
        cramped &= ~np.isfinite(either_way)
    return cramped


def change_without(cramped: Array, design: Design, r: Array, error: float) -> float:
    """Return the least change of the other rows' u that cancels some one feature's entry of r.

    `error` is that of r, relative to each column's size.
    """
    if cramped.all() or not (design.d and cramped.any()):
        return 0.0
    weights, d = design.weights * ~cramped, design.d
    mean = design.matrix.adjoint(weights).conj() / weights.sum() * design.intercept
    spread = np.sqrt(design.matrix.column_squares(weights, mean))
    left = r[:d] - per_row((mean - design.centre).conj(), r) * r[-1]
    left = row_norm(left) + error * (design.scale[:d] + np.abs(design.centre))
    # A column that only cramped rows use has only their u in its r, and they can drop that.
    used = spread > SUM_ROUNDING * np.abs(mean)
    return float((left[used] / spread[used]).max(initial=0))
