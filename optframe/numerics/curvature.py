"""Second derivatives, as symmetric real-linear maps.

A function of a modulus is not holomorphic: it bends by one amount along the residual and by another
across it. So curvature is a map on arrays rather than an array of numbers.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from optframe.numerics.algebra import (
    Array,
    flat_real,
    from_real,
    per_row,
    ratio,
    real_entries,
    row_dot,
    row_sum,
)
from optframe.numerics.rounding import EPS

# Differences of a gradient that agree to these shares are taken as equal: over rows, and over the
# two directions of one row. Either only lets a cheaper Gram matrix serve.
_EVEN_ROWS, _EVEN_DIRECTIONS = 1e-4, 1e-5
# A central difference over this share of the point loses half the digits, and rarely meets a kink.
_CENTRAL_STEP = 8 * EPS**0.5


class SecondDerivative(ABC):
    """The second derivative of a real function of an array."""

    @abstractmethod
    def apply(self, v: Array) -> Array:
        """Return the change in the gradient along `v`."""

    @abstractmethod
    def level(self, like: Array) -> Array:
        """Return each row's mean diagonal entry, for arrays shaped and typed as `like`."""

    @property
    def isotropic(self) -> bool:
        """Whether one Hermitian matrix acts on every column."""
        return False

    def real_matrix(self, like: Array) -> Array:
        """Return the matrix that acts on `flat_real(v)`."""
        units = np.eye(flat_real(like).size)
        matrix = np.array([flat_real(self.apply(from_real(unit, like))) for unit in units])
        symmetric: Array = (matrix + matrix.T) / 2
        return symmetric


def _real_width(like: Array) -> int:
    return (like.shape[1] if like.ndim == 2 else 1) * (2 if like.dtype.kind == "c" else 1)


@dataclass(frozen=True, eq=False)
class Curvature(SecondDerivative):
    """Row by row, `v -> diagonal * v + sum of along * axis * Re inner(v, axis)`.

    `diagonal` has one real number per row or per entry. `axes` holds pairs `(along, axis)`, with
    one real `along` per row and `axis` shaped like the predictions.
    """

    diagonal: Array
    axes: tuple[tuple[Array, Array], ...] = ()
    ignores_shift: bool = False
    """Whether it is that of a loss which a shift of all outputs does not change."""

    def apply(self, v: Array) -> Array:
        change: Array = per_row(self.diagonal, v) * v
        for along, axis in self.axes:
            change = change + per_row(along * row_dot(v, axis), v) * axis
        return change

    def level(self, like: Array) -> Array:
        level = (
            self.diagonal
            if self.diagonal.ndim == 1
            else row_sum(self.diagonal) / self.diagonal.shape[1]
        )
        for along, axis in self.axes:
            level = level + along * row_dot(axis, axis) / _real_width(axis)
        return np.maximum(level, 0) if self.axes else level

    @property
    def isotropic(self) -> bool:
        return not self.axes and self.diagonal.ndim == 1

    def real_matrix(self, like: Array) -> Array:
        if self.axes:
            return super().real_matrix(like)
        return np.diag(real_entries(self.diagonal, like))

    def __getitem__(self, rows: Array | slice) -> "Curvature":
        """Return the curvature of some rows."""
        axes = tuple((along[rows], axis[rows]) for along, axis in self.axes)
        return Curvature(self.diagonal[rows], axes, self.ignores_shift)

    def scaled(self, factor: Array | float) -> "Curvature":
        """Multiply by a number, or by one number per row."""
        axes = tuple((along * factor, axis) for along, axis in self.axes)
        return Curvature(self.diagonal * per_row(factor, self.diagonal), axes, self.ignores_shift)

    def lifted(self, amount: Array | float) -> "Curvature":
        """Add a number, or one number per row, in every direction."""
        return Curvature(
            self.diagonal + per_row(amount, self.diagonal), self.axes, self.ignores_shift
        )

    def absolute(self, like: Array) -> "Curvature":
        """Return a positive semidefinite curvature of like size, for a loss that is not convex."""
        if not self.axes and not isinstance(self, BlockCurvature):
            return Curvature(np.abs(self.diagonal))
        if len(self.axes) == 1 and self.diagonal.ndim == 1:
            (along, axis), across = self.axes[0], np.abs(self.diagonal)
            length = row_dot(axis, axis)
            radial = np.abs(self.diagonal + along * length)
            return Curvature(across, ((ratio(radial - across, length), axis),))
        blocks = BlockCurvature.of(self.apply, like).blocks
        values, vectors = np.linalg.eigh(np.nan_to_num(blocks).transpose(2, 0, 1))
        flipped = np.einsum("nia,na,nja->ijn", vectors, np.abs(values), vectors)
        return BlockCurvature(np.zeros(len(like)), blocks=flipped)

    @staticmethod
    def measured(change: Callable[[Array], Array], like: Array) -> "Curvature":
        """Tabulate a symmetric row-wise linear map."""
        if _real_width(like) == 1:
            bend = np.abs(change(np.ones_like(like))).reshape(len(like))
            # A parabola's differences vary only by rounding, and equal rows share a Gram matrix.
            even = np.ptp(bend) < _EVEN_ROWS * bend[0]
            return Curvature(np.full_like(bend, bend[0]) if even else bend)
        table = BlockCurvature.of(change, like)
        return table if like.ndim == 2 else table.on_axes()


