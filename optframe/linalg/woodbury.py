"""The route for a wide X: an n x n system in the span of its rows, and a diagonal one outside.

This is the Sherman-Morrison-Woodbury identity, in a basis that is orthonormal under the penalty.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from optframe.linalg import cholesky_route, precision, tuning
from optframe.linalg.design import Design
from optframe.linalg.factor import Cholesky, Map
from optframe.linalg.normal_equations import NormalEquations
from optframe.numerics.algebra import Array, per_row, ratio
from optframe.numerics.curvature import Curvature
from optframe.storage.dense import Dense


class RowSpan(NamedTuple):
    """The factor L of `X diag(compliance) X^H`, and the design that has L in place of X."""

    factor: Cholesky
    design: Design


def suits(H: NormalEquations) -> bool:
    """Say whether an n x n matrix can be had, and is no larger than the data."""
    design = H.design
    wide = design.n <= min(design.d, tuning.LARGEST_GRAM) and design.n**2 <= design.matrix.cost
    return wide and design.matrix.in_memory and H.rows is None


def inverse(H: NormalEquations) -> Map:
    """Return H's inverse, or a preconditioner if the penalty is not a ridge on every feature."""
    design, d = H.design, H.design.d
    metric = squares = design.exact_scale[:d] ** 2
    if H.penalised:
        level = H.penalty_level()[:d] - H.damping[:d]
        metric = np.where(level > 0, level, tuning.FREE_FEATURE_RIDGE * H.diagonal[:d])
    size = float(metric.max()) or 1.0
    compliance = ratio(size, metric)
    factor, reduced = design.workspace.row_span.get(compliance, partial(_span, design), _alike)
    stiffness = size * (1 if H.penalised else ratio(H.damping[:d], squares).max())
    like = np.zeros((reduced.size, *H.like.shape[1:]), H.like.dtype)
    ridge = [Curvature(np.full(design.n, stiffness))]
    inner = cholesky_route.inverse(NormalEquations(reduced, like, H.curvature, ridge))

    def solve(V: Array) -> Array:
        yielding = np.concatenate([V[:d] * per_row(compliance, V), 0 * V[d:]])
        coordinates = factor.forward(design.apply(yielding))
        solved = inner.solve(np.concatenate([coordinates, V[d:]]))
        inside, outside = solved[: design.n], 0
        if H.penalised:
            inside, outside = inside - coordinates / size, yielding[:d] / size
        W = design.adjoint(factor.backward(inside))[:d] * per_row(compliance, V) + outside
        return np.concatenate([W, solved[design.n :]])

    return solve


def _span(design: Design, compliance: Array) -> RowSpan:
    gram = design.matrix.outer_gram(compliance, design.centre)
    factor = Cholesky.jittered(gram, precision.OUTER_JITTER)
    zero = np.zeros(design.n, design.centre.dtype)
    lower = Dense(factor.lower())
    return RowSpan(factor, Design(lower, design.weights, design.intercept, zero, zero))


def _alike(kept: Array, compliance: Array) -> bool:
    """Say whether two ridges differ only in their strength, and so by rounding once scaled."""
    return np.allclose(kept, compliance, rtol=precision.GRAM_JITTER, atol=0)
