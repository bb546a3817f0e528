"""Which Hessian Newton's method uses: exact when that is cheap, sampled or reused when not."""

import math

import numpy as np

import optframe as of
from optframe import EPS, Array
from optframe.linalg import LeastSquares
from optframe_plugins.steps.common import forward_backward, proximal_steps
from optframe_plugins.steps.newton.sampling import Sampler


def _typical_residual(point: of.Point) -> float:
    """Return how far a typical row's loss would take to reach zero at its present slope."""
    problem, mean = point.problem, abs(point.mean_loss) / (point.force or 1)
    if problem.loss.quadratic or mean < point.size:
        return mean
    rows = of.spread_rows(problem.design.n, 31)
    losses, slopes = point.losses_of(rows), point.derivative_of(rows)
    return of.typical(of.ratio(np.abs(losses), of.row_norm(slopes)))


def _unbalanced_pull(point: of.Point) -> float:
    """Return `point.pull`, less what the one term with kinks withstands."""
    problem, design = point.problem, point.problem.design
    if not (point.size and point.pull):
        return point.pull
    (term,), bend = problem.kinked_terms, 1e3 * point.pull / point.size
    steps = proximal_steps(term, bend * design.scale**2, design.d)
    moved = forward_backward(problem, term, point.theta, point.gradient, steps)
    return design.norm((moved - point.theta) / of.per_row(steps * design.scale**2, moved))


class Hessians:
    """The least-squares systems of one run, as a preconditioner for `descend`."""

    system: LeastSquares
    sampled = False
    """Whether `system` was built from a sample of the rows."""

    def __init__(self, problem: of.Problem, tightest: float = 1e-3) -> None:
        """`tightest` limits how far an iterative solve shrinks its residual."""
        self._problem, self._design, self._sampler = problem, problem.design, Sampler(problem)
        self._steady = all(term.quadratic for term in problem.smooth_terms)
        self._constant = problem.quadratic
        self._penalties: list[of.SecondDerivative] = []
        self._level: Array | None = None
        self._age, self._slow, self._working, self._stale = 0, 0, False, True
        self._reach, self._drift, self._forcing = math.inf, 1.0, max(0.1, tightest)
        self._tightest = tightest

    def update(self, point: of.Point) -> bool:
        """Rebuild the system if that is worth its cost; say whether it supersedes earlier steps."""
        if self._constant and self._level is not None:
            return True
        optional = self._steady and not self._stale
        self._age += 1
        if optional and self.sampled and self._working and self._age <= 2:
            return False  # a sample that works this well would only be traded for its like
        if not (self._steady and self._penalties):
            self._penalties = [term.curvature(point.coef) for term in self._problem.smooth_terms]
        survey = self._sampler.survey(point, all(part.isotropic for part in self._penalties))
        level, last, drift = survey.level, self._level, 1.0
        total = float(level.sum())
        if last is not None and len(level) == len(last) and (survey.sampled or survey.dearness > 1):
            drift = float(np.abs(level - last).sum()) / (total or 1)
        if optional and not drift > 0.3 and self._age < 2 * survey.dearness:
            return False
        damping, kinked = self._damping(point, total / len(level)), bool(self._problem.kinked_terms)
        if survey.even and self._steady and level[0] > 0 and not kinked:
            damping *= 1e-6  # no row is flat
        rows, curvature = self._sampler.draw(survey) if survey.sampled else (None, survey.curvature)
        self.system = LeastSquares(
            self._design,
            point.theta,
            curvature,
            self._penalties,
            damping=damping,
            rows=rows,
            rough=survey.sampled,
            kinked=kinked,
        )
        self.sampled, self._level, self._drift = survey.sampled, level, drift
        self._age, self._stale = 0, False
        return not survey.sampled or drift > 0.3

    def _damping(self, point: of.Point, mean: float) -> float:
        """Return curvature to add, so that a step along a flat direction stays within reach."""
        if self._constant:
            return 0.0
        if self._reach == math.inf:
            self._reach = max(point.size, _typical_residual(point)) or 1.0
        pull = _unbalanced_pull(point) if self._problem.kinked_terms else point.pull
        # A weak penalty, or the rows beside a huge one, may be all the curvature in a direction.
        # Where columns may be collinear, though, less than 1e-13 would amplify rounding errors.
        least = 1e-28 if self._problem.terms or self._design.rank.full else 1e-13
        # Nor may the gradient's rounding alone carry the point further than its own size.
        noise = 30 * EPS * point.force / (point.size or self._reach)
        return max(least * mean, 0.03 * pull / self._reach, noise)

    def solve(self, gradient: Array) -> Array:
        return self.system.solve(gradient, 1e-7 if self._constant else self._forcing)

    def record(self, before: of.Point, after: of.Point, length: float) -> float:
        gained = abs(of.dot(before.gradient, after.theta - before.theta)) / 2
        if self.system.direct:
            promise = of.dot(after.gradient, self.system.solve(after.gradient)) / 2
        else:
            promise = gained * (after.pull / (before.pull or 1)) ** 2
            distance = promise / (abs(after.objective) or 1)
            self._forcing = max(min(distance**0.25, 0.1), self._tightest)
        self.learn(length, promise / gained if gained else 0)
        return promise

    def learn(self, length: float, contraction: float) -> None:
        """Adapt the damping and the sample to how well the last step went."""
        self._stale = length < 0.3
        # The contraction also looks good if the true curvature has collapsed; the length does not.
        self._working = contraction < 0.01 and 0.8 < length < 1.25
        # Tightening the reach after a short step would spoil Newton's finite convergence at kinks.
        if length > 0.7:
            self._reach = min(4 * self._reach, 1e100)
        # A sample that converges slowly where the curvature is steady has missed rows that matter.
        poor = length < 0.1 or (contraction > 0.25 and self._drift < 0.3)
        self._slow = self._slow + 1 if poor and self.sampled else 0
        if self._slow == 2:
            self._slow, self._stale = 0, True
            self._sampler.enlarge()

    def discard(self) -> None:
        """Build a new system at the next update, whatever that costs."""
        self._stale = True

    def with_dual(self, point: of.Point) -> of.Point:
        """Near the optimum, attach the dual point that one more step of the sample predicts.

        Under a weak penalty the loss's own gradient proves far less than is true. This dual point
        overstates the distance to the optimum only by the ratio of all rows to the sample's.
        """
        assert point.promise is not None
        share = self.system.row_count / self._design.n
        if not self._problem.terms:
            # The proof is then twice the promise, measured on a twelfth of the rows or so.
            return point.with_estimates(promise=2 * point.promise / max(share, 1 / 12))
        if (promise := point.promise / share) > 1e-5 * abs(point.objective):
            return point.with_estimates(promise=promise)
        dual = self.system.respond(point.derivative, -self.system.solve(point.gradient))
        return point.with_estimates(dual, promise=promise)
