"""Block elimination for a sparse X with a few dense columns, such as fixed effects and covariates.

The sparse columns are projected out of the dense ones, as in the Frisch-Waugh-Lovell theorem. The
Schur complement is the Gram matrix of what is left, so it is formed without cancellation, and can
be whitened however nearly collinear the dense columns are.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from optframe.linalg import precision
from optframe.linalg.factor import Cholesky, Map, Whitening, diagonal_inverse, sparse_lu, whiten
from optframe.linalg.sparsity import Partition
from optframe.numerics.algebra import Array, per_row
from optframe.numerics.lazy import lazy
from optframe.storage.matrix import hermitian_gram

if TYPE_CHECKING:
    from optframe.linalg.design import Design


class Elimination:
    """The inverse of `A^H diag(weights) A + diag(ridge) + coupling`.

    `noise` is each column's relative rounding error. A sparse `coupling` acts on the sparse part.
    An intercept's `ridge` is taken to act where the sparse columns are zero, not at their mean.
    """

    def __init__(
        self,
        design: "Design",
        parts: Partition,
        weights: Array,
        ridge: Array,
        noise: Array,
        coupling: Any = None,
    ) -> None:
        self._parts, self._ridge, self._noise = parts, ridge[parts.outer], noise[parts.outer]
        self._centre = design.centre[parts.inner] if design.intercept else None
        X, roots = parts.sparse, np.sqrt(weights)[:, None]
        self._stiffness = sparse.diags_array(ridge[parts.inner])
        if coupling is None and np.diff(X.indptr).max() <= 1:
            diagonal = abs(X).power(2).T @ weights + ridge[parts.inner]
            self._inner = diagonal_inverse(diagonal)
        else:
            gram = X.conj().T @ sparse.diags_array(weights) @ X
            self._stiffness += 0 if coupling is None else coupling
            jitter = precision.SPARSE_JITTER * (gram + self._stiffness).diagonal().real
            self._stiffness += sparse.diags_array(jitter + (jitter == 0))
            self._inner = sparse_lu(gram + self._stiffness)
        left = parts.border * roots
        self._sizes = np.einsum("ij,ij->j", left, left.conj()).real + self._ridge
        self._explained = self._inner(X.conj().T @ (left * roots))
        left -= (X @ self._explained) * roots
        self._left = left

    def _complement(self, basis: Array | None = None) -> Array:
        """Return the Schur complement, on the border's parameters or in a basis of them."""
        left, explained, ridge = self._left, self._explained, np.diag(self._ridge)
        if basis is not None:
            left, explained, ridge = left @ basis, explained @ basis, basis.conj().T @ ridge @ basis
        resisted = explained.conj().T @ (self._stiffness @ explained)
        return np.asarray(hermitian_gram(left) + resisted + ridge)

    @lazy
    def _whitening(self) -> Whitening:
        # A ridge is exact, so a column's noise shrinks with the data's share of its curvature.
        sizes = self._sizes + (self._sizes == 0)
        noise = self._noise * np.sqrt(1 - self._ridge / sizes)
        return whiten(self._complement(), self._complement, noise, sizes)

    @lazy
    def _outer(self) -> Map:
        if not len(self._sizes):
            return np.asarray
        factor = Cholesky.attempt(self._complement(), precision.WORST_CONDITION, self._sizes)
        return factor.solve if factor else self._whitening.solve

    def solve(self, V: Array) -> Array:
        """Return the inverse times V."""
        inner = V[self._parts.inner]
        if self._centre is not None:
            inner = inner + per_row(self._centre.conj(), V) * V[-1]
        outer = self._outer(V[self._parts.outer] - self._explained.conj().T @ inner)
        return self._theta(self._inner(inner) - self._explained @ outer, outer)

    def null_space(self) -> Array:
        """Return a basis of the null space, apart from sparse columns that are zero."""
        null = np.zeros((0, 0))
        if len(self._sizes):
            null = self._whitening.null * self._whitening.unit[:, None]
        return self._theta(-self._explained @ null, null)

    def _theta(self, inner: Array, outer: Array) -> Array:
        theta = np.empty((len(inner) + len(outer), *inner.shape[1:]), inner.dtype)
        theta[self._parts.inner], theta[self._parts.outer] = inner, outer
        if self._centre is not None:
            theta[-1] += self._centre @ inner
        return theta
