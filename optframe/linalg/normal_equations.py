"""The matrix of a weighted least-squares problem: formed where that is affordable, else applied."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from optframe.linalg import precision, structured, tuning
from optframe.linalg.coupled import relief_gram
from optframe.linalg.design import Design
from optframe.linalg.gram import real_matrix
from optframe.linalg.pullback import Pullback
from optframe.numerics.algebra import Array, flat_real, from_real, is_constant, per_row
from optframe.numerics.coupled import CoupledCurvature
from optframe.numerics.curvature import Curvature, SecondDerivative
from optframe.numerics.lazy import lazy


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
        self.design, self.like, self.W, self.penalties = design, like, like[: design.d], penalties
        self.penalised = kinked or bool(penalties)
        self.operators: list[Pullback] = []
        """The penalties that couple features."""
        self.isotropic = curvature.isotropic
        """Whether one Hermitian matrix acts on every column of theta."""
        for penalty in penalties:
            if isinstance(penalty, Pullback):
                self.operators.append(penalty)
            self.isotropic &= penalty.isotropic
        self.direct = self.is_direct(design, like, self.isotropic)
        """Whether `solve` factorises H, rather than iterating."""
        if damping and rows is None and not self.penalised and self._has_weak_directions():
            curvature, damping = curvature.lifted(damping), 0
        level = curvature.level(like)
        self.damping = damping * self._units(level, rows) if damping else np.zeros(design.size)
        """What is added to the diagonal, as in the Levenberg-Marquardt method."""
        self._by_row = not isinstance(curvature, CoupledCurvature)
        self.constant = level[0] if rows is None and self._by_row and is_constant(level) else None
        """The curvature, if every row has the same."""
        if rows is None and self._by_row and self.direct and not design.explicit:
            bent = level != 0
            if np.count_nonzero(bent) < tuning.BENT_SHARE * len(level):
                rows = np.flatnonzero(bent)
                curvature, level = curvature[rows], level[rows]
        self.rows, self.curvature, self._level = rows, curvature, level
        self._weights = design.weights if rows is None else design.weights[rows]
        self._source: tuple[Design, Array | None] = design, rows
        if rough and rows is not None and design.matrix.in_memory:
            self._source = design.rows(rows), None  # `respond` will want these rows again
        # Only `solve` notices that H's weak directions are lost, and a kinked model skips it.
        self.single = rough and self._by_row and not kinked and self._suits_single_precision()
        """Whether H is formed in single precision."""

    def _units(self, level: Array, rows: Array | None) -> Array:
        """Return the squared size of each column, by which it is damped."""
        design = self.design
        if not design.at_mean and level.any():
            # A huge row says nothing of a column's size once it has lost its curvature.
            weights = level * (design.weights if rows is None else design.weights[rows])
            squares = design.squares(weights / weights.sum(), rows)
            return np.where(squares > 0, np.minimum(squares, design.scale**2), design.scale**2)
        # Unpenalised, only the exact scales keep an iterative solution at the least norm.
        return (design.scale if self.direct or self.penalised else design.exact_scale) ** 2

    def _has_weak_directions(self) -> bool:
        """Say whether damping each column alone would swamp directions that `solve` can resolve."""
        if self.direct:
            return not self.design.rank.well_conditioned
        return self.design.sparsity.collinear is not None

    def _suits_single_precision(self) -> bool:
        scale = self.design.scale
        unknowns = self.design.size if self.isotropic else self.like.size
        in_range = max(scale.max(), 1 / scale.min()) < precision.SINGLE_RANGE
        large = unknowns > tuning.SINGLE_UNKNOWNS and not structured.pays(self.design)
        return large and bool(in_range)

    @property
    def row_count(self) -> int:
        """How many rows H is made of."""
        return len(self._level)

    @staticmethod
    def is_direct(design: Design, like: Array, isotropic: bool) -> bool:
        """Say whether a system of this kind would be factorised."""
        if isotropic or not design.affords_gram:
            return design.affords_gram
        sparse = design.matrix.is_sparse and not design.matrix.has_own_gram
        many = like.size > len(like) * (tuning.SPARSE_OUTPUTS if sparse else tuning.MANY_OUTPUTS)
        return flat_real(like).size <= (tuning.SMALL_GRAM if many else tuning.LARGEST_COUPLED)

    @lazy
    def weighted(self) -> Curvature:
        """The curvature, times the rows' weights."""
        return self.curvature.scaled(self._weights)

    @property
    def level(self) -> Array:
        """Each row's mean curvature, times its weight."""
        level: Array = self._level * self._weights
        return level

    def shared_in(self, basis: Array) -> Array:
        """Return `basis^H shared basis`, computed afresh from the rows of X and of operators."""
        level, d = self.penalty_level(self.operators), self.design.d
        gram = self.design.gram(self.level, self.rows, basis) + (basis.conj().T * level) @ basis
        gram = self._relieved(gram, basis)
        return np.asarray(sum((p.in_basis(basis[:d]).shared(self.W) for p in self.operators), gram))

    def _relieved(self, gram: Array, basis: Array | None = None) -> Array:
        """Complete the matrix of a curvature that couples rows, given that of its diagonal."""
        if isinstance(self.curvature, CoupledCurvature):
            gram -= relief_gram(self.design, self.curvature, basis)
        return gram

    def with_penalties(self, matrix: Array) -> Array:
        """Add the penalties and the damping to a matrix, in place where its type allows."""
        d = self.design.d
        matrix.flat[:: len(matrix) + 1] += self.penalty_level(self.operators)
        for penalty in self.operators:
            part = penalty.shared(self.W)
            matrix = matrix.astype(np.result_type(matrix, part), copy=False)
            matrix[:d, :d] += part
        return matrix

    @lazy
    def shared(self) -> Array:
        """H if it is isotropic; otherwise the same with each row's mean curvature."""
        if not self.constant:
            design, rows = self._source
            gram = self._relieved(design.gram(self.level, rows, single=self.single))
        else:
            gram = self.constant * self.design.full_gram
        return self.with_penalties(gram)

    def coupled_in(self, basis: Array | None = None) -> Array:
        """Return H on the real form of theta's coordinates in `basis`, or of theta itself."""
        design, rows = self._source
        if basis is None:
            gram = design.real_gram(self.weighted, rows, self.like, None, self.single)
            return self._relieved(self._with_real_penalties(gram))
        like, size = self.like[: basis.shape[1]], flat_real(self.like).size
        square = np.pad(basis, ((0, 0), (0, len(basis) - len(like))))
        change = real_matrix(square, self.like)[:, : flat_real(like).size]
        matrix = (
            change.T @ self._with_real_penalties(np.zeros((size, size)), self.operators) @ change
        )
        for coupling in self.operators:
            matrix += coupling.in_basis(basis[: self.design.d]).real_matrix(like)
        matrix += design.real_gram(self.weighted, rows, like, basis)
        return self._relieved(matrix, basis)

    def _with_real_penalties(
        self, matrix: Array, without: Sequence[SecondDerivative] = ()
    ) -> Array:
        """Add the damping and the penalties, less some, to a matrix on theta's real form."""
        matrix.flat[:: len(matrix) + 1] += np.repeat(self.damping, flat_real(self.like[:1]).size)
        size = flat_real(self.W).size
        for penalty in self.penalties:
            if penalty not in without:
                matrix[:size, :size] += penalty.real_matrix(self.W)
        return matrix

    @lazy
    def coupled(self) -> Array:
        """H on `flat_real(theta)`."""
        return self.coupled_in()

    def apply(self, V: Array) -> Array:
        """Return `H @ V`."""
        if self.by_matrix and self.isotropic:
            product: Array = self.shared @ V
            return product
        if self.by_matrix:
            return from_real(self.coupled @ flat_real(V), V)
        design, rows = self._source
        change = design.apply(V)
        if rows is None:
            change = self.weighted.apply(change)
        else:
            bent = self.weighted.apply(change[rows])
            change.fill(0)
            change[rows] = bent
        product = design.adjoint(change)
        if self.damping.any():
            product += per_row(self.damping, V) * V
        for penalty in self.penalties:
            product[: design.d] += penalty.apply(V[: design.d])
        return product

    @property
    def by_matrix(self) -> bool:
        """Whether products use `matrix`. One about as large as X is formed only for a solve."""
        design = self.design
        wide = design.size > tuning.WIDE_GRAM and 2 * design.size > design.n
        spared = wide and self.isotropic and self.rows is None and design.matrix.in_memory
        return self.direct and not (spared and self._by_row)

    @property
    def matrix(self) -> Array:
        """H, for a direct system: on each column of theta if `isotropic`, else on its real form."""
        return self.shared if self.isotropic else self.coupled

    @property
    def has_columns(self) -> bool:
        """Whether H is isotropic, and is at hand as `matrix` or else as `columns`."""
        at_hand = not self.operators and self.rows is None and self.design.matrix.in_memory
        return self.isotropic and (self.by_matrix or (at_hand and self._by_row))

    def columns(self) -> tuple[Any, float, Array, Array, Array]:
        """For real X, return Z, c, a, b and e such that `H = c Z' Z - a a' + b b' + diag(e)`.

        Z is X with its rows scaled, stored by columns: an array, or SciPy's CSC array. It lacks the
        intercept's column, which counts as zero.
        """
        design, level = self.design, self.level
        even = is_constant(level)
        Z = design.matrix.by_columns(None if even else np.sqrt(level))
        less = more = np.zeros(design.size)
        if design.intercept and (root := np.sqrt(level.sum())):
            known = self.constant and design.at_mean
            mean = design.centre if known else design.matrix.column_sums(level) / root**2
            less, more = root * np.append(mean, 0), root * np.append(mean - design.centre, 1)
        return Z, float(level[0]) if even else 1.0, less, more, self.penalty_level()

    def respond(self, derivative: Array, step: Array) -> Array:
        """Return the loss's derivatives after a step, as this system's curvature predicts them.

        After the system's own solution they balance the penalty, which makes them a dual point.
        """
        rows = np.arange(self.design.n) if self.rows is None else self.rows
        predicted = derivative.copy(order="K")
        predicted[rows] += self.curvature.apply(self.design.rows(rows).apply(step))
        return predicted

    def penalty_level(self, without: Sequence[SecondDerivative] = ()) -> Array:
        """Return the diagonal of the damping and the penalties, less some of them."""
        level = self.damping.copy()
        for penalty in self.penalties:
            if penalty not in without:
                level[: self.design.d] += penalty.level(self.W)
        return level

    @lazy
    def data_diagonal(self) -> Array:
        """The mean diagonal entry of H for each row of theta, without the penalties."""
        if self.constant is not None or not self.design.matrix.has_entries:
            diagonal: Array = self.level.sum() * self.design.exact_scale**2
            return diagonal
        return self.design.squares(self.level, self.rows)

    @lazy
    def diagonal(self) -> Array:
        """The mean diagonal entry of H for each row of theta."""
        if not self.by_matrix:
            return self.data_diagonal + self.penalty_level()
        if self.isotropic:
            return self.shared.diagonal().real
        diagonal: Array = self.coupled.diagonal().reshape(self.design.size, -1).mean(axis=1)
        return diagonal
