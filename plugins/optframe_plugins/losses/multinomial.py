"""The multinomial (softmax) loss."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

import optframe as of
from optframe import Array
from optframe_plugins.losses._bound import BoundedLoss
from optframe_plugins.losses._conjugates import where_allowed, x_log_x

# Sums of odds within this factor of 1 leave room for the smaller odds, even in single precision.
_ODDS_RANGE = 1e26
# The plain formulas round to about EPS in each row. They give way to slower ones that do not cancel
# once a typical row's loss or slope is this small, or the predictions spread this far.
_SMALL_LOSS, _SMALL_SLOPE, _WILD_SPREAD = 1e-3, 1e-2, 1e3
# The form of the curvature in which nothing cancels is as many times as large as there are classes.
_FEW_CLASSES = 10
# A confident row's curvature cancels. This much of it is left, so that sums stay positive.
_TRACE = 2**8 * of.EPS
# Above this share, `share - share^2` has lost two digits.
_TOP_SHARE = 0.99
# A row of a dual point may miss a sum of zero by a rounding for each of the most classes allowed.
_MOST_CLASSES = 1000


def _odds(p: Array) -> tuple[Array, Array, Array]:
    """Return p, `exp(p)` and its row sums, once p's rows are shifted if those are out of range."""
    with np.errstate(over="ignore"):
        odds = np.exp(p)
        sums = of.row_sum(odds)
    if not (sums.min() > 1 / _ODDS_RANGE and sums.max() < _ODDS_RANGE):
        p = p - p.max(axis=1, keepdims=True)
        odds = np.exp(p)
        sums = of.row_sum(odds)
    return p, odds, sums


def _wild(p: Array) -> bool:
    """Say whether some row of X may be so large that it magnifies a share's last digits."""
    return bool(p.max() - p.min() > _WILD_SPREAD)


def _by_class(shares: Array) -> of.Curvature:
    """Return the curvature as a variance, with a term for each class, so that nothing cancels.

    A huge row on which two classes tie would otherwise leave its rounding errors on the others.
    """
    axes = []
    for c, share in enumerate(shares.T):
        axis = -shares
        axis[:, c] = 0
        axis[:, c] = -of.row_sum(axis)
        axes.append((share, axis))
    return of.Curvature(np.zeros(len(shares), shares.dtype), tuple(axes), ignores_shift=True)


def _coded(y: Array, p: Array) -> Array:
    """Return y as unit vectors, if it holds class numbers."""
    return y if y.ndim == 2 else np.eye(p.shape[1], dtype=p.dtype)[y.astype(int)]


@dataclass(frozen=True)
class Multinomial(BoundedLoss, of.Likelihood):
    """`logsumexp(p) - p[class]`, with each class coded as a unit vector."""

    domain = of.Domain(vector=True, target="classes")
    ignores_shift = True

    def value(self, p: Array, y: Array) -> Array:
        y = _coded(y, p)
        p, odds, sums = _odds(p)
        value: Array = np.log(sums) - of.row_dot(p, y)
        if value.sum() < _SMALL_LOSS * len(p):
            # When nearly every row is confident and correct, only log1p keeps the digits.
            own, others = of.row_dot(odds, y), of.row_dot(odds, 1 - y)
            value = np.where(own > others, np.log1p(others / np.maximum(own, others)), value)
        return value

    def gradient(self, p: Array, y: Array) -> Array:
        gradient, y = self.probabilities(p), _coded(y, p)
        gradient -= y
        if of.dot(gradient, gradient) < _SMALL_SLOPE**2 * len(p) or _wild(p):
            # The right class's share has rounded to one; the others still know how far off it is.
            gradient -= gradient * y
            gradient -= of.row_sum(gradient)[:, None] * y
        return gradient

    def curvature(self, p: Array, y: Array) -> of.Curvature:
        shares = self.probabilities(p)
        if (wild := _wild(p)) and p.shape[1] <= _FEW_CLASSES:
            return _by_class(shares)
        if not (wild or of.dot(shares, shares) > (1 - _SMALL_LOSS) * len(p)):
            along = np.full(len(p), _TRACE - 1, p.dtype)
            return of.Curvature(shares, ((along, shares),), ignores_shift=True)
        # The same without cancellation: the others' spread, and their contest with the top class.
        top = shares > _TOP_SHARE
        shares *= ~top
        rest = of.row_sum(shares)
        spread = shares / (rest + (rest == 0))[:, None]
        contest = top.any(axis=1) * rest * (1 - rest)
        return of.Curvature(shares, ((-rest, spread), (contest, spread - top)), ignores_shift=True)

    def conjugate(self, u: Array, y: Array) -> Array:
        shares = u + y
        balanced = np.abs(of.row_sum(u)) <= _MOST_CLASSES * np.finfo(u.dtype).eps
        allowed = balanced if shares.min() >= 0 else balanced & (shares >= 0).all(axis=1)
        own = np.maximum(of.row_dot(u, y), np.finfo(u.dtype).epsneg - 1)
        entropy = of.row_sum(x_log_x(shares - shares * y)) + (1 + own) * np.log1p(own)
        return where_allowed(allowed, entropy)

    def bound_weight(self, p: Array, y: Array) -> float:
        return 0.25  # no eigenvalue of the curvature exceeds 1/2 (Böhning, 1992)

    def probabilities(self, p: Array) -> Array:
        _, odds, sums = _odds(p)
        odds *= (1 / sums)[:, None]
        return odds

    def recession(self, y: Array) -> Any:
        # One constraint for each wrong class: the right one must not lose ground to it.
        wrong = np.flatnonzero(y == 0)
        right = np.repeat(np.flatnonzero(y), y.shape[1] - 1)
        entries, places = np.tile([1.0, -1.0], len(wrong)), np.c_[right, wrong].ravel()
        starts = 2 * np.arange(len(wrong) + 1)
        return sparse.csr_array((entries, places, starts), shape=(len(wrong), y.size))
