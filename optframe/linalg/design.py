"""The design: X with centred columns, a column of ones, and row weights."""

import math
import weakref
from functools import partial
from typing import Any

import numpy as np

from optframe.linalg import precision, structured, tuning
from optframe.linalg.explicit import Explicit
from optframe.linalg.gram import GramKernels
from optframe.linalg.rank import Rank
from optframe.linalg.scales import Scales, measured, outlying_means
from optframe.linalg.sparsity import Sparsity
from optframe.linalg.workspace import SubsetGram, Workspace
from optframe.numerics.algebra import (
    Array,
    dot,
    flat_real,
    is_constant,
    per_row,
    row_dot,
)
from optframe.numerics.curvature import Curvature
from optframe.numerics.lazy import lazy
from optframe.storage.matrix import Matrix, double


class Design:
    """The map A from parameters to predictions, less the offset.

    The parameters `theta` are W with one more row if there is an intercept: the prediction at the
    weighted mean of X. That keeps the intercept from fighting uncentred columns. `weights` are
    positive and sum to one. `scales` are measured when they are first needed, unless given.
    """

    explicit: Explicit | None = None
    """A as arrays, if X is small."""

    def __init__(
        self,
        matrix: Matrix,
        weights: Array,
        intercept: bool,
        centre: Array,
        shift: Array,
        scales: Scales | None = None,
        at_mean: bool = True,
    ) -> None:
        self.matrix, self.weights, self.intercept = matrix, weights, intercept
        self.n, self.d = matrix.shape
        self.size = self.d + intercept
        self.real_linear = matrix.real_linear
        """Whether theta is real and the predictions complex. Adjoints then take real parts."""
        self.centre = centre
        """The weighted mean of the rows of `matrix`; zero without an intercept."""
        self.at_mean = at_mean
        """False if some columns are not centred after all; see `without_outlying_centres`."""
        self.shift = shift
        """What was taken from the rows of X to give `matrix`."""
        self.origin: Array = centre + shift
        """The weighted mean of the rows of X; zero without an intercept."""
        self.uniform = is_constant(weights)
        """Whether all rows have one weight."""
        if scales is not None:
            self._adopt(scales)

    def _adopt(self, scales: Scales) -> None:
        self.scales, self.rough_scale, self.scale = scales, scales.rough, scales.unit

    @classmethod
    def of(cls, matrix: Matrix, weights: Array, intercept: bool) -> "Design":
        """Centre and measure a matrix. Raise `FloatingPointError` if it holds NaN or infinity."""
        zero = np.zeros(matrix.shape[1], double(matrix.dtype))
        mean = matrix.column_sums(weights)
        if not np.isfinite(mean).all():
            raise FloatingPointError("X contains NaN or infinity")
        design = cls(matrix, weights, intercept, mean if intercept else zero, zero)
        design._prepare()
        far = design.rough_scale[: design.d] * precision.FAR_OFF_CENTRE < np.abs(design.centre)
        if far.any():
            # Subtracting an actual row is exact, and leaves a constant column exactly zero.
            row = design._real_if_needed(matrix.block(np.array([weights.argmax()]))[0])
            shift = np.where(far, row, 0)
            matrix = matrix.shifted(shift)
            design = cls(matrix, weights, True, matrix.column_sums(weights), shift)
            design._prepare()
        return design

    def without_outlying_centres(self) -> "Design":
        """Return this design, with no centring of columns whose mean a few huge entries own.

        Taking such a mean from the other rows would round their digits away.
        """
        if (outlying := outlying_means(self)) is None:
            return self
        centre = self.centre * ~outlying
        design = Design(self.matrix, self.weights, True, centre, self.shift, at_mean=False)
        design._prepare()
        return design

    def _prepare(self) -> None:
        self.explicit = self._held()
        self._adopt(measured(self))

    def _held(self) -> Explicit | None:
        size = self.n * self.size * self.centre.itemsize
        if size > tuning.EXPLICIT_BYTES or not self.matrix.in_memory:
            return None
        return Explicit.of(self.matrix.block(slice(None)), self.centre, self.intercept)

    def _definition(self) -> tuple[Matrix, Array, bool, Array, Array, Scales, bool]:
        """Return the arguments that build this design again."""
        return (
            self.matrix,
            self.weights,
            self.intercept,
            self.centre,
            self.shift,
            self.scales,
            self.at_mean,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Design, self._definition()  # without what a run has kept

    def for_run(self) -> "Design":
        """Return the same map, for one run to keep what it computes and learns."""
        design = Design(*self._definition())
        design.explicit = self.explicit or self._held()
        return design

    def same_map(self, other: "Design") -> bool:
        """Say whether another design is this one, or a run's copy of it."""
        return self.matrix is other.matrix and self.centre is other.centre

    @lazy
    def workspace(self) -> Workspace:
        """What the run that owns this design keeps between steps."""
        return Workspace()

    # Parts

    def columns(self, features: Array) -> "Design":
        """Return the design of some features, with the same intercept."""
        if len(features) == self.d:
            return self
        if not len(features):
            return self._intercept_alone
        return self.workspace.columns.get(features, self._columns)

    @lazy
    def _intercept_alone(self) -> "Design":
        return self._columns(np.arange(0))

    def _columns(self, features: Array) -> "Design":
        rows = self.parameters(features)
        rough, unit, exact = self.scales
        design = _ColumnSubset(
            self.matrix.columns(features),
            self.weights,
            self.intercept,
            self.centre[features],
            self.shift[features],
            Scales(rough[rows], unit[rows], exact),
            self.at_mean,
        )
        design.place, design.earlier = rows, self._subset_gram
        design.explicit = self.explicit and self.explicit.columns(rows)
        return design

    @lazy
    def _subset_gram(self) -> SubsetGram:
        return SubsetGram(np.arange(0), np.zeros((0, 0)))

    def rows(self, rows: Array) -> "Design":
        """Return some rows of A, given in increasing order, with their weights as they are."""
        return self.workspace.rows.get(rows, self._rows)

    def _rows(self, rows: Array) -> "Design":
        matrix, scales = self.matrix.rows(rows), Scales(self.rough_scale, self.scale, exact=False)
        return Design(matrix, self.weights[rows], self.intercept, self.centre, self.shift, scales)

    def parameters(self, features: Array) -> Array:
        """Return the rows of `theta` that belong to these features and to the intercept."""
        return np.concatenate([features, [self.d]]) if self.intercept else features

    def block(self, rows: Array | slice) -> Array:
        """Return a few rows of A."""
        return GramKernels(self.centre, self.intercept).rows(self.matrix.block(rows))

    # Products

    def apply(self, theta: Array) -> Array:
        """Return `A @ theta`."""
        if self.explicit:
            return self.explicit.apply(theta)
        W = theta[: self.d]
        if W.any():
            p = self.matrix.apply(W)
        else:
            dtype = complex if self.real_linear else np.result_type(theta, self.centre)
            p = np.zeros((*theta.shape[1:], self.n), dtype).T
        if self.intercept:
            p += theta[-1] - self.centre @ W
        return p

    def adjoint(self, U: Array) -> Array:
        """Return `A^H @ U`."""
        if self.explicit:
            return self.explicit.adjoint(U)
        G = self.matrix.adjoint(U) if self.d else self._real_if_needed(U[:0])
        if not self.intercept:
            return np.ascontiguousarray(G)
        total = self._real_if_needed(
            U.sum(keepdims=True) if U.ndim == 1 else np.ones((1, self.n)) @ U
        )
        return np.concatenate([G - per_row(self.centre.conj(), G) * total, total])

    def _real_if_needed(self, values: Array) -> Array:
        """Return the part of complex values that theta can answer to."""
        return values.real if self.real_linear else values

    def weighted_adjoint(self, U: Array) -> Array:
        """Return `A^H @ (weights * U)`: the gradient in theta, given the loss's derivatives."""
        if self.uniform:
            return self.adjoint(U) * float(self.weights[0])
        return self.adjoint(U * per_row(self.weights, U))

    # Means and norms

    def mean(self, values: Array) -> float:
        """Return the weighted mean of one number per row."""
        if self.uniform:
            return float(np.add.reduce(values) * self.weights[0])
        return float(self.weights @ values)

    def mean_dot(self, a: Array, b: Array) -> float:
        """Return the weighted mean of each row's `Re inner(a_i, b_i)`."""
        return dot(a, b) * float(self.weights[0]) if self.uniform else self.mean(row_dot(a, b))

    def rms(self, a: Array) -> float:
        """Return the weighted root mean square of the rows' norms."""
        return math.sqrt(self.mean_dot(a, a))

    def norm(self, theta: Array) -> float:
        """Return the norm of parameters, each scaled by its column."""
        scaled = theta.T * self.scale
        return math.sqrt(dot(scaled, scaled))

    def dual_norm(self, gradient: Array) -> float:
        """Return the norm of a gradient, each entry divided by its column's scale."""
        scaled = gradient.T / self.scale
        return math.sqrt(dot(scaled, scaled))

    # The columns' sizes

    @lazy
    def scales(self) -> Scales:
        """The sizes of the columns of A."""
        return measured(self)

    @lazy
    def scale(self) -> Array:
        """The unit of each row of theta: `rough_scale`, with a typical value for zero columns."""
        return self.scales.unit

    @lazy
    def rough_scale(self) -> Array:
        """`exact_scale`, or an estimate from a sample of rows if that sees every column vary."""
        return self.scales.rough

    @lazy
    def exact_scale(self) -> Array:
        """The weighted root mean square of each column of A."""
        return self.scales.rough if self.scales.exact else np.sqrt(self.squares(self.weights))

    @property
    def may_have_rare_columns(self) -> bool:
        """Whether a sample of rows has not been seen to vary in every column."""
        return self.scales.exact

    def measure_scales(self) -> None:
        """Replace an operator's estimated column scales, which define the least norm."""
        squares = self.matrix.measured_squares(self.weights, self.centre, tuning.MEASURED_OPERATOR)
        if squares is not None:
            self._adopt(Scales.of(np.sqrt(np.append(squares, 1)[: self.size]), exact=True))

    def squares(self, weights: Array, rows: Array | None = None) -> Array:
        """Return the diagonal of `A^H diag(weights) A`, over all rows or over `rows`."""
        if self.explicit and rows is None:
            return self.explicit.squares(weights)
        squares = self.matrix.column_squares(weights, self.centre, rows)
        return np.concatenate([squares, [weights.sum()]]) if self.intercept else squares

    @lazy
    def leverage(self) -> Array:
        """Each row's squared norm, with every column scaled to count alike."""
        return self.matrix.row_squares(self.scale[: self.d] ** -2.0) + 1

    # Gram matrices

    @lazy
    def affords_gram(self) -> bool:
        """Whether a d x d matrix can be had, and would not dwarf the data."""
        if self.size <= tuning.SMALL_GRAM:
            return self.matrix.has_entries
        filled = self.matrix.has_entries and self.matrix.cost >= self.n * self.d / 2
        return filled and self.size <= min(tuning.LARGEST_GRAM, 2 * self.n)

    def gram(
        self,
        weights: Array,
        rows: Array | None = None,
        basis: Array | None = None,
        single: bool = False,
    ) -> Array:
        """Return `B^H diag(weights) B`, with `B = A[rows] @ basis`."""
        if self.explicit and basis is None:
            return self.explicit.gram(weights, rows)
        if (found := structured.gram(self, weights, rows, basis)) is not None:
            return found
        if not (largest := weights.max(initial=0)):
            size = self.size if basis is None else basis.shape[1]
            return np.zeros((size, size), self.centre.dtype)
        kernel = GramKernels(self.centre, self.intercept, basis, single).weighted
        unit = largest if single else 1  # single precision has little range
        gram = self._real_if_needed(self.matrix.reduce(kernel, np.sqrt(weights / unit), rows=rows))
        return np.multiply(gram, unit, dtype=self.centre.dtype) if single else gram

    def real_gram(
        self,
        curvature: Curvature,
        rows: Array | None,
        like: Array,
        basis: Array | None = None,
        single: bool = False,
    ) -> Array:
        """Return the matrix of `B^H curvature B` on `flat_real(like)`, with B as in `gram`."""
        if self.real_linear and like.dtype.kind != "c":
            return self.real_gram(curvature, rows, like.astype(complex), basis, single)[::2, ::2]
        if (found := structured.real_gram(self, curvature, rows, like, basis)) is not None:
            return found
        if not (largest := float(curvature.level(like).max(initial=0))):
            return np.zeros((flat_real(like).size,) * 2)
        kernel = partial(GramKernels(self.centre, self.intercept, basis, single).coupled, like)
        matrix: Array = self.matrix.reduce(kernel, curvature.scaled(1 / largest), rows=rows)
        matrix *= largest
        return matrix

    @lazy
    def full_gram(self) -> Array:
        """`A^H diag(weights) A`."""
        return self._full_gram()

    def _full_gram(self) -> Array:
        if self.explicit or self.size > self.n or not (self.uniform and self.at_mean):
            return self.gram(self.weights)
        off_centre = np.abs(self.centre) > precision.NEAR_CENTRE * self.rough_scale[: self.d]
        if off_centre.any() or not math.isclose(self.weights[0] * self.n, 1):
            return self.gram(self.weights)
        # Columns that are nearly centred can be multiplied as they lie, and corrected afterwards.
        if not self.intercept:
            return self.matrix.gram() / self.n
        gram, centre = np.eye(self.size, dtype=self.centre.dtype), self.centre
        inner = np.multiply(-self.n * centre.conj()[:, None], centre, out=gram[:-1, :-1])
        inner += self.matrix.gram()
        inner /= self.n
        return gram

    # Structure

    @lazy
    def rank(self) -> Rank:
        """How far the columns are from collinear, and what follows if they are."""
        return Rank(weakref.proxy(self))  # a cycle would keep copies of X alive

    @lazy
    def sparsity(self) -> Sparsity:
        """Which columns of a large sparse X can be treated apart."""
        return Sparsity(weakref.proxy(self))


class _ColumnSubset(Design):
    """Some columns of a design. Successive subsets share most of their Gram matrix."""

    place: Array
    """Its rows of the whole design's theta."""
    earlier: SubsetGram

    def _full_gram(self) -> Array:
        earlier, matrix = self.earlier, self.matrix
        if self.n * self.size <= tuning.SHARED_ENTRIES or matrix.is_sparse or not matrix.in_memory:
            return super()._full_gram()
        _, here, there = np.intersect1d(
            self.place, earlier.parameters, assume_unique=True, return_indices=True
        )
        if len(here) <= tuning.SHARED_COLUMNS * self.size:
            gram = super()._full_gram()
        else:
            places = np.zeros(self.size, np.intp)
            places[here] = there
            gram = earlier.gram.take(places, 0).take(places, 1)
            if len(new := np.delete(np.arange(self.size), here)):
                columns = matrix.columns(new).block(slice(None)) - self.centre[new]
                side = self.weighted_adjoint(columns)
                gram[:, new], gram[new] = side, side.conj().T
        earlier.parameters, earlier.gram = self.place, gram
        return gram
