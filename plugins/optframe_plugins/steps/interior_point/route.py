"""When the interior-point method runs: first on small problems, and otherwise as a second try."""

import math
from collections.abc import Generator, Iterator
from itertools import islice

import optframe as of
from optframe_plugins.steps.common import Steps
from optframe_plugins.steps.interior_point import tuning
from optframe_plugins.steps.interior_point.method import interior_point
from optframe_plugins.steps.interior_point.program import is_described
from optframe_plugins.steps.interior_point.work import iteration_work


def interior_point_first(problem: of.Problem, start: of.Point, other: Steps) -> Iterator[of.Point]:
    """Start with the interior-point method if it is cheap here, and otherwise with `other`."""
    if _work(problem) > tuning.QUICK_WORK:
        yield from interior_point_second(problem, start, other)
        return
    lowest = yield from _lowest_of(start, interior_point(start))
    yield from other(problem, lowest)


def interior_point_second(problem: of.Problem, start: of.Point, other: Steps) -> Iterator[of.Point]:
    """Run `other`, and if that is slow or gives up, the interior-point method and `other` again.

    The number of its iterations hardly depends on the conditioning, or on how many kinks are near.
    """
    steps = other(problem, start)
    start = yield from _lowest_of(start, islice(steps, tuning.PATIENCE))
    if _work(problem) <= tuning.MOST_WORK:
        lowest = yield from _lowest_of(start, interior_point(start))
        steps = steps if lowest is start else other(problem, lowest)
    yield from steps


def _work(problem: of.Problem) -> float:
    return iteration_work(problem) if is_described(problem) else math.inf


def _lowest_of(lowest: of.Point, points: Iterator[of.Point]) -> Generator[of.Point, None, of.Point]:
    for point in points:
        yield point
        lowest = point if of.no_higher(point.objective, lowest.objective) else lowest
    return lowest
