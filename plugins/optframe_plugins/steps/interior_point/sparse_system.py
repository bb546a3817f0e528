"""Newton systems for sparse matrices, factorised as a band where they can be ordered into one."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.csgraph import reverse_cuthill_mckee

from optframe import EPS, Array
from optframe_plugins.steps.interior_point import tuning
from optframe_plugins.steps.interior_point.blocks import Block, Stiffness
from optframe_plugins.steps.interior_point.system import Step, System


class SparseSystem(System):
    """The augmented system, in which the duals of the `kept` blocks stay as unknowns.

    Eliminating a difference operator's would square its condition number, which for a trend of
    10,000 points leaves no digits.
    """

    def __init__(self, matrices: list[Any], outputs: int, kept: list[bool]) -> None:
        each = sparse.eye_array(outputs)
        self._matrices = [sparse.csr_array(sparse.kron(each, M, format="csr")) for M in matrices]
        self._transposes, self._kept = [M.T.tocsr() for M in self._matrices], kept
        self._size = self._matrices[0].shape[1]
        self._order: Array | None = None

    def images(self, x: Array) -> list[Array]:
        return [matrix @ x for matrix in self._matrices]

    def factorise(self, blocks: Sequence[Block]) -> None:
        self._stiffness = [block.stiffness for block in blocks]
        self._compliance = [
            b.compliance() if k else None for b, k in zip(blocks, self._kept, strict=True)
        ]
        parts, end = [], self._size
        for M, stiffness, compliance in zip(
            self._matrices, self._stiffness, self._compliance, strict=True
        ):
            if compliance is None:
                parts.append(_entries(M.T @ (_as_sparse(stiffness) @ M), 0, 0))
            else:
                parts += (
                    _entries(M, end, 0),
                    _entries(M.T, 0, end),
                    _entries(-_as_sparse(compliance), end, end),
                )
                end += M.shape[0]
        values, rows, columns = map(np.concatenate, zip(*parts, strict=True))
        matrix = sparse.csr_array((values, (rows, columns)), (end, end))
        if self._order is None:
            self._order = np.argsort(reverse_cuthill_mckee(matrix, symmetric_mode=True))
            self._unit = _equilibrium(matrix, self._size)
        self._matrix, self._inverse = matrix, _inverse(matrix, self._unit, self._order, self._size)

    def solve(self, aims: list[Array]) -> Step:
        sides = [np.zeros(self._size)]
        for transpose, aim, compliance in zip(
            self._transposes, aims, self._compliance, strict=True
        ):
            if compliance is None:
                sides[0] -= transpose @ aim
            else:
                sides.append(-compliance.apply(aim))
        solution = self._inverse(rhs := np.concatenate(sides))
        solution += self._inverse(rhs - self._matrix @ solution)
        x, *kept = np.split(solution, np.cumsum([len(side) for side in sides[:-1]], dtype=int))
        changes = self.images(x)
        duals = [
            aim + stiffness.apply(change) if compliance is None else kept.pop(0)
            for aim, change, stiffness, compliance in zip(
                aims, changes, self._stiffness, self._compliance, strict=True
            )
        ]
        return Step(x, changes, duals)


def _as_sparse(stiffness: Stiffness) -> Any:
    size = len(stiffness.diagonal)
    places = np.arange(size + 1)
    matrix = sparse.csr_array((stiffness.diagonal, places[:-1], places), (size, size))
    for along, axis, groups in stiffness.axes:
        left, right = (
            sparse.csr_array((a, groups, places), (size, len(along)))
            for a in (axis * along[groups], axis)
        )
        matrix = matrix + left @ right.T
    return matrix


def _entries(matrix: Any, row: int, column: int) -> tuple[Array, Array, Array]:
    entries = matrix.tocoo()
    return entries.data, entries.row + row, entries.col + column


def _equilibrium(matrix: Any, size: int) -> Array:
    """Return units in which each row's largest entry is about one (Ruiz, 2001)."""
    unit, sizes = np.ones(matrix.shape[0]), abs(matrix).tocoo()
    for _ in range(8):
        largest = np.zeros_like(unit)
        np.maximum.at(largest, sizes.row, sizes.data * unit[sizes.row] * unit[sizes.col])
        unit /= np.sqrt(largest + (largest == 0))
    return unit


def _inverse(matrix: Any, unit: Array, order: Array, size: int) -> Callable[[Array], Array]:
    """Factorise by LU: as a band if `order` gives the unknowns places that make it one."""
    from scipy.sparse.linalg import splu

    entries = matrix.tocoo()
    rows, columns = order[entries.row], order[entries.col]
    values = entries.data * unit[entries.row] * unit[entries.col]
    diagonal = matrix.diagonal() * unit**2
    lift = np.empty(len(unit))
    lift[order] = tuning.LIFT * diagonal + EPS**2 * np.where(np.arange(len(unit)) < size, 1, -1)
    width = int(np.abs(rows - columns).max(initial=0))
    if width <= tuning.WIDEST_BAND:
        band = np.zeros((3 * width + 1, len(unit)), order="F")
        band[2 * width + rows - columns, columns] = values
        band[2 * width] += lift
        band, pivots, _ = lapack.dgbtrf(band, width, width, overwrite_ab=True)

        def solve(rhs: Array) -> Any:
            return lapack.dgbtrs(band, width, width, rhs, pivots)[0]

    else:
        scaled = sparse.csc_array((values, (rows, columns)), matrix.shape) + sparse.diags_array(
            lift
        )
        solve = splu(scaled.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True}).solve

    def inverse(rhs: Array) -> Array:
        ordered = np.empty_like(rhs)
        ordered[order] = rhs * unit
        return np.asarray(solve(ordered)[order] * unit)

    return inverse
