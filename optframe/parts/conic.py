"""The pieces from which a loss or a penalty can describe itself to a conic solver.

Each is a convex function of an array v, the predictions or the coefficients, and is given by its
conjugate (Rockafellar and Wets, Variational Analysis, example 11.18).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from optframe.numerics.algebra import Array, per_row


@dataclass(frozen=True, eq=False)
class Ramp:
    """The sum over entries of `max(low * r, high * r)`, where `r = Re(v - centre)`.

    An infinite slope forbids that side of the centre, and an infinite centre leaves an entry out.
    Each field is a number, or has one for each row or each entry of v.
    """

    centre: Any = 0.0
    low: Any = 0.0
    high: Any = 1.0
    softness: Any = 0.0
    """The kink is rounded into the parabola `r^2 / (2 softness)`."""


@dataclass(frozen=True, eq=False)
class Cone:
    """The sum over groups of `slope * max(norm(v - centre) - radius, 0)`.

    An infinite slope confines a group to its ball. `centre` is as for a ramp; `slope`, `radius`
    and `softness` are numbers, or have one for each group.
    """

    centre: Any = 0.0
    slope: Any = 1.0
    radius: Any = 0.0
    softness: Any = 0.0
    """The kink is rounded into the parabola `excess^2 / (2 softness)`."""
    groups: Array | None = None
    """The group of each row or each entry of v, numbered from 0. By default each row is one."""

    def entry_groups(self, v: Array) -> Array:
        """Return the group of each entry of v."""
        groups = np.arange(len(v)) if self.groups is None else self.groups
        return np.broadcast_to(per_row(groups, v), v.shape)

    def as_ramps(self, v: Array) -> tuple[Ramp, ...] | None:
        """Return the same function as ramps, if each group of v is one real number."""
        groups = self.entry_groups(v)
        if v.dtype.kind == "c" or groups.max() + 1 != v.size:
            return None
        fields = self.slope, self.radius, self.softness
        slope, radius, softness = (a[groups] if np.ndim(a) else a for a in fields)
        if not np.any(radius):
            return (Ramp(self.centre, -slope, slope, softness),)
        centre = per_row(self.centre, v)
        return Ramp(centre + radius, 0, slope, softness), Ramp(centre - radius, -slope, 0, softness)


@dataclass(frozen=True, eq=False)
class Peak:
    """The largest over rows of `slope * norm(v - centre)`, with one positive slope or one a row."""

    centre: Any = 0.0
    slope: Any = 1.0


Conic = tuple[Ramp | Cone | Peak, ...]
"""A function, as the sum of these pieces."""
