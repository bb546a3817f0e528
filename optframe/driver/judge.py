"""The judge of one run: it turns a rule's proposals into states."""

from time import perf_counter
from typing import Any

import numpy as np

from optframe.driver.diagnosis import Diagnosis, Ending
from optframe.driver.incumbent import Incumbent
from optframe.driver.prover import Evidence, Prover
from optframe.driver.state import State, Status
from optframe.model.point import Point
from optframe.numerics.algebra import Array
from optframe.parts.step import StepRule
from optframe.proof.free import Freedom
from optframe.proof.saddle import off_a_saddle
from optframe.proof.spot_check import spot_check
from optframe.proof.tolerance import Yardstick


class Judge:
    """Hands each proposal to the incumbent, the prover and the diagnosis, in that order."""

    def __init__(self, start: Point, rule: StepRule, tolerance: float, watched: bool) -> None:
        self._began = perf_counter()
        self.problem, self.rule, self._textbook = start.problem, rule, rule.textbook
        freedom = Freedom(self.problem)
        self.incumbent = Incumbent(off_a_saddle(start.vouched(), tolerance), self._textbook)
        spot_check(self.incumbent.point)
        self.diagnosis = Diagnosis(self.problem, freedom, self._textbook, rule.monotone)
        self.prover = Prover(self.problem, freedom, self.diagnosis, tolerance, watched)
        self._publish(0, self.prover.known(self.incumbent), None)

    def _publish(self, iteration: int, found: Evidence, before: tuple[Array, float] | None) -> None:
        objective, best = self.incumbent.objective, self.incumbent.best
        time = perf_counter() - self._began
        self.state = State(
            iteration, objective, found.gap, found.residual, time, best, before, found.floor
        )

    def consider(self, proposed: Any) -> State | None:
        """Return the state after a proposal, or None if the proposal ended the run."""
        incumbent, before = self.incumbent, self.state
        proposal = self._admitted(proposed)
        if proposal.objective == np.inf and not self._textbook:
            # An overflow is one more proposal that is no better.
            proposal = incumbent.point.with_estimates(incumbent.point.dual, promise=np.inf)
        objective = proposal.objective
        if not (abs(objective) < np.inf and np.isfinite(proposal.theta).all()):
            reason = f"{self.rule.label} proposed a point with objective {objective}"
            self.diagnosis.end(reason, incumbent, proposal)
            return None
        iteration = before.iteration + 1
        if gained := incumbent.offer(Yardstick(proposal)):
            self.diagnosis.note_progress(iteration)
        due = self.prover.is_due(incumbent, iteration)
        # A method that gains nothing and promises nothing has ended, though another may follow.
        final = proposal.promise == 0 and not gained
        found = self.prover.examine(incumbent, iteration, due, final)
        self._publish(iteration, found, (before.point.theta, before.objective))
        self.diagnosis.watch(incumbent, iteration)
        return self.state

    def _admitted(self, proposed: Any) -> Point:
        """Check a proposal, and give it the least norm if collinear columns leave a choice."""
        problem, rule, like = self.problem, self.rule, self.incumbent.point.theta
        if not isinstance(proposed, Point):
            raise TypeError(f"{rule.label}.steps must yield points, not {type(proposed).__name__}")
        if (proposed.theta.shape, proposed.theta.dtype) != (like.shape, like.dtype):
            raise ValueError(
                f"{rule.label} proposed parameters of shape {proposed.theta.shape} and dtype"
                f" {proposed.theta.dtype}, not {like.shape} and {like.dtype}"
            )
        if proposed.dual is not None and np.shape(proposed.dual) != problem.y.shape:
            raise ValueError(f"{rule.label} proposed a dual that is not of shape {problem.y.shape}")
        point = proposed.on(problem).vouched()
        if problem.terms or self._textbook:
            return point
        if (theta := problem.design.rank.least_norm(point.theta)) is point.theta:
            return point
        return Point(problem, theta).with_estimates(point.dual, point.multipliers, point.promise)

    def conclude(self) -> State:
        """Return the last state, with all that can be proven of it."""
        state, diagnosis, incumbent = self.state, self.diagnosis, self.incumbent
        self.prover.fall_back()
        found = self.prover.known(incumbent)
        if diagnosis.ending is None or diagnosis.stalled:
            try:
                found = self.prover.examine(
                    incumbent, state.iteration, due=True, final=diagnosis.stalled
                )
            except FloatingPointError as error:
                diagnosis.ending = Ending(Status.DIVERGED, str(error))
        self._publish(state.iteration, found, state.before)
        return self.state
