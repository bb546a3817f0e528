"""The primal-dual hybrid gradient as a step rule."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import optframe as of
from optframe_plugins.steps.common import check_penalty
from optframe_plugins.steps.extension import extended_first, has_barrier
from optframe_plugins.steps.mm.reweighting import reweighted
from optframe_plugins.steps.primal_dual import tuning
from optframe_plugins.steps.primal_dual.method import primal_dual


@dataclass(frozen=True)
class PrimalDual(of.StepRule):
    """The restarted primal-dual hybrid gradient, for images and other large operator problems.

    It only multiplies by X and by the penalty's operators, keeps a few vectors for each, and has no
    step sizes to choose. The loss must be convex, and each penalty term needs a proximal map.
    """

    def check(self, problem: of.Problem) -> None:
        check_penalty(self, problem)
        if lack := _lack(problem):
            raise of.MissingCapability(f'{self.label} needs {lack}; step="newton" does not')

    def steps(self, problem: of.Problem, start: of.Point) -> Iterator[of.Point]:
        return reweighted(problem, start, partial(extended_first, inner=primal_dual))


def _lack(problem: of.Problem) -> str | None:
    """Say what the method needs that the problem's parts do not supply."""
    loss = problem.loss
    if not loss.convex:
        return f"a convex loss, which {loss.label} is not"
    if loss.couples_rows and not loss.provides(of.Loss.prox):
        return f"a `prox` method from {loss.label}, which couples rows"
    for term in problem.terms:
        if term.convex and not of.split(term).outer.provides(of.Penalty.prox):
            return f"a `prox` method from {term.label}"
    return None


def suits_primal_dual(problem: of.Problem) -> bool:
    """Say whether the problem has kinks, and is too large to factorise or to sweep by columns.

    A chain, such as a trend, is not: its systems are banded, and products spread news slowly on it.
    """
    design = problem.design
    if design.d < tuning.LARGE or design.affords_gram or _lack(problem):
        return False
    if has_barrier(problem) and (problem.kinked_terms or not problem.loss.smooth):
        return True
    if not design.matrix.has_entries:
        return bool(problem.kinked_terms)
    operators = (of.split(term).operator for term in problem.kinked_terms)
    return any(not D.has_entries or D.shape[0] > design.d for D in operators if D is not None)
