"""A working set of rows, for a piecewise linear loss (after Portnoy and Koenker, 1997).

Near the optimum most rows are far from a kink. While they stay on their sides their loss is linear,
so they can stand as one row. Multipliers find that neighbourhood in a few passes, but are slow to
sort out the last rows, which is what the interior-point method does best.
"""

import math
from collections.abc import Iterator
from functools import reduce

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins.steps.interior_point import tuning
from optframe_plugins.steps.interior_point.method import interior_point
from optframe_plugins.steps.interior_point.plan import Form, plan
from optframe_plugins.steps.interior_point.program import Selection
from optframe_plugins.steps.row_ramps import row_ramps


def finished_on_few_rows(problem: of.Problem, points: Iterator[of.Point]) -> Iterator[of.Point]:
    """Pass another method's points on, and try a working set once their duals show a small one."""
    if not problem.loss.smooth and (ramps := row_ramps(problem)):
        affordable = tuning.QUICK_WORK + tuning.PASS_WORK * problem.design.matrix.cost
        for point in points:
            yield point
            if (
                point.dual is None
                or point.promise is None
                or point.promise > tuning.ROUGH_GAP * abs(point.objective)
            ):
                continue
            undecided = point.dual != point.derivative
            size = tuning.MARGIN * (int(undecided.sum()) + problem.design.size)
            if size < problem.design.n and plan(problem, size).work <= affordable:
                distances = (np.abs(point.prediction - ramp.centre) for ramp in ramps)
                nearest = np.argpartition(reduce(np.minimum, distances), size)[:size]
                undecided[nearest] = True
                yield from _working_rows(point, undecided)
                break
    yield from points


def _working_rows(start: of.Point, near: Array) -> Iterator[of.Point]:
    """Solve for the `near` rows, adding any that cross a kink, unless they grow too many."""
    most = tuning.MOST_GROWTH * np.count_nonzero(near)
    caution = 1 if start.problem.terms else tuning.RESIDUAL_PER_GAP
    while len(rows := np.flatnonzero(near)) <= most:
        rest = start.derivative * ~near
        for point in interior_point(start, Form.DENSE, Selection(rows, rest)):
            if (crossed := (point.derivative != rest) & ~near).any():
                yield point.with_estimates(point.dual, point.multipliers, math.inf)
                near |= crossed
                break
            promise = point.promise and caution * point.promise
            yield point.with_estimates(point.dual, point.multipliers, promise)
        else:
            return
