"""The linear program behind separation: a direction with margins that are all non-negative."""

from typing import Any

import numpy as np
from scipy import sparse

from optframe.linalg import Design
from optframe.numerics.algebra import Array, flat_real, from_real, per_row, ratio, spread_rows
from optframe.numerics.rounding import SUM_ROUNDING
from optframe.proof import tuning

# The program's cost for the intercept, which is nearly free but must not run off.
_INTERCEPT_COST = 1e-6
# A margin counts as negative below this share of the direction's length: the solver's accuracy.
_BROKEN = 1e-12


class Cone:
    """The directions v, shaped as `like`, for which `normals @ (A v)` has no negative entry.

    Columns are centred and scaled by medians, and each margin is judged against its own row's
    size, so that one huge entry cannot make the other rows look like ties.
    """

    def __init__(self, design: Design, normals: Any, like: Array) -> None:
        self._like, self._original = like, design.centre
        self._sparse = design.matrix.as_sparse()
        count = min(tuning.TYPICAL_ROWS, tuning.EXPLICIT_ENTRIES // design.size + 1)
        sample = design.matrix.block(spread_rows(design.n, count))
        centre = np.sort(sample, axis=0)[len(sample) // 2]
        centre = centre * (design.intercept and self._sparse is None)
        deviations = np.sort(np.abs(sample - centre), axis=0)
        middle = len(sample) - 1 - np.count_nonzero(deviations, axis=0) // 2
        scale = np.take_along_axis(deviations, middle[None], axis=0)[0]
        self._unit = 1 / design.scale
        self._unit[: design.d][scale > 0] = 1 / scale[scale > 0]
        self._design = Design(design.matrix, design.weights, design.intercept, centre, design.shift)
        squares = self._unit[: design.d] ** 2
        sizes = np.sqrt(design.matrix.row_squares(squares) + squares @ np.abs(centre) ** 2 + 1)
        # A margin may span several rows, as Cox's do, so it is scaled as a whole.
        spans = abs(normals) @ np.repeat(sizes, like.size // len(like))
        self._normals = sparse.diags_array(ratio(1, spans)) @ normals

    def direction(self, allowed: Array) -> Array | None:
        """Return a direction with some positive margin, on few columns, or None if there is none.

        `allowed` says which of its rows may be positive, and which negative.
        """
        found = self._lone_columns(allowed)
        found = self._least_l1(allowed) if found is None else found
        if found is not None and self._design.intercept:
            found[-1] += (self._original - self._design.centre) @ found[:-1]
        return found

    def _lone_columns(self, allowed: Array) -> Array | None:
        """Find sparse columns that separate on their own, as rare words and categories do."""
        if self._sparse is None or self._like.ndim > 1:
            return None
        margins, d = sparse.csc_array((self._normals @ self._sparse).real), self._design.d
        low, high = (end.toarray().ravel() for end in (margins.min(axis=0), margins.max(axis=0)))
        direction = np.zeros_like(self._like)
        direction[:d] = (low >= 0) & (high > 0) & allowed[0, :d]
        direction[:d] -= (high <= 0) & (low < 0) & allowed[1, :d]
        return direction if direction.any() else None

    def _least_l1(self, allowed: Array) -> Array | None:
        """Minimise the scaled l1 norm, given margins that are non-negative and average one.

        Constraints are added as they are broken (cutting planes), so a few rows usually settle it.
        """
        from scipy.optimize import linprog

        design, normals, like = self._design, self._normals, self._like
        count, width = normals.shape[0], flat_real(like[:1]).size
        unit = per_row(self._unit, like)
        pull = (normals.T @ np.full(count, 1 / count)).reshape(design.n, *like.shape[1:])
        mean = flat_real(design.adjoint(pull.astype(like.dtype)) * unit)
        if not np.abs(mean).max() > SUM_ROUNDING:
            return None
        cost = np.where(np.arange(len(mean)) < design.d * width, 1.0, _INTERCEPT_COST)
        limits = np.repeat(np.where(allowed, np.inf, 0).ravel(), width)
        active = spread_rows(count, tuning.FIRST_MARGINS_EACH * len(mean) + tuning.FIRST_MARGINS)
        for _ in range(tuning.CUTTING_ROUNDS):
            rows = self._constraints(active)
            solved = linprog(
                np.tile(cost, 2),
                A_ub=sparse.hstack([-rows, rows]),
                b_ub=np.zeros(len(active)),
                A_eq=np.r_[mean, -mean][None] / np.abs(mean).max(),
                b_eq=[1.0],
                bounds=np.c_[np.zeros(len(limits)), limits],
            )
            if not solved.success:
                return None
            scaled = np.subtract(*solved.x.reshape(2, -1))
            direction: Array = from_real(scaled, like) * unit
            margins = normals @ design.apply(direction).real.ravel()
            broken = np.flatnonzero(margins < -_BROKEN * np.linalg.norm(scaled))
            if not len(broken):
                return direction
            if not len(broken := np.setdiff1d(broken, active)):
                return None
            active = np.union1d(active, broken[np.argsort(margins[broken])[: len(active)]])
        return None

    def _constraints(self, active: Array) -> Any:
        """Return the matrix from the real form of a scaled direction to some of its margins."""
        design, k = self._design, self._like.size // len(self._like)
        normals = self._normals[active]
        rows = np.unique(normals.indices // k)
        if self._sparse is None:
            block = sparse.csr_array(design.block(rows))
        else:
            block = sparse.hstack([self._sparse[rows], np.ones((len(rows), int(design.intercept)))])
        spread = sparse.kron(block @ sparse.diags_array(self._unit), sparse.eye_array(k))
        if self._like.dtype.kind == "c":
            spread = sparse.kron(spread, [[1, 1j]]).real
        return normals[:, (rows[:, None] * k + np.arange(k)).ravel()] @ sparse.csr_array(spread)
