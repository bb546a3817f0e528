"""The augmented Lagrangian: any rule for smooth problems, carried through kinks.

Each function with kinks is replaced by its Moreau envelope, shifted by a multiplier. After that
smooth problem is solved, the envelopes' gradients are the next multipliers. They converge to the
dual optimum, which is what the driver's proof needs, without the widths having to reach zero.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins.steps._common import EPS, proximal_term, scaled_norm, stiffness

Inner = Callable[[of.Problem, of.Point, float], Iterator[of.Point]]
"""A rule for the smooth problem. It also gets the width of the loss's envelope."""


@dataclass(frozen=True)
class Schedule:
    """How the widths shrink, to suit the inner rule."""

    shrink: float
    """The factor on the widths after a smooth problem that took at most `quick` steps."""
    quick: int
    limit: int
    """The most steps spent on one smooth problem."""
    report: int
    """Inner steps between proposals."""
    keeps_prox: bool
    """Whether the inner rule takes a lone proximal penalty as it is."""


@dataclass(frozen=True, eq=False)
class _Envelope(of.Penalty):
    """The Moreau envelope of a penalty, at `W + width * multiplier`."""

    sharp: of.Penalty
    width: Any
    multiplier: Array

    def nearest(self, W: Array) -> tuple[Array, Array]:
        """Return the proximal point, and the gradient."""
        width = of.per_row(self.width, W)
        shifted = W + width * self.multiplier
        near = self.sharp.prox(shifted, self.width)
        return near, (shifted - near) / width

    def value(self, W: Array) -> float:
        near, gradient = self.nearest(W)
        return self.sharp.value(near) + of.dot(gradient, of.per_row(self.width, W) * gradient) / 2

    def gradient(self, W: Array) -> Array:
        return self.nearest(W)[1]

    def face(self, W: Array) -> of.GroupCurvature | None:
        """Return the sharp penalty's curvature at the proximal point, if it supplies one."""
        if not self.sharp.provides(of.Penalty.curvature):
            return None
        face = self.sharp.curvature(self.nearest(W)[0])
        return face if isinstance(face, of.GroupCurvature) else None

    def curvature(self, W: Array) -> of.SecondDerivative:
        face = self.face(W)
        return super().curvature(W) if face is None else face.softened(self.width)


def needs_multipliers(problem: of.Problem) -> bool:
    """Say whether the problem has kinks that one proximal map cannot handle."""
    return not problem.loss.smooth or (bool(problem.kinked_terms) and not proximal_term(problem))


class _Smoothing:
    """One round: the smooth problem for some multipliers and a width."""

    def __init__(self, point: of.Point, width: float, keeps_prox: bool) -> None:
        self._sharp = sharp = point.problem
        self._width, self._dual = width, None
        problem = sharp
        if not sharp.loss.smooth:
            self._dual = np.zeros_like(point.prediction) if point.dual is None else point.dual
            self._shift = width * self._dual
            offset = self._shift if sharp.offset is None else sharp.offset + self._shift
            problem = sharp.replace(loss=sharp.loss.envelope(width), offset=offset)
        self._envelopes: list[tuple[Any, _Envelope]] = []
        if sharp.kinked_terms and not (keeps_prox and proximal_term(sharp)):
            diagonal = stiffness(sharp, point.theta, 1 / width)[: sharp.design.d]
            given = point.multipliers or [None] * len(sharp.kinked_terms)
            for part, z in zip(map(of.split, sharp.kinked_terms), given, strict=True):
                z = np.zeros_like(part.forward(point.coef)) if z is None else z
                self._envelopes.append((part, _Envelope(part.outer, part.steps(diagonal), z)))
            smoothed = (part.rebuilt(envelope) for part, envelope in self._envelopes)
            problem = problem.replace(penalty=of.Sum((*sharp.smooth_terms, *smoothed)))
        self.problem = problem

    def enter(self, point: of.Point) -> of.Point:
        """Return a point of the sharp problem as one of the smooth problem."""
        p = point.prediction if self._dual is None else point.prediction + self._shift
        return of.Point(self.problem, point.theta, p)

    def leave(self, point: of.Point, fresh: bool) -> of.Point:
        """Return a point of the smooth problem as one of the sharp, with the next multipliers."""
        p = point.prediction if self._dual is None else point.prediction - self._shift
        left = of.Point(self._sharp, point.theta, None if fresh else p)
        multipliers = tuple(e.gradient(part.forward(point.coef)) for part, e in self._envelopes)
        return left.with_estimates(
            None if self._dual is None else point.derivative, multipliers or None
        )

    def snapped(self, point: of.Point) -> of.Point:
        """Put the coefficients that belong on a kink exactly there."""
        W = point.coef
        for part, envelope in self._envelopes:
            if part.operator is None:
                near, face = envelope.nearest(point.coef)[0], envelope.face(point.coef)
                W = near if face is None else np.where(face.pinned, near, W)
        if W is point.coef:
            return point
        snapped = self._sharp.feasible(point.with_coef(W))
        return snapped.with_estimates(point.dual, point.multipliers)

    def movement(self, point: of.Point) -> float:
        """Return how far the multipliers would move, on the objective's scale."""
        total = 0.0
        if self._dual is not None:
            change = point.derivative - self._dual
            total = self._width * self._sharp.design.mean(of.row_dot(change, change))
        for part, envelope in self._envelopes:
            change = envelope.gradient(part.forward(point.coef)) - envelope.multiplier
            total += of.dot(change, of.per_row(envelope.width, change) * change)
        return total / 2


