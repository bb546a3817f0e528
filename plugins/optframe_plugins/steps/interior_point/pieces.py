"""From the pieces by which a part describes itself, to blocks."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins.steps.interior_point.blocks import Block
from optframe_plugins.steps.interior_point.cones import Cones, SharedCones
from optframe_plugins.steps.interior_point.ramps import Ramps
from optframe_plugins.steps.interior_point.real_form import filled, flat, repeated


def is_constraint(piece: of.Ramp | of.Cone | of.Peak) -> bool:
    """Say whether a piece has an infinite slope."""
    slopes = piece.high - piece.low if isinstance(piece, of.Ramp) else piece.slope
    return bool(np.isinf(slopes).any())


@dataclass(frozen=True, eq=False)
class Setting:
    """Where a part's pieces act: on arrays like `v`, with each row's value times its weight."""

    v: Array
    weights: Any
    sizes: Any
    """A plausible change in each row of v."""
    gap: float
    """The first gap. With `sizes` it gives a constraint's dual a plausible size."""

    def blocks(self, pieces: of.Conic) -> Iterator[Block]:
        """Yield the blocks whose sum is that of the pieces."""
        for piece in pieces:
            if isinstance(piece, of.Peak):
                groups = repeated(np.arange(len(self.v)), self.v)
                slope = piece.slope * self.weights + np.zeros(len(self.v))
                yield SharedCones(filled(piece.centre, self.v), groups, slope)
            elif isinstance(piece, of.Ramp):
                yield self._ramps(piece)
            elif ramps := piece.as_ramps(self.v):
                yield from map(self._ramps, ramps)
            else:
                yield self._cones(piece)

    def _distances(self, centre: Array) -> Array:
        return np.asarray(repeated(self.sizes, self.v) + np.abs(flat(self.v) - centre))

    def _ramps(self, ramp: of.Ramp) -> Ramps:
        v, weights, shares = self.v, self.weights, 1.0
        if np.ndim(weights):
            weights = repeated(weights, v)
            shares = weights / weights.mean()
        centre = filled(ramp.centre, v)
        bounds = np.array([filled(ramp.low, v), filled(ramp.high, v)]) * weights
        if (absent := np.isinf(centre)).any():
            centre, bounds = np.where(absent, 0, centre), np.where(absent, 0, bounds)
        softness = repeated(ramp.softness, v) / weights if np.count_nonzero(ramp.softness) else None
        natural = self.gap / len(centre) / self._distances(centre) if is_constraint(ramp) else None
        return Ramps(centre, bounds, softness, natural, shares)

    def _cones(self, cone: of.Cone) -> Cones:
        centre, groups = filled(cone.centre, self.v), repeated(cone.entry_groups(self.v), self.v)
        slope, radius, softness = np.zeros((3, groups.max() + 1))
        slope[:], radius[:], softness[:] = cone.slope, cone.radius, cone.softness
        natural, weights = None, self.weights
        if is_constraint(cone):
            reach = np.sqrt(np.bincount(groups, self._distances(centre) ** 2)) + radius
            natural = self.gap / len(reach) / reach
        shares = weights / np.mean(weights)
        return Cones(centre, groups, slope * weights, radius, softness / weights, natural, shares)
