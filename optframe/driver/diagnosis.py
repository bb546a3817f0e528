"""Why a run cannot go on: a stall, divergence, a part that gives NaN, or no minimiser."""

from typing import Any, NamedTuple

import numpy as np

from optframe.driver import thresholds, tuning
from optframe.driver.incumbent import Incumbent
from optframe.driver.state import Status
from optframe.model.point import Point
from optframe.model.problem import Problem
from optframe.numerics.rounding import HUGE
from optframe.parts.function import Function
from optframe.parts.loss import Loss, is_bare
from optframe.parts.part import Part
from optframe.parts.penalty import Penalty
from optframe.proof.free import Freedom
from optframe.proof.separation import Separation


class Ending(NamedTuple):
    """A status, with its reason."""

    status: Status
    message: str


class Diagnosis:
    """Watches one run for a reason to end it short of the optimum."""

    def __init__(
        self, problem: Problem, freedom: Freedom, textbook: bool, monotone: bool = False
    ) -> None:
        self._problem, self._textbook, self._monotone = problem, textbook, monotone
        self._separation = Separation(problem, freedom)
        self._improved_at = 0
        self.ending: Ending | None = None

    @property
    def may_separate(self) -> bool:
        """Whether the loss can fall for ever in some direction that the penalty leaves free."""
        return self._separation.possible

    @property
    def stalled(self) -> bool:
        """Whether the run has ended for want of progress, which leaves room for a last proof."""
        return self.ending is not None and self.ending.status is Status.STALLED

    def note_progress(self, iteration: int) -> None:
        """Record that the objective or its lower bound has improved."""
        self._improved_at = iteration

    def watch(self, incumbent: Incumbent, iteration: int) -> None:
        """End a run that is diverging, separating or getting nowhere."""
        rise = incumbent.latest.point.objective - incumbent.first
        idle = iteration - self._improved_at
        if self._textbook and rise > thresholds.RUNAWAY * abs(incumbent.first) > 0:
            self.end("the objective keeps growing", incumbent)
        elif idle > thresholds.PATIENCE and idle > thresholds.PATIENCE_SHARE * iteration:
            self.end("neither bound is improving", incumbent)
        elif iteration == tuning.SEPARATION_STEP:
            self.search_for_separation(incumbent.point)
        elif (
            incumbent.objective < tuning.SEPARATION_FALL * incumbent.first
            and iteration.bit_count() == 1  # at each power of two
        ):
            self._record(self._separation.at(incumbent.point).along(incumbent.point))

    def search_for_separation(self, point: Point) -> None:
        """Decide by linear programming whether there is no minimiser."""
        self._record(self._separation.at(point).search(point))

    def _record(self, separation: str | None) -> None:
        if separation:
            self.ending = Ending(Status.NO_MINIMIZER, separation)

    def end(
        self, reason: str, incumbent: Incumbent, fault: Point | None = None, failed: bool = False
    ) -> None:
        """Record that no further step is possible, and find out why."""
        if self.ending is not None:
            return
        rise = incumbent.latest.point.objective - incumbent.first
        risen = rise > thresholds.NET_RISE * abs(incumbent.first)
        if culprit := _culprit(incumbent.point) or (fault and _culprit(fault)):
            self.ending = Ending(Status.DIVERGED, f"{culprit}; the last finite point is kept")
        elif fault or failed or (self._textbook and risen):
            rated = self._textbook and not self._monotone
            hint = "; try a smaller rate, or none" if rated else ""
            self.ending = Ending(Status.DIVERGED, reason + hint)
        else:
            self.ending = Ending(Status.STALLED, reason + advice(self._problem))


def _culprit(point: Point) -> str | None:
    """Name a part that gives NaN where the numbers are of ordinary size."""
    problem, p, W = point.problem, point.prediction, point.coef
    if not np.abs(p).max() < HUGE:
        return None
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


def advice(problem: Problem) -> str:
    """Return what would help a part that supplies only its value and gradient."""
    if isinstance(problem.loss, Function):
        return (
            ". This may be a saddle; or the function has no minimum, or has it on a kink or on the"
            " edge of its domain, where it cannot be proven"
        )
    bare = [term.label for term in problem.smooth_terms if not term.provides(Penalty.curvature)]
    if is_bare(problem.loss):
        bare.append(problem.loss.label)
    if not bare:
        return ""
    return (
        f". If {' or '.join(bare)} has a kink, give it a `prox` method (its proximal map), and"
        " `conjugate` for a gap; if it is smooth, check it with optframe.testing"
    )
