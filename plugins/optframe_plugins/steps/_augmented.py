"""The augmented Lagrangian: any rule for smooth problems, carried through kinks.

Each function with kinks is replaced by its Moreau envelope, shifted by a multiplier. After that
smooth problem is solved, the envelopes' gradients are the next multipliers. They converge to the
dual optimum, which is what the driver's proof needs, without the widths having to reach zero.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins.steps._common import EPS, proximal_term, stiffness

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
    second_order: bool
    """Whether the inner rule is Newton's. The others take a lone proximal penalty as it is."""


@dataclass(frozen=True, eq=False)
class _Envelope(of.Penalty):
    """The Moreau envelope of a penalty, at `W + width * multiplier`."""

    sharp: of.Penalty
    width: Any
    multiplier: Array

    def nearest(self, W: Array) -> tuple[Array, Array]:
        """Return the proximal point, and the gradient."""
        shifted = W + of.per_row(self.width, W) * self.multiplier
        return of.split(self.sharp).nearest(shifted, self.width)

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

    def __init__(self, point: of.Point, width: float, second_order: bool) -> None:
        self._sharp = sharp = point.problem
        self._width, self._second_order, self._dual = width, second_order, None
        problem = sharp
        if not sharp.loss.smooth:
            self._dual = np.zeros_like(point.prediction) if point.dual is None else point.dual
            self._shift = width * self._dual
            offset = self._shift if sharp.offset is None else sharp.offset + self._shift
            problem = sharp.replace(loss=sharp.loss.envelope(width), offset=offset)
        self._envelopes: list[tuple[Any, _Envelope]] = []
        if sharp.kinked_terms and (second_order or not proximal_term(sharp)):
            diagonal = stiffness(sharp, point.theta, 1 / width)[: sharp.design.d]
            given: Sequence[Array | None] = point.multipliers or [None] * len(sharp.kinked_terms)
            if point.dual is not None and point.multipliers is None and proximal_term(sharp):
                given = [-(point.subgradient_image + point.penalty_gradient)[: sharp.design.d]]
            for part, z in zip(map(of.split, sharp.kinked_terms), given, strict=True):
                z = np.zeros_like(part.forward(point.coef)) if z is None else z
                self._envelopes.append(
                    (part, _Envelope(part.outer, part.steps(diagonal, np.median), z))
                )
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
        # Where a kink only just holds a coefficient, rounding leaves dust in place of a zero.
        sizes = np.abs(point.theta) * of.per_row(self._sharp.design.scale, W)
        W = np.where(sizes[: len(W)] < 64 * EPS * sizes.max(), 0, W)
        snapped = self._sharp.feasible(point.with_coef(W))
        return snapped.with_estimates(point.dual, point.multipliers)

    def movement(self, point: of.Point) -> float:
        """Return how far the multipliers would move, on the objective's scale."""
        total = 0.0
        if self._dual is not None:
            change = point.derivative - self._dual
            total = self._width * self._sharp.design.mean_dot(change, change)
        for part, envelope in self._envelopes:
            change = envelope.gradient(part.forward(point.coef)) - envelope.multiplier
            total += of.dot(change, of.per_row(envelope.width, change) * change)
        return total / 2

    def solved(self, point: of.Point) -> bool:
        """Say whether solving any further would hardly change the next multipliers."""
        movement = self.movement(point)
        if (
            point.promise is None
            or point.promise > (0.003 if self._second_order else 0.05) * movement
        ):
            return False
        if not self._second_order:
            return True
        # Newton's promise misses a slight slope that frees a row from its kink for a long move.
        pull = np.linalg.norm(point.gradient.T / self._sharp.design.scale)
        return bool(0.02 * pull * point.size <= movement)

    def rounding(self, point: of.Point) -> float:
        """Return the `movement` that rounding errors alone would cause."""
        p, total = point.prediction, 0.0
        if self._dual is not None:
            size = of.dot(p, p) / len(p)
            total = size / self._width
        for part, envelope in self._envelopes:
            width = of.per_row(envelope.width, point.coef)
            shifted = part.forward(point.coef) + width * envelope.multiplier
            total += of.dot(shifted, shifted / width)
        return EPS**2 * total


