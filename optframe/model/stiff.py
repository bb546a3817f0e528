"""Penalties of `D @ W` so stiff that the rounding of W shows in their gradient.

The optimal `D @ W` is then smaller than that rounding, so no W makes the gradient vanish. What is
left must not be taken for a slope that could carry the point far.
"""

from typing import TYPE_CHECKING

import numpy as np

from optframe.linalg import LeastSquares
from optframe.numerics.algebra import Array, per_row
from optframe.numerics.curvature import Curvature
from optframe.numerics.rounding import shaken
from optframe.parts.penalty import Composed

if TYPE_CHECKING:
    from optframe.model.point import Point


# Rounding in a penalty's gradient matters from this share of the loss's, the default tolerance.
_NOTICEABLE = 1e-8
# The move, as a share of the point's size. It is solved for to the same accuracy.
_SHORT_MOVE = 1e-3


def removable_gradient(point: "Point") -> Array:
    """Return the gradient, less what such penalties withstand after a very short move."""
    problem, design = point.problem, point.problem.design
    terms = [term for term in problem.smooth_terms if isinstance(term, Composed)]
    if not (terms and point.size and point.force):
        return point.gradient
    noise = problem.penalty_gradient(shaken(point.theta)) - point.penalty_gradient
    if not design.dual_norm(noise) > _NOTICEABLE * point.force:
        return point.gradient
    bend = point.force / (_SHORT_MOVE * point.size)
    stiff = [term.curvature(point.coef) for term in terms]
    spring = LeastSquares(design, point.theta, Curvature(np.zeros(design.n)), stiff, damping=bend)
    move = spring.solve(point.gradient, _SHORT_MOVE)
    removable: Array = move * per_row(bend * design.scale**2, move)
    return removable
