"""Majorization-minimization."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins.steps.augmented_lagrangian.method import (
    augmented_lagrangian,
    needs_multipliers,
)
from optframe_plugins.steps.augmented_lagrangian.widths import Schedule
from optframe_plugins.steps.common import check_penalty, lowest_so_far
from optframe_plugins.steps.mm.maps import SurrogateMap, UserMap
from optframe_plugins.steps.mm.reweighting import reweighted
from optframe_plugins.steps.newton.rule import Newton

_SCHEDULE = Schedule(shrink=0.5, quick=5, limit=100, report=1, second_order=False)


@dataclass(frozen=True)
class MM(of.StepRule):
    """Minimise a surrogate that lies above the objective and touches it, so it never rises.

    `majorizer` defaults to the loss's own. Instead of one, `update` is any MM or EM map from
    coefficients to coefficients. With `accelerate=False` the iteration is exactly that, and on a
    kink it can freeze short of the optimum. The default extrapolates, and rounds kinks.
    """

    majorizer: of.Majorizer | str | None = None
    accelerate: bool = True
    update: Callable[[Array], Any] | None = None

    def __post_init__(self) -> None:
        if self.majorizer is not None:
            object.__setattr__(self, "majorizer", of.majorizer(self.majorizer))
        if self.update is not None and not callable(self.update):
            raise TypeError(f"update must be a function of the coefficients, not {self.update!r}")
        if self.update is not None and self.majorizer is not None:
            raise ValueError("mm takes a majorizer or an update, not both")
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
        if self.update is not None:
            if problem.design.intercept:
                raise of.MissingCapability(
                    "an update maps coefficients alone; give X a column of ones, and say"
                    " intercept=False"
                )
            return
        check_penalty(self, problem)
        if self.majorizer is None and not problem.loss.provides(of.Loss.majorizer):
            raise of.MissingCapability(
                f"mm needs a majorizer, and {problem.loss.label} has none. Add a `majorizer` method"
                ' to the loss, or pass of.step("mm", majorizer=...) or of.step("mm", update=...);'
                ' "newton" and "gd" need neither'
            )

    def steps(self, problem: of.Problem, start: of.Point) -> Iterator[of.Point]:
        if self.update is not None:
            own = UserMap(self.update, start)
            if not self.accelerate:
                return own.iterated(start)
            return lowest_so_far(start, own.accelerated(start))
        majorizer = of.majorizer(self.majorizer or problem.loss.majorizer()).for_loss(problem.loss)
        if not self.accelerate:
            return SurrogateMap(majorizer, start).iterated(start)
        return lowest_so_far(start, reweighted(problem, start, lambda _, at: _tuned(at, majorizer)))


def _tuned(point: of.Point, majorizer: of.Majorizer) -> Iterator[of.Point]:
    if not (needs_multipliers(point.problem) and isinstance(majorizer, of.QuadraticMajorizer)):
        return SurrogateMap(majorizer, point).accelerated(point)

    def inner(problem: of.Problem, start: of.Point, width: float) -> Iterator[of.Point]:
        rounded = problem.loss is not point.problem.loss
        bound = _EnvelopeBound(majorizer, problem.loss, width) if rounded else majorizer
        return SurrogateMap(bound, start).accelerated(start)

    return augmented_lagrangian(point, inner, _SCHEDULE)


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
