"""Penalties of `D @ W` so stiff that the rounding of W shows in their gradient.

The optimal `D @ W` is then smaller than that rounding, so no W makes the gradient vanish. What is
left must not be taken for a slope that could carry the point far.
"""

from typing import TYPE_CHECKING

import numpy as np

from optframe._algebra import Array, per_row, shaken
from optframe._curvature import Curvature
from optframe._penalty import Composed
from optframe.linalg import LeastSquares

if TYPE_CHECKING:
    from optframe._point import Point


def removable_gradient(point: "Point") -> Array:
    """Return the gradient, less what such penalties withstand after a very short move."""
    problem, design = point.problem, point.problem.design
    terms = [term for term in problem.smooth_terms if isinstance(term, Composed)]
    if not (terms and point.size and point.force):
        return point.gradient
    noise = problem.penalty_gradient(shaken(point.theta)) - point.penalty_gradient
    if not design.dual_norm(noise) > 1e-8 * point.force:
        return point.gradient
    bend, stiff = 1e3 * point.force / point.size, [term.curvature(point.coef) for term in terms]
    spring = LeastSquares(design, point.theta, Curvature(np.zeros(design.n)), stiff, damping=bend)
    move = spring.solve(point.gradient, 1e-3)
    removable: Array = move * per_row(bend * design.scale**2, move)
    return removable
