"""Newton's method on an objective with no kinks."""

import math
from collections.abc import Iterator

import optframe as of
from optframe_plugins.steps.lbfgs.method import descend
from optframe_plugins.steps.newton import tuning
from optframe_plugins.steps.newton.coarse_start import coarse_start
from optframe_plugins.steps.newton.hessians import Hessians
from optframe_plugins.steps.newton.refinement import exact_minima
from optframe_plugins.steps.newton.undamped import undamped_newton


def smooth_newton(problem: of.Problem, start: of.Point) -> Iterator[of.Point]:
    """Yield Newton's steps, each by the cheapest means that works for the problem."""
    if problem.quadratic:
        minimum = None
        for minimum in exact_minima(start):
            yield minimum
        if minimum:
            return
    elif (coarse := coarse_start(start)) is not start:
        start = coarse
        yield coarse.with_estimates(promise=math.inf)
    else:
        start = yield from undamped_newton(start)
    hessians, held = Hessians(problem), None
    for point in descend(start, hessians, eager=True):
        exact = hessians.system.direct and not hessians.sampled
        held = point if exact and not held and _needs_polish(point) else None
        if not held:
            yield hessians.with_dual(point) if hessians.sampled else point
    if held:
        yield held


def _needs_polish(point: of.Point) -> bool:
    """Say whether the driver might accept a point whose coefficients still lack digits."""
    size = abs(point.objective) or 1
    return tuning.POLISH_TO * size < (point.promise or 0) < tuning.POLISH_FROM * size
