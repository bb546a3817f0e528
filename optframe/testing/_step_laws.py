"""The laws of a step rule, judged on its own proposals and not on what the driver lets through."""

import copy
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from hypothesis import strategies as st

from optframe import registry
from optframe.driver.criteria import Optimal
from optframe.model.point import Point
from optframe.model.problem import Problem
from optframe.numerics.algebra import norm
from optframe.parts.part import MissingCapability
from optframe.parts.step import StepRule
from optframe.tasks.solve import solve
from optframe.testing import strategies
from optframe.testing._law import Law, Refused, require, rule, show
from optframe.testing._runs import Run, require_point, runs, untouched

_BUDGET = 400


def _standard_problems() -> list[st.SearchStrategy[Problem]]:
    """Return families of convex problems, with smooth and kinked losses and penalties."""
    ridge, l1 = (registry.penalty(name, strength=0.25) for name in ("ridge", "l1"))
    box = registry.penalty("box", lower=-0.25, upper=0.5)
    tube = registry.loss("epsilon_insensitive", epsilon=0.25)
    pairs: list[tuple[Any, Any]] = [
        ("squared", None),
        ("squared", ridge),
        ("exponential", None),
        ("logistic", ridge),
        ("squared", l1),
        (tube, ridge),
        ("huber", None),
        ("poisson", ridge),
        ("squared", box),
        ("multinomial", ridge),
        ("hinge", l1 + ridge),
    ]
    return [strategies.problems(*pair) for pair in pairs]


def _proposals(run: Run, count: int, start: Point | None = None) -> Iterator[Point]:
    """Yield the rule's first proposals, as far as the driver would take them."""
    try:
        run.part.check(run.problem)
    except TypeError as refusal:
        raise Refused(refusal) from None
    try:
        for point in islice(run.part.steps(run.problem, start or run.start), count):
            require_point(point, run.problem)
            yield point
            if not norm(point.theta) < 1e100 or not _objective(run, point) < 1e100:
                return
    except MissingCapability as refusal:
        raise Refused(refusal) from None
    except (FloatingPointError, np.linalg.LinAlgError):
        return


def _objective(run: Run, point: Point) -> float:
    return Point(run.problem, point.theta).objective


@rule(
    "proposals",
    "yield `optframe.Point`s. In `point.moved(direction, length, change)`, `change` is"
    " `design.apply(direction)`, and a dual estimate is shaped like the predictions.",
)
def proposals(run: Run) -> None:
    reach = norm(run.start.prediction)
    for point in _proposals(run, 8):
        true = Point(run.problem, point.theta).prediction
        carried, reach = point.on(run.problem).prediction, max(reach, norm(true))
        require(
            not norm(carried - true) > 1e-6 * reach + 1e-12,
            f"a point carries the predictions {show(carried)}, but its theta gives {show(true)}",
        )
        shape = true.shape if point.dual is None else np.shape(point.dual)
        require(shape == true.shape, f"a dual estimate has shape {shape}, not {true.shape}")


@rule(
    "inputs_untouched",
    "`theta -= ...` overwrites the start, or a point already handed out; build a new array.",
)
def inputs_untouched(run: Run) -> None:
    with ExitStack() as watched:
        watched.enter_context(untouched(start := run.start))
        for point in _proposals(run, 5, start):
            watched.enter_context(untouched(point))


@rule("stateless", "keep a run's state in the generator's local variables, not on the rule.")
def stateless(run: Run) -> None:
    def path(part: StepRule) -> bytes:
        thetas = [point.theta.round(8) + 0 for point in _proposals(replace(run, part=part), 4)]
        return np.array(thetas).tobytes()

    try:
        used, *fresh = (copy.deepcopy(run.part) for _ in range(12))
    except TypeError:
        return  # it holds something like a lock, so there is no unused rule to compare with
    if (first := path(used)) != path(used):
        # Copies that differ among themselves belong to a rule that draws random numbers.
        random = any(path(part) != first for part in fresh)
        require(random, "a second run from the same point takes other steps than the first")


@rule("monotone", "shorten a step that raises the objective, or do not declare `monotone`.")
def monotone(run: Run) -> None:
    first = before = run.start.objective
    for number, point in enumerate(_proposals(run, 25), 1):
        after = _objective(run, point)
        require(
            after <= before + 1e-9 * abs(before) + 1e-12 * abs(first),
            f"step {number} raised the objective from {before:.12g} to {after:.12g}",
        )
        before = after


def _downhill(run: Run, point: Point) -> bool:
    """Say whether the way to a point begins by descending, however far it overshoots."""
    start = run.start
    way = point.theta - start.theta
    length = min(1.0, 1e-6 / (norm(way) or 1))
    return start.moved(way, length).objective < start.objective


@rule(
    "optimum",
    "check the sign, the conjugate in the adjoint, the weights and the penalty: `point.gradient`"
    " leaves out terms with kinks. Raise `of.MissingCapability` from `check` for a problem that the"
    " rule cannot solve, and declare a rule with a fixed rate `textbook`.",
)
def optimum(run: Run) -> None:
    problem, first = run.problem, run.start.objective
    known = solve(problem, stop=Optimal(1e-9))
    excess = first - known.objective
    # What the driver has proven is known, whichever rule found the point.
    if not (known.converged and problem.convex and excess > 0.01 * abs(known.objective) + 1e-9):
        next(_proposals(run, 1), None)
        return
    goal = known.objective + 1e-4 * excess + 1e-6 * abs(known.objective)
    points, objectives = [], [first]
    for point in _proposals(run, _BUDGET):
        points.append(point)
        objectives.append(_objective(run, point))
        if objectives[-1] <= goal:
            return
    lowest, ended = np.nanmin(objectives), len(points) < _BUDGET
    complaint = (
        f"from {first:.8g}, the lowest objective in {len(points)} steps is {lowest:.8g}, but the"
        f" optimum is {known.objective:.8g}"
    )
    if not problem.loss.smooth or len(problem.kinked_terms) > 1:
        # Sound methods freeze on a kink, but not before they have moved.
        far = excess > abs(known.objective)
        require(lowest < first or not far or run.part.textbook, complaint)
    elif not run.part.textbook:
        gaining = lowest < np.nanmin(objectives[: _BUDGET // 2]) - 1e-7 * excess
        require(gaining and not ended, complaint)
    elif problem.loss.quadratic or any(norm(p.theta - run.theta) > 1e-6 for p in points):
        # A fixed rate may crawl or diverge, but it may not climb, or settle in the wrong place.
        require(any(_downhill(run, point) for point in points), complaint)
        settled = ended or np.ptp(objectives[-_BUDGET // 4 :]) <= 1e-6 * (first - lowest)
        cycling = not ended and norm(points[-1].theta - points[-2].theta) > 1e-6
        stuck = settled and not cycling and objectives[-1] <= first
        require(not (stuck and problem.loss.quadratic), complaint)


def step_laws(step: StepRule, problems: st.SearchStrategy[Problem] | None = None) -> Iterator[Law]:
    """Yield the laws of a step rule, on the problems that it accepts."""
    families = _standard_problems() if problems is None else [problems]
    cases, examples = [runs(step, family) for family in families], 4 + 16 // len(families)
    yield from (law.over(cases, examples - 2) for law in (stateless, proposals, inputs_untouched))
    if step.monotone:
        yield monotone.over(cases, examples)
    yield optimum.over(cases, examples)
