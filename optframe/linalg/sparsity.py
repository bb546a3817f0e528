"""The structure of a sparse X that is too large for a Gram matrix: its factor and dense columns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from optframe.linalg import tuning
from optframe.linalg.factor import Cholesky
from optframe.numerics.algebra import Array, spread_rows
from optframe.numerics.lazy import lazy
from optframe.storage.matrix import hermitian_gram

if TYPE_CHECKING:
    from optframe.linalg.design import Design


@dataclass(frozen=True, eq=False)
class Partition:
    """A design's columns as a sparse part, left uncentred, and a dense border."""

    inner: Array
    """The sparse part's rows of theta."""
    outer: Array
    """The border's, with any intercept."""
    sparse: Any
    border: Array


class Sparsity:
    """What a solver can use of a design's pattern. Each fact is found on first use."""

    def __init__(self, design: "Design") -> None:
        self._design = design
        self._stored = None if design.affords_gram else design.matrix.as_sparse()

    def partition(self, dense: Array) -> Partition:
        """Return the columns, with these features and the intercept as the border."""
        design, inner = self._design, np.delete(np.arange(self._design.d), dense)
        assert self._stored is not None
        border = np.ones((design.n, len(dense) + design.intercept), design.centre.dtype, "F")
        border[:, : len(dense)] = self._stored[:, dense].toarray() - design.centre[dense]
        return Partition(inner, design.parameters(dense), self._stored[:, inner], border)

    @lazy
    def factor(self) -> Partition | None:
        """Columns that share no row, as the levels of one factor do, if few others are left."""
        design, X = self._design, self._stored
        most = int(tuning.BORDER_COST * design.matrix.cost / design.n)
        if X is None or not X.nnz or design.d - most > design.n:
            return None
        lengths = np.diff(X.indptr)
        if lengths.max() > most + 1:
            return None
        # In each row, all but the rarest column must join the border.
        ranks = np.bincount(X.indices).argsort().argsort().astype(X.indices.dtype)
        rarity = ranks[X.indices]
        rarest = np.minimum.reduceat(rarity, X.indptr[:-1][lengths > 0])
        others = np.zeros(design.d, bool)
        others[X.indices[rarity > np.repeat(rarest, lengths[lengths > 0])]] = True
        return self.partition(np.flatnonzero(others)) if others.sum() <= most else None

    @lazy
    def _sample(self) -> Any:
        assert self._stored is not None
        return self._stored[spread_rows(self._design.n, tuning.SAMPLED_PATTERN)]

    @lazy
    def dense(self) -> Array:
        """The features that many rows have."""
        counts = np.bincount(self._sample.indices)
        return np.flatnonzero(counts >= tuning.DENSE_FILL * self._sample.shape[0])

    @lazy
    def collinear(self) -> Array | None:
        """`dense`, if those features are nearly collinear, as raw powers of one variable are."""
        if self._stored is None or not 1 < len(self.dense) < tuning.SMALL_GRAM:
            return None
        block = self._sample[:, self.dense].toarray() - self._design.centre[self.dense]
        separate = Cholesky.attempt(hermitian_gram(block), tuning.DENSE_CONDITION)
        return None if separate else self.dense

    @lazy
    def factorisable(self) -> bool:
        """Whether a sparse factor of the Gram matrix is affordable."""
        if self._stored is None or self._design.d > tuning.SPARSE_FACTOR_COLUMNS:
            return False
        lengths = np.diff(self._stored.indptr).astype(float)
        return bool(lengths @ lengths <= tuning.SPARSE_FACTOR_PRODUCTS)
