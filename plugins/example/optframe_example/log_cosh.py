"""A loss. `value` and `gradient` are all that it needs; the rest buys a gap and `mm`."""

from dataclasses import dataclass

import numpy as np

import optframe as of
from optframe import Array

# Past this, `log cosh` is a straight line to every digit.
_STRAIGHT = 20


@dataclass(frozen=True)
class LogCosh(of.Loss):
    """`c^2 log cosh(|r| / c)`, with `r = p - y` and `c = scale`: quadratic near 0, then linear."""

    scale: float = 1.0

    domain = of.Domain(complex=True, vector=True)

    def __post_init__(self) -> None:
        of.check_number("scale", self.scale, strict=True)

    def value(self, p: Array, y: Array) -> Array:
        t = of.row_norm(p - y) / self.scale
        # cosh itself would round to 1 for a small t, and overflow for a large one.
        near = np.minimum(t, _STRAIGHT)
        value: Array = self.scale**2 * (np.log1p(2 * np.sinh(near / 2) ** 2) + (t - near))
        return value

    def gradient(self, p: Array, y: Array) -> Array:
        gradient: Array = of.per_row(self.pull(p, y), p) * (p - y)
        return gradient

    def pull(self, p: Array, y: Array) -> Array:
        """Return the slope divided by `|r|`."""
        t = of.row_norm(p - y) / self.scale
        return of.ratio(np.tanh(t), t, otherwise=1.0)

    def conjugate(self, u: Array, y: Array) -> Array:
        """`Re inner(y, u) + c^2 (s artanh s + log(1 - s^2) / 2)`, for `s = |u| / c` up to 1."""
        size = of.row_norm(u) / self.scale
        eps = np.finfo(size.dtype).eps
        s = np.minimum(size, 1 - eps)
        entropy = ((1 + s) * np.log1p(s) + (1 - s) * np.log1p(-s)) / 2
        # A saturated gradient can pass the edge by a rounding.
        return np.where(size <= 1 + 4 * eps, of.row_dot(y, u) + self.scale**2 * entropy, np.inf)

    def majorizer(self) -> of.Majorizer:
        return _Reweighting(self)


@dataclass(frozen=True)
class _Reweighting(of.QuadraticMajorizer):
    """The loss is concave in `|r|^2`, so its tangent in that variable lies above it."""

    loss: LogCosh

    def majorize(self, p: Array, y: Array) -> of.Quadratic:
        loss = self.loss
        return of.Quadratic(p, loss.value(p, y), loss.gradient(p, y), loss.pull(p, y) / 2)
