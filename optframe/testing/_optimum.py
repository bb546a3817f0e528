"""The law `optimum`: a rule must head for the right place, however slowly or noisily."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from optframe.driver.criteria import Optimal
from optframe.model.point import Point
from optframe.model.problem import Problem
from optframe.numerics.algebra import Array, norm, per_row
from optframe.tasks.solve import solve
from optframe.testing._law import Violation, needs, require, rule, show
from optframe.testing._limits import AGREEMENT, BUDGET, DRIFT, OBJECTIVE_ERROR, REACHED, VALUE_ERROR
from optframe.testing._proposals import objective_at, proposals_of
from optframe.testing._runs import Run

# A start whose excess is less than this share of the optimum leaves too little to gain.
_NEAR = 0.01
# A rule is coming back to the optimum if its excess falls by this share while it is watched.
_RETURNING = 0.01
# A point may be on a slope if it keeps this share of the start's gradient.
_SLOPING = 0.01
# The steps that show whether a rule is random, and whether it drifts.
_GLIMPSE, _WATCH = 3, 80
# A rule that ignores the weights meets a wild row, of this size, within this many steps.
_WILD, _SAMPLES = 1e30, 20


@rule(
    "optimum",
    "check the sign, the conjugate in the adjoint, the weights and the penalty: `point.gradient`"
    " leaves out terms with kinks. Raise `of.MissingCapability` from `check` for a problem that the"
    " rule cannot solve, and declare a rule with a fixed rate `textbook`.",
)
def optimum(run: Run) -> None:
    if not _is_stochastic(run):
        _require_progress(run, run.part.textbook, BUDGET)
        return
    # Noise hides a bias. Where all rows agree a sample has none, so the rule shows its true course.
    for problem in _agreeing(run.problem):
        quiet = Run(run.part, problem, run.start.coef)
        try:
            _require_progress(quiet, True, _WATCH)
        except Violation as error:
            raise Violation(f"{error}, where all rows are alike:\n{quiet}") from None
    if run.problem.loss.quadratic and run.problem.dtype in (np.float64, np.complex128):
        _require_weights_heeded(run)


def _path(run: Run) -> Array:
    return np.array([point.theta for point in proposals_of(run, _GLIMPSE)])


def _is_stochastic(run: Run) -> bool:
    """Say whether the steps change with the order of the rows, or from one run to the next."""
    problem = run.problem
    if problem.loss.couples_rows:
        return False  # it has no rows to sample
    rolled = _reordered(problem, problem.design.intercept)
    first, second = _path(run), _path(replace(run, problem=rolled))
    if not (count := min(len(first), len(second))):
        return False
    return bool(norm(first[:count] - second[:count]) > REACHED * norm(first[:count] - run.theta))


def _reordered(problem: Problem, intercept: bool, phase: complex = 1) -> Problem:
    """Return the problem with its first row last, and X times a phase."""
    order = np.roll(np.arange(problem.design.n), -1)
    rows = problem.rows[order]
    return Problem(
        phase * problem.matrix.block(np.sort(order))[order],
        rows.y if rows.labels is None else rows.labels,
        problem.loss,
        problem.penalty,
        intercept=intercept,
        weights=rows.weights,
        offset=rows.offset,
        data=rows.data,
        standardize=problem.layout.standardize and intercept,
    )


def _agreeing(problem: Problem) -> Iterator[Problem]:
    """Yield problems that repeat one row. A lost conjugate climbs at one of the two phases."""
    for phase in (1, 1j) if problem.matrix.dtype.kind == "c" else (1,):
        whole, n = _reordered(problem, False, phase), problem.design.n
        longest = np.abs(whole.matrix.block(np.arange(n))).sum(axis=1).argmax()
        yield whole.take(np.full(n + 1, longest))


def _require_weights_heeded(run: Run) -> None:
    """Require that rows of next to no weight cannot throw a rule, however wild their targets."""
    problem, n = run.problem, run.problem.design.n
    X, rows = problem.matrix.block(np.arange(n)), problem.rows[np.tile(np.arange(n), 2)]
    light = np.arange(2 * n) >= n

    def reach(shift: float) -> float:
        doubled = Problem(
            np.vstack([X, X]),
            rows.y + shift * per_row(light, rows.y),
            problem.loss,
            problem.penalty,
            intercept=False,
            weights=np.where(light, _WILD**-3, 1),
            data=rows.data,
        )
        points = proposals_of(Run(run.part, doubled, run.start.coef), _SAMPLES)
        return max((norm(point.theta) for point in points), default=0)

    tame, wild = reach(0), reach(_WILD)
    require(
        not wild > _WILD**0.5 * (1 + tame),
        f"rows of weight {_WILD**-3:.0e} with targets of {_WILD:.0e} throw it to {wild:.3g}",
    )


def _require_progress(run: Run, lenient: bool, budget: int) -> None:
    """Require the optimum, or as much of it as a rule of this kind must manage."""
    problem, first = run.problem, run.start.objective
    if not problem.convex:
        _require_stationary(run, budget)
        return
    # What the driver has proven is known, whichever rule found the point.
    known = solve(problem, stop=Optimal(VALUE_ERROR), start=run.start)
    excess, size = first - known.objective, abs(known.objective)
    needs(known.converged, "the problem has no known optimum")
    needs(excess > _NEAR * size + VALUE_ERROR, "the start is nearly optimal")
    kinked = not problem.loss.smooth or len(problem.kinked_terms) > 1
    if lenient and not kinked:
        best = problem.point(problem.layout.model_coef(known.coef), known.intercept)
        _require_no_drift(replace(run, theta=problem.feasible(best).theta), first)
    goal = known.objective + REACHED * excess + AGREEMENT * size
    if kinked:
        # Sound methods freeze on a kink, but not before they have moved.
        goal = np.nextafter(first, -np.inf) if excess > size and not lenient else np.inf
    points, objectives = [], [first]
    for point in proposals_of(run, budget):
        points.append(point)
        objectives.append(objective_at(run, point))
        if objectives[-1] <= goal:
            return
    lowest, ended = np.nanmin(objectives), len(points) < budget
    complaint = (
        f"from {first:.8g}, the lowest objective in {len(points)} steps is {lowest:.8g}, but the"
        f" optimum is {known.objective:.8g}"
    )
    if kinked:
        require(goal == np.inf, complaint)
    elif not lenient:
        gaining = lowest < np.nanmin(objectives[: budget // 2]) - OBJECTIVE_ERROR * excess
        require(gaining and not ended, complaint)
    elif problem.loss.quadratic or any(norm(p.theta - run.theta) > AGREEMENT for p in points):
        # A fixed rate may crawl or diverge, but it may not climb, or settle in the wrong place.
        require(any(_downhill(run, point) for point in points), complaint)
        settled = ended or np.ptp(objectives[-budget // 4 :]) <= AGREEMENT * (first - lowest)
        cycling = not ended and norm(points[-1].theta - points[-2].theta) > AGREEMENT
        stuck = settled and not cycling and objectives[-1] <= first
        require(not (stuck and problem.loss.quadratic), complaint)


def _downhill(run: Run, point: Point) -> bool:
    """Say whether the way to a point begins by descending, however far it overshoots."""
    start = run.start
    way = point.theta - start.theta
    length = min(1.0, AGREEMENT / (norm(way) or 1))
    return start.moved(way, length).objective < start.objective


def _require_no_drift(run: Run, far: float) -> None:
    """Require that a rule which starts at the optimum hovers there, or comes back to it.

    This shows a wrong target at any rate, however small. `far` is the objective somewhere else.
    """
    least = run.start.objective
    slack = OBJECTIVE_ERROR * (abs(least) + far - least)
    points = list(proposals_of(run, _WATCH))
    if len(points) < _WATCH:
        return
    tail = points[_WATCH // 2 :]
    before, after = (objective_at(run, point) - least for point in (tail[0], tail[-1]))
    stride = max(norm(step) for step in np.diff([point.theta for point in tail], axis=0))
    distance = min(norm(point.theta - run.theta) for point in tail)
    returning = after < (1 - _RETURNING) * before
    require(
        not (after > slack and distance > DRIFT * stride) or returning,
        f"from the optimum, coef = {show(run.start.coef)}, it drifts away, and the objective rises"
        f" from {least:.8g} to {least + after:.8g}",
    )


def _require_stationary(run: Run, budget: int) -> None:
    """Require that a rule does not come to rest on a slope, where there may be many minima."""
    problem, start = run.problem, run.start
    smooth = problem.loss.smooth and not problem.kinked_terms
    points = [start, *proposals_of(run, budget if smooth else _GLIMPSE)]
    last = Point(problem, points[-1].theta)
    moved = last.theta - points[len(points) // 2].theta
    resting = len(points) <= budget or norm(moved) <= VALUE_ERROR * norm(last.theta)
    if not (smooth and resting and last.objective <= start.objective):
        return
    if last.pull > _SLOPING * start.pull:
        lower = solve(problem, start=last).objective
        require(
            last.objective - lower <= REACHED * (start.objective - lower) + AGREEMENT * abs(lower),
            f"it comes to rest at coef = {show(last.coef)}, where the objective is"
            f" {last.objective:.8g} and still falls, to {lower:.8g}",
        )
