"""The strengths of a path: the caller's, or a grid from where the model becomes empty."""

from dataclasses import dataclass
from itertools import islice, permutations
from numbers import Integral
from typing import Any

import numpy as np

from optframe.driver.criteria import Optimal
from optframe.driver.start import starting_point
from optframe.inputs.arrays import as_finite
from optframe.linalg import Matrix
from optframe.model.point import Point
from optframe.model.problem import Problem
from optframe.numerics.algebra import Array, dot, per_row, ratio, row_dot
from optframe.numerics.checks import check_number
from optframe.numerics.lazy import lazy
from optframe.parts.loss import Loss
from optframe.parts.penalty import Penalty, Sum, split
from optframe.tasks.solve import iterate

DEFAULT_COUNT = 50
# Where only solving can tell whether the model is empty, the search ends at this relative width.
_BRACKET = 1e-3
# A step this short feels only the constraints that are active. A power of two scales exactly.
_INFINITESIMAL = 2.0**-100


def at_strength(problem: Problem, strength: float) -> Problem:
    """Return the problem with its penalty's strength replaced."""
    if not isinstance(problem, Problem):
        raise TypeError(f"problem must be an optframe.Problem, not {type(problem).__name__}")
    if problem.penalty is None:
        raise ValueError("the problem has no penalty to vary; give it one, such as penalty='l1'")
    return problem.replace(penalty=problem.penalty.with_strength(float(strength)))


def choose_strengths(
    problem: Problem, strengths: Any, count: int | None, ratio: float | None
) -> tuple[Array, Point | None]:
    """Return strengths, strongest first, and the empty model if the first was chosen to give it."""
    at_strength(problem, 1.0)
    if strengths is not None:
        if count is not None or ratio is not None:
            raise ValueError("give either strengths, or count and ratio for the default grid")
        return _given(strengths), None
    count = DEFAULT_COUNT if count is None else count
    if isinstance(count, bool) or not isinstance(count, Integral):
        raise TypeError(f"count must be an integer, not {count!r}")
    check_number("count", count, 1)
    if ratio is not None:
        check_number("ratio", ratio, 0, 1, strict=True)
    with np.errstate(all="ignore"):
        first, usual_ratio, empty = _span(problem)
    return first * np.geomspace(1, ratio or usual_ratio, count), empty


def _given(strengths: Any) -> Array:
    values = as_finite(strengths, "strengths")
    if values.ndim != 1 or not values.size:
        raise ValueError(f"strengths must be 1-D and not empty, but has shape {values.shape}")
    if values.dtype.kind == "c" or values.min() < 0:
        raise ValueError("strengths must be real and not negative")
    return np.sort(values)[::-1].copy()


def _span(problem: Problem) -> tuple[float, float, Point | None]:
    """Return the first strength, a ratio for the last, and any empty model."""
    family = _Family(problem)
    if not family.zeroing:
        return *_shrinking_span(family.base), None
    first, empty = family.emptying()
    if problem.loss.provides(Loss.start):
        # Each fit begins at this convex one, so that must be empty as well.
        first = max(first, _Family(problem.replace(loss=problem.loss.start())).emptying()[0])
    if family.operator is not None:
        return first or 1.0, 1e-4, None
    return first or 1.0, 1e-3 if problem.design.n > problem.design.d else 1e-2, empty


