"""`subsolve`: a fit on the way to another, which needs no proof of its own."""

from itertools import islice

import numpy as np

from optframe.model.point import Point
from optframe.numerics.rounding import no_higher

# A fit is left as it is after this many steps in all, or this many that gain nothing.
_MOST_STEPS, _PATIENCE = 2000, 30


def subsolve(start: Point, tolerance: float) -> Point:
    """Run the subsolver on the start's problem, until it expects to gain at most `tolerance`."""
    problem = start.problem
    if not start.theta.size:
        return start
    point = problem.feasible(start)
    steps, lowest, idle = problem.substeps(point), point.objective, 0
    for point in islice(steps, _MOST_STEPS):
        left = point.promise
        if left == 0:
            # A promise of zero only asks for a proof. None is sought here, so the last gain
            # stands in for it, once the rule has moved.
            left = None if np.array_equal(point.theta, start.theta) else lowest - point.objective
        if idle == _PATIENCE or (left is not None and abs(left) <= tolerance):
            break
        idle = idle + 1 if no_higher(lowest, point.objective) else 0
        lowest = min(lowest, point.objective)
    return point.on(problem)