@dataclass(frozen=True, eq=False)
class BlockCurvature(Curvature):
    """A curvature of no special form: a matrix for each row, on that row's real form."""

    blocks: Array = field(kw_only=True)
    """Shaped (width, width, n)."""

    @classmethod
    def of(cls, change: Callable[[Array], Array], like: Array) -> "BlockCurvature":
        """Tabulate a symmetric row-wise linear map."""
        units = np.eye(_real_width(like)).view(like.dtype).reshape(-1, 1, *like.shape[1:])
        blocks = np.array([_real_columns(change(np.zeros_like(like) + unit)) for unit in units])
        return cls(np.zeros(len(like)), blocks=(blocks + blocks.transpose(1, 0, 2)) / 2)

    def on_axes(self) -> Curvature:
        """Return a complex scalar's curvature by its eigenvalues, taken positive."""
        (a, b), (_, c) = self.blocks
        mean, tilt = (a + c) / 2, (a - c) / 2 + 1j * b
        radius = np.abs(tilt)
        low, high = np.abs(mean - radius), np.abs(mean + radius)
        # The axis is at half the tilt's angle. Of two ways to bisect it, one does not cancel.
        axis = np.where(a >= c, radius + tilt, 1j * (radius - tilt))
        axis *= 1 / (np.abs(axis) + (radius == 0))
        uneven = np.abs(high - low) > _EVEN_DIRECTIONS * high
        return Curvature(low, (((high - low) * uneven, axis),))

    def apply(self, v: Array) -> Array:
        return from_real(np.einsum("ijn,jn->ni", self.blocks, _real_columns(v)), v)

    def level(self, like: Array) -> Array:
        # The root mean square eigenvalue, which differences across a kink cannot cancel.
        level: Array = np.sqrt(np.einsum("ijn,ijn->n", self.blocks, self.blocks) / len(self.blocks))
        return level

    @property
    def isotropic(self) -> bool:
        return False

    def __getitem__(self, rows: Array | slice) -> Curvature:
        return BlockCurvature(self.diagonal[rows], blocks=self.blocks[..., rows])

    def scaled(self, factor: Array | float) -> Curvature:
        return BlockCurvature(self.diagonal, blocks=self.blocks * factor)

    def lifted(self, amount: Array | float) -> Curvature:
        return replace(self, blocks=self.blocks + amount * np.eye(len(self.blocks))[..., None])


def _real_columns(a: Array) -> Array:
    """Return each real coordinate of the rows, as (width, n)."""
    return (flat_real(a) if a.dtype.kind == "c" else a).reshape(len(a), -1).T


@dataclass(frozen=True, eq=False)
class GroupCurvature(SecondDerivative):
    """A penalty's curvature: `across` on each entry, less its part along each group's `axis`.

    A norm bends only across its own direction. `across` is shaped like W, constant within a group
    and infinite on a kink. `groups` numbers each entry's group, and `axis` has unit norm within a
    group, or is zero. Without `groups`, the curvature is `across` in every direction.
    """

    across: Array
    groups: Array | None = None
    axis: Array | None = None

    @property
    def pinned(self) -> Array:
        """The entries that sit on a kink."""
        pinned: Array = np.isinf(self.across)
        return pinned

    def softened(self, width: Any) -> "GroupCurvature":
        """Return the curvature of the Moreau envelope, given this one at the proximal point."""
        across = ratio(1, ratio(1, self.across, np.inf) + per_row(width, self.across))
        return GroupCurvature(across, self.groups, self.axis)

    def on_face(self) -> "GroupCurvature":
        """Return the curvature among the entries that are not pinned."""
        return GroupCurvature(np.where(self.pinned, 0, self.across), self.groups, self.axis)

    def apply(self, v: Array) -> Array:
        if self.groups is not None and self.axis is not None:
            along = np.bincount(self.groups.ravel(), (v * self.axis.conj()).real.ravel())
            v = v - along[self.groups] * self.axis
        change: Array = self.across * v
        return change

    def level(self, like: Array) -> Array:
        level = self.across
        if self.axis is not None:
            level = level * (1 - np.abs(self.axis) ** 2 / (2 if like.dtype.kind == "c" else 1))
        return np.maximum(level if level.ndim == 1 else level.mean(axis=1), 0)

    @property
    def isotropic(self) -> bool:
        return self.axis is None and self.across.size == len(self.across)

    def real_matrix(self, like: Array) -> Array:
        across = real_entries(self.across, like)
        matrix = np.diag(across)
        if self.groups is not None and self.axis is not None:
            groups, axis = real_entries(self.groups, like), flat_real(self.axis)
            matrix -= np.outer(across * axis, axis) * (groups[:, None] == groups)
        return matrix


@dataclass(frozen=True, eq=False)
class DifferencedCurvature(SecondDerivative):
    """The curvature of a penalty that supplies none, from differences of its gradient."""

    gradient: Callable[[Array], Array]
    at: Array

    def apply(self, v: Array) -> Array:
        length = np.abs(v).max(initial=0)
        if length == 0:
            return v
        step = _CENTRAL_STEP * (np.abs(self.at).max() or 1) / length
        ahead, behind = self.gradient(self.at + step * v), self.gradient(self.at - step * v)
        change: Array = (ahead - behind) / (2 * step)
        return change

    def level(self, like: Array) -> Array:
        signs = np.random.default_rng(0).choice([-1, 1], like.shape).astype(like.dtype)
        return np.abs(row_dot(self.apply(signs), signs)) / (like.size // len(like))