@dataclass(frozen=True, eq=False)
class _Family:
    """A problem at all strengths, with any non-convex term replaced by its majorizer at zero."""

    problem: Problem

    def terms(self, strength: float) -> list[Penalty]:
        penalty, zero = at_strength(self.problem, strength).penalty, self.problem.point().coef
        assert penalty is not None
        return [term if term.convex else term.majorizer(zero) for term in penalty.terms()]

    def fit(self, strength: float, start: Point, boost: float = 1.0) -> Point:
        """Return the optimum, with the terms that make zeros `boost` times as strong."""
        terms, boosted = self.terms(strength), self.terms(boost * strength)
        parts = tuple(boosted[j] if j in self.zeroing else t for j, t in enumerate(terms))
        return _optimum(self.problem.replace(penalty=Sum(parts)), start)

    @lazy
    def base(self) -> Point:
        """The fit of the intercept alone."""
        theta = self.problem.zeros()
        if not self.problem.design.intercept:
            return Point(self.problem, theta)
        point = _optimum(self.problem.intercept_only(), None)
        theta[-1] = point.theta[-1]
        return Point(self.problem, theta).with_estimates(point.dual)

    @lazy
    def fixed(self) -> list[int]:
        """The terms that have no strength, such as bounds."""
        assert self.problem.penalty is not None
        own = self.problem.penalty.terms()
        return [j for j, term in enumerate(self.terms(1.0)) if any(term is t for t in own)]

    @lazy
    def zeroing(self) -> dict[int, Array]:
        """The terms that make exact zeros, each with the entries that it can hold there.

        Those on W itself come first. Failing them, it is the first term with an operator.
        """
        direct: dict[int, Array] = {}
        composed: dict[int, Array] = {}
        for j, part in enumerate(map(split, self.terms(1.0))):
            if j in self.fixed or part.outer.smooth or not part.outer.provides(Penalty.prox):
                continue
            ones = np.ones_like(part.forward(self.problem.point().coef))
            if (held := self.problem.prox(part.outer, ones, 1e100) == 0).any():
                (direct if part.operator is None else composed)[j] = held
        return direct or dict(islice(composed.items(), 1))

    @lazy
    def held(self) -> Array:
        """The entries of W, or of `operator @ W`, that are zero in the empty model."""
        held: Array = np.any(list(self.zeroing.values()), axis=0)
        return held

    @lazy
    def operator(self) -> Matrix | None:
        return split(self.terms(1.0)[min(self.zeroing)]).operator

    def emptying(self) -> tuple[float, Point]:
        """Return the least strength at which the model is empty, and that model."""
        point, terms = self.base, self.terms(1.0)
        strength = self.threshold(point)
        others = [term for j, term in enumerate(terms) if j not in (*self.zeroing, *self.fixed)]
        if self.operator is not None or self.fixed or not self.held.all():
            # What is not held must be fitted first, and other terms make that depend on strength.
            for _ in range(40):
                before = strength or 1.0
                point = self.fit(before, point, boost=10)
                strength = self.threshold(point)
                if abs(strength - before) <= 1e-9 * before or not strength:
                    break
                if strength < 9 * before and (not others or self.operator is not None):
                    break
        unique = self.problem.loss.smooth and all(term.smooth for term in others)
        if unique or self.operator is not None or not strength:
            return strength, point
        return self._lowered(strength, point)

    def threshold(self, point: Point) -> float:
        """Return the least strength at which the kinks at zero withstand the point's pull."""
        pull = _pull(point)
        if self.operator is not None:
            pull = _least_multipliers(self.operator, pull)
        pull = pull * self.held
        if not pull.any():
            return 0.0
        # Positive floats are ordered as their bits are, so 63 halvings leave the exact answer.
        low, high = (int(np.float64(end).view(np.int64)) for end in (1e-150, 1e150))
        floor = low
        while high - low > 1:
            middle = (low + high) // 2
            withstood = self._withstands(float(np.int64(middle).view(np.float64)), pull)
            low, high = (low, middle) if withstood else (middle, high)
        return 0.0 if low == floor else float(np.int64(high).view(np.float64))

    def _withstands(self, strength: float, pull: Array) -> bool:
        """Say whether the terms' proximal maps, one after another, take the pull to zero."""
        terms = self.terms(strength)
        maps = [(split(terms[j]).outer, 1.0) for j in self.zeroing]
        if self.operator is None:
            bounds = (terms[j] for j in self.fixed if terms[j].provides(Penalty.prox))
            maps += [(t, _INFINITESIMAL) for t in bounds if t.value(0 * pull) < np.inf]
        for order in permutations(maps):
            rest = pull
            for term, step in order:
                rest = self.problem.prox(term, step * rest, step) / step
            if not rest.any():
                return True
        return False

    def _lowered(self, high: float, empty: Point) -> tuple[float, Point]:
        """Bisect: where ties at kinks allow many subgradients, one of them gives only a bound."""
        low, trial, bound = 0.0, high * (1 - _BRACKET / 2), (high, empty)
        while low < high * (1 - _BRACKET):
            point = self.fit(trial, empty)
            emptied = point.with_coef(np.where(self.held, 0, point.coef))
            if emptied.objective - point.objective > 1e-12 * abs(point.objective):
                low = trial
            else:
                high, empty = trial, emptied.with_estimates(point.dual)
            if high < 1e-4 * bound[0]:
                return bound  # No feature helps at any strength.
            trial = np.sqrt(low * high) if low else high / 4
        return float(high), empty


