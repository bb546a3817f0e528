"""A line search that never touches X.

It looks for a zero of the slope rather than comparing values, whose digits an outlier can swamp.
"""

import math

import optframe as of
from optframe import EPS, Array, no_higher

# A step is long enough once the slope has shrunk by this much.
_FLATNESS = 0.2


def whole_step(point: of.Point, direction: Array) -> tuple[of.Point, float] | None:
    """Try length 1 alone, which takes one pass over X where a search and a gradient take two."""
    first = of.dot(point.gradient, direction)
    if not first < 0:
        return None
    trial = point.moved(direction).evaluated()
    flat = abs(of.dot(trial.gradient, direction)) <= 0.5 * -first
    return (
        (trial, 1.0)
        if flat and no_higher(trial.objective - 0.01 * first, point.objective)
        else None
    )


def line_search(
    point: of.Point, direction: Array, target: Array | None = None, smoothed: bool = False
) -> tuple[of.Point, float] | None:
    """Return a lower point where the slope has flattened, and its length.

    With a `target`, which is the point at length 1, the search goes no further. Penalties with
    kinks then count as their chord, which lies above them. A `smoothed` problem is known to be
    finite everywhere, which spares looking at its values.
    """
    problem, design = point.problem, point.problem.design
    line = point.line(direction) if target is None else point.line_to(target)
    change = line.change

    chord = height = 0.0
    if target is not None:
        height = sum(term.value(point.coef) for term in problem.kinked_terms)
        chord = sum(term.value(target[: design.d]) for term in problem.kinked_terms) - height

    def slope_at(trial: of.Point) -> float:
        penalty = of.dot(trial.penalty_gradient, direction) if problem.terms else 0
        slope = design.mean_dot(trial.derivative, change) + penalty + chord
        return slope if math.isfinite(slope) else math.inf

    first = slope_at(point)
    # Close to the optimum the chord is all rounding, and the target is taken on trust.
    trusted = abs(first) < 1e-12 * height
    if not (first < 0 or trusted):
        return None
    bracket, length, best = _Bracket(first), 1.0, None
    stride = design.norm(direction)
    leap = 4 * point.size / stride
    # A slope that is all rounding would lead ever further along collinear columns.
    enough = max(_FLATNESS * -first, EPS * point.force * stride)
    for _ in range(80):
        trial = line.at(length)
        slope = slope_at(trial)
        if trusted:
            return (trial, length) if abs(slope) < 1e-10 * height else None
        arrived = target is not None and length == 1 and slope <= 0
        flat = arrived or abs(slope) <= enough
        if not smoothed and slope <= 0 and not trial.objective < math.inf:
            flat, slope = False, math.inf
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
