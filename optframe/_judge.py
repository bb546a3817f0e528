"""The judge of one run: it keeps the best point and bound, and decides what they prove."""

from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

from optframe._algebra import EPS
from optframe._loss import Loss, is_bare
from optframe._part import Part
from optframe._penalty import Penalty
from optframe._point import Point
from optframe._state import State, Status
from optframe._step import StepRule
from optframe.proof import Certificate, Separation, optimality_residual
from optframe.proof._free import Freedom

# A run has stalled when neither bound improves for this many steps, or a quarter of all so far.
_PATIENCE = 300
# A run that is still going after this many steps is searched for separation.
_SUSPICIOUSLY_LONG = 60


class Judge:
    """Turns a rule's proposals into states.

    A proof costs about as much as a step, so it is sought only when the proposal may be within
    `tolerance`, unless the run is `watched` and every state needs its gap.
    """

    def __init__(
        self, start: Point, rule: StepRule, tolerance: float, watched: bool, began: float
    ) -> None:
        self._problem, self._rule, self._began = start.problem, rule, began
        self._tolerance, self._watched = tolerance, watched
        freedom = Freedom(start.problem)
        self._certificate = Certificate(start.problem, freedom)
        self._separation = Separation(start.problem, freedom)
        self._first = self._lowest = start.objective
        self._latest, self._improved_at, self._next_residual = start, 0, 0
        self.bound = -np.inf
        """The best proven lower bound on the optimum."""
        self.ending: tuple[Status, str] | None = None
        """Why the run cannot go on, once that is so."""
        self.state = State(0, start.objective, None, None, perf_counter() - began, start)
        if watched and self._certificate.available:
            self.bound = self._certificate.baseline
        self._publish(self.state)

    def _publish(self, state: State, residual: float | None = None) -> State:
        gap = max(state.objective - self.bound, 0.0) if self._certificate.available else None
        self.state = state.proven(gap, residual, perf_counter() - self._began)
        return self.state

    def consider(self, proposal: Point) -> State | None:
        """Return the state after a proposal, or None if the proposal ended the run."""
        if proposal.objective == np.inf and not self._rule.textbook:
            # An overflow is one more proposal that is no better.
            proposal = self.state.point.with_estimates(self.state.point.dual, promise=np.inf)
        before, objective = self.state, proposal.objective
        if not np.isfinite(proposal.theta).all() or not np.isfinite(objective):
            self.end(f"{self._rule.label} proposed a point with objective {objective}", proposal)
            return None
        iteration, decrease = before.iteration + 1, abs(self._latest.objective - objective)
        self._latest, excess = proposal, objective - self._lowest
        if excess < -8 * EPS * abs(objective):
            self._improved_at = iteration
        self._lowest = min(self._lowest, objective)
        # Objectives within rounding of each other cannot be ranked; the later point knows more.
        tied = excess <= 8 * EPS * abs(objective) or (
            excess <= 1e-6 * abs(self._first) and excess <= before.floor / 8
        )
        point = proposal if tied or self._rule.textbook else before.point
        moved = not np.array_equal(point.theta, before.point.theta)
        state = State(
            iteration,
            objective if self._rule.textbook else self._lowest,
            None,
            None,
            0.0,
            point,
            (before.point.theta, before.objective) if moved else None,
        )
        wanted = self._tolerance * abs(state.objective)
        if proposal.promise is not None:
            due = proposal.promise <= wanted
        else:
            due = self._certificate.available or (
                decrease <= 100 * wanted and iteration >= self._next_residual
            )
        self._prove(state, due, final=False)
        self._watch(proposal)
        return self.state

    def _prove(self, state: State, due: bool, final: bool) -> None:
        """Publish the state, with a new bound and residual as far as they are due."""
        certificate, residual = self._certificate, None
        points = [self._latest] + [state.point] * (final and state.point is not self._latest)
        decides = not certificate.available
        if certificate.available and (due or self._watched):
            for point in points:
                decides |= self._tighten(point, state)
            decides |= final
        if due:
            enough = self._tolerance * state.scale
            proven = state.objective - self.bound <= enough
            if not proven and state.objective <= 1e-6 * abs(self._first):
                enough += state.floor
            if decides and not proven:
                residual = min(self._residual(point, state, enough, final) for point in points)
                self._next_residual = state.iteration + 1 + state.iteration // 10
            elif self._separation.possible and state.objective - self.bound <= enough + state.floor:
                self._separated(state.point)
        self._publish(state, residual)

    def _tighten(self, point: Point, state: State) -> bool:
        """Raise the bound with a point's dual; say whether rounding keeps the gap from closing."""
        gap, rounding = self._certificate.gap(point)
        bound = point.objective - gap
        if not gap < 1e-3 * abs(point.objective):
            bound = max(bound, self._certificate.baseline)
        if bound > self.bound + 8 * EPS * abs(bound):
            self._improved_at = state.iteration
        self.bound = max(self.bound, bound)
        allowed = self._tolerance * state.scale / 4
        return gap < 100 * rounding and rounding > allowed and rounding > allowed + state.floor

    def _residual(self, point: Point, state: State, enough: float, final: bool) -> float:
        if point is not state.point and (self._rule.textbook or not self._problem.convex):
            return np.inf
        found = optimality_residual(point, state.scale, enough, final)
        value = found.value
        if value > enough:
            value = min(value, max(self._above_baseline(point, state), 0.0))
        if not found.settled or (self._problem.terms and value <= enough + state.floor):
            self._separated(point)
        return value

    def _above_baseline(self, point: Point, state: State) -> float:
        """Return the most that is left to gain, on the majorizer if the penalty is not convex."""
        convex = self._problem.convex_at(point)
        if convex is self._problem:
            return state.objective - self._certificate.baseline
        return point.on(convex).objective - Certificate(convex, Freedom(convex)).baseline

    def _separated(self, point: Point, quick: bool = False) -> None:
        separation = self._separation.at(point)
        if message := (separation.along if quick else separation.search)(point):
            self.ending = Status.NO_MINIMIZER, message

    def _watch(self, proposal: Point) -> None:
        """End a run that is diverging, separating or getting nowhere."""
        iteration, rise = self.state.iteration, proposal.objective - self._first
        if self._rule.textbook and rise > 1e8 * abs(self._first) > 0:
            self.end("the objective keeps growing")
        elif iteration - self._improved_at > max(_PATIENCE, iteration // 4):
            self.end("neither bound is improving")
        elif iteration == _SUSPICIOUSLY_LONG:
            self._separated(self.state.point)
        elif iteration.bit_count() == 1 and self.state.objective < self._first / 100:
            self._separated(self.state.point, quick=True)

    def conclude(self) -> State:
        """Return the last state, with all that can be proven of it."""
        if self.ending is None or self.ending[0] is Status.STALLED:
            state = self.state if self.ending is None else replace(self.state, stalled=True)
            try:
                self._prove(state, due=True, final=state.stalled)
                return self.state
            except FloatingPointError as error:
                self.ending = Status.DIVERGED, str(error)
        if self._certificate.available:
            self.bound = max(self.bound, self._certificate.baseline)
            self._publish(self.state)
        return self.state

    def end(self, reason: str, fault: Point | None = None, failed: bool = False) -> None:
        """Record that no further step is possible, and find out why."""
        if self.ending is not None:
            return
        rise = self._latest.objective - self._first
        if culprit := self._culprit(fault):
            self.ending = Status.DIVERGED, f"{culprit}; the last finite point is kept"
        elif fault or failed or (self._rule.textbook and rise > 0.01 * abs(self._first)):
            advice = "; try a smaller rate, or none" if self._rule.textbook else ""
            self.ending = Status.DIVERGED, reason + advice
        else:
            self.ending = Status.STALLED, reason + self.advice

    def search_for_separation(self) -> None:
        """Look for the reason why a run that ended by itself did not converge."""
        if self.ending is None or self.ending[0] is Status.STALLED:
            self._separated(self.state.point)

    def _culprit(self, fault: Point | None) -> str | None:
        """Name a part that gives NaN where the numbers are of ordinary size."""
        problem = self._problem
        for point in filter(None, (self.state.point, fault)):
            p, W = point.prediction, point.coef
            if not np.abs(p).max() < 1e100:
                continue
            outputs: list[tuple[Part, str, Any]] = [(problem.loss, "value", problem.losses(p))]
            outputs.append((problem.loss, "gradient", problem.derivative(p)))
            if problem.loss.provides(Loss.curvature):
                outputs.append((problem.loss, "curvature", problem.curvature(p).level(p)))
            outputs += [(term, "value", term.value(W)) for term in problem.terms]
            outputs += [(term, "gradient", term.gradient(W)) for term in problem.smooth_terms]
            for part, method, output in outputs:
                if np.isnan(output).any():
                    return f"{part.label}.{method} returned NaN"
        return None

    @property
    def advice(self) -> str:
        """What would help a part that supplies only its value and gradient."""
        loss, terms = self._problem.loss, self._problem.smooth_terms
        bare = [term.label for term in terms if not term.provides(Penalty.curvature)]
        bare += [loss.label] * is_bare(loss)
        if not bare:
            return ""
        return (
            f". If {' or '.join(bare)} has a kink, give it a `prox` method (its proximal map), and"
            " `conjugate` for a gap; if it is smooth, check it with optframe.testing"
        )
