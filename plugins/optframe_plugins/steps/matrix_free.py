"""When the default step turns to the methods that only multiply by X and the operators."""

from collections.abc import Iterator
from itertools import islice

import optframe as of
from optframe_plugins.steps.common import Steps, passed_on, proximal_term
from optframe_plugins.steps.interior_point.route import interior_point_second
from optframe_plugins.steps.primal_dual import tuning
from optframe_plugins.steps.primal_dual.method import primal_dual
from optframe_plugins.steps.primal_dual.rule import suits_primal_dual
from optframe_plugins.steps.projected_lbfgs.method import projected_lbfgs, suits_projection


def matrix_free_first(problem: of.Problem, start: of.Point, other: Steps) -> Iterator[of.Point]:
    """Run those methods where they suit, and `other` where they do not or are slow to finish."""
    if suits_projection(problem):
        for point in projected_lbfgs(problem, start):
            start = point
            yield point
    if not suits_primal_dual(problem):
        yield from other(problem, start)
        return
    # With one proximal term, Newton's method is quick once the coefficients in use are known.
    term = proximal_term(problem) if problem.loss.smooth else None
    if term is None:
        patience = tuning.PATIENCE
    else:
        patience = tuning.PROXIMAL_PATIENCE if _is_weak(term, start) else 0
    steps = primal_dual(problem, start)
    start = yield from passed_on(start, islice(steps, patience))
    if term is None:
        yield from interior_point_second(problem, start, lambda *_: steps)
    else:
        yield from other(problem, start)


def _is_weak(term: of.Penalty, start: of.Point) -> bool:
    """Say whether a term cancels so little of the pull at zero that most features will be tried."""
    problem = start.problem
    zero = problem.point() if start.theta.any() else start
    if not zero.mean_loss < float("inf"):
        return True
    pull = -zero.loss_gradient[: problem.design.d]
    return bool(of.norm(problem.prox(term, pull, 1.0)) > (1 - tuning.WEAK) * of.norm(pull))
