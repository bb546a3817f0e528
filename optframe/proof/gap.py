"""The certificate: it gathers guesses at the dual point, and has the kernel judge each."""

import math
from collections.abc import Iterator
from enum import IntEnum

import numpy as np

from optframe.model.point import Point
from optframe.model.problem import Problem
from optframe.numerics.algebra import Array, per_row, row_dot, row_norm
from optframe.numerics.lazy import lazy
from optframe.numerics.rounding import EPS, ROUNDING
from optframe.parts.loss import Loss
from optframe.parts.penalty import Penalty
from optframe.proof import thresholds, tuning
from optframe.proof.free import Freedom
from optframe.proof.joint_repair import jointly_repaired
from optframe.proof.kernel import NO_GAP, DualPoint, Gap, duality_gap
from optframe.proof.multipliers import guessed_multipliers, multipliers
from optframe.proof.repair import repaired, translated
from optframe.proof.row_dual import RowDual
from optframe.proof.subspace import Subspace
from optframe.proof.tolerance import Yardstick


class Effort(IntEnum):
    """How hard to look for a gap."""

    QUICK = 0
    THOROUGH = 1
    """Also balance many free features by conjugate gradients."""
    UTMOST = 2
    """Also release weakly penalised features, in compensated arithmetic."""


class Certificate:
    """Lower bounds on one problem's optimum."""

    def __init__(self, problem: Problem, freedom: Freedom) -> None:
        self._problem, self._freedom, loss = problem, freedom, problem.loss
        self._conjugate = loss.provides(Loss.conjugate)
        self._bounded = (self._conjugate or loss.provides(Loss.infimum)) and all(
            part.outer.provides(Penalty.conjugate) for part in freedom.parts
        )

    @lazy
    def possible(self) -> bool:
        """Whether the problem is convex, has its conjugates and leaves no direction in doubt."""
        problem = self._problem
        if not (problem.convex and self._bounded and (self._conjugate or problem.loss.smooth)):
            return False
        if not self._freedom.any_loose:
            return True
        # Without the null space a repair is iterative, which is worth it only beside kinks.
        return bool(problem.kinked_terms) if self.free is None else not self.free.ambiguous

    @lazy
    def available(self) -> bool:
        """Whether runs report a gap. With no penalty each would cost an exact Hessian."""
        return bool(self._problem.terms) and self.possible

    @lazy
    def free(self) -> Subspace | None:
        """The directions that no term resists either way, or None if they cannot be found."""
        freedom = self._freedom
        return (
            freedom.null_space if freedom.operators else freedom.subspace(freedom.down & freedom.up)
        )

    # The zero dual point: the least that the loss and the penalty can each be

    @lazy
    def _least(self) -> tuple[Array, float]:
        problem = self._problem
        if self._conjugate:
            dtype = np.result_type(problem.zeros(), problem.y)
            losses = -problem.conjugates(np.zeros(problem.y.shape, dtype))
        else:
            losses = problem.loss.infimum(problem.y, **problem.loss_data)
        W = problem.zeros()[: problem.design.d]
        return losses, -sum(part.outer.conjugate(part.forward(W)) for part in self._freedom.parts)

    @lazy
    def baseline(self) -> float:
        """The bound that needs no point."""
        if not self._bounded:
            return -math.inf
        least = self._problem.design.mean(self._least[0]) + self._least[1]
        return -math.inf if math.isnan(least) else least

    def above_baseline(self, yardstick: Yardstick, enough: float) -> Gap:
        """Return the gap to that bound, which settles a fit that is exact but for rounding."""
        point, problem = yardstick.point, self._problem
        value = max(point.objective - self.baseline, 0.0)
        if value <= enough or not yardstick.within_reach(
            value - enough, yardstick.force, wild=True
        ):
            return Gap(value, value)
        beyond = yardstick.beyond_floors(problem.losses(point.prediction) - self._least[0])
        beyond += problem.penalty_value(point.coef) - self._least[1] - yardstick.rest_floor
        return Gap(min(max(beyond, 0.0), value), value)

    # Any other dual point

    def gap(self, yardstick: Yardstick, enough: float, effort: Effort) -> Gap:
        """Return the least gap found at a point."""
        best, rough = NO_GAP, tuning.ROUGH_GAP * abs(yardstick.point.objective)
        for dual, free in self._candidates(yardstick, enough, effort):
            best = min(best, duality_gap(dual, free, yardstick, enough))
            if best.unexplained <= enough:
                return best
            if best.value < rough and effort is Effort.QUICK and len(self._freedom.cones) <= 1:
                return best
        return min(best, self.above_baseline(yardstick, enough))

    def _candidates(
        self, yardstick: Yardstick, enough: float, effort: Effort
    ) -> Iterator[tuple[DualPoint, Subspace]]:
        freedom, guesses = self._freedom, []
        for guess, held in self._guesses(yardstick.point):
            guesses.append((guess, held))
            if (free := freedom.unheld(guess.values)) is None:
                continue
            cheap = free.size <= tuning.FEW_FREE or free.design.affords_gram
            if not cheap:
                nowhere = freedom.subspace(np.zeros_like(freedom.loose))
                yield from ((dual, nowhere) for dual in translated(guess, freedom))
            if (cheap or (effort and self._nearly_balanced(guess))) and not free.ambiguous:
                sharp = _sharpened_for(free, guess)
                yield from ((dual, free) for dual in repaired(sharp, freedom, free))
        if freedom.operators:
            yield from self._jointly([guess for guess, _ in guesses], effort)
        # Releasing features means factorising the operators again.
        affordable = not freedom.operators or self._problem.design.affords_gram
        for guess, held in guesses if effort is Effort.UTMOST and affordable else ():
            if self._nearly_balanced(guess):
                yield from self._released(guess, held, yardstick, enough)

    def _jointly(
        self, guesses: list[DualPoint], effort: Effort
    ) -> Iterator[tuple[DualPoint, Subspace]]:
        """Yield repairs for operators with one-sided constraints, or with an unknown null space."""
        freedom, direct = self._freedom, self._problem.design.affords_gram
        free = self.free or freedom.subspace(np.zeros_like(freedom.loose))
        yield guesses[0], free
        if direct or (effort and (self.free is None or freedom.one_sided)):
            for guess in filter(self._nearly_balanced, guesses if direct else guesses[:1]):
                yield from ((dual, free) for dual in jointly_repaired(guess))

    def _guesses(self, point: Point) -> Iterator[tuple[DualPoint, Array]]:
        """Yield dual points that nearly balance, each with the features that a kink holds."""
        problem, freedom = self._problem, self._freedom
        for rows in self._row_guesses(point):
            if not problem.kinked_terms:
                none_held = np.zeros(problem.design.d, bool)
                yield DualPoint(rows, freedom.parts, guessed_multipliers(point)), none_held
                continue
            found = multipliers(point, rows.image)
            offered = [guessed_multipliers(point)] if point.multipliers else []
            for values in [*offered, found.values]:
                for j in freedom.cones if problem.loss.ignores_shift else ():
                    # A feature's pulls sum to zero, and a one-sided bound's only if all are zero.
                    values[j] = values[j] * per_row(~freedom.loose, values[j])
                yield DualPoint(rows, freedom.parts, values), found.held

    def _row_guesses(self, point: Point) -> Iterator[RowDual]:
        problem = self._problem
        if point.dual is None or not self._conjugate:
            yield RowDual.gradient_at(point)
        elif not problem.loss.smooth:
            yield RowDual.of(point, point.dual)
        else:
            own, differs = RowDual.gradient_at(point), point.dual != point.derivative
            some = np.flatnonzero(differs if differs.ndim == 1 else differs.any(axis=1))
            if 0 < 2 * len(some) <= problem.design.n and not problem.loss.couples_rows:
                u, few = point.dual[some], own.on(some)
                inside = np.isfinite(problem.conjugates(u, some))
                yield few.moved_to(np.where(per_row(inside, u), u, few.u))
            elif len(some):
                yield RowDual.of(point, point.dual)
            yield own

    def _nearly_balanced(self, guess: DualPoint) -> bool:
        rows, design = guess.rows, self._problem.design
        usual = rows.size * design.scale + rows.push
        return bool((row_norm(guess.residual()) <= tuning.NEARLY_BALANCED * usual).all())

    def _released(
        self, guess: DualPoint, held: Array, yardstick: Yardstick, enough: float
    ) -> Iterator[tuple[DualPoint, Subspace]]:
        """Let the rows balance the features on which the penalty is too weak to take the noise.

        A raw cube's column is 1e12 times a dummy's, and so is the rounding error of its gradient.
        """
        problem, design, d = self._problem, self._problem.design, self._problem.design.d
        squares = np.zeros(d)
        for part, z in zip(guess.parts, guess.values, strict=True):
            sizes = row_dot(z, z)
            D = part.operator
            squares += sizes if D is None else D.column_squares(sizes, np.zeros(d))
        strengths = np.sqrt(squares) / design.scale[:d]
        noise = max(
            np.median(row_norm(guess.residual()) / design.scale), ROUNDING * guess.rows.size
        )
        noise *= abs(yardstick.point.objective) / (enough or math.inf) / tuning.BLUR_SHARE
        # The rows can answer only for fewer features than there are of them.
        ranked = np.sort(np.append(strengths[~held], math.inf))
        limit = min(noise, ranked[: design.n // 2 + 1][-1])
        # Last come all that can move, for a free direction that a penalty does not declare.
        limits = limit, tuning.NEARLY_BALANCED * limit, ranked[: design.n][-1]
        masks = [(strengths < each) & ~held for each in limits]
        masks.append(strengths < limit)  # a pull too weak to move a probe looks like a kink
        for weak in {mask.tobytes(): mask for mask in masks}.values():
            freedom = Freedom(problem, weak)
            free = freedom.unheld(guess.values)
            # The penalty makes each of these directions real, in whatever precision X is stored.
            if not (free and free.size and free.design.affords_gram and free.resolved(EPS)):
                continue
            rows = guess.rows.sharpened() if design.matrix.in_memory else guess.rows.in_full()
            whole = DualPoint(rows, guess.parts, guess.values)
            yield from ((dual, free) for dual in repaired(whole, freedom, free))


def _sharpened_for(free: Subspace, guess: DualPoint) -> DualPoint:
    """Use compensated products if the free columns magnify an ordinary one's error too much."""
    rows = guess.rows
    if free.whole.at_mean:  # or else a few huge entries do
        if not (free.size and rows.design.matrix.in_memory):
            return guess
        if 2 * rows.image_error * free.amplification <= thresholds.FEASIBILITY * rows.size:
            return guess
    return DualPoint(rows.sharpened(), guess.parts, guess.values)
