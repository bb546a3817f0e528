"""Newton systems for sparse matrices."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from optframe import Array
from optframe_plugins.steps.interior_point.blocks import Block, Stiffness
from optframe_plugins.steps.interior_point.sparse_factor import SparseFactoriser
from optframe_plugins.steps.interior_point.system import Step, System


class SparseSystem(System):
    """The augmented (KKT) system, in which the duals of the `kept` blocks stay as unknowns.

    Eliminating a difference operator's would square its condition number, which for a trend of
    10,000 points leaves no digits.
    """

    def __init__(self, matrices: list[Any], outputs: int, kept: list[bool]) -> None:
        each = sparse.eye_array(outputs)
        self._matrices = [sparse.csr_array(sparse.kron(each, M, format="csr")) for M in matrices]
        self._transposes, self._kept = [M.T.tocsr() for M in self._matrices], kept
        self._size = self._matrices[0].shape[1]
        self._factoriser: SparseFactoriser | None = None

    def images(self, x: Array) -> list[Array]:
        return [matrix @ x for matrix in self._matrices]

    def factorise(self, blocks: Sequence[Block]) -> None:
        self._stiffness = [block.stiffness for block in blocks]
        self._compliance = [
            b.compliance() if k else None for b, k in zip(blocks, self._kept, strict=True)
        ]
        parts, end = [], self._size
        for j, (M, transpose) in enumerate(zip(self._matrices, self._transposes, strict=True)):
            if (compliance := self._compliance[j]) is None:
                parts.append(_entries(transpose @ (_as_sparse(self._stiffness[j]) @ M), 0, 0))
                continue
            values, rows, columns = _entries(M, end, 0)
            parts += (values, rows, columns), (values, columns, rows)
            parts.append(_entries(-_as_sparse(compliance), end, end))
            end += M.shape[0]
        values, rows, columns = map(np.concatenate, zip(*parts, strict=True))
        self._matrix = sparse.coo_array((values, (rows, columns)), (end, end))
        self._factoriser = self._factoriser or SparseFactoriser(self._matrix, self._size)
        self._inverse = self._factoriser.inverse(self._matrix)

    def solve(self, aims: list[Array]) -> Step:
        sides = [np.zeros(self._size)]
        for transpose, aim, compliance in zip(
            self._transposes, aims, self._compliance, strict=True
        ):
            if compliance is None:
                sides[0] -= transpose @ aim
            else:
                sides.append(-compliance.apply(aim))
        rhs = np.concatenate(sides)
        solution = self._inverse(rhs)
        solution += self._inverse(rhs - self._matrix @ solution)  # iterative refinement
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
