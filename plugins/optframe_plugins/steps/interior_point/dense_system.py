"""Newton systems for dense matrices."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from optframe import Array
from optframe_plugins.steps.interior_point.blocks import Block, Stiffness
from optframe_plugins.steps.interior_point.dense_factor import (
    Weighted,
    factor_by_cholesky,
    factor_by_qr,
    whitening,
)
from optframe_plugins.steps.interior_point.system import Step, System


class DenseSystem(System):
    """Normal equations, in a basis that makes the first of them about the identity.

    The basis leaves out the directions that no block can tell from rounding; `noise` is each
    column's. Once the stiffness is too uneven for Cholesky's method, QR takes its place.
    """

    def __init__(self, matrices: list[Array], outputs: int, noise: Array) -> None:
        self._matrices, self._outputs, self._noise = matrices, outputs, noise
        self._columns: list[Array] = []
        """Each block's matrix in the basis, transposed."""
        self._uneven, self._refinements = False, 0

    def _times(self, x: Array, matrix: Array) -> Array:
        if self._outputs == 1:
            return x.dot(matrix)  # type: ignore[no-any-return]
        return (x.reshape(self._outputs, -1) @ matrix).ravel()

    def images(self, x: Array) -> list[Array]:
        return [self._times(x, matrix.T) for matrix in self._matrices]

    def _levels(self, blocks: Sequence[Block]) -> list[Array]:
        """Return how stiff each row of each matrix is, in the stiffest of its outputs."""
        return [block.level().reshape(self._outputs, -1).max(axis=0) for block in blocks]

    def factorise(self, blocks: Sequence[Block]) -> None:
        if not self._columns:
            levels = self._levels(blocks)
            rows = [M.T * np.sqrt(w) for M, w in zip(self._matrices, levels, strict=True)]
            self._basis = whitening(np.hstack(rows).T, self._noise)
            self._columns = [self._basis @ matrix.T for matrix in self._matrices]
        self._shares = [
            Weighted(c, b.stiffness) for c, b in zip(self._columns, blocks, strict=True)
        ]
        self._factorise(self._shares)

    def _factorise(self, shares: list[Weighted]) -> None:
        if self._uneven or (upper := factor_by_cholesky(shares)) is None:
            upper, self._uneven = factor_by_qr(shares), True
            # A stiff entry magnifies the rounding of its change, which a second solve takes out.
            self._refinements = max(self._refinements, 1)
        self._upper = upper

    def _inverse(self, rhs: Array) -> Array:
        return lapack.dpotrs(self._upper, rhs)[0]  # type: ignore[no-any-return]

    def solve(self, aims: list[Array]) -> Step:
        step = self._balance(aims)
        for _ in range(self._refinements):
            rest = self._balance(step.duals)
            changes = [a + b for a, b in zip(step.changes, rest.changes, strict=True)]
            step = Step(step.x + rest.x, changes, rest.duals)
        return step

    def _balance(self, aims: list[Array]) -> Step:
        imbalance = self._times(aims[0], self._columns[0].T)
        for j in range(1, len(aims)):
            imbalance += self._times(aims[j], self._columns[j].T)
        step = -self._inverse(imbalance)
        changes, duals = [], []
        for aim, (columns, stiffness) in zip(aims, self._shares, strict=True):
            change = self._times(step, columns)
            changes.append(change)
            duals.append(aim + stiffness.apply(change))
        return Step(self._times(step, self._basis), changes, duals)


class SharedSystem(DenseSystem):
    """For outputs that share each row's diagonal stiffness and its group.

    The diagonals then need one small factor for all outputs, and the axes follow by the Woodbury
    identity. That system has a row for each group, however many outputs there are.
    """

    def _factorise(self, shares: list[Weighted]) -> None:
        self._refinements = 2  # the identity subtracts large terms
        super()._factorise([Weighted(c, Stiffness(s.diagonal[: c.shape[1]])) for c, s in shares])
        self._root = np.linalg.inv(self._upper)
        found = [(columns, axes) for columns, stiffness in shares for axes in stiffness.axes]
        self._rows = self._root.T @ np.hstack([columns for columns, _ in found])
        self._axes = np.hstack([axes.axis.reshape(self._outputs, -1) for _, axes in found])
        along = np.concatenate([axes.along for _, axes in found])
        firsts = np.cumsum([0, *(len(axes.along) for _, axes in found[:-1])])
        groups = np.concatenate(
            [a.groups[: c.shape[1]] + first for (c, a), first in zip(found, firsts, strict=True)]
        )
        entries = np.sqrt(np.abs(along))[groups], groups, np.arange(len(groups) + 1)
        self._sums = sparse.csc_array(entries, (len(along), len(groups)))
        products = (self._rows.T @ self._rows) * (self._axes.T @ self._axes)
        capacitance = self._sums @ (self._sums @ products).T
        capacitance.flat[:: len(along) + 1] += np.copysign(1, along)
        self._lu = lapack.dgetrf(capacitance.T, overwrite_a=True)[:2]

    def _inverse(self, rhs: Array) -> Array:
        z = rhs.reshape(self._outputs, -1) @ self._root
        lengths = self._sums @ (z @ self._rows * self._axes).sum(axis=0)
        z -= self._axes * (lapack.dgetrs(*self._lu, lengths)[0] @ self._sums) @ self._rows.T
        return np.ravel(z @ self._root.T)
