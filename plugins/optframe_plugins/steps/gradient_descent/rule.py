"""Gradient descent."""

from collections.abc import Iterator

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins.steps.augmented_lagrangian.method import (
    augmented_lagrangian,
    needs_multipliers,
)
from optframe_plugins.steps.augmented_lagrangian.widths import Schedule, natural_width
from optframe_plugins.steps.common import (
    RatedRule,
    check_penalty,
    forward_backward,
    proximal_steps,
    proximal_term,
    stiffness,
)
from optframe_plugins.steps.gradient_descent import tuning
from optframe_plugins.steps.lbfgs.method import descend
from optframe_plugins.steps.mm.reweighting import reweighted
from optframe_plugins.steps.modified_newton.saddles import past_saddles
from optframe_plugins.steps.nesterov.method import about_as_low, with_momentum
from optframe_plugins.steps.newton.rule import Newton

_SCHEDULE = Schedule(shrink=0.5, quick=10, limit=200, report=1, second_order=False)


class GradientDescent(RatedRule):
    """Step against the gradient. It needs only products with X and its adjoint.

    With a `rate`, each step is exactly `w <- w - rate * gradient`, followed by the proximal map of
    a penalty with kinks. Without one, it scales the columns, searches the line and accelerates.
    """

    @property
    def subsolver(self) -> of.StepRule:
        return Newton()

    def check(self, problem: of.Problem) -> None:
        check_penalty(self, problem)
        if not self.textbook:
            return
        convex = problem.convex_at(problem.point())
        if convex.kinked_terms and not proximal_term(convex):
            labels = " + ".join(term.label for term in convex.kinked_terms)
            raise of.MissingCapability(
                f"{self.label} with a rate needs one proximal map, but {labels} has none;"
                ' step="gd" without a rate handles it'
            )

    def steps(self, problem: of.Problem, start: of.Point) -> Iterator[of.Point]:
        if self.rate is None:
            return past_saddles(start, lambda at: reweighted(problem, at, _convex_penalty))
        return _textbook(start, self.rate)


def _textbook(point: of.Point, rate: float) -> Iterator[of.Point]:
    problem, design = point.problem, point.problem.design
    while True:
        convex = problem.convex_at(point)
        gradient = point.on(convex).gradient
        slope = gradient[-1] * design.intercept
        # The gradient is in centred coordinates; the user's differ by the mean of X.
        W = point.coef - rate * (
            gradient[: design.d] + np.multiply.outer(design.origin.conj(), slope)
        )
        if term := proximal_term(convex):
            W = problem.prox(term, W, rate)
        before, point = point, problem.point(W, point.intercept - rate * slope)
        yield point
        if np.array_equal(point.theta, before.theta):
            return


def _convex_penalty(problem: of.Problem, point: of.Point) -> Iterator[of.Point]:
    if needs_multipliers(problem):
        return augmented_lagrangian(point, _smooth_loss, _SCHEDULE)
    return _smooth_loss(problem, point, 0)


def _smooth_loss(problem: of.Problem, point: of.Point, width: float) -> Iterator[of.Point]:
    diagonal = stiffness(problem, point.theta, 1 / (width or natural_width(point) or 1))
    if term := proximal_term(problem):
        return with_momentum(point, _ProximalGradient(term, diagonal, problem.design.d))
    return descend(point, _ColumnScales(of.per_row(1 / diagonal, point.theta)))


class _ColumnScales:
    """A diagonal preconditioner, sized by the curvature that the last step met.

    That size is Barzilai and Borwein's (IMA J. Numer. Anal. 8, 1988).
    """

    def __init__(self, inverse: Array) -> None:
        self._inverse, self._size = inverse, 1.0

    def update(self, point: of.Point) -> bool:
        return False

    def solve(self, gradient: Array) -> Array:
        return self._size * self._inverse * gradient

    def record(self, before: of.Point, after: of.Point, length: float) -> float:
        step, change = after.theta - before.theta, after.gradient - before.gradient
        bend, squares = of.dot(step, change), of.dot(change, self._inverse * change)
        if bend > 0 and squares > 0:
            self._size = bend / squares
        return -of.dot(before.gradient, step)


class _ProximalGradient:
    """One proximal gradient step, whose length adapts to the local curvature."""

    def __init__(self, term: of.Penalty, diagonal: Array, d: int) -> None:
        self._term, self._steps = term, proximal_steps(term, diagonal, d)

    def __call__(self, point: of.Point) -> of.Point:
        problem, design = point.problem, point.problem.design
        self._steps = self._steps * tuning.GROWTH
        for cuts in range(tuning.MOST_CUTS):
            theta = forward_backward(problem, self._term, point.theta, point.gradient, self._steps)
            new, move = of.Point(problem, theta), theta - point.theta
            change = new.derivative - point.derivative
            bend = design.mean_dot(change, new.prediction - point.prediction)
            bend += of.dot(new.penalty_gradient - point.penalty_gradient, move)
            allowed = of.dot(move, move / of.per_row(self._steps, move))
            if not move.any() or (bend <= allowed and about_as_low(new, point)):
                return new
            cut = tuning.GENTLE_CUT if cuts < tuning.GENTLE_CUTS else tuning.HARD_CUT
            self._steps = self._steps * cut
        return point
