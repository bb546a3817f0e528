"""When the interior-point method runs: first where it is quickest, otherwise as a second try."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

import optframe as of
from optframe_plugins.steps.common import Steps, passed_on
from optframe_plugins.steps.interior_point import tuning
from optframe_plugins.steps.interior_point.method import interior_point
from optframe_plugins.steps.interior_point.plan import Form, affords_graded, plan
from optframe_plugins.steps.interior_point.wild_rows import without_wild_rows
from optframe_plugins.steps.interior_point.working_rows import finished_on_few_rows


def interior_point_first(problem: of.Problem, start: of.Point, other: Steps) -> Iterator[of.Point]:
    """Go through kinks by the interior-point method, or by `other` where that is likely quicker.

    `other` is quick under a smooth penalty, and on tall data, where few rows are near a kink.
    """
    form, work = plan(problem)
    tall = problem.design.n > tuning.TALL * problem.design.size
    easy = (tall or (problem.terms and not problem.kinked_terms)) and not problem.loss.couples_rows
    fair = tuning.FAIR_WORK * (tuning.SMOOTH_SHARE if problem.loss.smooth else 1)
    if work <= (tuning.QUICK_WORK if easy else fair):
        lowest = yield from passed_on(start, interior_point(start, form), of.no_higher)
        yield from _last_resort(lowest, other(problem, lowest), other)
    else:
        yield from _second_try(start, finished_on_few_rows(problem, other(problem, start)), other)


def interior_point_second(problem: of.Problem, start: of.Point, other: Steps) -> Iterator[of.Point]:
    """Run `other`, and if that is slow or gives up, the interior-point method and `other` again.

    The number of its iterations hardly depends on the conditioning, or on how many kinks are near.
    """
    return _second_try(start, other(problem, start), other)


def _second_try(start: of.Point, steps: Iterator[of.Point], other: Steps) -> Iterator[of.Point]:
    problem = start.problem
    start = yield from passed_on(start, islice(steps, tuning.PATIENCE), of.no_higher)
    form, work = plan(problem)
    if work <= tuning.MOST_WORK:
        yield _for_proof(start)
        lowest = yield from passed_on(start, interior_point(start, form), of.no_higher)
        if lowest is not start:
            start, steps = lowest, other(problem, lowest)
    yield from _last_resort(start, steps, other)


def _last_resort(start: of.Point, steps: Iterator[of.Point], other: Steps) -> Iterator[of.Point]:
    """Interrupt steps that are slow or give up, to start afresh with the graded form.

    Normal equations lose the small rows' digits beside a row that is 1e8 times as stiff.
    """
    problem = start.problem
    lowest = yield from passed_on(start, islice(steps, tuning.LAST_PATIENCE), of.no_higher)
    if affords_graded(problem):
        yield _for_proof(lowest)
        yield from without_wild_rows(problem, partial(_graded_last, other=other))
        last = None
        for last in interior_point(problem.feasible(problem.point()), Form.GRADED):
            yield last
        if (
            last
            and last.promise is not None
            and last.promise <= tuning.LAST_GAP * abs(last.objective)
        ):
            return
    yield from steps


def _for_proof(lowest: of.Point) -> of.Point:
    """Ask for the driver's utmost proof, since a method also gives up at the optimum."""
    return lowest.with_estimates(lowest.dual, lowest.multipliers, promise=0.0)


def _graded_last(problem: of.Problem, start: of.Point, other: Steps) -> Iterator[of.Point]:
    yield from islice(other(problem, start), tuning.LAST_PATIENCE)
    yield from interior_point(start, Form.GRADED)
