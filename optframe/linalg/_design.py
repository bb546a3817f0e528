"""The design: X with centred columns, a column of ones, and row weights."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from optframe._algebra import EPS, Array, per_row, ratio, spread_rows
from optframe._curvature import Curvature
from optframe._lazy import lazy
from optframe.linalg._dense import adjoint_times
from optframe.linalg._factor import Cholesky, Whitening, whiten
from optframe.linalg._gram import GramKernels, real_form
from optframe.linalg._matrix import SMALL_ENTRIES, Matrix, double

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
        mean = matrix.adjoint(weights).conj()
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
        return cls(matrix, weights, True, matrix.adjoint(weights).conj(), shift)

    def columns(self, features: Array) -> "Design":
        """Return the design of some features, with the same intercept."""
        if len(features) == self.d:
            return self
        matrix, centre = self.matrix.columns(features), self.centre[features]
        design = Design(matrix, self.weights, self.intercept, centre, self.shift[features])
        for name in {"scale", "rough_scale", "exact_scale"} & vars(self).keys():
            vars(design)[name] = vars(self)[name][self.parameters(features)]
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
        return bool(self.weights.min() == self.weights.max())

    def apply(self, theta: Array) -> Array:
        """Return `A @ theta`."""
        W = theta[: self.d]
        if W.any():
            p = self.matrix.apply(W)
        else:
            p = np.zeros((self.n, *theta.shape[1:]), np.result_type(theta, self.centre))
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
            return self.adjoint(U) / self.n
        return self.adjoint(U * per_row(self.weights, U))

    def precise_apply(self, theta: Array) -> Array:
        """Return `A @ theta` in the platform's extended precision. It is some 30 times slower."""
        theta = theta.astype(np.result_type(theta, np.longdouble))
        W = theta[: self.d]
        p = np.concatenate([self.matrix.block(span) @ W for span in self.matrix.spans(self.n)])
        return p + (theta[-1] - self.centre @ W) if self.intercept else p

    def precise_weighted_adjoint(self, U: Array) -> Array:
        """Return `weighted_adjoint(U)`, summed in extended precision."""
        weighted = U * per_row(self.weights.astype(np.longdouble), U)
        G = self.matrix.reduce(adjoint_times, weighted)
        return self._with_intercept(G, weighted.sum(axis=0, keepdims=True)).astype(U.dtype)

    def mean(self, values: Array) -> float:
        """Return the weighted mean of one number per row."""
        return float(values.sum() / self.n if self.uniform else (self.weights * values).sum())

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
        typical = np.median(scale[alive]) if alive.any() else 1
        return scale if alive.all() else np.where(alive, scale, typical)

    @lazy
    def rough_scale(self) -> Array:
        """`exact_scale`, or an estimate from a sample of rows if that sees every column vary."""
        if self.n > 1024 and self.matrix.in_memory and self.matrix.as_sparse() is None:
            rows = spread_rows(self.n, 256)
            weights = self.weights[rows] / self.weights[rows].sum()
            mean = self.matrix.reduce(lambda block, w: w @ block, weights, rows=rows)
            spread = np.sqrt(self.matrix.column_squares(weights, mean, rows))
            if (spread > 1e-12 * np.abs(mean)).all():
                scale = np.hypot(spread, np.abs(mean - self.centre))
                return np.append(scale, 1) if self.intercept else scale
        return self.exact_scale

    def gram(self, weights: Array, rows: Array | None = None, basis: Array | None = None) -> Array:
        """Return `B^H diag(weights) B` with `B = A[rows] @ basis`; a stack for 2-D weights."""
        kernels = GramKernels(self.centre, self.intercept, basis)
        size = self.size if basis is None else basis.shape[1]
        empty = np.zeros((*weights.shape[1:], size, size), self.centre.dtype)
        gram: Array = empty + self.matrix.reduce(kernels.weighted, np.sqrt(weights), rows=rows)
        return gram

    def real_gram(
        self, curvature: Curvature, rows: Array | None, like: Array, basis: Array | None = None
    ) -> Array:
        """Return the matrix of `B^H curvature B` on `flat_real(like)`, with B as in `gram`."""
        kernels = GramKernels(self.centre, self.intercept, basis)
        matrix = real_form(self.gram(curvature.diagonal, rows, basis), like)
        for along, axis in curvature.axes:
            axis = axis.astype(like.dtype, copy=False)
            matrix += self.matrix.reduce(kernels.rank_one, along, axis, rows=rows)
        return matrix

    @lazy
    def full_gram(self) -> Array:
        """`A^H diag(weights) A`."""
        return self.gram(self.weights)

    @property
    def affords_gram(self) -> bool:
        """Whether a d x d matrix can be had, and would not dwarf the data."""
        fits = self.size <= 400 or (self.size <= 4000 and self.size**2 <= 2 * self.matrix.cost)
        return self.matrix.has_entries and fits

    @lazy
    def noise(self) -> Array:
        """The rounding error of each column of A, relative to its size."""
        single = self.matrix.dtype in (np.float32, np.complex64)
        rounding = float(np.finfo(np.float32).eps) if single else 16 * EPS
        off_centre = ratio(np.append(np.abs(self.origin), 0)[: self.size], self.scale)
        noise: Array = np.minimum(rounding * (1 + off_centre), 1e-5)
        return noise

    @lazy
    def well_conditioned(self) -> bool:
        """Whether the scaled columns are far from collinear, judged on a sample if possible."""
        rows = spread_rows(self.n, 4 * self.size + 100)
        sample = self.gram(self.weights[rows], rows)
        seen = ((sample.diagonal() != 0) | (self.rough_scale == 0)).all()
        if seen and Cholesky.attempt(sample, 1e7):
            return True
        return len(rows) < self.n and Cholesky.attempt(self.full_gram, 1e7) is not None

    @lazy
    def row_space(self) -> tuple[int, Callable[[Array], Array]] | None:
        """The rank of X and the projection to least scaled norm; None if X is too large to tell."""
        if self.affords_gram:
            if self.well_conditioned:
                alive = self.rough_scale > 0
                return int(alive[: self.d].sum()), lambda theta: theta * per_row(alive, theta)
            gram_in = partial(self.gram, self.weights, None)
            whitening: Whitening = whiten(self.full_gram, gram_in, self.noise)
            return whitening.basis.shape[1] - self.intercept, whitening.project
        if not self.matrix.in_memory or self.n * self.d > 8 * SMALL_ENTRIES or self.n > self.d:
            return None
        unit = ratio(1, self.exact_scale)
        _, values, vectors = np.linalg.svd(self.block(np.arange(self.n)) * unit, False)
        basis = vectors[values > values[0] * max(self.noise.min(), self.n * EPS)]

        def project(theta: Array) -> Array:
            scaled = basis @ (theta * per_row(self.exact_scale, theta))
            projected: Array = (basis.conj().T @ scaled) * per_row(unit, theta)
            return projected

        return len(basis) - self.intercept, project
