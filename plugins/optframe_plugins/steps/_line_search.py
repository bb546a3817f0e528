"""A line search that never touches X.

It looks for a zero of the slope rather than comparing values, whose digits an outlier can swamp.
"""

import math

import optframe as of
from optframe import Array
from optframe_plugins.steps._common import no_higher


def line_search(
    point: of.Point, direction: Array, flatness: float = 0.2
) -> tuple[of.Point, float] | None:
    """Return a lower point, with a slope of at most `flatness` times the first, and its length."""
    problem, design = point.problem, point.problem.design
    change = design.apply(direction)

    def slope_at(trial: of.Point) -> float:
        penalty = of.dot(trial.penalty_gradient, direction) if problem.terms else 0
        slope = design.mean_dot(trial.derivative, change) + penalty
        return slope if math.isfinite(slope) else math.inf

    first = slope_at(point)
    if not first < 0:
        return None
    bracket, length, best = _Bracket(first), 1.0, None
    leap = 4 * point.size / problem.design.norm(direction)
    for _ in range(80):
        trial = point.moved(direction, length, change)
        slope = slope_at(trial)
        flat = abs(slope) <= flatness * -first
        # On a convex function, a slope that is still negative proves descent. A leap must also
        # earn its length, or it could overshoot far into a region where the loss is flat.
        owed = 0.01 * length * first if length > leap else 0
        if (slope <= 0 and problem.convex and not owed) or (
            (flat or slope <= 0) and no_higher(trial.objective - owed, point.objective)
        ):
            best = trial, length
            if flat:
                break
        elif slope <= 0:
            slope = math.inf
        if (following := bracket.narrow(length, slope)) is None:
            break
        length = following
    return best


class _Bracket:
    """Lengths on either side of the slope's zero."""

    def __init__(self, slope: float) -> None:
        self._low, self._high = (0.0, slope), (math.inf, math.inf)
        self._streak = 0

    def narrow(self, length: float, slope: float) -> float | None:
        """Record a slope, and return the next length to try."""
        before, side = self._low, -1 if slope <= 0 else 1
        self._streak = self._streak + side if self._streak * side > 0 else side
        if slope <= 0:
            self._low = length, slope
        else:
            self._high = length, slope
        (low, falling), (high, rising), repeats = self._low, self._high, abs(self._streak)
        if high == math.inf:
            flattening = falling - before[1]
            secant = low - falling * (low - before[0]) / flattening if flattening > 0 else math.inf
            return min(max(secant, 1.2 * low), 4.0**repeats * low) if low < 1e100 else None
        if high - low <= 1e-9 * high or high < 1e-100:
            return None
        # The end that keeps being retained counts for less and less (the Illinois rule).
        lean = 0.5 ** (repeats - 1)
        falling, rising = (falling * lean, rising) if side > 0 else (falling, rising * lean)
        secant = low + (high - low) * falling / (falling - rising)
        if low == 0:
            return min(max(secant, high * 0.1**repeats), high * 0.9 * lean**2)
        if high > 20 * low:
            return math.sqrt(low * high)
        margin = (high - low) * (0.5 if rising == math.inf else 0.1)
        return min(max(secant, low + margin), high - margin)
