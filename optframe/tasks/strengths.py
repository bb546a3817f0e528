"""The strengths of a path: the caller's, or a grid from where the model becomes empty."""

from numbers import Integral
from typing import Any

import numpy as np

from optframe.inputs.arrays import as_finite
from optframe.model.point import Point
from optframe.model.problem import Problem
from optframe.numerics.algebra import Array, dot, per_row, ratio, row_dot
from optframe.numerics.checks import check_number
from optframe.numerics.rounding import EPS
from optframe.parts.loss import Loss
from optframe.tasks.emptying import Emptying, at_strength, intercept_fit, pull_at

# The default grid, which docs/paths.md states.
DEFAULT_COUNT = 50
TALL_RATIO, WIDE_RATIO, OPERATOR_RATIO = 1e-3, 1e-2, 1e-4
LIKE_SCALES = 4
"""Columns whose scales would lengthen the grid by less than this factor count as standardised."""
SHRINKING_FIRST, SHRINKING_RATIO = 100, 1e-6
"""Of a penalty that makes no zeros; the first is in units of the strength that halves W."""


def choose_strengths(
    problem: Problem, strengths: Any, count: int | None, ratio: float | None
) -> tuple[Array, Point | None]:
    """Return strengths, strongest first, and the empty model if the first was chosen to give it."""
    if strengths is not None:
        if count is not None or ratio is not None:
            raise ValueError("give either strengths, or count and ratio for the default grid")
        return _given(strengths), None
    count = DEFAULT_COUNT if count is None else count
    if isinstance(count, bool) or not isinstance(count, Integral):
        raise TypeError(f"count must be an integer, not {count!r}")
    check_number("count", count, 1)
    if ratio is not None:
        check_number("ratio", ratio, 0, 1, strict=True)
    with np.errstate(all="ignore"):
        first, usual_ratio, empty = _span(at_strength(problem, 1.0))
    return first * np.geomspace(1, ratio or usual_ratio, count), empty


def _given(strengths: Any) -> Array:
    values = as_finite(strengths, "strengths")
    if values.ndim != 1 or not values.size:
        raise ValueError(f"strengths must be 1-D and not empty, but has shape {values.shape}")
    if values.dtype.kind == "c" or values.min() < 0:
        raise ValueError("strengths must be real and not negative")
    return np.sort(values)[::-1].copy()


def _span(problem: Problem) -> tuple[float, float, Point | None]:
    """Return the first strength, a ratio for the last, and any empty model."""
    emptying, design = Emptying(intercept_fit(problem)), problem.design
    if not emptying.zeroing:
        return *_shrinking_span(emptying.base), None
    first, empty = emptying.search()
    if emptying.operator is not None:
        return first or 1.0, OPERATOR_RATIO, None
    if problem.loss.provides(Loss.start):
        # Each fit begins at this convex one, so that must be empty as well.
        convex = problem.replace(loss=emptying.problem.loss.start())
        first = max(first, Emptying(intercept_fit(convex)).search()[0])
    usual = TALL_RATIO if design.n > design.d else WIDE_RATIO
    return first or 1.0, usual * _stretch(emptying, empty), empty


def _stretch(emptying: Emptying, empty: Point) -> float:
    """Return how much further a grid must go, to free the narrowest column as if standardised."""
    design = emptying.problem.design
    scales = design.rough_scale[: design.d]
    # A column that varies only by rounding errors, or is no more than those of others, is constant.
    scales = scales[scales > np.sqrt(EPS) * np.maximum(np.abs(design.centre), EPS * scales.max())]
    if not len(scales) or scales.max() < LIKE_SCALES * scales.min():
        return 1.0
    reach = scales.min() * emptying.threshold(empty, standardised=True)
    stretch = float(ratio(reach, emptying.threshold(empty)))
    return stretch if 0 < stretch < 1 / LIKE_SCALES else 1.0


def _shrinking_span(base: Point) -> tuple[float, float]:
    """Return a first strength and a ratio for a penalty that shrinks but never empties.

    They run from well above the strength that halves the widest columns' coefficients to far below
    that which halves the narrowest's.
    """
    design, pull = base.problem.design, pull_at(base)
    rescaled = pull * per_row(ratio(1, design.scale[: design.d] ** 2), pull)
    found = [s for s in (_halving(base, pull, v) for v in (pull, rescaled)) if 0 < s < np.inf]
    found = found or [1.0]
    return SHRINKING_FIRST * max(found), SHRINKING_RATIO * min(found) / max(found)


def _halving(base: Point, pull: Array, direction: Array) -> float:
    """Return the strength at which the best step in a direction costs as much as it gains."""
    problem, design, u = base.problem, base.problem.design, base.subgradient
    # A curvature that also suits losses with kinks. For the squared loss it is exact.
    bend = ratio(design.mean(row_dot(u, u)), 2 * abs(base.mean_loss))
    change = design.apply(np.concatenate([direction, 0 * base.theta[design.d :]]))
    slope = dot(pull, direction)
    length = ratio(slope, bend * design.mean(row_dot(change, change)))
    terms = at_strength(problem, 1.0).terms
    cost = sum(value for term in terms if (value := term.value(length * direction)) < np.inf)
    return float(ratio(slope * length / 2, cost))
