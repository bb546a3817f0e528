"""A line search that never touches X.

It looks for a zero of the slope rather than comparing values, whose digits an outlier can swamp.
"""

import math

import optframe as of
from optframe import EPS, Array, no_higher
from optframe_plugins.steps.lbfgs import tuning

# The chord of a penalty with kinks is a difference of its values, and below this share of them it
# is rounding. A slope of up to the second share at the target does not show it to be worse.
_CHORD_ROUNDING, _TARGET_ROUNDING = 2**12 * EPS, 2**19 * EPS
# Past this length, or below its inverse, the cubes in a loss overflow or vanish.
_LONGEST = 1e100


def whole_step(point: of.Point, direction: Array) -> tuple[of.Point, float] | None:
    """Try length 1 alone, which takes one pass over X where a search and a gradient take two."""
    first = of.dot(point.gradient, direction)
    if not first < 0:
        return None
    trial = point.moved(direction).evaluated()
    flat = abs(of.dot(trial.gradient, direction)) <= tuning.WHOLE_FLATNESS * -first
    owed = tuning.SUFFICIENT_DECREASE * first
    return (trial, 1.0) if flat and no_higher(trial.objective - owed, point.objective) else None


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
    trusted = abs(first) < _CHORD_ROUNDING * height
    if not (first < 0 or trusted):
        return None
    bracket, length, best = _Bracket(first), 1.0, None
    stride = design.norm(direction)
    leap = tuning.LEAP * point.size / stride
    # A slope that is all rounding would lead ever further along collinear columns.
    enough = max(tuning.FLATNESS * -first, EPS * point.force * stride)
    for _ in range(tuning.TRIALS):
        trial = line.at(length)
        if target is not None and not trial.objective < math.inf:
            # Where a bound keeps predictions in the loss's domain, an update may round them out.
            trial = of.Point(problem, trial.theta)
        slope = slope_at(trial)
        if trusted:
            return (trial, length) if abs(slope) < _TARGET_ROUNDING * height else None
        arrived = target is not None and length == 1 and slope <= 0
        flat = arrived or abs(slope) <= enough
        if not smoothed and slope <= 0 and not trial.objective < math.inf:
            flat, slope = False, math.inf
        # On a convex function, a slope that is still negative proves descent. A leap must also
        # earn its length, or it could overshoot far into a region where the loss is flat.
        owed = tuning.SUFFICIENT_DECREASE * length * first if length > leap else 0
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
        low, falling = self._low
        high, rising = self._high
        repeats = abs(self._streak)
        if high == math.inf:
            flattening = falling - before[1]
            secant = low - falling * (low - before[0]) / flattening if flattening > 0 else math.inf
            least, most = tuning.LEAST_GROWTH * low, tuning.MOST_GROWTH**repeats * low
            return min(max(secant, least), most) if low < _LONGEST else None
        if high - low <= tuning.NARROW_BRACKET * high or high < 1 / _LONGEST:
            return None
        # The end that keeps being retained counts for less and less (the Illinois rule).
        lean = 0.5 ** (repeats - 1)
        falling, rising = (falling * lean, rising) if side > 0 else (falling, rising * lean)
        secant = low + (high - low) * falling / (falling - rising)
        if low == 0:
            least, most = tuning.MARGIN**repeats, (1 - tuning.MARGIN) * lean**2
            return min(max(secant, high * least), high * most)
        margin = (high - low) * (0.5 if rising == math.inf else tuning.MARGIN)
        return min(max(secant, low + margin), high - margin)
