"""Majorization-minimization."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

import optframe as of
from optframe import Array, no_higher
from optframe_plugins.steps.augmented_lagrangian.method import (
    Schedule,
    augmented_lagrangian,
    needs_multipliers,
)
from optframe_plugins.steps.common import check_penalty, lowest_so_far, negligible
from optframe_plugins.steps.mm.reweighting import reweighted
from optframe_plugins.steps.nesterov.method import with_momentum
from optframe_plugins.steps.newton.rule import Newton

_SCHEDULE = Schedule(shrink=0.5, quick=5, limit=100, report=1, second_order=False)


@dataclass(frozen=True)
class MM(of.StepRule):
    """Minimise a surrogate that lies above the objective and touches it, so it never rises.

    `majorizer` defaults to the loss's own. With `accelerate=False` the iteration is exactly that,
    and on a kink it can freeze short of the optimum. The default adds momentum and rounds kinks.
    """

    majorizer: of.Majorizer | str | None = None
    accelerate: bool = True

    def __post_init__(self) -> None:
        if self.majorizer is not None:
            object.__setattr__(self, "majorizer", of.majorizer(self.majorizer))
        if not isinstance(self.accelerate, bool | np.bool_):
            raise TypeError(f"accelerate must be True or False, not {self.accelerate!r}")

    @property
    def subsolver(self) -> of.StepRule:
        return Newton()

    @property
    def monotone(self) -> bool:
        return True

    @property
    def textbook(self) -> bool:
        return not self.accelerate

    def check(self, problem: of.Problem) -> None:
        check_penalty(self, problem)
        if self.majorizer is None and not problem.loss.provides(of.Loss.majorizer):
            raise of.MissingCapability(
                f"mm needs a majorizer, and {problem.loss.label} has none. Add a `majorizer` method"
                ' to the loss, or pass of.step("mm", majorizer=...); "newton" and "gd" need neither'
            )

    def steps(self, problem: of.Problem, start: of.Point) -> Iterator[of.Point]:
        majorizer = of.majorizer(self.majorizer or problem.loss.majorizer())
        if not self.accelerate:
            return _textbook(start, majorizer)
        return lowest_so_far(start, reweighted(problem, start, lambda _, at: _tuned(at, majorizer)))


def _minimized(majorizer: of.Majorizer, point: of.Point) -> of.Point:
    return majorizer.surrogate(point.problem, point).minimize()


def _textbook(point: of.Point, majorizer: of.Majorizer) -> Iterator[of.Point]:
    while True:
        new = _minimized(majorizer, point)
        step = new.theta - point.theta
        # An infinite weight is only approximated, which can leave a rise in the last digits.
        slight = new.objective - point.objective <= 1e-9 * abs(point.objective)
        if slight and not no_higher(new.objective, point.objective):
            return
        point = new
        yield point
        if negligible(step, point):
            return


def _tuned(point: of.Point, majorizer: of.Majorizer) -> Iterator[of.Point]:
    loss = point.problem.loss

    def inner(problem: of.Problem, start: of.Point, width: float) -> Iterator[of.Point]:
        bound = majorizer
        if problem.loss is not loss and isinstance(majorizer, of.QuadraticMajorizer):
            bound = _EnvelopeBound(majorizer, problem.loss, width)
        return with_momentum(start, lambda at: _minimized(bound, at))

    if needs_multipliers(point.problem) and isinstance(majorizer, of.QuadraticMajorizer):
        return augmented_lagrangian(point, inner, _SCHEDULE)
    return inner(point.problem, point, 0)


@dataclass(frozen=True)
class _EnvelopeBound(of.QuadraticMajorizer):
    """The envelope of a loss's majorizer at the proximal point majorizes the loss's envelope.

    Its weight is finite even on a kink, which is what lets rows leave it again.
    """

    sharp: of.QuadraticMajorizer
    envelope: of.Loss
    width: float

    def majorize(self, p: Array, y: Array, **data: Array) -> of.Quadratic:
        gradient = self.envelope.gradient(p, y, **data)
        bound = self.sharp.majorize(p - self.width * gradient, y, **data)
        weight = 1 / (of.ratio(1, bound.weight, np.inf) + 2 * self.width)
        value = bound.value + self.width / 2 * of.row_dot(gradient, gradient)
        return of.Quadratic(p, value, gradient, weight, bound.radius)
