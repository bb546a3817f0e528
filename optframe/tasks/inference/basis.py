"""Which columns of a design are aliased, and an orthonormal basis of the others."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from optframe.linalg import Design
from optframe.linalg.factor import Cholesky
from optframe.numerics.algebra import Array
from optframe.storage.matrix import block_rows
from optframe.tasks.inference import thresholds, tuning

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
    gram_condition: float | None
    """The design's, if a Gram matrix may be formed first and turned to the basis afterwards."""

    @classmethod
    def of(cls, design: Design, shrinkage: Array) -> Self:
        """Analyse a design, whose Gram matrix a penalty raises by `shrinkage` on the diagonal."""
        gram = design.for_run().full_gram + np.diag(shrinkage)
        order = np.roll(np.arange(design.size), design.intercept)
        gram = gram[np.ix_(order, order)]
        factor = Cholesky.attempt(gram, tuning.GRAM_CONDITION) if gram.diagonal().all() else None
        if factor is not None:
            vectors = np.linalg.inv(factor.lower().conj().T)[np.argsort(order)]
            return cls(vectors, order[:0], vectors[:, :0], factor.condition)

        noise = _COLUMNS_OF_NOISE * design.rank.noise(design.matrix.dtype)
        return cls(*_gram_schmidt(_triangular_factor(design, shrinkage), order, noise), None)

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
        R = np.asarray(np.linalg.qr(np.vstack([R, *parts]), "r"))
    return R


def _gram_schmidt(R: Array, order: Array, noise: Array) -> tuple[Array, Array, Array]:
    """Return a `Basis`'s vectors, aliased columns and null space, given each column's noise."""
    lengths = np.linalg.norm(R, axis=0)
    Q, vectors = np.zeros((2, *R.shape), R.dtype)
    rank, aliased, null = 0, [], []
    for j in order:
        rest, theta = R[:, j], np.eye(1, len(R), j)[0]
        for _ in range(2):  # the second pass removes the rounding errors of the first
            shares = (Q[:rank] @ rest.conj()).conj()
            rest, theta = rest - shares @ Q[:rank], theta - shares @ vectors[:rank]
        # A small column that is a difference of large ones is left with their rounding errors.
        rounding = np.linalg.norm(noise * lengths * theta)
        if (length := np.linalg.norm(rest)) > max(rounding, thresholds.ALIASED * lengths[j]):
            Q[rank], vectors[rank] = rest / length, theta / length
            rank += 1
        else:
            aliased.append(j)
            null.append(theta)
    return vectors[:rank].T, np.array(aliased, np.intp), np.reshape(null, (-1, len(R))).T
