"""Factorisations of positive semidefinite matrices, blind to the units of each unknown."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy.linalg import get_blas_funcs, get_lapack_funcs

from optframe.numerics.algebra import Array, per_row, ratio
from optframe.numerics.lazy import lazy
from optframe.numerics.rounding import EPS

# OpenBLAS factorises a matrix of up to this size on one thread.
_UNTHREADED = 63


@cache
def _routines(dtype: np.dtype[Any]) -> tuple[Any, Any, Any]:
    return *get_lapack_funcs(("potrf", "pocon"), dtype=dtype), get_blas_funcs("trsv", dtype=dtype)


class Cholesky:
    """The factor of a matrix scaled to a unit diagonal. An unknown with a zero row stays zero.

    SciPy has a BLAS thread pool of its own, so it is used only for what runs on one thread.
    """

    def __init__(self, matrix: Array, jitter: float = 0.0, diagonal: Array | None = None) -> None:
        diagonal = matrix.diagonal().real if diagonal is None else diagonal
        if not math.isfinite(diagonal.sum()):
            raise FloatingPointError("the curvature is not finite")
        alive = diagonal.min() > 0
        self._unit = (diagonal if alive else np.where(diagonal > 0, diagonal, np.inf)) ** -0.5
        scaled = matrix * self._unit
        scaled *= self._unit[:, None]
        if jitter or not alive:
            scaled.flat[:: len(scaled) + 1] += (diagonal <= 0) + jitter
        self._potrf, self._pocon, self._trsv = _routines(scaled.dtype)
        # The transpose of a C-ordered factor is an upper triangle that BLAS reads in place.
        if len(scaled) > _UNTHREADED:
            self._upper = np.linalg.cholesky(scaled).T
            return
        self._upper, failed = self._potrf(scaled.T, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("the matrix is not positive definite")

    @classmethod
    def jittered(cls, matrix: Array, jitter: float, diagonal: Array | None = None) -> "Cholesky":
        """Factorise a matrix that may be singular, raising `jitter` until that works."""
        while jitter < 1e6:
            try:
                return cls(matrix, jitter, diagonal)
            except np.linalg.LinAlgError:
                jitter *= 100
        raise FloatingPointError("the curvature is not positive semidefinite")

    @classmethod
    def attempt(cls, matrix: Array, worst: float) -> "Cholesky | None":
        """Factorise a matrix unless its condition number exceeds `worst`."""
        try:
            factor = cls(matrix)
        except np.linalg.LinAlgError:
            return None
        return factor if factor.condition <= worst else None

    @lazy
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

    def project(self, theta: Array) -> Array:
        """Remove the part of `theta` in the null space, which leaves the least scaled norm."""
        unit = per_row(self.unit, theta)
        scaled = ratio(theta, unit)
        projected: Array = (scaled - self.null @ (self.null.conj().T @ scaled)) * unit
        return projected


def whiten(gram: Array, gram_in: Callable[[Array], Array], noise: Array | None) -> Whitening:
    """Decide the rank as accurately as an SVD would, from two Gram matrices.

    A Gram matrix squares the condition number, so its small eigenvalues are noise. But they give a
    basis in which the rows are well conditioned, and `gram_in(basis)` recomputes it there. `noise`
    is each column's rounding error, relative to its size; a direction that is no larger is null.
    Without it none is, and a direction too faint to measure gets the least size that could be.
    """
    unit = ratio(1, np.sqrt(gram.diagonal().real))
    values, vectors = np.linalg.eigh(gram * unit * unit[:, None])
    scaled = vectors / np.sqrt(np.maximum(values, EPS * max(values[-1], 1)))
    values, vectors = np.linalg.eigh(gram_in(scaled * unit[:, None]))
    scaled = scaled @ vectors
    faintest = 4 * len(values) * EPS * values[-1]
    if noise is None:
        values, kept = np.maximum(values, faintest), np.full(len(values), faintest > 0)
    else:
        kept = values > np.maximum(np.linalg.norm(scaled * noise[:, None], axis=0) ** 2, faintest)
    null = np.linalg.qr(scaled[:, ~kept])[0]
    scaled = scaled[:, kept] / np.sqrt(values[kept])
    scaled -= null @ (null.conj().T @ scaled)
    condition = float((np.abs(scaled) ** 2).sum())
    return Whitening(scaled * unit[:, None], null, unit, condition)
