"""Separation: a direction along which no row's loss rises and some row's falls for ever."""

from typing import Any

import numpy as np
from scipy import sparse

from optframe.inputs.arrays import name_column
from optframe.model.point import Point
from optframe.model.problem import Problem
from optframe.numerics.algebra import Array, row_norm
from optframe.numerics.lazy import lazy
from optframe.parts.penalty import Penalty, Sum
from optframe.proof.cone import Cone
from optframe.proof.free import Freedom
from optframe.proof.subspace import Subspace

# A penalty is level along a direction if it rises only slightly this many times as far out. What is
# slight is set by the linear program's accuracy, and also tells which columns take no part.
_FAR, _SLIGHT = 1e3, 1e-6
# The most columns that a message names.
_NAMED = 10


def can_fall_for_ever(problem: Problem) -> bool:
    """Say whether some row's loss never reaches its infimum, judged by the extreme targets."""
    sizes = problem.y.real.reshape(len(problem.y), -1)[:, 0]
    whole = problem.loss.couples_rows or problem.loss_data
    y, data = problem.targets(None if whole else np.array([sizes.argmin(), sizes.argmax()]))
    return problem.loss.recession(y, **data) is not None


class Separation:
    """The search for such a direction among those that the penalty leaves free."""

    def __init__(self, problem: Problem, freedom: Freedom) -> None:
        self._problem, self._freedom = problem, freedom
        self._searched = False

    @lazy
    def _subspace(self) -> Subspace:
        freedom = self._freedom
        if freedom.operators:
            return freedom.null_space or freedom.subspace(np.zeros_like(freedom.loose))
        return freedom.subspace(freedom.down | freedom.up)

    @lazy
    def possible(self) -> bool:
        """Whether the loss can fall for ever and there is a direction for it to fall in."""
        problem, freedom = self._problem, self._freedom
        # An intercept alone can run off only if a class is absent, or every count is zero.
        if not freedom.any_loose and (problem.y != problem.y[0]).any(axis=0).all():
            return False
        return can_fall_for_ever(problem) and self._subspace.design.size > 0

    @lazy
    def _normals(self) -> Any:
        return sparse.csr_array(
            self._problem.loss.recession(self._problem.y, **self._problem.loss_data)
        )

    def at(self, point: Point) -> "Separation":
        """Return the search for a penalty whose free directions show only at a point.

        One that is not convex may level off, and one without `recession` may be flat along W.
        """
        problem, W = self._problem, point.coef
        terms = tuple(
            term
            for term in problem.convex_at(point).terms
            if term.provides(Penalty.recession) or not term.value(_FAR * W) <= term.value(W)
        )
        if not W.any() or (problem.convex and len(terms) == len(problem.terms)):
            return self
        relaxed = problem.replace(penalty=Sum(terms))
        return Separation(relaxed, Freedom(relaxed))

    def along(self, point: Point) -> str | None:
        """Test whether the point's own direction separates every row. It takes one pass."""
        if not self.possible:
            return None
        direction = self._subspace.coordinates(point.theta)
        margins = self._normals @ self._subspace.design.apply(direction).real.ravel()
        return self._explain(direction, point) if margins.min() > 0 else None

    def search(self, point: Point) -> str | None:
        """Decide the question by linear programming, once."""
        if self._searched or not self.possible:
            return None
        self._searched = True
        if found := self.along(point):
            return found
        like, features = self._subspace.coordinates(point.theta), self._subspace.features
        allowed = np.ones((2, len(like)), bool)
        if self._subspace.combinations is None:
            allowed[:, : len(features)] = self._freedom.up[features], self._freedom.down[features]
        direction = Cone(self._subspace.design, self._normals, like).direction(allowed)
        return None if direction is None else self._explain(direction, point)

    def _explain(self, direction: Array, point: Point) -> str | None:
        problem, W = self._problem, self._subspace.coef(direction)
        length = _FAR * (1 + np.abs(point.coef).max()) / (np.abs(W).max() or 1)
        convex = point.problem.convex_at(point)
        near, far = (convex.penalty_value(point.coef + t * W) for t in (0, length))
        if far > near + _SLIGHT * abs(near) + _SLIGHT**2:
            return None
        sizes = row_norm(W) * problem.design.scale[: len(W)]
        involved = np.argsort(-sizes)[: np.count_nonzero(sizes > _SLIGHT * sizes.max())]
        if not len(involved):
            return "no minimiser exists: the loss falls for ever as the intercept runs off"
        names = ", ".join(name_column(j, problem.layout.feature_names) for j in involved[:_NAMED])
        more = f" and {len(involved) - _NAMED} more" if len(involved) > _NAMED else ""
        columns = "columns" if len(involved) > 1 else "column"
        return (
            f"no minimiser exists: the targets are separated along {columns}"
            f" {names}{more}, so the loss falls for ever as the coefficients grow. Add a penalty,"
            ' such as of.penalty("ridge", strength=1e-3)'
        )
