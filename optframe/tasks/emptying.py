"""The least strength at which a penalty empties the model: glmnet's lambda max, for any problem."""

from dataclasses import dataclass
from itertools import islice, permutations

import numpy as np

from optframe.driver.criteria import Optimal
from optframe.driver.start import starting_point
from optframe.linalg import Matrix
from optframe.model.point import Point
from optframe.model.problem import Problem, check_is_problem
from optframe.model.separable import Separable
from optframe.numerics.algebra import Array, per_row, ratio
from optframe.numerics.lazy import lazy
from optframe.numerics.rounding import EPS, HUGE, no_higher
from optframe.parts.penalty import Penalty, Sum, split
from optframe.tasks.solve import iterate

# Where only solving can tell whether the model is empty, the search ends at this relative width.
_BRACKET = 1e-3
# The gap of those solves. They stop sooner only after so many steps, or so many solves.
_GAP, _MOST_STEPS, _MOST_SOLVES = 1e-10, 200, 40
# A pull below this share of its terms' size is what such a solve leaves of zero.
_NO_PULL = 1e-7
# A fit that is no better than the empty model by this share counts as empty.
_NO_GAIN = _GAP / 100
# If the model is still empty at this share of a first bound, no feature helps at any strength.
_FAINTEST = 1e-4
# Fits that must stay empty get this multiple of the strength that is thought to suffice.
_SAFETY = 10
# A step this short feels only the constraints that are active. A power of two scales exactly.
_INFINITESIMAL = 2.0**-100


def at_strength(problem: Problem, strength: float) -> Problem:
    """Return the problem with its penalty's strength replaced."""
    check_is_problem(problem)
    if problem.penalty is None:
        raise ValueError("the problem has no penalty to vary; give it one, such as penalty='l1'")
    return problem.replace(penalty=problem.penalty.with_strength(float(strength)))


def intercept_fit(problem: Problem) -> Point:
    """Return the fit of the intercept alone, on the problem with any parameters of that fit."""
    theta, design = problem.zeros(), problem.design
    if not (design.intercept or problem.loss.unknown):
        return Point(problem, theta)
    if design.intercept and problem.loss.quadratic:
        zero = Point(problem, theta.copy())
        if (bend := problem.curvature(zero.prediction)).isotropic and bend.diagonal.all():
            theta[-1] = -(design.weights @ zero.derivative) / design.mean(bend.diagonal)
            return Point(problem, theta)
    bare = problem.replace(penalty=None).restrict(np.arange(0))
    point = optimum(bare, None) if design.intercept else starting_point(bare, None)
    theta[design.d :] = point.theta
    return Point(problem.replace(loss=point.problem.loss), theta).with_estimates(point.dual)


