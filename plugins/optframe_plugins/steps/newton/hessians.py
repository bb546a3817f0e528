"""Which Hessian Newton's method uses: exact when that is cheap, sampled or reused when not."""

import math
from dataclasses import dataclass

import numpy as np

import optframe as of
from optframe import Array
from optframe.linalg import LeastSquares
from optframe_plugins.steps.newton import tuning
from optframe_plugins.steps.newton.damping import Damping
from optframe_plugins.steps.newton.sampling import Sampler, Survey


@dataclass
class _Record:
    """What a system was built from, and how it has served since."""

    level: Array
    """The curvature of each row that was surveyed."""
    drift: float
    """The share by which that had changed since the system before."""
    age: int = 0
    working: bool = False
    """Whether its last step did all that an exact Hessian's would."""
    stale: bool = False


class Hessians:
    """The least-squares systems of one run, as a preconditioner for `descend`."""

    system: LeastSquares
    sampled = False
    """Whether `system` was built from a sample of the rows."""

    def __init__(self, problem: of.Problem, tightest: float | None = None) -> None:
        """`tightest` limits how far an iterative solve shrinks its residual."""
        self._problem, self._sampler, self._damping = problem, Sampler(problem), Damping()
        self._quadratic = problem.quadratic
        self._quadratic_penalties = all(term.quadratic for term in problem.smooth_terms)
        self._penalties: list[of.SecondDerivative] = []
        self._record: _Record | None = None
        self._tightest = tightest or tuning.TIGHTEST_SOLVE
        self._forcing = max(tuning.LOOSEST_SOLVE, self._tightest)

    def update(self, point: of.Point) -> bool:
        """Rebuild the system if that is worth its cost; say whether it supersedes earlier steps."""
        last = self._record
        if last and self._quadratic:
            return True
        usable = last if last and self._quadratic_penalties and not last.stale else None
        if usable:
            usable.age += 1
            if self.sampled and usable.working and usable.age <= tuning.MOST_REUSES:
                return False  # a sample that works this well would only be traded for its like
        if not (last and self._quadratic_penalties):
            self._penalties = [term.curvature(point.coef) for term in self._problem.smooth_terms]
        survey = self._sampler.survey(point, all(part.isotropic for part in self._penalties))
        drift = _drift(last.level, survey) if last else 1.0
        # A system is replaced once the steps that it may have wasted cost about as much.
        if usable and not drift > tuning.DRIFT and usable.age < 2 * survey.dearness:
            return False
        self.system, self.sampled = self._system(point, survey), survey.sampled
        self._record = _Record(survey.level, drift)
        return not survey.sampled or drift > tuning.DRIFT

    def _system(self, point: of.Point, survey: Survey) -> LeastSquares:
        level, kinked = survey.level, bool(self._problem.kinked_terms)
        damping = 0.0 if self._quadratic else self._damping.at(point, level.sum() / len(level))
        rows, curvature = self._sampler.draw(survey) if survey.sampled else (None, survey.curvature)
        return LeastSquares(
            self._problem.design,
            point.theta,
            curvature,
            self._penalties,
            damping=damping,
            rows=rows,
            rough=survey.sampled,
            kinked=kinked,
        )

    def solve(self, gradient: Array) -> Array:
        tolerance = tuning.QUADRATIC_SOLVE if self._quadratic else self._forcing
        return self.system.solve(gradient, tolerance)

    def record(self, before: of.Point, after: of.Point, length: float) -> float:
        gained = abs(of.dot(before.gradient, after.theta - before.theta)) / 2
        if self.system.direct:
            promise = of.dot(after.gradient, self.system.solve(after.gradient)) / 2
        else:
            promise = gained * (after.pull / (before.pull or 1)) ** 2
            # The root of the gradient's size makes an inexact Newton method superlinear.
            size = math.sqrt(promise / (abs(after.objective) or 1))
            self._forcing = max(min(math.sqrt(size), tuning.LOOSEST_SOLVE), self._tightest)
        self.learn(length, promise / gained if gained else 0)
        return promise

    def learn(self, length: float, contraction: float) -> None:
        """Adapt the damping and the sample to how well the last step went."""
        record = self._record
        assert record
        self._damping.learn(length)
        # The contraction also looks good if the true curvature has collapsed; the length does not.
        whole = 1 / tuning.WORKING_LENGTH < length < tuning.WORKING_LENGTH
        record.working = whole and contraction < tuning.WORKING_CONTRACTION
        # A sample that converges slowly where the curvature is steady has missed rows that matter.
        slow = contraction > tuning.POOR_CONTRACTION and record.drift < tuning.DRIFT
        record.stale = self._sampler.learn(self.sampled and (slow or length < tuning.POOR_LENGTH))

    def discard(self) -> None:
        """Build a new system at the next update, whatever that costs."""
        if self._record:
            self._record.stale = True

    def with_dual(self, point: of.Point) -> of.Point:
        """Near the optimum, attach the dual point that one more step of the sample predicts.

        Under a weak penalty the loss's own gradient proves far less than is true. This dual point
        overstates the distance to the optimum only by the ratio of all rows to the sample's.
        """
        assert point.promise is not None
        share = self.system.row_count / self._problem.design.n
        if not self._problem.terms:
            # The proof is then the squared Newton decrement, measured on a share of the rows.
            return point.with_estimates(promise=2 * point.promise / max(share, tuning.PROOF_SHARE))
        if (promise := point.promise / share) > tuning.DUAL_FROM * abs(point.objective):
            return point.with_estimates(promise=promise)
        system = self.system
        step = -system.solve(point.gradient)
        # A weak penalty would pay dearly for what the damping leaves unbalanced.
        step += system.solve(of.per_row(system.damping, step) * step)
        return point.with_estimates(system.respond(point.derivative, step), promise=promise)


def _drift(before: Array, survey: Survey) -> float:
    """Return the share by which the rows' curvatures have changed, or 1 if it does not matter."""
    level = survey.level
    if len(level) != len(before) or not (survey.sampled or survey.dearness > 1):
        return 1.0
    return float(np.abs(level - before).sum()) / (float(level.sum()) or 1)