def natural_width(point: of.Point) -> float:
    """Return the inverse of a typical row's curvature, or for a kink of a parabola through it."""
    problem = point.problem
    if problem.loss.smooth:
        bend = problem.design.mean(problem.curvature(point.prediction).level(point.prediction))
        vanishing = 1e3 * bend * abs(point.mean_loss) < problem.design.rms(point.derivative) ** 2
        if problem.loss.quadratic or (bend > 0 and not vanishing):
            return 1 / (bend or 1)
    some = slice(None, None, 1 + problem.design.n // 500)
    p, y = point.prediction[some], problem.y[some]
    u = problem.loss.gradient(p, y)
    widths = of.ratio(problem.loss.value(p, y), of.row_dot(u, u))
    # Near an optimum many rows sit on their kinks, and would suggest no width at all.
    least = 0.01 * float(np.abs(p - p.mean(axis=0)).mean()) / (float(np.abs(u).max()) or 1)
    widths = np.sort(widths[widths > least])
    typical = len(widths) > max(2, len(p) // 20) or (len(widths) and not least)
    return float(widths[(len(widths) - 1) // 2]) if typical else least


def augmented_lagrangian(point: of.Point, inner: Inner, schedule: Schedule) -> Iterator[of.Point]:
    """Yield points of a problem with kinks, each with its multipliers."""
    widths, farthest = _Widths(point, schedule), point.size
    while not widths.spent:
        smoothing = _Smoothing(point, widths.width, schedule.second_order)
        reached, count = smoothing.enter(point), 0
        for reached in inner(smoothing.problem, reached, widths.width):  # noqa: B020
            count += 1
            if count == schedule.limit or smoothing.solved(reached):
                break
            if count % schedule.report == 0:
                passing = smoothing.snapped(smoothing.leave(reached, fresh=False))
                passing.promise = np.inf
                yield passing
        # Carried predictions are smoother than fresh ones, but keep the errors of a long detour.
        movement, farthest = smoothing.movement(reached), max(farthest, reached.size)
        point = smoothing.leave(reached, fresh=farthest > 32 * reached.size)
        farthest = reached.size if farthest > 32 * reached.size else farthest
        proposal = smoothing.snapped(point)
        proposal.promise = movement
        yield proposal
        widths.adapt(point, count, movement, smoothing.rounding(reached))


def _relative_cost_of_fitting(point: of.Point) -> float:
    """Return about what share of the loss at zero it costs in penalty to remove that loss.

    If the data can be fitted exactly, the multipliers end up this much smaller than the loss's
    slope, and an envelope of the natural width would be far too stiff.
    """
    zero, design = point.problem.point(), point.problem.design
    direction = -zero.loss_gradient
    direction[design.d :] = 0
    if not (gain := of.dot(direction, direction)) or not point.problem.terms:
        return 1.0
    cost = point.problem.penalty_value(direction[: design.d] * (zero.mean_loss / gain))
    return abs(cost / zero.mean_loss) if cost else 1.0


class _Widths:
    """Narrow envelopes make the multipliers converge, and wide ones make them precise.

    So the width shrinks while the multipliers move, and grows back once they only jitter.
    """

    def __init__(self, point: of.Point, schedule: Schedule) -> None:
        self._schedule = schedule
        self.width = natural_width(point) or float(np.abs(point.prediction).max()) or 1.0
        self._interpolates = 2 * point.problem.design.size >= point.problem.design.n
        if self._interpolates:
            self.width /= min(max(10 * _relative_cost_of_fitting(point), 1e-12), 1)
        if point.dual is not None or point.multipliers is not None:
            self.width *= schedule.shrink
        self.rounds, self._quiet, self._last = 0, 0, 0.0

    @property
    def spent(self) -> bool:
        return self._quiet >= 8

    def adapt(self, point: of.Point, steps: int, movement: float, rounding: float) -> None:
        """Set the next width, after a round that took so many steps."""
        self.rounds += 1
        if self.rounds == 1 and not self._interpolates:
            # A start far from the data overstates the residuals.
            natural = natural_width(point) * (1 if self._schedule.second_order else 100)
            self.width = min(self.width * self._schedule.shrink, natural or np.inf)
        elif movement <= 1e4 * rounding:
            self._quiet += 1
            force = float(np.abs(point.subgradient).max())
            widest = float(np.abs(point.prediction).max()) / force if force else 0
            self.width = max(self.width, min(30 * self.width, widest))
        elif steps <= self._schedule.quick and movement > 1e-3 * self._last:
            self.width *= self._schedule.shrink
        self._last = movement