@dataclass(frozen=True, eq=False)
class Emptying:
    """A problem at all strengths, with any non-convex term replaced by its majorizer at zero.

    `base` is its `intercept_fit`, at a strength of one.
    """

    base: Point

    @property
    def problem(self) -> Problem:
        return self.base.problem

    def _terms(self, strength: float) -> list[Penalty]:
        penalty = at_strength(self.problem, strength).penalty
        assert penalty is not None
        return [t if t.convex else t.majorizer(self.base.coef) for t in penalty.terms()]

    def _fit(self, strength: float, start: Point, boost: float = 1.0) -> Point:
        """Return the optimum, with the terms that make zeros `boost` times as strong."""
        terms, boosted = self._terms(strength), self._terms(boost * strength)
        parts = tuple(boosted[j] if j in self.zeroing else t for j, t in enumerate(terms))
        return optimum(self.problem.replace(penalty=Sum(parts)), start)

    @lazy
    def _fixed(self) -> list[int]:
        """The terms that have no strength, such as bounds."""
        assert self.problem.penalty is not None
        own = self.problem.penalty.terms()
        return [j for j, term in enumerate(self._terms(1.0)) if any(term is t for t in own)]

    @lazy
    def zeroing(self) -> dict[int, Array]:
        """The terms that make exact zeros, each with the entries that it can hold there.

        Those on W itself come first. Failing them, it is the first term with an operator.
        """
        direct: dict[int, Array] = {}
        composed: dict[int, Array] = {}
        for j, part in enumerate(map(split, self._terms(1.0))):
            if j in self._fixed or part.outer.smooth or not part.outer.provides(Penalty.prox):
                continue
            ones = np.ones_like(part.forward(self.base.coef))
            if (held := self.problem.prox(part.outer, ones, HUGE) == 0).any():
                (direct if part.operator is None else composed)[j] = held
        return direct or dict(islice(composed.items(), 1))

    @lazy
    def _held(self) -> Array:
        """The entries of W, or of `operator @ W`, that are zero in the empty model."""
        held: Array = np.any(list(self.zeroing.values()), axis=0)
        return held

    @lazy
    def operator(self) -> Matrix | None:
        """That of the term which makes the zeros."""
        return split(self._terms(1.0)[min(self.zeroing)]).operator

    def search(self) -> tuple[float, Point]:
        """Return the least strength at which the model is empty, and that model."""
        point, terms = self.base, self._terms(1.0)
        strength = self.threshold(point)
        others = [term for j, term in enumerate(terms) if j not in (*self.zeroing, *self._fixed)]
        if self.operator is not None or self._fixed or not self._held.all():
            # What is not held must be fitted first, and other terms make that depend on strength.
            for _ in range(_MOST_SOLVES):
                before = strength or 1.0
                point = self._fit(before, point, boost=_SAFETY)
                strength = self.threshold(point)
                if abs(strength - before) <= _SAFETY * _GAP * before or not strength:
                    break
                stayed_empty = strength < (_SAFETY - 1) * before
                if stayed_empty and (not others or self.operator is not None):
                    break
            if self.operator is None:
                emptied = point.with_coef(np.where(self._held, 0, point.coef))
                if no_higher(emptied.objective, point.objective):
                    point = emptied.with_estimates(point.dual, point.multipliers)
        unique = self.problem.loss.smooth and all(term.smooth for term in others)
        if unique or self.operator is not None or not strength:
            return strength, point
        return self._lowered(strength, point)

    def threshold(self, point: Point, standardised: bool = False) -> float:
        """Return the least strength at which the kinks at zero withstand the point's pull.

        It may be `standardised`, as if every column had unit variance.
        """
        pull, design = pull_at(point), self.problem.design
        scales = per_row(design.rough_scale[: design.d], pull)
        if not (np.abs(pull) > _NO_PULL * point.subgradient_force * scales).any():
            return 0.0
        pull = ratio(pull, scales) if standardised else pull
        if self.operator is not None:
            pull = _least_multipliers(self.operator, pull)
        pull = pull * self._held
        if self._separable is not None:
            pulls = self._separable.pulls(-pull.T.reshape(1, -1, design.d))[0]
            return float(ratio(pulls, self._separable.norms).max())
        return self._bisected(pull) if pull.any() else 0.0

    @lazy
    def _separable(self) -> Separable | None:
        penalty = Separable.of(self.problem)
        return penalty if penalty and penalty.describes(at_strength(self.problem, 2), 2) else None

    def _bisected(self, pull: Array) -> float:
        # Positive floats are ordered as their bits are, so 63 halvings leave the exact answer.
        low, high = (int(np.float64(end).view(np.int64)) for end in (1 / HUGE, HUGE))
        floor = low
        while high - low > 1:
            middle = (low + high) // 2
            withstood = self._withstands(float(np.int64(middle).view(np.float64)), pull)
            low, high = (low, middle) if withstood else (middle, high)
        return 0.0 if low == floor else float(np.int64(high).view(np.float64))

    def _withstands(self, strength: float, pull: Array) -> bool:
        """Say whether the terms' proximal maps, one after another, take the pull to zero."""
        terms = self._terms(strength)
        maps = [(split(terms[j]).outer, 1.0) for j in self.zeroing]
        if self.operator is None:
            bounds = (terms[j] for j in self._fixed if terms[j].provides(Penalty.prox))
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
        first_high, first_empty = high, empty
        low, trial = 0.0, high * (1 - _BRACKET / 2)
        while low < high * (1 - _BRACKET):
            point = self._fit(trial, empty)
            emptied = point.with_coef(np.where(self._held, 0, point.coef))
            if emptied.objective - point.objective > _NO_GAIN * abs(point.objective):
                low = trial
            else:
                high, empty = trial, emptied.with_estimates(point.dual)
            if high < _FAINTEST * first_high:
                return first_high, first_empty
            trial = np.sqrt(low * high) if low else high / 4
        return float(high), empty


def optimum(problem: Problem, start: Point | None) -> Point:
    """Solve as far as rounding allows, since a gradient has half the digits of an objective."""
    point, goal = starting_point(problem, start), Optimal(_GAP)
    # Through kinks the last digits are dear, and elsewhere they take a step or two.
    kinked = not problem.loss.smooth or any(split(t).operator for t in problem.kinked_terms)
    for state in islice(iterate(point.problem, start=point), _MOST_STEPS):
        point = state.point
        if kinked and goal.check(state):
            break
        if not kinked and point.pull <= EPS * point.force:
            break
    return point


def pull_at(point: Point) -> Array:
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
    most = _MOST_STEPS * _MOST_SOLVES
    columns = [
        lsqr(adjoint, column, atol=_GAP, btol=_GAP, iter_lim=most)[0]
        for column in pull.reshape(len(pull), -1).T
    ]
    return np.stack(columns, axis=1).astype(pull.dtype).reshape(-1, *pull.shape[1:])