def _optimum(problem: Problem, start: Point | None) -> Point:
    """Solve as far as rounding allows, since a gradient has half the digits of an objective."""
    point, goal = starting_point(problem, start), Optimal(1e-10)
    # Through kinks the last digits are dear, and elsewhere they take a step or two.
    kinked = not problem.loss.smooth or any(split(t).operator for t in problem.kinked_terms)
    for state in islice(iterate(problem, start=point), 200):
        point = state.point
        if kinked and goal.check(state):
            break
    return point


def _pull(point: Point) -> Array:
    """Return the direction in W in which the loss and the smooth terms fall fastest."""
    gradient = point.subgradient_image + point.problem.penalty_gradient(point.theta)
    pull: Array = -gradient[: point.problem.design.d]
    return pull


def _least_multipliers(operator: Matrix, pull: Array) -> Array:
    """Return the Z of least norm for which `operator^H @ Z` is nearest the pull."""
    from scipy.sparse.linalg import LinearOperator, lsqr

    adjoint = LinearOperator(
        operator.shape[::-1], operator.adjoint, operator.apply, dtype=pull.dtype
    )
    columns = [
        lsqr(adjoint, column, atol=1e-10, btol=1e-10, iter_lim=5000)[0]
        for column in pull.reshape(len(pull), -1).T
    ]
    return np.stack(columns, axis=1).astype(pull.dtype).reshape(-1, *pull.shape[1:])


def _shrinking_span(base: Point) -> tuple[float, float]:
    """Return a first strength and a ratio for a penalty that shrinks but never empties.

    They run from a hundred times the strength that halves the widest columns' coefficients to a
    ten-thousandth of that which halves the narrowest's.
    """
    design, pull = base.problem.design, _pull(base)
    rescaled = pull * per_row(ratio(1, design.scale[: design.d] ** 2), pull)
    found = [s for s in (_halving(base, pull, v) for v in (pull, rescaled)) if 0 < s < np.inf]
    return (100 * max(found), 1e-6 * min(found) / max(found)) if found else (100.0, 1e-6)


def _halving(base: Point, pull: Array, direction: Array) -> float:
    """Return the strength at which the best step in a direction costs as much as it gains."""
    problem, design, u = base.problem, base.problem.design, base.subgradient
    # A curvature that also suits losses with kinks. For the squared loss it is exact.
    bend = ratio(design.mean(row_dot(u, u)), 2 * abs(base.mean_loss))
    change = design.apply(np.concatenate([direction, 0 * base.theta[design.d :]]))
    slope = dot(pull, direction)
    length = ratio(slope, bend * design.mean(row_dot(change, change)))
    terms = at_strength(problem, 1.0).terms
    cost = sum(value for term in terms if (value := term.value(length * direction)) < np.inf)
    return float(ratio(slope * length / 2, cost))
