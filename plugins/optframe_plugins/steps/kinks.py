"""The default step's way through kinks that one proximal map cannot handle."""

from collections.abc import Iterator

import optframe as of
from optframe_plugins.steps.augmented_lagrangian.semismooth_newton import semismooth_newton
from optframe_plugins.steps.common import passed_on
from optframe_plugins.steps.dual_coordinates.method import dual_coordinates, suits_dual_coordinates
from optframe_plugins.steps.interior_point.route import interior_point_first
from optframe_plugins.steps.interior_point.working_rows import finished_on_few_rows


def through_kinks(problem: of.Problem, start: of.Point) -> Iterator[of.Point]:
    """Try dual coordinate descent, and then the interior-point method and multipliers."""
    if suits_dual_coordinates(problem):
        points = finished_on_few_rows(problem, dual_coordinates(problem, start))
        start = yield from passed_on(start, points)
    yield from interior_point_first(problem, start, semismooth_newton)
