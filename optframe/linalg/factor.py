"""Factorisations of positive semidefinite matrices, blind to the units of each unknown."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from scipy.linalg import get_blas_funcs, get_lapack_funcs

from optframe.linalg.precision import LEAST_JITTER
from optframe.numerics.algebra import Array, per_row, ratio
from optframe.numerics.rounding import EPS

Map = Callable[[Array], Array]

# A jitter that fails grows by this factor. A matrix that needs the most is not semidefinite.
_JITTER_GROWTH, _MOST_JITTER = 100, 1e6
# OpenBLAS factorises a matrix of up to this size on one thread.
_UNTHREADED = 63


@cache
def _routines(dtype: np.dtype[Any]) -> tuple[Any, Any, Any]:
    return *get_lapack_funcs(("potrf", "pocon"), dtype=dtype), get_blas_funcs("trsv", dtype=dtype)


def upper_factor(matrix: Array) -> Array:
    """Return U with `U.T @ U.conj() == matrix`, in the order that BLAS reads in place.

    SciPy has a BLAS thread pool of its own, so it is used only for what runs on one thread.
    """
    if len(matrix) > _UNTHREADED:
        return np.linalg.cholesky(matrix).T
    upper, failed = _routines(matrix.dtype)[0](matrix.T)
    if failed:
        raise np.linalg.LinAlgError("the matrix is not positive definite")
    return upper  # type: ignore[no-any-return]


class Cholesky:
    """The factor of a matrix scaled to a unit diagonal. An unknown with a zero row stays zero."""

    def __init__(self, matrix: Array, jitter: float = 0.0, diagonal: Array | None = None) -> None:
        diagonal = matrix.diagonal().real if diagonal is None else diagonal
        if not math.isfinite(np.add.reduce(diagonal)):
            raise FloatingPointError("the curvature is not finite")
        self.regular = alive = np.minimum.reduce(diagonal) > 0
        """Whether no row is zero."""
        self._unit = (diagonal if alive else np.where(diagonal > 0, diagonal, np.inf)) ** -0.5
        scaled = matrix * self._unit
        scaled *= self._unit[:, None]
        if jitter or not alive:
            scaled.flat[:: len(scaled) + 1] += (diagonal <= 0) + jitter
        _, self._pocon, self._trsv = _routines(scaled.dtype)
        self._upper = upper_factor(scaled)

    @classmethod
    def jittered(cls, matrix: Array, jitter: float, diagonal: Array | None = None) -> "Cholesky":
        """Factorise a matrix that may be singular, raising `jitter` until that works."""
        while jitter < _MOST_JITTER:
            try:
                return cls(matrix, jitter, diagonal)
            except np.linalg.LinAlgError:
                jitter *= _JITTER_GROWTH
        raise FloatingPointError("the curvature is not positive semidefinite")

    @classmethod
    def attempt(
        cls, matrix: Array, worst: float, diagonal: Array | None = None
    ) -> "Cholesky | None":
        """Factorise a matrix unless its condition number exceeds `worst`."""
        try:
            factor = cls(matrix, 0.0, diagonal)
        except np.linalg.LinAlgError:
            return None
        return factor if factor.condition <= worst else None

    @property
    def condition(self) -> float:
        """An estimate of the norm of the scaled matrix's inverse."""
        reciprocal, _ = self._pocon(self._upper, 1.0)
        return 1 / float(reciprocal) if reciprocal > 0 else np.inf

    def lower(self) -> Array:
        """Return L, with `L L^H` the matrix."""
        return np.asarray(self._upper.T * ratio(1, self._unit)[:, None])

    def forward(self, rhs: Array) -> Array:
        """Return `L^-1 rhs`."""
        return self._triangular(rhs * per_row(self._unit, rhs), 1)

    def backward(self, rhs: Array) -> Array:
        """Return `L^-H rhs`."""
        solved: Array = self._triangular(rhs.conj(), 0).conj() * per_row(self._unit, rhs)
        return solved

    def solve(self, rhs: Array) -> Array:
        """Return the matrix's inverse times `rhs`."""
        if rhs.ndim == 1 and rhs.dtype == self._upper.dtype == np.float64:
            halfway = self._trsv(self._upper, rhs * self._unit, trans=1)
            solved: Array = self._trsv(self._upper, halfway) * self._unit
            return solved
        return self.backward(self.forward(rhs))

    def _triangular(self, rhs: Array, transpose: int) -> Array:
        if rhs.ndim == 2 and rhs.shape[1] > len(rhs):
            return np.asarray(self._triangular(np.eye(len(rhs)), transpose) @ rhs)  # fewer solves
        if rhs.ndim == 2:
            return np.stack([self._triangular(column, transpose) for column in rhs.T], axis=1)
        solved: Array
        if rhs.dtype.kind == "c" and self._upper.dtype.kind != "c":
            solved = self._triangular(np.stack([rhs.real, rhs.imag], axis=1), transpose) @ [1, 1j]
        else:
            solved = self._trsv(self._upper, rhs, trans=transpose)
        return solved


