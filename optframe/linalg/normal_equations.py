"""The matrix of a weighted least-squares problem: formed where that is affordable, else applied."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from optframe.linalg.design import Design
from optframe.linalg.gram import real_form
from optframe.linalg.pullback import Pullback
from optframe.numerics.algebra import Array, flat_real, from_real, is_constant, per_row
from optframe.numerics.curvature import Curvature, SecondDerivative
from optframe.numerics.lazy import lazy

# The most real unknowns for which a curvature that couples the outputs is factorised whole.
_MOST_COUPLED = 2000


class NormalEquations:
    """The normal equations of a quadratic model: `H = A^H diag(weights * curvature) A + penalties`.

    `like` is an array shaped and typed as theta. `penalties` act on its W rows. `damping` adds
    about that much curvature to every row, so that flat directions get a finite step. With `rows`,
    `curvature` belongs to those rows and the others count for nothing. A `rough` system, such as a
    preconditioner, may be formed in single precision. If the objective has a `kinked` penalty too,
    X's null space has a slope, and is damped like any other direction rather than dropped.
    """

    def __init__(
        self,
        design: Design,
        like: Array,
        curvature: Curvature,
        penalties: Sequence[SecondDerivative] = (),
        *,
        damping: float = 0.0,
        rows: Array | None = None,
        rough: bool = False,
        kinked: bool = False,
    ) -> None:
        self.design, self._like, self._penalties = design, like, penalties
        self._W, self._penalised = like[: design.d], kinked or bool(penalties)
        self._coupling = [penalty for penalty in penalties if isinstance(penalty, Pullback)]
        self.isotropic = curvature.isotropic and all(p.isotropic for p in penalties)
        self.direct = self.is_direct(design, like, self.isotropic)
        """Whether `solve` factorises H, rather than iterating."""
        if (
            damping
            and rows is None
            and self.direct
            and not (self._penalised or design.rank.well_conditioned)
        ):
            # Damping each column alone would swamp the weak directions of such a design.
            curvature, damping = curvature.lifted(damping), 0
        # Unpenalised, only the exact scales keep an iterative solution at the least scaled norm.
        scale = design.scale if self.direct or self._penalised else design.exact_scale
        self._damping = damping * scale**2 if damping else np.zeros(design.size)
        level = curvature.level(like)
        even = rows is None and is_constant(level)
        self._constant = level[0] if even else None
        if rows is None and self.direct and np.count_nonzero(bent := level != 0) < 0.7 * len(level):
            rows = np.flatnonzero(bent)
            curvature, level = curvature[rows], level[rows]
        self._source: tuple[Design, Array | None]
        if rough and rows is not None and design.matrix.in_memory:
            self._source = design.rows(rows), None  # `respond` will want these rows again
        else:
            self._source = design, rows
        self._rows, self._unweighted, self._unweighted_level = rows, curvature, level
        self._weights = design.weights if rows is None else design.weights[rows]
        self.row_count = len(level)
        """How many rows H is made of."""
        # Single precision pays only on large products, and needs squares that it can hold. Only
        # `solve` notices when it has lost H's weak directions, and a kinked model does not call it.
        large = (design.size if self.isotropic else like.size) > 30
        self._single = rough and not kinked and large and np.abs(np.log10(design.scale)).max() < 12

    @staticmethod
    def is_direct(design: Design, like: Array, isotropic: bool) -> bool:
        """Say whether a system of this kind would be factorised."""
        return design.affords_gram and (isotropic or flat_real(like).size <= _MOST_COUPLED)

    @lazy
    def _curvature(self) -> Curvature:
        return self._unweighted.scaled(self._weights)

    @lazy
    def _level(self) -> Array:
        level: Array = self._unweighted_level * self._weights
        return level

    def _shared_in(self, basis: Array) -> Array:
        """Return `basis^H _shared basis`, computed afresh from the rows of X and of operators."""
        level, d = self._penalty_level(self._coupling), self.design.d
        gram = self.design.gram(self._level, self._rows, basis) + (basis.conj().T * level) @ basis
        return np.asarray(
            sum((p.in_basis(basis[:d]).shared(self._W) for p in self._coupling), gram)
        )

    def _with_penalties(self, matrix: Array) -> Array:
        """Add the penalties and the damping to a matrix, in place where its type allows."""
        d = self.design.d
        matrix.flat[:: len(matrix) + 1] += self._penalty_level(self._coupling)
        for penalty in self._coupling:
            part = penalty.shared(self._W)
            matrix = matrix.astype(np.result_type(matrix, part), copy=False)
            matrix[:d, :d] += part
        return matrix

    @lazy
    def _shared(self) -> Array:
        """H if it is isotropic; otherwise the same with each row's mean curvature."""
        if not self._constant:
            design, rows = self._source
            gram = design.gram(self._level, rows, single=self._single)
        else:
            gram = self._constant * self.design.full_gram
        return self._with_penalties(gram)

    def _real(self, basis: Array | None = None) -> Array:
        """H on `flat_real(theta)`, or on the coordinates of theta in `basis`."""
        damping = np.repeat(self._damping, flat_real(self._like[:1]).size)
        extra, size = np.diag(damping), flat_real(self._W).size
        for penalty in self._penalties:
            if basis is None or penalty not in self._coupling:
                extra[:size, :size] += penalty.real_matrix(self._W)
        like = self._like
        if basis is not None:
            like = like[: basis.shape[1]]
            square = np.pad(basis, ((0, 0), (0, len(basis) - len(like))))
            change = real_form(square, self._like)[:, : flat_real(like).size]
            extra = change.T @ extra @ change
            for coupling in self._coupling:
                extra += coupling.in_basis(basis[: self.design.d]).real_matrix(like)
        single = self._single and basis is None
        design, rows = self._source
        extra += design.real_gram(self._curvature, rows, like, basis, single)
        return extra

    @lazy
    def _coupled(self) -> Array:
        return self._real()

    def apply(self, V: Array) -> Array:
        """Return `H @ V`."""
        if self.by_matrix and self.isotropic:
            product: Array = self._shared @ V
            return product
        if self.by_matrix:
            return from_real(self._coupled @ flat_real(V), V)
        design, change = self.design, self.design.apply(V)
        if self._rows is None:
            change = self._curvature.apply(change)
        else:
            bent = self._curvature.apply(change[self._rows])
            change.fill(0)
            change[self._rows] = bent
        product = design.adjoint(change)
        if self._damping.any():
            product += per_row(self._damping, V) * V
        for penalty in self._penalties:
            product[: design.d] += penalty.apply(V[: design.d])
        return product

    @property
    def by_matrix(self) -> bool:
        """Whether products use `matrix`. One about as large as X waits for a solve."""
        design = self.design
        wide = self.isotropic and self._rows is None and design.size > max(design.n / 2, 256)
        formed = "_shared" in vars(self) or (self._constant and design.gram_at_hand)
        return self.direct and bool(formed or not (wide and design.matrix.in_memory))

    @property
    def matrix(self) -> Array:
        """H, for a direct system: on each column of theta if `isotropic`, else on its real form."""
        return self._shared if self.isotropic else self._coupled

    @property
    def has_columns(self) -> bool:
        """Whether H is isotropic, and is at hand as `matrix` or else as `columns`."""
        at_hand = not self._coupling and self._rows is None and self.design.matrix.in_memory
        return self.isotropic and (self.by_matrix or at_hand)

    def columns(self) -> tuple[Any, float, Array, Array, Array]:
        """For real X, return Z, c, a, b and e such that `H = c Z' Z - a a' + b b' + diag(e)`.

        Z is X with its rows scaled, stored by columns: an array, or SciPy's CSC array. It lacks the
        intercept's column, which counts as zero.
        """
        design, level = self.design, self._level
        even = is_constant(level)
        Z = design.matrix.by_columns(None if even else np.sqrt(level))
        less = more = np.zeros(design.size)
        if design.intercept and (root := np.sqrt(level.sum())):
            mean = design.centre if self._constant else design.matrix.column_sums(level) / root**2
            less, more = root * np.append(mean, 0), root * np.append(mean - design.centre, 1)
        return Z, float(level[0]) if even else 1.0, less, more, self._penalty_level()

    def respond(self, derivative: Array, step: Array) -> Array:
        """Return the loss's derivatives after a step, as this system's curvature predicts them.

        After the system's own solution they balance the penalty, which makes them a dual point.
        """
        rows = np.arange(self.design.n) if self._rows is None else self._rows
        predicted = derivative.copy(order="K")
        predicted[rows] += self._unweighted.apply(self.design.rows(rows).apply(step))
        return predicted

    def _penalty_level(self, without: Sequence[SecondDerivative] = ()) -> Array:
        level = self._damping.copy()
        for penalty in self._penalties:
            if penalty not in without:
                level[: self.design.d] += penalty.level(self._W)
        return level

    @lazy
    def _data_diagonal(self) -> Array:
        if self._constant is not None or not self.design.matrix.has_entries:
            diagonal: Array = self._level.sum() * self.design.exact_scale**2
            return diagonal
        return self.design.squares(self._level, self._rows)

    @lazy
    def diagonal(self) -> Array:
        """The mean diagonal entry of H for each row of theta."""
        if not self.by_matrix:
            return self._data_diagonal + self._penalty_level()
        if self.isotropic:
            return self._shared.diagonal().real
        diagonal: Array = self._coupled.diagonal().reshape(self.design.size, -1).mean(axis=1)
        return diagonal
