"""The laws that tie a function's derivatives to its value.

Comparisons are written so that NaN passes: the law `finite` alone judges that.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from optframe.numerics.algebra import Array, dot, norm
from optframe.numerics.curvature import GroupCurvature
from optframe.numerics.rounding import SUM_ROUNDING
from optframe.parts.loss import Loss
from optframe.parts.penalty import Penalty
from optframe.testing._function import Function, along, dots, norms, supplies
from optframe.testing._law import Cases, Law, Rule, Violation, needs, require, rule, show
from optframe.testing._limits import AGREEMENT, DIFFERENCE_ERROR, INEXACT
from optframe.testing._segment import GRID, ZOOMS, Segment

Conditions = list[tuple[Rule, Callable[[Any], bool]]]
"""Laws, each with the test of whether it applies to a part."""

# The gradient is differenced over these steps, which grow with arguments beyond this size.
_DIFFERENCES, _LARGE = np.array([1e-4, -1e-4, 1e-5, -1e-5]), 1e3
# Each gradient may be off by this share, and a curvature by so many times the differences' error.
_GRADIENT_ERROR, _CURVATURE_MARGIN = 1e-13, 5
# A jump keeps its size within these factors through two magnifications, and is this many times
# what the gradient explains.
_STEADY_LOW, _STEADY_HIGH, _UNEXPLAINED = 0.8, 1.25, 100
# Chords reach so many cells to each side: long ones show a faint bend, and short ones a local one.
_CHORD_REACHES = 8, 3, 1


def require_below(
    f: Function, points: Array, low: Array, high: Array, slack: Array, names: tuple[str, str]
) -> None:
    """Require `low <= high + slack` at each point."""
    broken = low > high + np.where(np.isfinite(slack), slack, 0)
    if broken.any():
        i = int(np.where(broken, low - high, -np.inf).argmax())
        raise Violation(
            f"at {f.describe(points[i])}, {names[0]} is {low[i]:.10g},"
            f" which is above {names[1]}, {high[i]:.10g}"
        )


@dataclass
class _Window:
    """Value against gradient in each cell of a grid between two points."""

    points: Array
    values: Array
    slopes: Array
    """The rise over the whole window that the gradient at each point predicts."""
    rounding: Array

    @staticmethod
    def between(f: Function, ends: Array) -> "_Window":
        way = ends[1] - ends[0]
        points = along(ends[0], way, GRID)
        values, gradients = f.each("value", points), f.each("gradient", points)
        rounding = f.rounding(points, values) + SUM_ROUNDING * norms(gradients) * norms(points)
        return _Window(points, values, dots(gradients, way[None]), rounding[1:] + rounding[:-1])

    @property
    def errors(self) -> Array:
        """Each cell's rise less the trapezoid rule's, or zero if rounding explains that."""
        errors = np.diff(self.values) - np.diff(GRID) * (self.slopes[1:] + self.slopes[:-1]) / 2
        return np.where(np.isfinite(errors) & (np.abs(errors) > self.rounding), errors, 0)


def _zoom(case: Segment) -> Iterator[tuple[_Window, int]]:
    """Magnify the cell where value and gradient agree least, until they agree.

    Curvature and kinks make an error that fades faster than the cell, or with it in one cell. A
    wrong gradient makes one in every cell, and a jump makes one that never fades.
    """
    ends = np.array([case.a, case.b])
    needs(not case.unresolved(np.array([case.start, case.end])), "the segment has no length")
    needs(np.isfinite(case.function.each("value", along(case.a, case.b - case.a, GRID))).sum() > 2)
    for _ in range(ZOOMS):
        if case.unresolved(ends):
            return
        window = _Window.between(case.function, ends)
        errors = np.abs(window.errors)
        if not errors.any():
            return
        cell = int(errors.argmax())
        yield window, cell
        ends = window.points[cell : cell + 2]


@rule(
    "gradient",
    "look for a lost factor or sign, or a branch that differs from `value`'s. For complex input"
    " the gradient is df/dRe + i df/dIm: that of |r|^2 is 2 r, with no conjugate.",
)
def gradient(case: Segment) -> None:
    for window, cell in _zoom(case):
        errors = window.errors / np.diff(GRID)
        alike = (errors > 0).all() or (errors < 0).all()
        if alike and np.abs(errors).min() > 2 * np.ptp(window.slopes):
            way = window.points[-1] - window.points[0]
            raise Violation(
                f"at {case.function.describe(window.points[cell])}, along {show(way / norm(way))},"
                f" the value has slope {(window.values[-1] - window.values[0]) / norm(way):.6g}"
                f" but the gradient gives {window.slopes[cell] / norm(way):.6g}"
            )


@rule(
    "continuity",
    "the branches of `value` must meet; one has probably lost a constant, as in Huber's tail,"
    " delta (|r| - delta / 2).",
)
def continuity(case: Segment) -> None:
    zooms = list(_zoom(case))
    if len(zooms) < 3:
        return
    (wide, wide_cell), _, (window, cell) = zooms[-3:]
    ends, jump = window.points[cell : cell + 2], abs(window.errors[cell])
    steady = _STEADY_LOW < jump / abs(wide.errors[wide_cell]) < _STEADY_HIGH
    # A cusp looks much the same, but its gradient accounts for part of the rise.
    unexplained = np.abs(window.slopes[cell : cell + 2]).max() / len(GRID) < jump / _UNEXPLAINED
    if case.unresolved(ends) and steady and unexplained and jump > INEXACT * window.rounding[cell]:
        raise Violation(
            f"at {case.function.describe(ends[0])} the value jumps from"
            f" {window.values[cell]:.10g} to {window.values[cell + 1]:.10g}"
        )


@rule("convexity", "if the function is meant to bend down, declare `convex = False`.")
def convexity(case: Segment) -> None:
    f, points = case.function, along(case.a, case.b - case.a, GRID)
    values = f.each("value", points)
    # Rounding can put a point between two on a constraint's boundary just outside it.
    values = np.where(np.isfinite(values), values, np.nan)
    needs(np.isfinite(values).sum() > 2)
    rounding = f.rounding(points, values)
    for reach in _CHORD_REACHES:
        left, middle, right = slice(-2 * reach), slice(reach, -reach), slice(2 * reach, None)
        share = (GRID[middle] - GRID[left]) / (GRID[right] - GRID[left])
        chord = (1 - share) * values[left] + share * values[right]
        slack = rounding[left] + rounding[middle] + rounding[right]
        require_below(f, points[middle], values[middle], chord, slack, ("the value", "a chord"))


@rule(
    "subgradient",
    "on a kink, return a slope between those of the two sides; check which branch takes equality.",
)
def subgradient(case: Segment) -> None:
    f, a = case.function, case.a
    here, slope, points = f.at("value", a), f.at("gradient", a), case.around(a)
    needs(np.isfinite(here) and np.isfinite(slope).all())
    values, tangent = f.each("value", points), here + dots(points - a, slope[None])
    slack = f.rounding(points, np.abs(values) + abs(here) + norm(slope) * norms(points - a))
    require_below(f, points, tangent, values, INEXACT * slack, ("the tangent", "the value"))


@rule(
    "smoothness",
    "a loss with `curvature`, or a penalty with `curvature` and no `prox`, is taken to be smooth."
    " Give a function with kinks a `prox` and make `smooth` false.",
)
def smoothness(case: Segment) -> None:
    f = case.function
    needs(np.isfinite(f.at("value", case.start)))
    if (sides := case.kink()) is not None and np.isfinite(f.each("value", sides)).all():
        before, after = f.each("gradient", sides)
        # No minimum lies on a ridge, so methods for smooth functions are safe from one.
        ridge = not f.part.convex and dot(after - before, sides[1] - sides[0]) < 0
        jump = f"from {show(before)} to {show(after)}"
        require(ridge, f"at {f.describe(sides[0])} the gradient jumps {jump}")


@rule(
    "curvature",
    "look for a lost factor. A function of |r| bends by f'' along r and by f' / |r| across it, so"
    " complex and vector rows need an axis in their curvature.",
)
def curvature(case: Segment) -> None:
    f, a = case.function, case.a
    needs(np.isfinite(f.at("value", a)))
    bend, free = f.curvature(a), np.ones(a.shape, bool)
    if bend is None:
        return
    if isinstance(bend, GroupCurvature):
        bend, free = bend.on_face(), ~bend.pinned
    steps = _DIFFERENCES * max(1, case.size / _LARGE)
    here = f.at("gradient", a)
    rounding = _GRADIENT_ERROR * (f.unit + norm(here)) / steps[2]
    judged = False
    for way in case.directions(a):
        if not norm(way * free) > AGREEMENT:
            continue
        v = np.asarray(way * free / norm(way * free), a.dtype)
        changes = ((f.each("gradient", along(a, v, steps)) - here).T / steps).T * free
        measured = (changes[2] + changes[3]) / 2
        tolerance = DIFFERENCE_ERROR * norm(measured) + rounding
        # Differences that disagree with each other straddle a break, where either side will do.
        if not norms(changes - measured).max() <= tolerance < np.inf:
            continue
        judged = True
        claimed = bend.apply(v) * free
        require(
            norm(claimed - measured) <= _CURVATURE_MARGIN * tolerance,
            f"along {show(v)} the gradient changes at the rate {show(measured)}, but the curvature"
            f" gives {show(claimed)}",
        )
    needs(judged or not free.any(), "the gradient's differences do not settle")


@rule("quadratic", "declare `quadratic = True` only if the curvature is the same everywhere.")
def quadratic(case: Segment) -> None:
    f, points = case.function, along(case.start, case.end - case.start, np.arange(4) / 3)
    values = f.each("value", points)
    # A third difference has the weights 1, 3, 3 and 1, and so eight values' rounding.
    third = float(np.diff(values, 3)[0])
    require(
        abs(third) <= 8 * f.rounding(points, values).max() < np.inf,
        f"the values {show(values)}, at equal distances, lie on no parabola",
    )


def _declares_smooth(part: Loss | Penalty) -> bool:
    # `smooth` is also true by default of a part that has said nothing either way.
    default = (Loss if isinstance(part, Loss) else Penalty).smooth
    declared = supplies(part, "curvature") or type(part).smooth is not default
    return declared and part.smooth and supplies(part, "gradient")


CALCULUS: Conditions = [
    (continuity, lambda part: supplies(part, "gradient")),
    (gradient, lambda part: supplies(part, "gradient")),
    (convexity, lambda part: part.convex),
    (subgradient, lambda part: part.convex and supplies(part, "gradient")),
    (smoothness, _declares_smooth),
    (curvature, lambda part: supplies(part, "curvature") and supplies(part, "gradient")),
    (quadratic, lambda part: part.quadratic),
]


def applicable(
    conditions: Conditions, parts: list[Any], cases: Callable[[list[Any]], list[Cases]]
) -> Iterator[Law]:
    """Yield each law that applies to some of the parts, over segments of those."""
    for law, applies in conditions:
        if subjects := [part for part in parts if applies(part)]:
            # These two apply to every loss, and a fault may lie in any one branch of its formula.
            examples = 100 if law in (continuity, gradient) else 50
            families = cases(subjects)
            yield law.over(families, examples * len(subjects) // len(families))
