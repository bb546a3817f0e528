"""When to seek a proof, and the best that has been found."""

import numpy as np

from optframe.driver import tuning
from optframe.driver.diagnosis import Diagnosis
from optframe.driver.incumbent import Incumbent
from optframe.model.point import Point
from optframe.model.problem import Problem
from optframe.numerics.rounding import ROUNDING
from optframe.proof.free import Freedom
from optframe.proof.gap import Certificate
from optframe.proof.residual import optimality_residual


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
        self._certificate = Certificate(problem, freedom)
        self._next_residual = 0
        self.bound = -np.inf
        if watched:
            self.fall_back()

    def gap(self, objective: float) -> float | None:
        """Return how far an objective can be above the optimum, if the problem has a gap."""
        return max(objective - self.bound, 0.0) if self._certificate.available else None

    def fall_back(self) -> None:
        """Make sure of the bound that needs no point."""
        if self._certificate.available:
            self.bound = max(self.bound, self._certificate.baseline)

    def is_due(self, best: Incumbent, decrease: float, iteration: int) -> bool:
        """Say whether the latest proposal, which gained `decrease`, may be within the tolerance."""
        wanted = self._tolerance * abs(best.objective)
        if best.latest.promise is not None:
            return best.latest.promise <= wanted
        slow = decrease <= tuning.SLOW_DECREASE * wanted and iteration >= self._next_residual
        return self._certificate.available or slow

    def examine(self, best: Incumbent, iteration: int, due: bool, final: bool) -> float | None:
        """Raise the bound, and return the optimality residual if that decides and is `due`."""
        certificate, residual = self._certificate, None
        points = [best.latest] + [best.point] * (final and best.point is not best.latest)
        decides = not certificate.available
        if certificate.available and (due or self._watched):
            for point in points:
                decides |= self._tighten(point, best, iteration)
            decides |= final
        if due:
            enough = self._tolerance * best.yardstick.scale
            proven = best.objective - self.bound <= enough
            if not proven and best.near_zero:
                enough += best.yardstick.floor
            if decides and not proven:
                residual = min(self._residual(point, best, enough, final) for point in points)
                self._next_residual = iteration + 1 + int(tuning.RESIDUAL_SPACING * iteration)
            elif self._diagnosis.may_separate and (
                best.objective - self.bound <= enough + best.yardstick.floor
            ):
                self._diagnosis.search_for_separation(best.point)
        return residual

    def _tighten(self, point: Point, best: Incumbent, iteration: int) -> bool:
        """Raise the bound with a point's dual; say whether rounding keeps the gap from closing."""
        gap, rounding = self._certificate.gap(point)
        bound = point.objective - gap
        if not gap < 1e-3 * abs(point.objective):
            bound = max(bound, self._certificate.baseline)
        if bound > self.bound + ROUNDING * abs(bound):
            self._diagnosis.note_progress(iteration)
        self.bound = max(self.bound, bound)
        allowed = self._tolerance * best.yardstick.scale / 4
        return (
            gap < 100 * rounding
            and rounding > allowed
            and rounding > allowed + best.yardstick.floor
        )

    def _residual(self, point: Point, best: Incumbent, enough: float, final: bool) -> float:
        if point is not best.point and not self._problem.convex:
            return np.inf
        found = optimality_residual(point, best.yardstick.scale, enough, final)
        value = found.value
        if value > enough:
            value = min(value, max(self._above_baseline(point, best), 0.0))
        if not found.settled or (self._problem.terms and value <= enough + best.yardstick.floor):
            self._diagnosis.search_for_separation(point)
        return value

    def _above_baseline(self, point: Point, best: Incumbent) -> float:
        """Return the most that is left to gain, on the majorizer if the penalty is not convex."""
        convex = self._problem.convex_at(point)
        if convex is self._problem:
            return best.objective - self._certificate.baseline
        return point.on(convex).objective - Certificate(convex, Freedom(convex)).baseline
