"""Separation: a direction along which no row's loss rises and some row's falls for ever."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from optframe._algebra import Array, flat_real, from_real, per_row, ratio, row_norm, spread_rows
from optframe._input import name_column
from optframe._lazy import lazy
from optframe._point import Point
from optframe.proof._free import Freedom, Subspace

if TYPE_CHECKING:
    from optframe._problem import Problem


class Separation:
    """The search for such a direction among those that the penalty leaves free."""

    def __init__(self, problem: "Problem", freedom: Freedom) -> None:
        self._problem, self._freedom = problem, freedom
        self._searched = False

    @lazy
    def _subspace(self) -> Subspace:
        freedom, design = self._freedom, self._problem.design
        if freedom.operators:
            return freedom.null_space or Subspace(design, np.arange(0))
        return Subspace(design, np.flatnonzero(freedom.down | freedom.up))

    @lazy
    def possible(self) -> bool:
        """Whether the loss can fall for ever and there is a direction for it to fall in."""
        problem, freedom = self._problem, self._freedom
        # An intercept alone can run off only if a class is absent, or every count is zero.
        if not (freedom.down | freedom.up).any() and (problem.y != problem.y[0]).any(axis=0).all():
            return False
        return problem.loss.recession(problem.y[:1]) is not None and self._subspace.design.size > 0

    @lazy
    def _normals(self) -> Any:
        return sparse.csr_array(self._problem.loss.recession(self._problem.y))

    def _margins(self, direction: Array) -> Array:
        return np.asarray(self._normals @ self._subspace.design.apply(direction).real.ravel())

    def along(self, point: Point) -> str | None:
        """Test whether the point's own direction separates every row. It takes one pass."""
        if not self.possible:
            return None
        direction = self._subspace.coordinates(point.theta)
        return self._explain(direction, point) if self._margins(direction).min() > 0 else None

    def search(self, point: Point) -> str | None:
        """Decide the question by linear programming, once."""
        if self._searched or not self.possible:
            return None
        self._searched = True
        if found := self.along(point):
            return found
        direction = self._sparsest_direction(self._subspace.coordinates(point.theta))
        return None if direction is None else self._explain(direction, point)

    def _sparsest_direction(self, like: Array) -> Array | None:
        """Minimise the scaled l1 norm, given margins that are non-negative and average one.

        Constraints are added as they are broken, so a few rows usually settle it.
        """
        from scipy.optimize import linprog

        design, normals = self._subspace.design, self._normals
        count, width = normals.shape[0], flat_real(like[:1]).size
        unit = per_row(ratio(1, design.scale), like)
        pull = (normals.T @ np.full(count, 1 / count)).reshape(self._problem.y.shape)
        mean = flat_real(design.adjoint(pull.astype(like.dtype)) * unit)
        if not np.abs(mean).max() > 1e-14:
            return None
        cost = np.where(np.arange(len(mean)) < design.d * width, 1.0, 1e-6)
        limits = np.full((2, design.size), np.inf)
        if self._subspace.basis is None:
            allowed = np.array([self._freedom.up, self._freedom.down])[:, self._subspace.features]
            limits[:, : design.d] = np.where(allowed, np.inf, 0)
        bounds = np.c_[np.zeros(2 * len(mean)), np.repeat(limits.ravel(), width)]
        active = spread_rows(count, 4 * len(mean) + 200)
        for _ in range(60):
            rows = self._constraints(active, like)
            solved = linprog(
                np.tile(cost, 2),
                A_ub=sparse.hstack([-rows, rows]),
                b_ub=np.zeros(len(active)),
                A_eq=np.r_[mean, -mean][None] / np.abs(mean).max(),
                b_eq=[1.0],
                bounds=bounds,
            )
            if not solved.success:
                return None
            direction: Array = from_real(np.subtract(*solved.x.reshape(2, -1)), like) * unit
            margins = self._margins(direction)
            broken = np.flatnonzero(margins < -1e-11 * margins.max())
            if not len(broken):
                return direction
            if not len(broken := np.setdiff1d(broken, active)):
                return None
            worst = broken[np.argsort(margins[broken])[: len(active)]]
            active = np.union1d(active, worst)
        return None

    def _constraints(self, active: Array, like: Array) -> Any:
        """Return the matrix from the real form of a scaled direction to some of its margins."""
        design, k = self._subspace.design, like.size // len(like)
        normals = self._normals[active]
        rows = np.unique(normals.indices // k)
        block = design.block(rows) * ratio(1, design.scale)
        spread = sparse.kron(block, sparse.eye_array(k))
        if like.dtype.kind == "c":
            spread = sparse.kron(spread, [[1, 1j]]).real
        return normals[:, (rows[:, None] * k + np.arange(k)).ravel()] @ sparse.csr_array(spread)

    def _explain(self, direction: Array, point: Point) -> str | None:
        problem, W = self._problem, self._subspace.coef(direction)
        length = 1e3 * (1 + np.abs(point.coef).max()) / (np.abs(W).max() or 1)
        if problem.penalty_value(point.coef + length * W) == np.inf:
            return None
        sizes = row_norm(W) * problem.design.scale[: len(W)]
        involved = np.argsort(-sizes)[: np.count_nonzero(sizes > 1e-6 * sizes.max())]
        if not len(involved):
            return "no minimiser exists: the loss falls for ever as the intercept runs off"
        names = ", ".join(name_column(j, problem.feature_names) for j in involved[:10])
        more = f" and {len(involved) - 10} more" if len(involved) > 10 else ""
        columns = "columns" if len(involved) > 1 else "column"
        return (
            f"no minimiser exists: the targets are separated along {columns}"
            f" {names}{more}, so the loss falls for ever as the coefficients grow. Add a penalty,"
            ' such as of.penalty("ridge", strength=1e-3)'
        )
