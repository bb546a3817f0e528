"""The law that a part's ramps, cones and peaks add up to its value."""

from typing import Any

import numpy as np

from optframe.numerics.algebra import Array, per_row, row_norm
from optframe.parts.conic import Cone, Peak, Ramp
from optframe.testing._calculus import Conditions
from optframe.testing._function import supplies
from optframe.testing._law import require, rule
from optframe.testing._limits import ARGUMENT_ERROR, INEXACT
from optframe.testing._segment import Segment


def _ramp(r: Array, low: Any, high: Any, softness: Any) -> float:
    """Return the sum of the largest `u r - softness u^2 / 2` for u from `low` to `high`."""
    r = np.where(np.isfinite(r) & (np.abs(r) > ARGUMENT_ERROR), r, 0)
    u = np.clip(r / softness, low, high)
    return float(np.where(np.isinf(u), np.inf, u * (r - softness * u / 2))[r != 0].sum())


def _height(piece: Ramp | Cone | Peak, v: Array) -> float:
    if isinstance(piece, Ramp):
        centre, low, high, softness = (
            per_row(np.asarray(field), v)
            for field in (piece.centre, piece.low, piece.high, piece.softness)
        )
        return _ramp((v - centre).real, low, high, softness)
    if isinstance(piece, Peak):
        return float((piece.slope * row_norm(v - piece.centre)).max())
    squares = np.bincount(piece.entry_groups(v).ravel(), np.abs(v - piece.centre).ravel() ** 2)
    return _ramp(np.sqrt(squares) - piece.radius, 0, piece.slope, piece.softness)


@rule("conic", "the pieces must add up to `value`, with its strength, centre and constants.")
def conic(case: Segment) -> None:
    f = case.function
    for x in (case.a, case.start, case.end):
        value, (pieces, v) = f.at("value", x), f.conic(x)
        total = sum(_height(piece, v) for piece in pieces)
        close = abs(total - value) <= INEXACT * f.rounding(x[None], value)[0] < np.inf
        require(
            close or total == value or case.extreme,
            f"at {f.describe(x)} the pieces add up to {total:.10g}, but the value is {value:.10g}",
        )


CONIC: Conditions = [(conic, lambda part: supplies(part, "conic"))]
