"""Losses that have a kink but supply only a value and a gradient."""

from collections.abc import Iterator

import numpy as np

import optframe as of
from optframe_plugins.steps.augmented_lagrangian import tuning
from optframe_plugins.steps.common import Steps


def minding_kinks(problem: of.Problem, point: of.Point, inner: Steps) -> Iterator[of.Point]:
    """Run `inner` as if the loss were smooth, and again as if not once it catches on a kink."""
    sharp = of.with_bisected_prox(problem)
    if sharp is None:
        yield from inner(problem, point)
        return
    steps = inner(problem, point)
    for count, point in enumerate(steps, 1):
        yield point
        if count % tuning.KINK_CHECK == 0 and _on_a_kink(point):
            break
    if _on_a_kink(point):
        for reached in inner(sharp, point.on(sharp).with_estimates()):
            yield reached.on(problem).with_estimates(reached.dual, reached.multipliers, np.inf)


def _on_a_kink(point: of.Point) -> bool:
    """Say whether some row's gradient jumps: part of a distance gives most of the change."""
    problem, p = point.problem, point.prediction
    force = point.force
    reach = tuning.KINK_REACH * (problem.design.rms(p) or abs(point.mean_loss) / (force or 1) or 1)
    near, far = (
        problem.derivative(p + h) - problem.derivative(p - h)
        for h in (reach / tuning.KINK_ZOOM, reach)
    )
    return bool(((near > far / 2) & (near > tuning.LEAST_JUMP * force)).any())
