"""Gram matrices of dense blocks, and the real forms of Hermitian ones."""

import math
from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement
from typing import Literal

import numpy as np

from optframe.linalg import tuning
from optframe.numerics.algebra import Array
from optframe.numerics.curvature import BlockCurvature, Curvature
from optframe.storage.matrix import block_rows, hermitian_gram


def real_matrix(blocks: Array, like: Array) -> Array:
    """Return the matrix on `flat_real(like)` that applies `blocks[k]`, or `blocks`, to column k."""
    (m, n), k = blocks.shape[-2:], math.prod(like.shape[1:])
    parts = 2 if like.dtype.kind == "c" else 1
    real = np.zeros((m, k, parts, n, k, parts))
    for column, block in enumerate(np.broadcast_to(blocks, (k, m, n))):
        for part in range(parts):
            real[:, column, part, :, column, part] = block.real
        if block.dtype.kind == "c":
            real[:, column, 1, :, column, 0] = block.imag
            real[:, column, 0, :, column, 1] = -block.imag
    return real.reshape(m * k * parts, n * k * parts)


@dataclass(frozen=True, eq=False)
class GramKernels:
    """What `Matrix.reduce` sums: Gram matrices of `[block - centre, 1] @ basis`."""

    centre: Array
    intercept: bool
    basis: Array | None = None
    single: bool = False
    """Whether to multiply in single precision, which is twice as fast."""

    def _typed(self, dtype: np.dtype[np.generic]) -> np.dtype[np.generic]:
        return np.dtype("F" if dtype.kind == "c" else "f") if self.single else dtype

    def rows(self, block: Array) -> Array:
        """Return a new array of the design's rows."""
        n, d = block.shape
        order: Literal["C", "F"] = "C" if block.strides[0] >= block.strides[1] else "F"
        Z = np.empty((n, d + self.intercept), self._typed(block.dtype), order)
        np.subtract(block, self.centre, out=Z[:, :d], casting="same_kind")
        Z[:, d:] = 1
        return Z if self.basis is None else Z @ self.basis

    def spread(self, block: Array, weights: Array) -> Array:
        """Return each column's weighted sum of squares, and its count of rows on one side.

        Those rows are above the mean, or without an intercept, are not zero.
        """
        Z = self.rows(block)
        side = Z.real + Z.imag > 0 if self.intercept else Z != 0
        return np.array([weights @ np.abs(Z) ** 2, side.sum(axis=0)])

    def weighted(self, block: Array, roots: Array) -> Array:
        """Return the Gram matrix for the row weights `roots^2`."""
        Z = self.rows(block)
        Z *= roots.astype(Z.real.dtype, copy=False)[:, None]
        return hermitian_gram(Z)

    def by_output(self, block: Array, roots: Array) -> Array:
        """Return a Gram matrix for each column of `roots^2`."""
        Z = self.rows(block)
        return np.array([hermitian_gram(Z * root[:, None]) for root in roots.T])

    def coupled(self, like: Array, block: Array, curvature: Curvature) -> Array:
        """Return the matrix of `Z^H curvature Z` on `flat_real(like)`."""
        Z = self.rows(block)
        if isinstance(curvature, BlockCurvature):
            return _of_blocks(Z.astype(self._typed(like.dtype), copy=False), curvature.blocks)
        if like.dtype.kind != "c" and like.ndim == 2 and _pairs_pay(*like.shape):
            return _by_pairs(Z, curvature, like.shape[1])
        roots = np.sqrt(curvature.diagonal).astype(Z.real.dtype).reshape(len(Z), -1)
        total = real_matrix(np.array([hermitian_gram(Z * root[:, None]) for root in roots.T]), like)
        np.conjugate(Z, out=Z)
        for along, axis in curvature.axes:
            axis = axis.reshape(len(Z), -1) * np.sqrt(np.abs(along))[:, None]
            _add_rank_one(total, Z, np.sign(along), axis.astype(self._typed(like.dtype)))
        return total


def _pairs_pay(features: int, outputs: int) -> bool:
    return max(features, outputs) <= tuning.PAIRED and features <= tuning.PAIRED_EACH * outputs


def _by_pairs(Z: Array, curvature: Curvature, k: int) -> Array:
    """Return the real matrix of `Z' curvature Z` from a product of pairs, which halves the work.

    Its entry `(i, a), (j, b)` sums `z_i z_j c_ab`, and that is symmetric in each pair.
    """
    i, j, features = _pairs(Z.shape[1])
    a, b, outputs = _pairs(k)
    sums = np.zeros((len(i), len(a)))
    size = block_rows(max(len(i), len(a)))
    for first in range(0, len(Z), size):
        span = slice(first, first + size)
        columns, some = np.ascontiguousarray(Z[span].T), curvature[span]
        bends = np.zeros((len(a), columns.shape[1]), Z.dtype)
        bends[outputs.diagonal()] = some.diagonal.T
        for along, axis in some.axes:
            axis = axis.T.astype(Z.dtype, "C")
            bends += (axis * along.astype(Z.dtype))[a] * axis[b]
        sums += (columns[i] * columns[j]) @ bends.T
    matrix: Array = sums[features].take(outputs, axis=2).transpose(0, 2, 1, 3)
    return matrix.reshape(len(features) * k, -1)


@cache
def _pairs(size: int) -> tuple[Array, Array, Array]:
    """Return the indices of a triangle, and each entry's place in it."""
    first, second = np.triu_indices(size)
    places = np.empty((size, size), np.intp)
    places[first, second] = places[second, first] = np.arange(len(first))
    return first, second, places


def _of_blocks(Z: Array, blocks: Array) -> Array:
    """Return the real matrix of `Z^H blocks Z`, one product for each pair of real coordinates."""
    # These map the real form of a column of theta to the real and imaginary parts of Z theta.
    turned = [Z] if Z.dtype.kind != "c" else [Z.conj(), 1j * Z.conj()]
    maps = [np.ascontiguousarray(part).view(Z.real.dtype) for part in turned]
    m, parts = Z.shape[1], len(maps)
    blocks = blocks.astype(Z.real.dtype)
    total = np.zeros((m, len(blocks) // parts, parts) * 2)
    for a, b in combinations_with_replacement(range(len(blocks)), 2):
        product = maps[a % parts].T @ (maps[b % parts] * blocks[a, b][:, None])
        copies = 2 if a == b else 1  # adding the transpose doubles the diagonal blocks
        total[:, a // parts, :, :, b // parts] += product.reshape(m, parts, m, parts) / copies
    half = total.reshape(m * len(blocks), -1)
    symmetric: Array = half + half.T
    return symmetric


def _add_rank_one(total: Array, Z: Array, signs: Array, axis: Array) -> None:
    """Add the real matrix of `V -> sum_i signs_i (Re inner(conj(z_i) V, axis_i))^2` in place."""
    m, k, parts = Z.shape[1], axis.shape[1], 2 if axis.dtype.kind == "c" else 1
    # Features run innermost, where NumPy is fast, so the total is viewed in that order.
    view, size = (
        total.reshape((m, k, parts) * 2).transpose(1, 0, 2, 4, 3, 5),
        block_rows(len(total)),
    )
    for sign, accumulate in (1, np.add), (-1, np.subtract):
        chosen = np.flatnonzero(signs == sign)
        for first in range(0, len(chosen), size):
            some = chosen[first : first + size]
            outer = np.multiply(axis[some, :, None], Z[some, None, :], order="C")
            outer = outer.reshape(len(some), -1).view(axis.real.dtype)
            accumulate(view, (outer.T @ outer).reshape(view.shape), out=view)