def natural_width(point: of.Point) -> float:
    """Return the inverse of a typical row's curvature, or for a kink of a parabola through it."""
    problem = point.problem
    if problem.loss.smooth:
        bend = problem.design.mean(problem.curvature(point.prediction).level(point.prediction))
        if bend > 0:
            return 1 / bend
    some = slice(None, None, 1 + problem.design.n // 500)
    p, y = point.prediction[some], problem.y[some]
    u = problem.loss.gradient(p, y)
    widths = of.ratio(problem.loss.value(p, y), of.row_dot(u, u))
    widths = np.sort(widths[widths > 0])
    return float(widths[(len(widths) - 1) // 2]) if len(widths) else 0.0


def augmented_lagrangian(point: of.Point, inner: Inner, schedule: Schedule) -> Iterator[of.Point]:
    """Yield points of a problem with kinks, each with its multipliers."""
    problem = point.problem
    width = natural_width(point) or float(np.abs(point.prediction).max()) or 1.0
    if point.dual is not None or point.multipliers is not None:
        width *= schedule.shrink
    last, idle, rounds = np.inf, 0, 0
    while idle < 3:
        smoothing = _Smoothing(point, width, schedule.keeps_prox)
        reached, count, solved = smoothing.enter(point), 0, True
        for count, reached in enumerate(inner(smoothing.problem, reached, width), 1):  # noqa: B020
            if reached.promise is not None and reached.promise <= 0.003 * smoothing.movement(
                reached
            ):
                break
            if count == schedule.limit:
                solved = False
                break
            if count % schedule.report == 0:
                passing = smoothing.snapped(smoothing.leave(reached, fresh=False))
                passing.promise = np.inf
                yield passing
        movement, rounds = smoothing.movement(reached), rounds + 1
        point = smoothing.leave(reached, fresh=rounds % 4 == 0)
        proposal = smoothing.snapped(point)
        proposal.promise = movement
        yield proposal

        # The multipliers carry rounding error of EPS * size / width, which limits the width.
        size = scaled_norm(problem, point.theta) + float(np.abs(point.prediction).mean())
        force = float(np.abs(reached.derivative).max()) or 1.0
        idle = idle + 1 if movement * width <= (4 * EPS * size) ** 2 else 0
        if solved and count <= schedule.quick and movement > 1e-3 * last * (rounds > 1):
            width = max(width * schedule.shrink, min(width, 1e-9 * size / force))
        elif rounds == 1:
            width *= schedule.shrink
        if rounds == 1:
            # A start far from the data overstates the residuals.
            width = min(width, max(natural_width(point), 1e-6 * size / force) or width)
        last = movement
