"""Small pieces that the step rules share."""

import operator
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass

import numpy as np

import optframe as of
from optframe import EPS, Array, no_higher

Steps = Callable[[of.Problem, of.Point], Iterator[of.Point]]


@dataclass(frozen=True)
class RatedRule(of.StepRule):
    """A rule that takes its textbook form when it is given a `rate`."""

    rate: float | None = None

    def __post_init__(self) -> None:
        if self.rate is not None:
            of.check_number("rate", self.rate, strict=True)

    @property
    def textbook(self) -> bool:
        return self.rate is not None


def negligible(step: Array, point: of.Point, roundings: float = 4) -> bool:
    """Say whether a step is lost in the rounding of the point."""
    return point.problem.design.norm(step) <= roundings * EPS * point.size


def lowest_so_far(best: of.Point, points: Iterator[of.Point]) -> Iterator[of.Point]:
    """Propose the lowest point so far, with the newest dual estimates."""
    lowest = best.objective
    for point in points:
        if no_higher(point.objective, lowest):
            best, lowest = point, min(lowest, point.objective)
        yield best.with_estimates(point.dual, point.multipliers, point.promise)


def passed_on(
    lowest: of.Point,
    points: Iterator[of.Point],
    better: Callable[[float, float], bool] = operator.lt,
) -> Generator[of.Point, None, of.Point]:
    """Yield a method's points as they are, and return the lowest for the next to start from."""
    for point in points:
        yield point
        lowest = point if better(point.objective, lowest.objective) else lowest
    return lowest


def proximal_term(problem: of.Problem) -> of.Penalty | None:
    """Return the penalty's only term with kinks, if its proximal map acts on W itself."""
    terms = problem.kinked_terms
    return terms[0] if len(terms) == 1 and terms[0].provides(of.Penalty.prox) else None


def stiffness(problem: of.Problem, theta: Array, bend: float) -> Array:
    """Return a positive curvature for each row of theta, if every row of X had this `bend`."""
    design = problem.design
    diagonal = bend * design.scale**2
    for term in problem.smooth_terms:
        diagonal[: design.d] += term.curvature(theta[: design.d]).level(theta[: design.d])
    return positive(diagonal)


def positive(diagonal: Array) -> Array:
    """Give the columns that have no curvature some, so that their proximal steps are finite."""
    alive = diagonal > 0
    return diagonal if alive.all() else np.where(alive, diagonal, diagonal[alive].min(initial=1))


def proximal_steps(term: of.Penalty, diagonal: Array, d: int) -> Array:
    """Return a step for each row of theta: the inverse curvature, equal within blocks."""
    steps: Array = 1 / diagonal
    steps[:d] = of.split(term).steps(diagonal[:d])
    return steps


def forward_backward(
    problem: of.Problem, term: of.Penalty, theta: Array, gradient: Array, steps: Array
) -> Array:
    """Return the result of a gradient step followed by the term's proximal map."""
    d = problem.design.d
    moved: Array = theta - of.per_row(steps, theta) * gradient
    step = steps[:d] if term.provides(of.Penalty.blocks) else float(steps[0])
    moved[:d] = problem.prox(term, moved[:d], step)
    return moved


def check_penalty(rule: of.StepRule, problem: of.Problem) -> None:
    """Refuse a penalty term that offers nothing to step with."""
    for term in problem.terms:
        outer = of.split(term).outer
        if not term.convex and not outer.provides(of.Penalty.majorizer):
            raise of.MissingCapability(
                f"{rule.label} needs a `majorizer` method from {term.label}, which is not convex;"
                " 'mcp' has one"
            )
        if term.convex and not (outer.smooth or outer.provides(of.Penalty.prox)):
            raise of.MissingCapability(
                f"{rule.label} needs a `gradient` or a `prox` method from {term.label}; 'ridge' has"
                " the one and 'l1' the other"
            )
