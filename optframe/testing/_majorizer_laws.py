"""The laws of a majorizer: row by row if it is quadratic, and on whole problems in any case."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeGuard

import numpy as np

from optframe import registry
from optframe.driver.criteria import MaxIterations
from optframe.model.point import Point
from optframe.model.quadratic_bound import Quadratic, QuadraticMajorizer
from optframe.numerics.algebra import Array, norm
from optframe.numerics.rounding import HUGE
from optframe.parts.function import Function
from optframe.parts.loss import Loss
from optframe.parts.majorizer import Majorizer, Surrogate
from optframe.parts.part import MissingCapability
from optframe.tasks.solve import solve
from optframe.testing import _contract, strategies
from optframe.testing._calculus import require_below
from optframe.testing._function import along, dots, norms
from optframe.testing._law import Law, Refused, Rule, needs, require, rule, show
from optframe.testing._limits import AGREEMENT, BUDGET, INEXACT, OBJECTIVE_ERROR, VALUE_ERROR
from optframe.testing._parameter_laws import settled, with_known_loss
from optframe.testing._runs import Problems, Run, require_point, runs, untouched
from optframe.testing._segment import Segment, loss_segments

# A bound's slope may be off by so many times what the loss's changes within this distance.
_SLOPE_MARGIN, _NEARBY = 4, 1e-6
# A surrogate is held against the objective at these multiples of a direction, from far to near.
_LENGTHS = np.outer([2, 1, 0.3, 0.03, 1e-3], [1, -1]).ravel()
# Progress is asked for at the start, and again after this share of the way to the optimum.
_ALMOST = 0.99

_TOUCH = "a surrogate has the objective's own value and slope at the point; keep its constants."
_ABOVE = (
    "the surrogate bends too little. `weight` multiplies |d|^2, so half the largest second"
    " derivative is enough; if there is no largest, give a `radius`."
)
_NUMBERS = (
    "a weight is zero or more, and a radius positive. 0 / 0 at a zero residual gives NaN: use"
    " `of.ratio`, with the limit as its third argument."
)


def _bound(majorizer: QuadraticMajorizer, p: Array, y: Array, **data: Array) -> Quadratic:
    bound = majorizer.majorize(p, y, **data)
    require(isinstance(bound, Quadratic), "majorize must return an optframe.Quadratic")
    return bound


def _row_bound(majorizer: QuadraticMajorizer, case: Segment) -> Quadratic:
    """Return the bound at the segment's first point."""
    f = case.row
    needs(abs(f.at("value", case.a)) < HUGE)
    return _bound(majorizer, np.array([case.a]), f.targets(1), **f.keywords(1))


def _row_tangency(majorizer: QuadraticMajorizer, case: Segment) -> None:
    f, a, bound = case.function, case.a, _row_bound(majorizer, case)
    require(np.array_equal(bound.at, a[None]), f"`at` is {show(bound.at)}, not p")
    value, claimed = f.at("value", a), np.ravel(bound.value)[0]
    require(
        abs(claimed - value) <= INEXACT * f.rounding(a[None], value)[0],
        f"the bound's value is {claimed:.10g}, but the loss is {value:.10g}",
    )
    slope = f.at("gradient", a)
    nearby = [along(a, way / (norm(way) or 1), [_NEARBY, -_NEARBY]) for way in case.directions(a)]
    # On a kink the bound may take any of the slopes.
    spread = norms(f.each("gradient", np.concatenate(nearby)) - slope).max()
    allowed = AGREEMENT * (f.unit + norm(slope)) + _SLOPE_MARGIN * spread
    require(
        not norm(bound.gradient[0] - slope) > allowed,
        f"the bound's gradient is {show(bound.gradient[0])}, but the loss's is {show(slope)}",
    )


def _row_majorization(majorizer: QuadraticMajorizer, case: Segment) -> None:
    f, a, bound = case.function, case.a, _row_bound(majorizer, case)
    weight, radius = float(np.ravel(bound.weight)[0]), float(np.ravel(bound.radius)[0])
    require(weight >= 0 and radius > 0, f"the weight is {weight} and the radius {radius}", _NUMBERS)
    points = case.around(a)
    points = a + ((points - a).T / np.maximum(norms(points - a) / radius, 1)).T
    values, heights = f.each("value", points), bound(points)
    terms = np.abs(values) + np.abs(bound.value) + np.abs(dots(points - a, bound.gradient))
    slack = INEXACT * f.rounding(points, terms)
    require_below(f, points, values, heights, slack, ("the loss", "the bound"))


def _methods(majorizer: QuadraticMajorizer) -> list[_contract.Method]:
    def per_row(name: str) -> _contract.Method:
        def call(p: Array, y: Array, **data: Array) -> Array:
            found = getattr(_bound(majorizer, p, y, **data), name)
            return np.full(len(p), found) if name != "value" and np.ndim(found) == 0 else found

        return _contract.Method(f"the bound's {name}", call, real=True)

    slope = _contract.Method(
        "the bound's gradient", lambda p, y, **data: _bound(majorizer, p, y, **data).gradient
    )
    return [slope, *map(per_row, ("value", "weight", "radius"))]


