"""Going on from a saddle of a function, where a descent method would end."""

from collections.abc import Callable, Iterator

import optframe as of


def past_saddles(
    point: of.Point, descent: Callable[[of.Point], Iterator[of.Point]]
) -> Iterator[of.Point]:
    """Run a descent, and run it again from below any saddle at which it ends."""
    function = point.problem.loss
    while True:
        start = point
        for point in descent(start):
            yield point
        if not isinstance(function, of.Function) or function.convex:
            return
        least = of.EPS**0.5 * (abs(point.objective) or abs(start.objective) or 1)
        theta = function.below_saddle(point.theta, function.hessian(point.theta), least)
        if theta is None:
            return
        point = of.Point(point.problem, theta)
        yield point
