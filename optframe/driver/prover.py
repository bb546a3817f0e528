"""When to seek a proof, and the best that has been found."""

import math
from typing import NamedTuple

from optframe.driver import tuning
from optframe.driver.diagnosis import Diagnosis
from optframe.driver.incumbent import Incumbent
from optframe.model.problem import Problem
from optframe.numerics.rounding import EPS, ROUNDING
from optframe.parts.function import Function
from optframe.proof.far_rows import without_far_rows
from optframe.proof.free import Freedom
from optframe.proof.function_residual import function_residual
from optframe.proof.gap import Certificate, Effort
from optframe.proof.kernel import NO_GAP, Gap
from optframe.proof.residual import Residual, optimality_residual
from optframe.proof.thresholds import NEGLIGIBLE
from optframe.proof.tolerance import Yardstick


class Evidence(NamedTuple):
    """What a state says of its point's distance from the optimum."""

    gap: float | None
    residual: float | None = None
    floor: float = 0.0


class Prover:
    """Keeps the best lower bound on the optimum, and measures the residual where there is none.

    A proof costs about as much as a step, so it is sought only when the latest proposal may be
    within `tolerance`, unless the run is `watched` and every state needs its gap.
    """

    def __init__(
        self,
        problem: Problem,
        freedom: Freedom,
        diagnosis: Diagnosis,
        tolerance: float,
        watched: bool,
    ) -> None:
        self._problem, self._diagnosis = problem, diagnosis
        self._tolerance, self._watched = tolerance, watched
        self.certificate = Certificate(problem, freedom)
        self._misses = self._next_residual = 0
        self._next_thorough = 1
        self.bound = -math.inf
        if watched:
            self.fall_back()

    def known(self, incumbent: Incumbent) -> Evidence:
        """Return what earlier proofs show of the incumbent."""
        return Evidence(self._gap(incumbent.objective) if self.certificate.available else None)

    def _gap(self, objective: float) -> float:
        return max(objective - self.bound, EPS * abs(objective))  # it has a last digit of its own

    def fall_back(self) -> None:
        """Make sure of the bound that needs no point."""
        if self.certificate.available:
            self.bound = max(self.bound, self.certificate.baseline)

    def is_due(self, incumbent: Incumbent, iteration: int) -> bool:
        """Say whether the latest proposal may be within the tolerance."""
        wanted, promise = self._tolerance * abs(incumbent.objective), incumbent.latest.point.promise
        if abs(incumbent.objective) <= NEGLIGIBLE * abs(incumbent.first):
            # On the way to a minimum of zero, no gain is ever small beside the objective.
            wanted = math.inf if iteration >= self._next_residual else wanted
        if promise is not None:
            return promise <= wanted
        slow = incumbent.change <= tuning.SLOW_DECREASE * wanted
        return self.certificate.available or (slow and iteration >= self._next_residual)

    def examine(self, incumbent: Incumbent, iteration: int, due: bool, final: bool) -> Evidence:
        """Seek a proof if one is `due`, and in every way if this is the `final` chance."""
        if not (due or self._watched):
            return self.known(incumbent)
        enough = self._tolerance * incumbent.best.scale if due else 0.0
        if due:
            incumbent.sharpen(enough)
        best, latest = incumbent.best, incumbent.latest
        suspects = [latest, best] if final and best is not latest else [latest]
        if not self.certificate.available:
            return (
                self._by_residual(incumbent, suspects, iteration, final) if due else Evidence(None)
            )

        effort = self._effort(incumbent, enough, due, final)
        found = min([self._tighten(each, enough, effort, iteration) for each in suspects])
        gap = self._gap(incumbent.objective)
        if due and min(gap, found.unexplained) <= enough:
            if self._diagnosis.may_separate:
                self._diagnosis.search_for_separation(best.point)
            # Beside a huge loss, `objective - bound` has lost digits that the gap itself still has.
            gap = gap if gap <= enough else max(gap, found.value)
            return Evidence(gap, None, 0.0 if gap <= enough else gap - found.unexplained)
        self._misses += due
        if due and gap <= self._tolerance * abs(incumbent.objective):
            # The gap proves the objective's digits, but a wild outlier owns them all.
            return self._by_residual(incumbent, suspects, iteration, final)._replace(gap=gap)
        return Evidence(gap)

    def _effort(self, incumbent: Incumbent, enough: float, due: bool, final: bool) -> Effort:
        """Choose the dear ways ever more rarely, and the dearest only once steps hardly gain."""
        if final:
            return Effort.UTMOST
        if not due or self._misses < self._next_thorough:
            return Effort.QUICK
        self._next_thorough = int(tuning.THOROUGH_SPACING * self._misses) + 1
        spent = incumbent.change <= tuning.SPENT * enough and self._misses >= tuning.SPENT_MISSES
        return Effort.UTMOST if spent else Effort.THOROUGH

    def _tighten(self, suspect: Yardstick, enough: float, effort: Effort, iteration: int) -> Gap:
        """Raise the bound with a point's gap. It holds for the incumbent, which is no higher."""
        gap = self.certificate.gap(suspect, enough, effort)
        if effort and gap.unexplained > enough and (relaxed := without_far_rows(suspect)):
            gap = min(gap, _relaxed_gap(*relaxed, enough, effort))
        bound = suspect.point.objective - gap.value
        if bound > self.bound + ROUNDING * abs(bound):
            self._diagnosis.note_progress(iteration)
        self.bound = max(self.bound, bound)
        return gap if bound > -math.inf else NO_GAP

    def _by_residual(
        self, incumbent: Incumbent, suspects: list[Yardstick], iteration: int, final: bool
    ) -> Evidence:
        enough = self._tolerance * incumbent.best.scale
        self._next_residual = iteration + 1 + int(tuning.RESIDUAL_SPACING * iteration)
        # Only on a convex problem does a higher point's residual speak for the incumbent.
        suspects = [each for each in suspects if each is incumbent.best or self._problem.convex]
        if not suspects:
            return Evidence(None)
        found = min([self._residual(each, enough, final) for each in suspects])
        floor = found.value - found.unexplained if found.value < math.inf else 0
        return Evidence(None, found.value, floor)

    def _residual(self, suspect: Yardstick, enough: float, final: bool) -> Residual:
        if isinstance(self._problem.loss, Function):
            return function_residual(self._problem.loss, suspect.point, enough, final)
        found = optimality_residual(suspect, enough, final)
        if found.unexplained > enough:
            found = min(found, Residual(*self._above_baseline(suspect, enough), found.settled))
        if found.unexplained > enough and (relaxed := without_far_rows(suspect)):
            found = min(found, _relaxed_residual(*relaxed, enough, final))
        if found.unexplained > enough and final and self.certificate.possible:
            # A gap is dearer, but it repairs a dual point that rounding has left unbalanced.
            gap = self.certificate.gap(suspect, enough, Effort.UTMOST)
            found = min(found, Residual(*gap, found.settled))
        # A loss that has sunk to its floor may have got there by running off.
        sunk = found.value > enough or not suspect.point.force
        if not found.settled or (found.unexplained <= enough and (sunk or self._problem.terms)):
            self._diagnosis.search_for_separation(suspect.point)
        return found

    def _above_baseline(self, suspect: Yardstick, enough: float) -> Gap:
        """Return the most that is left to gain, on the majorizer if the penalty is not convex."""
        if (convex := self._problem.convex_at(suspect.point)) is self._problem:
            return self.certificate.above_baseline(suspect, enough)
        majorized = Yardstick(suspect.point.on(convex))
        return Certificate(convex, Freedom(convex)).above_baseline(majorized, enough)


def _relaxed_gap(relaxed: Yardstick, share: float, enough: float, effort: Effort) -> Gap:
    problem = relaxed.point.problem
    certificate = Certificate(problem, Freedom(problem))
    gap = certificate.gap(relaxed, enough / share, effort) if certificate.possible else NO_GAP
    return Gap(share * gap.unexplained, share * gap.value)


def _relaxed_residual(relaxed: Yardstick, share: float, enough: float, final: bool) -> Residual:
    found = optimality_residual(relaxed, enough / share, final)
    design = relaxed.point.problem.design
    # Along a direction that only the far rows see, the loss may fall for ever.
    seen = bool(design.rough_scale.all() and design.rank.full)
    return Residual(share * found.unexplained, share * found.value, found.settled and seen)
