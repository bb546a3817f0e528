"""Proximal Newton on a working set, with each quadratic model solved exactly.

It takes a smooth convex loss under norms, ridges and bounds. `method` loads Numba, so it is
imported only once a problem is known to be of that kind.
"""

from collections.abc import Iterator

import optframe as of


def _suits(problem: of.Problem) -> bool:
    return problem.convex and problem.loss.smooth and problem.design.matrix.in_memory


def active_set(problem: of.Problem, point: of.Point) -> Iterator[of.Point]:
    """Yield steps until the optimum is reached, or the problem turns out to suit another method."""
    if _suits(problem) and (penalty := of.Separable.of(problem)):
        from optframe_plugins.steps.active_set.method import steps

        yield from steps(point.on(problem), penalty)


def active_set_path(course: of.Course) -> of.Proposals:
    """Propose a path's fits, as far as it suits this method."""
    if _suits(course.start.problem):
        from optframe_plugins.steps.active_set.method import follow

        yield from follow(course)
