"""The kink that the absolute, epsilon-insensitive, hinge and quantile losses have in common."""

from dataclasses import dataclass

import numpy as np

from optframe import Array


@dataclass(frozen=True)
class RoundedRamp:
    """The Moreau envelope of `max(low * s, high * s)`: a parabola between two lines."""

    width: float
    low: float = 0.0
    high: float = 1.0

    def value(self, s: Array) -> Array:
        slope = self.slope(s)
        return slope * (s - self.width / 2 * slope)

    def slope(self, s: Array) -> Array:
        slope = s * (1 / self.width)
        return slope.clip(self.low, self.high, out=slope)

    def bend(self, s: Array) -> Array:
        inside = (s >= self.low * self.width) & (s < self.high * self.width)
        return np.multiply(inside, 1 / self.width, dtype=s.dtype)
