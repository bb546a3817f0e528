"""The width of the envelopes: the reciprocal of the augmented Lagrangian's penalty parameter."""

from dataclasses import dataclass

import numpy as np

import optframe as of
from optframe_plugins.steps.augmented_lagrangian import tuning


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


def natural_width(point: of.Point) -> float:
    """Return the inverse of a typical row's curvature, or for a kink of a parabola through it."""
    problem = point.problem
    if problem.loss.smooth:
        bend = problem.design.mean(problem.curvature(point.prediction).level(point.prediction))
        vanishing = bend * abs(point.mean_loss) < tuning.VANISHING_CURVATURE * point.force**2
        if problem.loss.quadratic or (bend > 0 and not vanishing):
            return 1 / (bend or 1)
    some = np.arange(0, problem.design.n, 1 + problem.design.n // tuning.WIDTH_ROWS)
    p, u = point.prediction[some], point.derivative_of(some)
    squares = of.row_dot(u, u)
    if not problem.loss.smooth and (sloped := squares > 0).any():
        # Most rows of an extreme quantile have a faint slope, which says little of its kink.
        squares = sloped * squares[sloped].mean()
    widths = of.ratio(point.losses_of(some), squares)
    # Near an optimum many rows sit on their kinks, and would suggest no width at all.
    spread = float(np.abs(p - p.mean(axis=0)).mean())
    least = tuning.NARROWEST * spread / (float(np.abs(u).max()) or 1)
    widths = widths[widths > least]
    enough = len(widths) > max(2, tuning.FEWEST_OFF_KINKS * len(p))
    return of.typical(widths) if enough or not least else least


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


class Widths:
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
            cost = tuning.PENALTY_MARGIN * _relative_cost_of_fitting(point)
            self.width /= min(max(cost, 1 / tuning.WIDEST), 1)
        if point.dual is not None or point.multipliers is not None:
            self.width *= schedule.shrink
        self._rounds = self._quiet = 0

    @property
    def spent(self) -> bool:
        return self._quiet >= tuning.QUIET_ROUNDS

    def adapt(self, point: of.Point, steps: int, movement: float, rounding: float) -> None:
        """Set the next width, after a round that took so many steps."""
        self._rounds += 1
        if self._rounds == 1 and not self._free:
            # A start far from the data overstates the residuals.
            widening = 1 if self._schedule.second_order else tuning.FIRST_ORDER_WIDENING
            natural = natural_width(point) * widening
            self.width = min(self.width * self._schedule.shrink, natural or np.inf)
        elif movement <= tuning.JITTER * rounding:
            self._quiet += 1
            force = float(np.abs(point.subgradient).max())
            widest = float(np.abs(point.prediction).max()) / force if force else 0
            self.width = max(self.width, min(tuning.REGROWTH * self.width, widest))
        elif steps <= self._schedule.quick:
            self.width *= self._schedule.shrink
