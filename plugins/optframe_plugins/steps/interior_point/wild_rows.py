"""Rows with entries that dwarf the rest of their columns, as a code for a missing value does.

Until such a row has gone flat, it allows the others only steps that are lost in rounding. So the
others are fitted alone, and a wild row comes back only if it still has a slope there.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins.steps.common import Steps
from optframe_plugins.steps.interior_point import tuning


def without_wild_rows(problem: of.Problem, inner: Steps) -> Iterator[of.Point]:
    """Yield the points of `inner` on the other rows, wherever the wild ones are flat."""
    if problem.loss.couples_rows or problem.loss.quadratic:
        return
    left_out = _wild_rows(problem.design)
    while 0 < np.count_nonzero(left_out) < len(left_out) / 2:
        relaxation, sloped = of.Relaxation(problem, ~left_out), left_out
        part = relaxation.problem
        for point in islice(inner(part, part.feasible(part.point())), tuning.RELAXED_STEPS):
            lifted = relaxation.lifted(point)
            sloped = left_out & (of.row_norm(lifted.derivative) != 0)
            if not sloped.any():
                yield lifted
            elif point.promise is not None and point.promise <= tuning.RELAXED_GAP * abs(
                point.objective
            ):
                break
        if not sloped.any():
            return
        left_out &= ~sloped


def _wild_rows(design: of.linalg.Design) -> Array:
    sizes = np.abs(design.matrix.block(slice(None)))
    usual = np.array([of.typical(column) for column in sizes.T])
    return np.asarray((sizes > tuning.WILD * usual).any(axis=1))
