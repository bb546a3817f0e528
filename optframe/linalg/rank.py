"""The rank of a design, decided after centring and scaling, and its least-norm solutions."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import DTypeLike

from optframe.linalg import precision, tuning
from optframe.linalg.conjugate_gradients import conjugate_gradients
from optframe.linalg.factor import (
    Cholesky,
    Map,
    Whitening,
    block_jacobi,
    diagonal_inverse,
    least_scaled_norm,
    whiten,
)
from optframe.linalg.schur import Elimination
from optframe.linalg.sparsity import Partition
from optframe.numerics.algebra import Array, per_row, ratio, spread_rows
from optframe.numerics.lazy import lazy
from optframe.numerics.rounding import EPS, ROUNDING, SINGLE_EPS, SUM_ROUNDING

if TYPE_CHECKING:
    from optframe.linalg.design import Design


class Rank:
    """What is known of the dependence among a design's columns. Each fact is found on first use."""

    def __init__(self, design: "Design") -> None:
        self._design = design

    def noise(self, dtype: DTypeLike) -> Array:
        """Return each column's rounding error in the precision of `dtype`, relative to its size."""
        design = self._design
        single = dtype in (np.float32, np.complex64)
        rounding = SINGLE_EPS if single else 2 * ROUNDING
        off_centre = ratio(np.append(np.abs(design.origin), 0)[: design.size], design.scale)
        noise: Array = np.clip(
            rounding * (1 + off_centre), precision.LEAST_NOISE, precision.MOST_NOISE
        )
        return noise

    @lazy
    def well_conditioned(self) -> bool:
        """Whether the scaled columns are far from collinear, judged on a sample if possible."""
        design = self._design
        count = tuning.RANK_ROWS_EACH * design.size + tuning.RANK_ROWS
        if not (design.explicit or design.workspace.needs_gram) and count < design.n:
            rows = spread_rows(design.n, count)
            sample = design.gram(design.weights[rows], rows)
            seen = ((sample.diagonal() != 0) | (design.rough_scale == 0)).all()
            if seen and Cholesky.attempt(sample, tuning.WELL_CONDITIONED):
                return True
        return Cholesky.attempt(design.full_gram, tuning.WELL_CONDITIONED) is not None

    @lazy
    def _whitening(self) -> Whitening:
        design = self._design
        noise = self.noise(design.matrix.dtype)
        return whiten(design.full_gram, partial(design.gram, design.weights, None), noise)

    @lazy
    def null_stiffness(self) -> Array | None:
        """What makes `full_gram` regular by acting on its null space alone; None if it has none."""
        design = self._design
        if not design.affords_gram or self.full:
            return None
        null = self._whitening.null * ratio(1, self._whitening.unit)[:, None]
        return np.asarray(null @ null.conj().T)

    @lazy
    def full(self) -> bool:
        """Whether the columns that are not zero are known to be independent."""
        design = self._design
        alive = np.count_nonzero(design.rough_scale[: design.d])
        return bool(alive <= design.n and self.row_space and self.row_space[0] == alive)

    def least_norm(self, theta: Array) -> Array:
        """Return the parameters of least scaled norm that predict as theta does, or else theta."""
        design = self._design
        if self.row_space is not None:
            rank, project = self.row_space
            return theta if rank == design.d else project(theta)
        if not design.workspace.needs_factor:
            return theta  # with `jacobi`, conjugate gradients never leave the row space

        def gram(V: Array) -> Array:
            return design.weighted_adjoint(design.apply(V))

        least, converged = conjugate_gradients(
            gram, self.jacobi, gram(theta), SUM_ROUNDING, tuning.CG_STEPS
        )
        return least if converged else theta

    @lazy
    def jacobi(self) -> Map:
        """The inverse of `full_gram`'s diagonal, and of its block of nearly collinear columns."""
        design, inverse = self._design, diagonal_inverse(self._design.exact_scale**2)
        if (dense := design.sparsity.collinear) is None:
            return inverse
        block = design.columns(dense)
        return block_jacobi(inverse, design.parameters(dense), block.rank._whitening.solve)

    @lazy
    def row_space(self) -> tuple[int, Map] | None:
        """The rank of X and the projection to least scaled norm; None if X is too large to tell."""
        design = self._design
        if design.affords_gram:
            return self._by_gram()
        wide = design.n <= design.d and design.n * design.d <= tuning.SVD_ENTRIES
        if wide and design.matrix.in_memory:
            return self._by_svd()
        return self._by_elimination(parts) if (parts := design.sparsity.factor) else None

    def _by_gram(self) -> tuple[int, Map]:
        design = self._design
        if self.well_conditioned or Cholesky.attempt(design.full_gram, precision.WORST_CONDITION):
            alive = design.rough_scale > 0
            return int(alive[: design.d].sum()), lambda theta: theta * per_row(alive, theta)
        return self._whitening.basis.shape[1] - design.intercept, self._whitening.project

    def _by_svd(self) -> tuple[int, Map]:
        design = self._design
        unit = ratio(1, design.exact_scale)
        _, values, vectors = np.linalg.svd(design.block(slice(None)) * unit, full_matrices=False)
        noise = max(self.noise(design.matrix.dtype).min(), design.n * EPS)
        basis = vectors[values > values[0] * noise]

        def project(theta: Array) -> Array:
            scaled = basis @ (theta * per_row(design.exact_scale, theta))
            projected: Array = (basis.conj().T @ scaled) * per_row(unit, theta)
            return projected

        return len(basis) - design.intercept, project

    def _by_elimination(self, parts: Partition) -> tuple[int, Map]:
        design, scale = self._design, self._design.exact_scale
        noise, no_ridge = self.noise(design.matrix.dtype), np.zeros(design.size)
        null = Elimination(design, parts, design.weights, no_ridge, noise).null_space()
        rank = int(np.count_nonzero(scale[parts.inner])) + len(parts.outer) - null.shape[1]
        null = np.linalg.qr(null * design.scale[:, None])[0]
        return rank - design.intercept, partial(least_scaled_norm, null, ratio(1, scale))
