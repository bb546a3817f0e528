"""`subsolve`: a fit on the way to another, which needs no proof of its own."""

from itertools import islice

from optframe.model.point import Point

# A fit that takes more steps is left as it is: the run that follows it will not prove it either.
_MOST_STEPS = 200


def subsolve(start: Point, tolerance: float) -> Point:
    """Run the subsolver on the start's problem, until it expects to gain at most `tolerance`."""
    problem = start.problem
    if not start.theta.size:
        return start
    point = problem.feasible(start)
    steps = problem.substeps(point)
    for point in islice(steps, _MOST_STEPS):
        if point.promise is not None and point.promise <= tolerance:
            break
    return point.on(problem)
