"""The rank of a design, decided after centring and scaling, and its least-norm solutions."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import DTypeLike

from optframe.linalg.conjugate_gradients import conjugate_gradients
from optframe.linalg.factor import Cholesky, Whitening, whiten
from optframe.numerics.algebra import Array, per_row, ratio, spread_rows
from optframe.numerics.lazy import lazy
from optframe.numerics.rounding import EPS
from optframe.storage.matrix import SMALL_ENTRIES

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
        rounding = float(np.finfo(np.float32).eps) if single else 16 * EPS
        off_centre = ratio(np.append(np.abs(design.origin), 0)[: design.size], design.scale)
        noise: Array = np.minimum(rounding * (1 + off_centre), 1e-5)
        return noise

    @lazy
    def well_conditioned(self) -> bool:
        """Whether the scaled columns are far from collinear, judged on a sample if possible."""
        design = self._design
        if "full_gram" in vars(design):
            return Cholesky.attempt(design.full_gram, 1e7) is not None
        rows = spread_rows(design.n, 4 * design.size + 100)
        sample = design.gram(design.weights[rows], rows)
        seen = ((sample.diagonal() != 0) | (design.rough_scale == 0)).all()
        if seen and Cholesky.attempt(sample, 1e7):
            return True
        return len(rows) < design.n and Cholesky.attempt(design.full_gram, 1e7) is not None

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
        if "stubborn" not in design.cache:
            return theta  # the plain iterative route never leaves the row space

        def gram(V: Array) -> Array:
            return design.weighted_adjoint(design.apply(V))

        inverse = per_row(ratio(1, design.exact_scale**2), theta)
        least, solved = conjugate_gradients(gram, lambda V: inverse * V, gram(theta), 1e-14, 1000)
        return least if solved else theta

    @lazy
    def row_space(self) -> tuple[int, Callable[[Array], Array]] | None:
        """The rank of X and the projection to least scaled norm; None if X is too large to tell."""
        design = self._design
        if design.affords_gram:
            if self.well_conditioned or Cholesky.attempt(design.full_gram, 1e11):
                alive = design.rough_scale > 0
                return int(alive[: design.d].sum()), lambda theta: theta * per_row(alive, theta)
            return self._whitening.basis.shape[1] - design.intercept, self._whitening.project
        n, d = design.matrix.shape
        if not design.matrix.in_memory or n * d > 8 * SMALL_ENTRIES or n > d:
            return None
        unit = ratio(1, design.exact_scale)
        _, values, vectors = np.linalg.svd(design.block(np.arange(design.n)) * unit, False)
        noise = max(self.noise(design.matrix.dtype).min(), design.n * EPS)
        basis = vectors[values > values[0] * noise]

        def project(theta: Array) -> Array:
            scaled = basis @ (theta * per_row(design.exact_scale, theta))
            projected: Array = (basis.conj().T @ scaled) * per_row(unit, theta)
            return projected

        return len(basis) - design.intercept, project
