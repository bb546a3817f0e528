"""`Relaxation`: a problem without some rows, whose entries may dwarf all the others.

Where a convex loss has no slope it is at its least. So leaving such rows out gives a lower bound on
the objective that touches it, and a point that is optimal without them is optimal with them.
"""

import numpy as np

from optframe.model.centring import centred
from optframe.model.point import Point
from optframe.model.problem import Problem
from optframe.numerics.algebra import Array
from optframe.parts.multiple import multiple
from optframe.parts.penalty import Sum


class Relaxation:
    """`problem` has the rows that a mask has `kept`, centred and measured afresh.

    Its objective times `share` is the whole's, less the other rows' loss.
    """

    def __init__(self, whole: Problem, kept: Array) -> None:
        self._whole, self._rows = whole, np.flatnonzero(kept)
        design = whole.design
        self.share = float(design.weights[self._rows].sum())
        like = whole.zeros()[: design.d]
        penalty = Sum(tuple(multiple(term, 1 / self.share, like) for term in whole.terms))
        matrix, rows = design.matrix.rows(self._rows), whole.rows[self._rows]
        parts = centred(
            matrix, rows, whole.layout.anonymous, design.intercept, penalty, at_mean=False
        )
        self.problem = Problem.assembled(*parts, whole.loss, penalty)
        self.problem.matrix, self.problem.subsolver = matrix, whole.subsolver

    def restricted(self, point: Point) -> Point:
        """Return a point of the whole as one of `problem`, with its estimates."""
        W, design = point.coef, self._whole.design
        intercept = point.theta[-1] - design.centre @ W if design.intercept else None
        own = self.problem.point(self.problem.layout.model_coef(W), intercept)
        dual = None if point.dual is None else point.dual[self._rows]
        multipliers = point.multipliers and tuple(z / self.share for z in point.multipliers)
        return own.with_estimates(dual, multipliers, point.promise)

    def lifted(self, point: Point) -> Point:
        """Undo `restricted`."""
        theta, design = self._whole.zeros(), self._whole.design
        theta[: design.d] = W = self.problem.layout.user_coef(point.coef)
        theta[design.d :] = point.intercept + design.centre @ W
        dual = None
        if point.dual is not None:
            dual = np.zeros(self._whole.y.shape, point.dual.dtype)
            dual[self._rows] = point.dual
        multipliers = point.multipliers and tuple(z * self.share for z in point.multipliers)
        return Point(self._whole, theta).with_estimates(dual, multipliers, point.promise)
