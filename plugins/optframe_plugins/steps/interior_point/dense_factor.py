"""Triangular factors of dense normal equations."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

import optframe as of
from optframe import Array
from optframe_plugins.steps.interior_point import tuning
from optframe_plugins.steps.interior_point.blocks import FAINT, Axes, Stiffness


class Weighted(NamedTuple):
    """One block's share of the normal equations. Each output sees the matrix `columns.T`."""

    columns: Array
    stiffness: Stiffness

    @property
    def outputs(self) -> int:
        return len(self.stiffness.diagonal) // len(self.columns.T)

    def gram(self) -> Array:
        """Return the share as a matrix."""
        columns, (diagonal, axes) = self
        size, roots = len(columns), np.sqrt(diagonal)
        if len(roots) == columns.shape[1]:
            rooted = columns * roots
            gram: Array = rooted @ rooted.T
        else:
            gram = np.zeros((size * self.outputs,) * 2)
            for j, root in enumerate(roots.reshape(self.outputs, -1)):
                rooted, span = columns * root, slice(j * size, (j + 1) * size)
                gram[span, span] = rooted @ rooted.T
        for each in axes:
            lengths = self._lengths(each)
            gram += (lengths.T * each.along) @ lengths
        return gram

    def root(self) -> Array:
        """Return rows whose Gram matrix is `gram`."""
        root = np.sqrt(self.stiffness.diagonal + FAINT**3)
        rows: Array = np.kron(np.eye(self.outputs), self.columns.T) * root[:, None]
        if all(axes.along.min() >= 0 for axes in self.stiffness.axes):
            extra = [np.sqrt(a.along)[:, None] * self._lengths(a) for a in self.stiffness.axes]
            return np.vstack([rows[self.stiffness.diagonal > 0], *extra])
        inverses: list[Axes] = []
        for axes in self.stiffness.axes:
            w = axes.axis / root
            for inverse in inverses:
                w += inverse.apply(w)
            # The square root of `1 + along * w w^T` is `1 + part * w w^T`.
            stretch = np.sqrt((1 + axes.along * np.bincount(axes.groups, w * w)).clip(0))
            part = axes.along / (1 + stretch)
            rows += (part[axes.groups] * w)[:, None] * self._lengths(axes)[axes.groups]
            inverses.append(Axes(-of.ratio(part, stretch), w, axes.groups))
        return rows

    def _lengths(self, axes: Axes) -> Array:
        """Return the matrix that takes a change in the unknowns to its length along each axis."""
        k, rows, count = self.outputs, self.columns.shape[1], len(axes.along)
        places = axes.groups.reshape(k, rows) * k + np.arange(k)[:, None]
        entries = axes.axis.reshape(k, rows).T.ravel(), places.T.ravel(), np.arange(rows + 1) * k
        sums = sparse.csc_array(entries, (count * k, rows))
        return np.asarray(sums @ self.columns.T).reshape(count, -1)


def cholesky(matrix: Array) -> Array | None:
    """Return the upper factor of a matrix, if it is positive definite."""
    try:
        return of.linalg.upper_factor(matrix)
    except np.linalg.LinAlgError:
        return None


def factor_by_cholesky(shares: Sequence[Weighted]) -> Array | None:
    """Return the upper factor of the shares' sum, unless forming that loses its soft directions."""
    matrix = shares[0].gram()
    for share in shares[1:]:
        matrix += share.gram()
    upper = cholesky(matrix)
    sound = upper is not None and upper.diagonal().min() ** 2 > tuning.LEAST_PIVOT * matrix.max()
    return upper if sound else None


def factor_by_qr(shares: Sequence[Weighted]) -> Array:
    """Return the upper factor of the shares' sum, without forming it."""
    rows = [share.root() for share in shares]
    stack = np.vstack([*rows, tuning.DAMPING**0.5 * np.eye(rows[0].shape[1])])
    # Householder's method keeps small rows' digits if the large rows come first.
    return np.asarray(np.linalg.qr(stack[np.argsort(-of.row_dot(stack, stack))], "r"))


def whitening(stack: Array, noise: Array) -> Array:
    """Return rows B such that `stack @ B.T` is orthonormal, less directions of mere `noise`."""
    gram = stack.T @ stack
    if (upper := cholesky(gram)) is not None:
        basis = np.linalg.inv(upper).T
        if (basis**2 @ gram.diagonal()).sum() < tuning.WELL_CONDITIONED:
            return basis
    triangle = np.linalg.qr(stack, "r")
    unit = of.ratio(1, np.linalg.norm(triangle, axis=0))
    _, sizes, axes = np.linalg.svd(triangle * unit, full_matrices=False)
    own = of.ROUNDING * len(stack) ** 0.5  # the factorisation's rounding errors
    seen = sizes > own + np.linalg.norm(axes * noise, axis=1)
    if not seen.any():
        raise np.linalg.LinAlgError("no unknown has any effect")
    return np.asarray(axes[seen] * unit / sizes[seen, None])
