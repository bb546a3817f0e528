"""The minimax loss."""

from dataclasses import dataclass

import numpy as np

import optframe as of
from optframe import Array


@dataclass(frozen=True)
class Chebyshev(of.Loss):
    """The largest `weight * |r|` of any row, with the largest weight counting as 1."""

    domain = of.Domain(complex=True, vector=True)
    couples_rows = True

    def value(self, p: Array, y: Array, *, weights: Array) -> Array:
        sizes = of.row_norm(p - y)
        return np.full_like(sizes, (weights * sizes).max() / weights.max())

    def gradient(self, p: Array, y: Array, *, weights: Array) -> Array:
        r = p - y
        sizes, gradient = of.row_norm(r), np.zeros_like(r)
        worst = (weights * sizes).argmax()
        gradient[worst] = r[worst] / (sizes[worst] or 1) * _budget(weights)
        return gradient

    def prox(self, p: Array, y: Array, step: float, *, weights: Array) -> Array:
        r = p - y
        return np.asarray(y + r * of.per_row(_kept(of.row_norm(r), step, weights), r))

    def conjugate(self, u: Array, y: Array, *, weights: Array) -> Array:
        rounding = of.ROUNDING / of.EPS * np.finfo(u.dtype).eps
        allowed = of.row_norm(u).sum() <= _budget(weights) * (1 + rounding)
        return of.row_dot(u, y) + (0 if allowed else np.inf)

    def conic(self, y: Array, *, weights: Array) -> of.Conic:
        return (of.Peak(y, weights / weights.max()),)

    def envelope(self, width: float) -> of.Loss:
        return _Rounded(width)


def _budget(weights: Array) -> float:
    """Return the sum of the sizes of the rows' subgradients."""
    return float(weights.sum() / weights.max())


def _kept(sizes: Array, step: float, weights: Array) -> Array:
    """Return the share of each residual that the proximal map leaves, by clipping all at a level.

    The level follows from a sort, as in a projection on the l1 ball (Duchi and others, ICML 2008).
    """
    order = np.argsort(-weights * sizes)
    levels = (np.cumsum(sizes[order]) - step * _budget(weights)) / np.cumsum(1 / weights[order])
    level = max(levels.max(), 0)
    return np.minimum(of.ratio(level, weights * sizes, 1.0 * (level > 0)), 1).astype(sizes.dtype)


@dataclass(frozen=True)
class _Rounded(of.Loss):
    """The Moreau envelope. Its `curvature` leaves out that the level moves, and so lies above."""

    width: float

    domain = Chebyshev.domain
    couples_rows = True

    def value(self, p: Array, y: Array, *, weights: Array) -> Array:
        sizes = of.row_norm(p - y)
        left = sizes * _kept(sizes, self.width, weights)
        peak = (weights * left).max() / weights.max()
        return np.asarray(peak + (sizes - left) ** 2 / (2 * self.width), sizes.dtype)

    def gradient(self, p: Array, y: Array, *, weights: Array) -> Array:
        r = p - y
        cut = 1 - _kept(of.row_norm(r), self.width, weights)
        return np.asarray(r * of.per_row(cut / self.width, r))

    def curvature(self, p: Array, y: Array, *, weights: Array) -> of.Curvature:
        r = p - y
        sizes = of.row_norm(r)
        kept = _kept(sizes, self.width, weights)
        if r.size == len(r) and r.dtype.kind != "c":
            return of.Curvature((kept < 1).astype(sizes.dtype) / self.width)
        axis = r / of.per_row(sizes + (sizes == 0), r)
        return of.Curvature((1 - kept) / self.width, ((kept * (kept < 1) / self.width, axis),))
