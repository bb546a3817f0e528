"""The augmented Lagrangian: any rule for smooth problems, carried through kinks.

Each function with kinks is replaced by its Moreau envelope, shifted by a multiplier. After that
smooth problem is solved, the envelopes' gradients are the next multipliers. They converge to the
dual optimum, which is what the driver's proof needs, without the widths having to reach zero.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

import optframe as of
from optframe_plugins.steps.augmented_lagrangian.smoothing import Smoothing
from optframe_plugins.steps.common import proximal_term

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


def needs_multipliers(problem: of.Problem) -> bool:
    """Say whether the problem has kinks that one proximal map cannot handle."""
    return not problem.loss.smooth or (bool(problem.kinked_terms) and not proximal_term(problem))


def natural_width(point: of.Point) -> float:
    """Return the inverse of a typical row's curvature, or for a kink of a parabola through it."""
    problem = point.problem
    if problem.loss.smooth:
        bend = problem.design.mean(problem.curvature(point.prediction).level(point.prediction))
        vanishing = 1e3 * bend * abs(point.mean_loss) < point.force**2
        if problem.loss.quadratic or (bend > 0 and not vanishing):
            return 1 / (bend or 1)
    some = np.arange(0, problem.design.n, 1 + problem.design.n // 500)
    p, u = point.prediction[some], point.derivative_of(some)
    widths = of.ratio(point.losses_of(some), of.row_dot(u, u))
    # Near an optimum many rows sit on their kinks, and would suggest no width at all.
    least = 0.01 * float(np.abs(p - p.mean(axis=0)).mean()) / (float(np.abs(u).max()) or 1)
    widths = widths[widths > least]
    return of.typical(widths) if len(widths) > max(2, len(p) // 20) or not least else least


def augmented_lagrangian(point: of.Point, inner: Inner, schedule: Schedule) -> Iterator[of.Point]:
    """Yield points of a problem with kinks, each with its multipliers."""
    widths, farthest = _Widths(point, schedule), point.size
    while not widths.spent:
        smoothing = Smoothing(point, widths.width, schedule.second_order)
        reached, count = smoothing.enter(point), 0
        steps = inner(smoothing.problem, reached, widths.width)
        for reached in steps:
            count += 1
            if count == schedule.limit or smoothing.solved(reached):
                break
            if count % schedule.report == 0:
                yield smoothing.snapped(smoothing.leave(reached, fresh=False), promise=np.inf)
        # Carried predictions are smoother than fresh ones, but keep the errors of a long detour.
        movement, farthest = smoothing.movement(reached), max(farthest, reached.size)
        if detour := farthest > 32 * reached.size:
            farthest = reached.size
        point = smoothing.leave(reached, fresh=detour)
        yield smoothing.snapped(point, promise=movement)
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
        # Where the loss leaves some directions free, the penalty alone sets the scale.
        problem = point.problem
        self._free = 2 * problem.design.size >= problem.design.n or problem.loss.ignores_shift
        if self._free:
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
        if self.rounds == 1 and not self._free:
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
