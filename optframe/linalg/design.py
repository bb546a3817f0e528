"""The design: X with centred columns, a column of ones, and row weights."""

import math
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from optframe.linalg.gram import GramKernels
from optframe.linalg.rank import Rank
from optframe.numerics.algebra import (
    Array,
    dot,
    flat_real,
    is_constant,
    per_row,
    row_dot,
    spread_rows,
)
from optframe.numerics.curvature import Curvature
from optframe.numerics.lazy import lazy
from optframe.storage.matrix import Matrix, double
from optframe.storage.operator import Operator

# Centring inside a product loses about log10(mean / spread) digits; past this, entries are shifted.
_FAR_OFF_CENTRE = 1e3


class Design:
    """The map A from parameters to predictions, less the offset.

    The parameters `theta` are W with one more row if there is an intercept: the prediction at the
    weighted mean of X. That keeps the intercept from fighting uncentred columns. `weights` are
    positive and sum to one.
    """

    def __init__(
        self, matrix: Matrix, weights: Array, intercept: bool, centre: Array, shift: Array
    ) -> None:
        self.matrix, self.weights, self.intercept = matrix, weights, intercept
        self.n, self.d = matrix.shape
        self.size = self.d + intercept
        self.centre = centre
        """The weighted mean of the rows of `matrix`; zero without an intercept."""
        self.shift = shift
        """What was taken from the rows of X to give `matrix`."""
        self.cache: dict[Any, Any] = {}
        """Where the engine keeps products of the design that outlast one step."""

    @classmethod
    def of(cls, matrix: Matrix, weights: Array, intercept: bool) -> "Design":
        """Centre a matrix. Raise `FloatingPointError` if it holds NaN or infinity."""
        zero = np.zeros(matrix.shape[1], double(matrix.dtype))
        mean = matrix.column_sums(weights)
        if not np.isfinite(mean).all():
            raise FloatingPointError("X contains NaN or infinity")
        if not intercept:
            return cls(matrix, weights, False, zero, zero)
        design = cls(matrix, weights, True, mean, zero)
        far = design.rough_scale[:-1] * _FAR_OFF_CENTRE < np.abs(mean)
        if not far.any():
            return design
        # Subtracting an actual row is exact, and leaves a constant column exactly zero.
        shift = np.where(far, matrix.block(np.array([weights.argmax()]))[0], 0)
        matrix = matrix.shifted(shift)
        return cls(matrix, weights, True, matrix.column_sums(weights), shift)

    def for_run(self) -> "Design":
        """Return the same map, for one run to keep what it caches and learns."""
        design = Design(self.matrix, self.weights, self.intercept, self.centre, self.shift)
        for name in {"rough_scale", "exact_scale", "uniform"} & vars(self).keys():
            vars(design)[name] = vars(self)[name]
        return design

    def same_map(self, other: "Design") -> bool:
        """Say whether another design is this one, or a run's copy of it."""
        return self.matrix is other.matrix and self.centre is other.centre

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name != "rank"}
        return state | {"cache": {}}

    def columns(self, features: Array) -> "Design":
        """Return the design of some features, with the same intercept."""
        if len(features) == self.d:
            return self
        if not len(features):
            return self._part("intercept", features, self._columns)
        known, earlier = self.cache.get("columns", (None, None))
        gram = None if earlier is None else vars(earlier).get("full_gram")
        del earlier  # its copy of the columns goes before the next is made
        design = self._part("columns", features, self._columns)
        if gram is not None and not design.gram_at_hand and not self.matrix.is_sparse:
            _, here, there = np.intersect1d(
                self.parameters(features), self.parameters(known), True, return_indices=True
            )
            if len(here) > 0.6 * design.size and self.matrix.in_memory:
                design.cache["known gram"] = here, gram.take(there, 0).take(there, 1)
        return design

    def _part(self, kind: str, index: Array, make: Callable[[Array], "Design"]) -> "Design":
        """Return `make(index)`. The latest of each kind is kept, as it is often wanted again."""
        known, design = self.cache.get(kind, (None, None))
        if known is None or not np.array_equal(known, index):
            self.cache.pop(kind, None)
            self.cache[kind] = index, (design := make(index))
        assert isinstance(design, Design)
        return design

    def _columns(self, features: Array) -> "Design":
        matrix, centre = self.matrix.columns(features), self.centre[features]
        design = Design(matrix, self.weights, self.intercept, centre, self.shift[features])
        vars(design)["uniform"] = self.uniform
        for name in {"scale", "rough_scale", "exact_scale"} & vars(self).keys():
            vars(design)[name] = vars(self)[name][self.parameters(features)]
        return design

    def rows(self, rows: Array) -> "Design":
        """Return some rows of A, given in increasing order, with their weights as they are."""
        return self._part("rows", rows, self._rows)

    def _rows(self, rows: Array) -> "Design":
        matrix, weights = self.matrix.rows(rows), self.weights[rows]
        design = Design(matrix, weights, self.intercept, self.centre, self.shift)
        vars(design).update(scale=self.scale, uniform=self.uniform)
        return design

    def parameters(self, features: Array) -> Array:
        """Return the rows of `theta` that belong to these features and to the intercept."""
        return np.append(features, self.d) if self.intercept else features

    @lazy
    def origin(self) -> Array:
        """The weighted mean of the rows of X; zero without an intercept."""
        origin: Array = self.centre + self.shift
        return origin

    @lazy
    def uniform(self) -> bool:
        """Whether all rows have one weight."""
        return is_constant(self.weights)

    def apply(self, theta: Array) -> Array:
        """Return `A @ theta`."""
        W = theta[: self.d]
        if W.any():
            p = self.matrix.apply(W)
        else:
            p = np.zeros((*theta.shape[1:], self.n), np.result_type(theta, self.centre)).T
        if self.intercept:
            p += theta[-1] - self.centre @ W
        return p

    def adjoint(self, U: Array) -> Array:
        """Return `A^H @ U`."""
        G = self.matrix.adjoint(U) if self.d else U[:0]
        if not self.intercept:
            return np.ascontiguousarray(G)
        total = U.sum(keepdims=True) if U.ndim == 1 else np.ones((1, self.n)) @ U
        return self._with_intercept(G, total)

    def _with_intercept(self, G: Array, total: Array) -> Array:
        if not self.intercept:
            return G
        return np.concatenate([G - per_row(self.centre.conj(), G) * total, total])

    def weighted_adjoint(self, U: Array) -> Array:
        """Return `A^H @ (weights * U)`: the gradient in theta, given the loss's derivatives."""
        if self.uniform:
            return self.adjoint(U) * float(self.weights[0])
        return self.adjoint(U * per_row(self.weights, U))

    def mean(self, values: Array) -> float:
        """Return the weighted mean of one number per row."""
        return float(values.sum() * self.weights[0] if self.uniform else self.weights @ values)

    def mean_dot(self, a: Array, b: Array) -> float:
        """Return the weighted mean of each row's `Re inner(a_i, b_i)`."""
        return dot(a, b) * float(self.weights[0]) if self.uniform else self.mean(row_dot(a, b))

    def norm(self, theta: Array) -> float:
        """Return the norm of parameters, each scaled by its column."""
        scaled = theta.T * self.scale
        return math.sqrt(dot(scaled, scaled))

    def dual_norm(self, gradient: Array) -> float:
        """Return the norm of a gradient, each entry divided by its column's scale."""
        scaled = gradient.T / self.scale
        return math.sqrt(dot(scaled, scaled))

    def rms(self, a: Array) -> float:
        """Return the weighted root mean square of the rows' norms."""
        return math.sqrt(self.mean_dot(a, a))

    def block(self, rows: Array) -> Array:
        """Return a few rows of A."""
        return GramKernels(self.centre, self.intercept).rows(self.matrix.block(rows))

    def squares(self, weights: Array, rows: Array | None = None) -> Array:
        """Return the diagonal of `A^H diag(weights) A`, over all rows or over `rows`."""
        squares = self.matrix.column_squares(weights, self.centre, rows)
        return np.append(squares, weights.sum()) if self.intercept else squares

    @lazy
    def exact_scale(self) -> Array:
        """The weighted root mean square of each column of A."""
        scale: Array = np.sqrt(self.squares(self.weights))
        return scale

    @lazy
    def scale(self) -> Array:
        """The unit of each row of theta: `rough_scale`, with a typical value for zero columns."""
        scale, alive = self.rough_scale, self.rough_scale > 0
        if alive.all():
            return scale
        return np.where(alive, scale, np.median(scale[alive]) if alive.any() else 1)

    @lazy
    def rough_scale(self) -> Array:
        """`exact_scale`, or an estimate from a sample of rows if that sees every column vary."""
        if self.n > 4096 and self.matrix.has_entries and not self.matrix.is_sparse:
            rows = spread_rows(self.n, 256)
            weights = self.weights[rows] / self.weights[rows].sum()
            kernel = GramKernels(self.centre, self.intercept).moments
            mean, square = self.matrix.reduce(kernel, weights, rows=rows)
            if (square.real > (1 + 1e-9) * np.abs(mean) ** 2)[: self.d].all():
                scale: Array = np.sqrt(square.real)
                return scale
        return self.exact_scale

    def gram(
        self,
        weights: Array,
        rows: Array | None = None,
        basis: Array | None = None,
        single: bool = False,
    ) -> Array:
        """Return `B^H diag(weights) B`, with `B = A[rows] @ basis`."""
        size = self.size if basis is None else basis.shape[1]
        gram = np.zeros((size, size), self.centre.dtype)
        if largest := weights.max(initial=0):
            kernel = GramKernels(self.centre, self.intercept, basis, single).weighted
            gram += self.matrix.reduce(kernel, np.sqrt(weights / largest), rows=rows)
            gram *= largest
        return gram

    def real_gram(
        self,
        curvature: Curvature,
        rows: Array | None,
        like: Array,
        basis: Array | None = None,
        single: bool = False,
    ) -> Array:
        """Return the matrix of `B^H curvature B` on `flat_real(like)`, with B as in `gram`."""
        matrix = np.zeros((flat_real(like).size,) * 2)
        if largest := float(curvature.level(like).max(initial=0)):
            kernel = partial(GramKernels(self.centre, self.intercept, basis, single).coupled, like)
            matrix += self.matrix.reduce(kernel, curvature.scaled(1 / largest), rows=rows)
            matrix *= largest
        return matrix

    @lazy
    def full_gram(self) -> Array:
        """`A^H diag(weights) A`."""
        if "known gram" in self.cache:
            return self._completed_gram(*self.cache.pop("known gram"))
        spread = self.rough_scale[: self.d]
        whole = self.uniform and math.isclose(self.weights[0] * self.n, 1)
        if not whole or (np.abs(self.centre) > 4 * spread).any():
            return self.gram(self.weights)
        # Columns that are nearly centred can be multiplied as they lie, and corrected afterwards.
        if not self.intercept:
            return self.matrix.gram() / self.n
        gram, centre = np.eye(self.size, dtype=self.centre.dtype), self.centre
        inner = np.multiply(-self.n * centre.conj()[:, None], centre, out=gram[:-1, :-1])
        inner += self.matrix.gram()
        inner /= self.n
        return gram

    @property
    def gram_at_hand(self) -> bool:
        """Whether `full_gram`, or most of it, has been computed."""
        return "full_gram" in vars(self) or "known gram" in self.cache

    def _completed_gram(self, known: Array, block: Array) -> Array:
        """Return `full_gram`, given its block among the `known` rows of theta."""
        if not len(new := np.delete(np.arange(self.size), known)):
            return block
        columns = self.matrix.columns(new).block(slice(None)) - self.centre[new]
        side = self.weighted_adjoint(columns)
        places = np.zeros(self.size, np.intp)
        places[known] = np.arange(len(known))
        gram = block.take(places, 0).take(places, 1)
        gram[:, new], gram[new] = side, side.conj().T
        return gram

    @lazy
    def leverage(self) -> Array:
        """Each row's squared norm, with every column scaled to count alike."""
        return self.matrix.row_squares(self.scale[: self.d] ** -2.0) + 1

    @lazy
    def affords_gram(self) -> bool:
        """Whether a d x d matrix can be had, and would not dwarf the data."""
        filled = self.matrix.cost >= self.n * self.d / 2
        fits = self.size <= 400 or (filled and self.size <= min(4000, 2 * self.n))
        return self.matrix.has_entries and fits

    @lazy
    def rank(self) -> Rank:
        """How far the columns are from collinear, and what follows if they are."""
        return Rank(weakref.proxy(self))  # a cycle would keep copies of X alive

    def measure_scales(self) -> None:
        """Replace an operator's estimated column scales, which define the least norm."""
        if isinstance(self.matrix, Operator) and min(self.n, self.d) <= 4096:
            squares = self.matrix.measured_squares(self.weights, self.centre)
            vars(self).pop("scale", None)
            scale = np.sqrt(np.append(squares, 1)[: self.size])
            vars(self).update(exact_scale=scale, rough_scale=scale)