@dataclass(frozen=True)
class _Touching:
    """A surrogate at the start of a run."""

    surrogate: Surrogate
    point: Point
    slack: float

    @staticmethod
    def of(run: Run, point: Point) -> "_Touching":
        needs(np.isfinite(point.objective), "the objective is not finite at the point")
        try:
            surrogate = run.part.for_loss(run.problem.loss).surrogate(run.problem, point)
        except TypeError as refusal:
            raise Refused(refusal) from None
        # Terms as large as the loss a unit away may cancel in it. A function's units are unknown.
        shift = point.prediction / 2 if isinstance(run.problem.loss, Function) else 1
        unit = np.abs(np.nan_to_num(run.problem.losses(point.prediction + shift), posinf=0)).mean()
        return _Touching(surrogate, point, OBJECTIVE_ERROR * (abs(point.objective) + unit))

    def minimize(self) -> Point:
        try:
            best = self.surrogate.minimize()
        except MissingCapability as refusal:
            raise Refused(refusal) from None
        require_point(best, self.point.problem)
        return best


@rule("tangency", _TOUCH)
def tangency(run: Run) -> None:
    at = _Touching.of(run, run.start)
    height, objective = at.surrogate.value(at.point), at.point.objective
    require(
        abs(height - objective) <= at.slack,
        f"the surrogate is {height:.10g} where the objective is {objective:.10g}",
    )


@rule("majorization", "the surrogate bends too little, or leaves out the weights or the penalty.")
def majorization(run: Run) -> None:
    at = _Touching.of(run, run.start)
    theta, judged = at.point.theta, False
    ways = [at.minimize().theta - theta, at.point.gradient, np.ones_like(theta), theta]
    for way in ways:
        for length in _LENGTHS:
            point = at.point.moved(way, length)
            height, objective = at.surrogate.value(point), point.objective
            judged |= bool(np.isfinite(height - objective))
            require(
                not height + at.slack + OBJECTIVE_ERROR * abs(height) < objective < np.inf,
                f"at coef = {show(point.coef)}, intercept = {show(point.intercept)} the objective"
                f" is {objective:.10g}, which is above the surrogate, {height:.10g}",
            )
    needs(judged, "the surrogate is not finite near the point")


@rule("descent", "`minimize` must return a point where the surrogate is no higher; check its sign.")
def descent(run: Run) -> None:
    at = _Touching.of(run, run.start)
    best = Point(run.problem, at.minimize().theta)
    before, after, height = at.point.objective, best.objective, at.surrogate.value(best)
    require(after <= before + at.slack, f"the objective rose from {before:.10g} to {after:.10g}")
    require(
        not before + at.slack < height < np.inf,
        f"the surrogate rose from {before:.10g} to {height:.10g}",
    )


@rule("progress", "`minimize` must move wherever a smooth objective still falls; check its step.")
def progress(run: Run) -> None:
    problem, start = run.problem, run.start
    _Touching.of(run, start)
    if not problem.loss.smooth or problem.kinked_terms:
        return  # a sound surrogate can freeze on a kink
    known = solve(problem, stop=MaxIterations(BUDGET), start=start)
    way = start.theta - problem.point(problem.layout.model_coef(known.coef), known.intercept).theta
    # A step that is slightly wrong still helps from afar, and gets stuck only near the optimum.
    for point in (start, start.moved(way, -_ALMOST)) if known.converged else ():
        at = _Touching.of(run, point)
        if at.slack < point.objective - known.objective:
            moved = not norm(at.minimize().theta - point.theta) <= VALUE_ERROR * norm(way)
            require(moved, f"it stays at coef = {show(point.coef)}, which is not optimal")


@rule("surrogate_inputs_untouched", "build new arrays; `point.moved` returns a new point.")
def surrogate_inputs_untouched(run: Run) -> None:
    start = run.start
    with untouched(start):
        at = _Touching.of(run, start)
        at.surrogate.value(at.minimize())


def majorizer_laws(
    majorizer: Majorizer, loss: Loss | None, problems: Problems | None = None
) -> Iterator[Law]:
    """Yield the laws that make a majorizer's steps safe for a loss, or on some problems."""
    loss = None if loss is None else settled(loss, problems)
    majorizer = majorizer if loss is None else majorizer.for_loss(loss)
    if problems is not None:
        cases = [runs(majorizer, problems.map(with_known_loss))]
    elif loss is not None:
        penalties = None, registry.penalty("ridge", strength=0.25)
        cases = [runs(majorizer, strategies.problems(loss, penalty)) for penalty in penalties]
    else:
        raise TypeError(
            f"{majorizer.label} needs its loss: give the pair (majorizer, loss), or `problems=`"
        )
    if _bounds_rows(majorizer) and loss is not None and not loss.couples_rows:
        calls = _contract.loss_calls(majorizer, _methods, loss, problems)
        for law in (_contract.shapes, _contract.dtypes, _contract.inputs_untouched):
            yield replace(law, name=f"bound_{law.name}").over(calls, 15)
        segments = loss_segments(loss, problems)
        yield Rule("tangency", _TOUCH, partial(_row_tangency, majorizer)).over(segments)
        yield Rule("majorization", _ABOVE, partial(_row_majorization, majorizer)).over(segments)
    else:
        for law in (surrogate_inputs_untouched, tangency, majorization):
            yield law.over(cases, 40 // len(cases))
        yield progress.over(cases, 10)
    yield descent.over(cases, 20 // len(cases))


def _bounds_rows(majorizer: Majorizer) -> TypeGuard[QuadraticMajorizer]:
    return type(majorizer).surrogate is QuadraticMajorizer.surrogate
