"""The laws of a majorizer: row by row if it is quadratic, and on whole problems in any case."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeGuard

import numpy as np
from hypothesis import strategies as st

from optframe import registry
from optframe.model.point import Point
from optframe.model.quadratic_bound import Quadratic, QuadraticMajorizer
from optframe.numerics.algebra import Array, norm
from optframe.parts.loss import Loss
from optframe.parts.majorizer import Majorizer, Surrogate
from optframe.parts.part import MissingCapability
from optframe.testing import _contract, strategies
from optframe.testing._calculus import INEXACT, require_below
from optframe.testing._function import LossFunction, along, dots, norms
from optframe.testing._law import Law, Refused, Rule, require, rule, show
from optframe.testing._runs import Run, require_point, runs, untouched
from optframe.testing._segment import Segment, loss_segments

_TOUCH = "a surrogate has the objective's own value and slope at the point; keep its constants."
_ABOVE = (
    "the surrogate bends too little. `weight` multiplies |d|^2, so half the largest second"
    " derivative is enough; if there is no largest, give a `radius`."
)


def _bound(majorizer: QuadraticMajorizer, p: Array, y: Array, **data: Array) -> Quadratic:
    bound = majorizer.majorize(p, y, **data)
    require(isinstance(bound, Quadratic), "majorize must return an optframe.Quadratic")
    return bound


def _row_bound(majorizer: QuadraticMajorizer, case: Segment) -> Quadratic | None:
    """Return the bound at the segment's first point, if the loss is finite there."""
    f = case.function
    assert isinstance(f, LossFunction)
    if not abs(f.at("value", case.a)) < 1e100:
        return None
    return _bound(majorizer, np.array([case.a]), f.targets(1), **f.keywords(1))


def _row_tangency(majorizer: QuadraticMajorizer, case: Segment) -> None:
    if (bound := _row_bound(majorizer, case)) is None:
        return
    f, a = case.function, case.a
    require(np.array_equal(bound.at, a[None]), f"`at` is {show(bound.at)}, not p")
    value, claimed = f.at("value", a), np.ravel(bound.value)[0]
    require(
        abs(claimed - value) <= INEXACT * f.rounding(a[None], value)[0],
        f"the bound's value is {claimed:.10g}, but the loss is {value:.10g}",
    )
    slope = f.at("gradient", a)
    nearby = [along(a, way / (norm(way) or 1), [1e-6, -1e-6]) for way in case.directions(a)]
    # On a kink the bound may take any of the slopes.
    spread = norms(f.each("gradient", np.concatenate(nearby)) - slope).max()
    require(
        not norm(bound.gradient[0] - slope) > 1e-6 * (f.unit + norm(slope)) + 4 * spread,
        f"the bound's gradient is {show(bound.gradient[0])}, but the loss's is {show(slope)}",
    )


def _row_majorization(majorizer: QuadraticMajorizer, case: Segment) -> None:
    if (bound := _row_bound(majorizer, case)) is None:
        return
    f, a = case.function, case.a
    weight, radius = float(np.ravel(bound.weight)[0]), float(np.ravel(bound.radius)[0])
    require(weight >= 0 and radius > 0, f"the weight is {weight} and the radius {radius}")
    points = case.around(a)
    points = a + ((points - a).T / np.maximum(norms(points - a) / radius, 1)).T
    values, heights = f.each("value", points), bound(points)
    terms = np.abs(values) + np.abs(bound.value) + np.abs(dots(points - a, bound.gradient))
    slack = INEXACT * f.rounding(points, terms)
    require_below(f, points, values, heights, slack, ("the loss", "the bound"))


def _calls(majorizer: QuadraticMajorizer, loss: Loss) -> st.SearchStrategy[_contract.Calls]:
    def per_row(name: str) -> _contract.Method:
        def call(p: Array, y: Array, **data: Array) -> Array:
            found = getattr(_bound(majorizer, p, y, **data), name)
            return np.full(len(p), found) if name != "value" and np.ndim(found) == 0 else found

        return _contract.Method(f"the bound's {name}", call, real=True)

    slope = _contract.Method(
        "the bound's gradient", lambda p, y, **data: _bound(majorizer, p, y, **data).gradient
    )
    methods = [slope, *map(per_row, ("value", "weight", "radius"))]
    return _contract.loss_calls(loss, methods)


