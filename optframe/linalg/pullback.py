"""The curvature of a function of `D @ W`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from optframe.linalg.gram import real_matrix
from optframe.numerics.algebra import Array
from optframe.numerics.curvature import SecondDerivative
from optframe.storage.dense import dense
from optframe.storage.matrix import Matrix, hermitian_gram


@dataclass(frozen=True, eq=False)
class Pullback(SecondDerivative):
    """`D^H outer D`."""

    operator: Matrix
    outer: SecondDerivative

    def _outer_level(self, like: Array) -> Array:
        return self.outer.level(np.zeros((self.operator.shape[0], *like.shape[1:]), like.dtype))

    def apply(self, v: Array) -> Array:
        return self.operator.adjoint(self.outer.apply(self.operator.apply(v)))

    def level(self, like: Array) -> Array:
        return self.operator.column_squares(self._outer_level(like), np.zeros(len(like)))

    @property
    def isotropic(self) -> bool:
        return self.outer.isotropic

    def shared(self, like: Array) -> Array:
        """Return the Hermitian matrix that acts on each column, given each row's mean curvature."""
        if self.operator.is_sparse:
            return np.asarray(self.as_sparse(like).toarray())
        roots = np.sqrt(self._outer_level(like))[:, None]
        matrix: Array = self.operator.reduce(lambda block, r: hermitian_gram(block * r), roots)
        return matrix

    def in_basis(self, basis: Array) -> "Pullback":
        """Return this in the coordinates of a basis, with no rounding to hide D's null space."""
        return Pullback(dense(self.operator.apply(basis)), self.outer)

    def real_matrix(self, like: Array) -> Array:
        return real_matrix(self.shared(like), like) if self.isotropic else super().real_matrix(like)

    def as_sparse(self, like: Array) -> Any:
        """Return `shared` as a sparse matrix. The operator must be one."""
        scaled = self.operator.by_columns(self._outer_level(like))
        return self.operator.as_sparse().T.conj(copy=False) @ scaled
