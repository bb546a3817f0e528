"""Which columns of a design are aliased, and an orthonormal basis of the others."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from optframe.linalg import Design
from optframe.linalg.factor import Cholesky
from optframe.numerics.algebra import Array
from optframe.storage.matrix import block_rows
from optframe.tasks.inference import thresholds

# A Gram matrix squares the condition number. Up to this one of its own, it keeps ten digits.
_GRAM_CONDITION = 1e6
# A dependence involves several columns, each with its own rounding error.
_COLUMNS_OF_NOISE = 4


@dataclass(frozen=True, eq=False)
class Basis:
    """The design's columns, taken as R takes them: the intercept, and then from left to right."""

    vectors: Array
    """Values of theta whose predictions are orthonormal, each made of one more column."""
    aliased: Array
    """The rows of theta whose columns depend on earlier ones."""
    null: Array
    """For each of those, the theta that is one there, zero at the others, and predicts zero."""
    well_conditioned: bool
    """Whether a Gram matrix may be formed first, and turned to the basis afterwards."""

    @classmethod
    def of(cls, design: Design, shrinkage: Array) -> Self:
        """Analyse a design, whose Gram matrix a penalty raises by `shrinkage` on the diagonal."""
        gram = design.gram(design.weights) + np.diag(shrinkage)
        order = np.roll(np.arange(design.size), design.intercept)
        gram = gram[np.ix_(order, order)]
        factor = Cholesky.attempt(gram, _GRAM_CONDITION) if gram.diagonal().all() else None
        if factor is not None:
            vectors = np.linalg.inv(factor.lower().conj().T)[np.argsort(order)]
            return cls(vectors, order[:0], vectors[:, :0], True)

        R = _triangular_factor(design, shrinkage)
        noise = _COLUMNS_OF_NOISE * design.rank.noise(design.matrix.dtype)
        kept, Q = _independent(R, order, np.maximum(noise, thresholds.ALIASED))
        aliased = np.setdiff1d(order, kept)
        vectors = np.zeros((design.size, len(kept)), R.dtype)
        vectors[kept] = np.linalg.inv(np.triu(Q.conj().T @ R[:, kept]))
        null = np.eye(design.size)[:, aliased] - vectors @ (Q.conj().T @ R[:, aliased])
        return cls(vectors, aliased, null, False)

    def reduced(self, theta: Array) -> Array:
        """Return the theta with the same predictions that is zero for the aliased columns."""
        return np.asarray(theta - self.null @ theta[self.aliased])


def _triangular_factor(design: Design, shrinkage: Array) -> Array:
    """Return R of the weighted design's QR factorisation, taking a block of rows at a time."""
    R, size = np.diag(np.sqrt(shrinkage)), block_rows(design.size)
    for first in range(0, design.n, size):
        rows = np.arange(first, min(first + size, design.n))
        block = design.block(rows) * np.sqrt(design.weights[rows])[:, None]
        parts = [block.real, block.imag] if design.real_linear else [block]
        R = np.linalg.qr(np.vstack([R, *parts]), "r")
    return R


def _independent(R: Array, order: Array, tolerances: Array) -> tuple[list[int], Array]:
    """Return the columns that add to those before them, and their Gram-Schmidt basis."""
    Q = np.zeros(R.shape, R.dtype, "F")
    kept: list[int] = []
    for j in order:
        rest, earlier = R[:, j], Q[:, : len(kept)]
        for _ in range(2):  # the second pass removes the rounding errors of the first
            rest = rest - earlier @ (rest.conj() @ earlier).conj()
        if (length := np.linalg.norm(rest)) > tolerances[j] * np.linalg.norm(R[:, j]):
            Q[:, len(kept)] = rest / length
            kept.append(j)
    return kept, Q[:, : len(kept)]