@dataclass(frozen=True)
class _Touching:
    """A surrogate at the start of a run."""

    surrogate: Surrogate
    point: Point
    slack: float

    @staticmethod
    def of(run: Run, point: Point) -> "_Touching | None":
        if not np.isfinite(point.objective):
            return None
        try:
            surrogate = run.part.surrogate(run.problem, point)
        except TypeError as refusal:
            raise Refused(refusal) from None
        unit = np.abs(np.nan_to_num(run.problem.losses(point.prediction + 1), posinf=0)).mean()
        return _Touching(surrogate, point, 1e-7 * (abs(point.objective) + unit))

    def minimize(self) -> Point:
        try:
            best = self.surrogate.minimize()
        except MissingCapability as refusal:
            raise Refused(refusal) from None
        require_point(best, self.point.problem)
        return best


@rule("tangency", _TOUCH)
def tangency(run: Run) -> None:
    if at := _Touching.of(run, run.start):
        height, objective = at.surrogate.value(at.point), at.point.objective
        require(
            abs(height - objective) <= at.slack,
            f"the surrogate is {height:.10g} where the objective is {objective:.10g}",
        )


@rule("majorization", "the surrogate bends too little, or leaves out the weights or the penalty.")
def majorization(run: Run) -> None:
    if not (at := _Touching.of(run, run.start)):
        return
    theta = at.point.theta
    ways = [at.minimize().theta - theta, at.point.gradient, np.ones_like(theta), theta]
    for way in ways:
        for length in np.outer([2, 1, 0.3, 0.03, 1e-3], [1, -1]).ravel():
            point = at.point.moved(way, length)
            height, objective = at.surrogate.value(point), point.objective
            require(
                not height + at.slack + 1e-7 * abs(height) < objective < np.inf,
                f"at coef = {show(point.coef)}, intercept = {show(point.intercept)} the objective"
                f" is {objective:.10g}, which is above the surrogate, {height:.10g}",
            )


@rule("descent", "`minimize` must return a point where the surrogate is no higher; check its sign.")
def descent(run: Run) -> None:
    if not (at := _Touching.of(run, run.start)):
        return
    best = at.minimize()
    before, after = at.point.objective, Point(run.problem, best.theta).objective
    require(after <= before + at.slack, f"the objective rose from {before:.10g} to {after:.10g}")


@rule("surrogate_inputs_untouched", "build new arrays; `point.moved` returns a new point.")
def surrogate_inputs_untouched(run: Run) -> None:
    with untouched(start := run.start):
        if at := _Touching.of(run, start):
            at.surrogate.value(at.minimize())


def majorizer_laws(majorizer: Majorizer, loss: Loss) -> Iterator[Law]:
    """Yield the laws that make a majorizer's steps safe for a loss."""
    penalties = None, registry.penalty("ridge", strength=0.25)
    cases = [runs(majorizer, strategies.problems(loss, penalty)) for penalty in penalties]
    if _bounds_rows(majorizer) and not loss.couples_rows:
        for law in (_contract.shapes, _contract.dtypes, _contract.inputs_untouched):
            yield replace(law, name=f"bound_{law.name}").over(_calls(majorizer, loss), 15)
        segments = loss_segments(loss)
        yield Rule("tangency", _TOUCH, partial(_row_tangency, majorizer)).over(segments)
        yield Rule("majorization", _ABOVE, partial(_row_majorization, majorizer)).over(segments)
    else:
        for law in (surrogate_inputs_untouched, tangency, majorization):
            yield law.over(cases, 20)
    yield descent.over(cases, 10)


def _bounds_rows(majorizer: Majorizer) -> TypeGuard[QuadraticMajorizer]:
    return type(majorizer).surrogate is QuadraticMajorizer.surrogate
