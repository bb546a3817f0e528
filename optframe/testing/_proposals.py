"""A rule's own proposals on a problem, before any driver has judged them."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from optframe.model.point import Point
from optframe.numerics.algebra import norm
from optframe.numerics.rounding import HUGE
from optframe.parts.part import MissingCapability
from optframe.testing._law import Refused, Violation, needs
from optframe.testing._runs import Run, require_point

ASCENT = (
    "if the rule minimises a surrogate or applies a map, that is what fails to descend: test the"
    " majorizer with `check_majorizer`, or go over the map's derivation. Otherwise shorten a step"
    " that raises the objective, or do not declare `monotone`."
)


def proposals_of(
    run: Run, count: int, start: Point | None = None, may_fail: bool = True
) -> Iterator[Point]:
    """Yield the rule's first proposals, as far as the driver would take them."""
    try:
        run.part.check(run.problem)
    except TypeError as refusal:
        raise Refused(refusal) from None
    start = start or run.start
    needs(np.isfinite(start.objective), "the objective is not finite at the start")
    problem = run.problem.for_run(run.part)
    try:
        for point in islice(run.part.steps(problem, start.on(problem)), count):
            require_point(point, problem)
            yield point
            if not norm(point.theta) < HUGE or not objective_at(run, point) < HUGE:
                return
    except MissingCapability as refusal:
        raise Refused(refusal) from None
    except FloatingPointError as error:
        if not may_fail:
            raise Violation(f"it gave up: {error}", ASCENT) from None
    except np.linalg.LinAlgError:
        return


def objective_at(run: Run, point: Point) -> float:
    """Return the objective at a proposal, relying on nothing that the rule has computed."""
    return Point(run.problem, point.theta).objective
