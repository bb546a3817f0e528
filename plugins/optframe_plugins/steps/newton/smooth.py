"""Newton's method on an objective with no kinks."""

import math
from collections.abc import Iterator

import optframe as of
from optframe_plugins.steps.lbfgs.method import descend
from optframe_plugins.steps.newton.coarse_start import coarse_start
from optframe_plugins.steps.newton.hessians import Hessians
from optframe_plugins.steps.newton.refinement import exact_minimum


def smooth_newton(problem: of.Problem, start: of.Point) -> Iterator[of.Point]:
    """Descend, and give the coefficients their last digits where that comes cheap."""
    hessians, held = Hessians(problem), None
    if not problem.quadratic:
        if (coarse := coarse_start(start)) is not start:
            start = coarse
            yield coarse.with_estimates(promise=math.inf)
    elif hessians.update(start) and hessians.system.direct:
        yield exact_minimum(start, hessians.system).with_estimates(promise=0.0)
        return
    for point in descend(start, hessians, eager=True):
        assert point.promise is not None
        # An objective good to 1e-8 leaves coefficients good to 1e-4. One more step squares that.
        close = 1e-18 < point.promise / (abs(point.objective) or 1) < 1e-7
        if close and held is None and hessians.system.direct and not hessians.sampled:
            held = point
            continue
        held = None
        yield hessians.with_dual(point) if hessians.sampled else point
    if held is not None:
        yield held
