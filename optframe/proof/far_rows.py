"""Proofs without the rows that lie far out on a flat part of the loss.

Such rows ask nothing of the fit, but their entries of X may swamp every sum that a proof makes.
"""

import numpy as np

from optframe.model.relaxation import Relaxation
from optframe.numerics.algebra import row_norm
from optframe.proof import tuning
from optframe.proof.tolerance import Yardstick


def without_far_rows(yardstick: Yardstick) -> tuple[Yardstick, float] | None:
    """Return the point in such a relaxation, with the share by which its errors count, or None."""
    point, problem = yardstick.point, yardstick.point.problem
    if problem.loss.couples_rows or not (problem.convex and problem.design.matrix.in_memory):
        return None
    far = row_norm(point.prediction) > tuning.FAR * yardstick.usual_size
    far &= row_norm(point.derivative) == 0
    if not 0 < np.count_nonzero(far) < len(far):
        return None
    relaxation = Relaxation(problem, ~far)
    return Yardstick(relaxation.restricted(point)).sharpened(), relaxation.share
