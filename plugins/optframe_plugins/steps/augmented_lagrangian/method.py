"""The augmented Lagrangian method (Hestenes, 1969; Powell, 1969; Rockafellar, 1976).

Each function with kinks is replaced by its Moreau envelope, shifted by a multiplier. After that
smooth problem is solved, the envelopes' gradients are the next multipliers. They converge to the
dual optimum, which is what the driver's proof needs, without the widths having to reach zero.
"""

from collections.abc import Callable, Iterator

import numpy as np

import optframe as of
from optframe_plugins.steps.augmented_lagrangian import tuning
from optframe_plugins.steps.augmented_lagrangian.smoothing import Smoothing
from optframe_plugins.steps.augmented_lagrangian.widths import Schedule, Widths
from optframe_plugins.steps.common import proximal_term

Inner = Callable[[of.Problem, of.Point, float], Iterator[of.Point]]
"""A rule for the smooth problem. It also gets the width of the loss's envelope."""


def needs_multipliers(problem: of.Problem) -> bool:
    """Say whether the problem has kinks that one proximal map cannot handle."""
    return not problem.loss.smooth or (bool(problem.kinked_terms) and not proximal_term(problem))


def augmented_lagrangian(point: of.Point, inner: Inner, schedule: Schedule) -> Iterator[of.Point]:
    """Yield points of a problem with kinks, each with its multipliers."""
    widths, farthest = Widths(point, schedule), point.size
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
        movement = smoothing.movement(reached)
        # Carried predictions are smoother than fresh ones, but keep the errors of a long detour.
        farthest = max(farthest, reached.size)
        if detour := farthest > tuning.DETOUR * reached.size:
            farthest = reached.size
        point = smoothing.leave(reached, fresh=detour)
        yield smoothing.snapped(point, promise=movement)
        widths.adapt(point, count, movement, smoothing.rounding(reached))
