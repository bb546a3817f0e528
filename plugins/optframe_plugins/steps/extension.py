"""Losses whose only kinks are at the edge of their domain."""

import math
from collections.abc import Iterator

import optframe as of
from optframe_plugins.steps.common import Steps


def extended_first(problem: of.Problem, point: of.Point, inner: Steps) -> Iterator[of.Point]:
    """Run `inner` on the loss's smooth extension, and on the loss itself once that leaves it.

    Other constraints often keep a fit inside the domain, as non-negative pixels do their counts.
    """
    if problem.loss.provides(of.Loss.extension):
        extended = problem.replace(loss=problem.loss.extension())
        for reached in inner(extended, point.on(extended)):
            if (own := reached.on(problem)).mean_loss == math.inf:
                break
            yield own.with_estimates(reached.dual, reached.multipliers, reached.promise)
            point = own if own.objective < point.objective else point
    yield from inner(problem, point)


def has_barrier(problem: of.Problem) -> bool:
    """Say whether the loss is infinite where all coefficients are zero, as that of counts is."""
    return problem.point().mean_loss == math.inf