@dataclass(frozen=True, eq=False)
class Whitening:
    """A basis in which a Gram matrix is the identity, and the null space that it leaves out."""

    basis: Array
    null: Array
    """Orthonormal after dividing each unknown by `unit`."""
    unit: Array
    condition: float

    def solve(self, rhs: Array) -> Array:
        """Return the matrix's inverse on the rest of the space, times `rhs`."""
        solved: Array = self.basis @ (self.basis.conj().T @ rhs)
        return solved

    def project(self, theta: Array) -> Array:
        """Remove the part of `theta` in the null space, which leaves the least scaled norm."""
        return least_scaled_norm(self.null, self.unit, theta)


def least_scaled_norm(null: Array, unit: Array, theta: Array) -> Array:
    """Remove the part of `theta / unit` that lies in the span of the orthonormal `null`."""
    unit = per_row(unit, theta)
    scaled = ratio(theta, unit)
    projected: Array = (scaled - null @ (null.conj().T @ scaled)) * unit
    return projected


def whiten(
    gram: Array, gram_in: Map, noise: Array | None, diagonal: Array | None = None
) -> Whitening:
    """Decide the rank as accurately as an SVD would, from two Gram matrices.

    A Gram matrix squares the condition number, so its small eigenvalues are noise. But they give a
    basis in which the rows are well conditioned, and `gram_in(basis)` recomputes it there. `noise`
    is each column's rounding error, relative to its size; a direction that is no larger is null.
    Without it none is, and a direction too faint to measure gets the least size that could be.
    The columns' squared sizes are `diagonal`, if they are not the matrix's own.

    The two passes are those of SVQB (Stathopoulos and Wu, SIAM J. Sci. Comput. 23, 2002).
    """
    unit = ratio(1, np.sqrt(gram.diagonal().real if diagonal is None else diagonal))
    values, vectors = np.linalg.eigh(gram * unit * unit[:, None])
    scaled = vectors / np.sqrt(np.maximum(values, EPS * max(values[-1], 1)))
    values, vectors = np.linalg.eigh(gram_in(scaled * unit[:, None]))
    scaled = scaled @ vectors
    faintest = LEAST_JITTER * len(values) * values[-1]
    if noise is None:
        values, kept = np.maximum(values, faintest), np.full(len(values), faintest > 0)
    else:
        kept = values > np.maximum(np.linalg.norm(scaled * noise[:, None], axis=0) ** 2, faintest)
    null = np.linalg.qr(scaled[:, ~kept])[0]
    scaled = scaled[:, kept] / np.sqrt(values[kept])
    scaled -= null @ (null.conj().T @ scaled)
    condition = float((np.abs(scaled) ** 2).sum())
    return Whitening(scaled * unit[:, None], null, unit, condition)


def diagonal_inverse(diagonal: Array) -> Map:
    """Return the inverse of a diagonal matrix. An unknown with a zero entry stays zero."""
    inverse = ratio(1, diagonal)
    return lambda V: V * per_row(inverse, V)


def block_jacobi(rest: Map, places: Array, block: Map) -> Map:
    """Return a diagonal inverse, with the inverse of a block in its stead in some places."""

    def solve(V: Array) -> Array:
        solved = rest(V)
        solved[places] = block(V[places])
        return solved

    return solve


def sparse_lu(matrix: Any, **options: int) -> Map:
    """Return the inverse of a sparse positive definite matrix, in a minimum degree order."""
    from scipy.sparse.linalg import splu  # it is slow to import, and seldom needed

    factor = splu(
        matrix.tocsc(),
        "MMD_AT_PLUS_A",
        diag_pivot_thresh=0,
        options={"SymmetricMode": True},
        **options,
    )
    solve = partial(factor.solve, trans="H")  # the same matrix, by a faster kernel
    if matrix.dtype.kind == "c":
        return solve
    return lambda V: solve(V.real) + 1j * solve(V.imag) if V.dtype.kind == "c" else solve(V)
