"""Gram matrices of dense blocks, and the real forms of Hermitian ones."""

from dataclasses import dataclass

import numpy as np

from optframe._algebra import Array
from optframe.linalg._matrix import block_rows


def hermitian_gram(Z: Array) -> Array:
    """Return `Z^H Z` through the real symmetric kernel, which costs half a general product."""
    gram: Array
    if Z.dtype.kind != "c":
        gram = Z.T @ Z
        return gram
    parts = np.ascontiguousarray(Z).view(Z.real.dtype)
    S = parts.T @ parts
    gram = S[::2, ::2] + S[1::2, 1::2] + 1j * (S[::2, 1::2] - S[1::2, ::2])
    return gram


def real_form(blocks: Array, like: Array) -> Array:
    """Return the matrix on `flat_real(like)` that applies `blocks[k]`, or `blocks`, to column k."""
    m, k, parts = len(like), like.size // len(like), 2 if like.dtype.kind == "c" else 1
    real = np.zeros((m, k, parts, m, k, parts))
    for column, block in enumerate(np.broadcast_to(blocks, (k, m, m))):
        for part in range(parts):
            real[:, column, part, :, column, part] = block.real
        if block.dtype.kind == "c":
            real[:, column, 1, :, column, 0] = block.imag
            real[:, column, 0, :, column, 1] = -block.imag
    return real.reshape(m * k * parts, -1)


@dataclass(frozen=True, eq=False)
class GramKernels:
    """What `Matrix.reduce` sums: Gram matrices of `[block - centre, 1] @ basis`."""

    centre: Array
    intercept: bool
    basis: Array | None = None

    def rows(self, block: Array) -> Array:
        """Return a new array of the design's rows."""
        n, d = block.shape
        Z = np.empty((n, d + self.intercept), block.dtype)
        np.subtract(block, self.centre, out=Z[:, :d])
        Z[:, d:] = 1
        return Z if self.basis is None else Z @ self.basis

    def weighted(self, block: Array, roots: Array) -> Array:
        """Return the Gram matrix for row weights `roots^2`; a stack of them if `roots` is 2-D."""
        Z = self.rows(block)
        if roots.ndim == 2:
            return np.array([hermitian_gram(Z * column[:, None]) for column in roots.T])
        Z *= roots[:, None]
        return hermitian_gram(Z)

    def rank_one(self, block: Array, along: Array, axis: Array) -> Array:
        """Return the real matrix of `V -> sum_i along_i (Re inner(z_i V, axis_i))^2`."""
        Z, axis = self.rows(block).conj(), axis.reshape(len(axis), -1)
        m, k, parts = Z.shape[1], axis.shape[1], 2 if axis.dtype.kind == "c" else 1
        axis = axis * np.sqrt(np.abs(along))[:, None]
        total, size = np.zeros((m * k * parts,) * 2), block_rows(m * k * parts)
        for sign in (1, -1):
            chosen = np.flatnonzero(sign * along > 0)
            for first in range(0, len(chosen), size):
                some = chosen[first : first + size]
                # Features run innermost, where NumPy is fast; the result is reordered below.
                outer = np.multiply(axis[some, :, None], Z[some, None, :], order="C")
                outer = outer.reshape(len(some), -1).view(np.float64)
                total += sign * (outer.T @ outer)
        return total.reshape((k, m, parts) * 2).transpose(1, 0, 2, 4, 3, 5).reshape(total.shape)
