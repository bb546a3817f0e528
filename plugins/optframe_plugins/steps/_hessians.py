"""Which Hessian Newton's method uses: exact when that is cheap, sampled or reused when not."""

import math

import numpy as np

import optframe as of
from optframe import Array
from optframe.linalg import LeastSquares
from optframe_plugins.steps._common import scaled_norm

# Costs, counted in entries of X read by a product.
_STEP_OVERHEAD = 1e6
_ROW_COST = 60
_MULTIPLY_ADDS_PER_ENTRY = 16


class Hessians:
    """The least-squares systems of one run, as a preconditioner for `descend`."""

    system: LeastSquares
    sampled = False
    """Whether `system` was built from a sample of the rows."""

    def __init__(self, problem: of.Problem) -> None:
        self._problem = problem
        self._constant = problem.loss.quadratic and all(t.quadratic for t in problem.smooth_terms)
        self._level: Array | None = None
        self._growth, self._age, self._slow = 1, 0, 0
        self._reach, self._promise, self._built = math.inf, math.inf, 0
        self._stale = False

    def update(self, point: of.Point) -> bool:
        """Rebuild the system if that is worth its cost; say whether it is now exact."""
        problem, design = self._problem, self._problem.design
        if self._constant and self._level is not None:
            return True
        curvature = problem.curvature(point.prediction)
        level = curvature.level(point.prediction)
        penalties = [term.curvature(point.coef) for term in problem.smooth_terms]
        isotropic = curvature.isotropic and all(part.isotropic for part in penalties)
        active = int(np.count_nonzero(level))
        count, dearness = self._budget(point.theta, isotropic, active)
        drift = 1.0
        if self._level is not None and (dearness > 1.5 or count < active):
            drift = float(np.abs(level - self._level).sum() / (level.sum() or 1))
        self._age += 1
        if not (self._stale or drift > 0.3 or self._age >= dearness or penalties_vary(problem)):
            return False
        mean = design.mean(level)
        damping = self._damping(point, mean)
        self.sampled = count < active and not problem.loss.quadratic
        if self.sampled:
            rows, factors = self._sample(level, count)
            sample = curvature.take(rows).scaled(factors)
            self.system = LeastSquares(
                design, point.theta, sample, penalties, damping=damping, rows=rows
            )
        else:
            self.system = LeastSquares(design, point.theta, curvature, penalties, damping=damping)
        self._level, self._age, self._stale, self._drift = level, 0, False, drift
        self._built += 1
        return not self.sampled or drift > 0.3

    def _budget(self, theta: Array, isotropic: bool, active: int) -> tuple[int, float]:
        """Return how many rows to use, and how many steps cost as much as building their system."""
        design = self._problem.design
        if not LeastSquares.is_direct(design, theta, isotropic):
            return design.n, 0.0
        width = theta.size // len(theta) * theta.itemsize // 8
        parts = theta.itemsize // 8
        step = _STEP_OVERHEAD + 2 * design.matrix.cost * parts + _ROW_COST * design.n * width
        unknowns = design.size * (parts if isotropic else width)
        row = _ROW_COST + 8 * unknowns + unknowns**2 / (2 * _MULTIPLY_ADDS_PER_ENTRY)
        count = self._growth * max(int(step / row / 2), 25 * design.size * parts)
        count = count if 2 * count < active else active
        return count, (count * row + unknowns**3 / _MULTIPLY_ADDS_PER_ENTRY) / step

    def _sample(self, level: Array, count: int) -> tuple[Array, Array]:
        """Draw rows in proportion to their curvature, one from each of `count` equal strata."""
        design = self._problem.design
        mass = level if design.uniform else level * design.weights
        cumulative = np.cumsum(mass)
        share = cumulative[-1] / count
        marks = (np.arange(count) + np.random.default_rng(self._built).random(count)) * share
        rows, hits = np.unique(np.searchsorted(cumulative[:-1], marks), return_counts=True)
        return rows, np.where(mass[rows] > 2 * share, 1, of.ratio(hits * share, mass[rows]))

    def _damping(self, point: of.Point, mean: float) -> float:
        """Return curvature to add, so that a step along a flat direction stays within reach."""
        if self._constant:
            return 0.0
        design, u = self._problem.design, point.derivative
        pull = float(np.linalg.norm(point.gradient.T / design.scale))
        if self._reach == math.inf:
            force = math.sqrt(design.mean(of.row_dot(u, u))) or pull
            size = max(scaled_norm(self._problem, point.theta), abs(point.objective) / (force or 1))
            self._reach = size or 1.0
        # A weak penalty may be all the curvature that some directions have.
        least = 1e-24 if self._problem.terms else 1e-13
        return max(least * mean, 0.03 * pull / self._reach)

    def solve(self, gradient: Array) -> Array:
        return self.system.solve(gradient, 1e-7 if self._constant else self._forcing)

    _forcing = 0.1

    def record(self, before: of.Point, after: of.Point, length: float) -> float:
        step = after.theta - before.theta
        gained = abs(of.dot(before.gradient, step)) / 2
        if self.system.direct:
            promise = of.dot(after.gradient, self.system.solve(after.gradient)) / 2
        else:
            scale = self._problem.design.scale
            old, new = (np.linalg.norm(of.ratio(p.gradient.T, scale)) for p in (before, after))
            promise = gained * float(new / (old or 1)) ** 2
            self._forcing = float(
                np.clip((promise / (abs(after.objective) or 1)) ** 0.25, 1e-3, 0.1)
            )
        self.learn(length, promise / gained if gained else 0)
        return promise

    def learn(self, length: float, contraction: float) -> None:
        """Adapt the damping and the sample to how well the last step went."""
        # Tightening the reach after a short step would spoil Newton's finite convergence at kinks.
        self._stale = length < 0.3
        if length > 0.7:
            self._reach = min(4 * self._reach, 1e100)
        # A sample that converges slowly where the curvature is steady has missed rows that matter.
        poor = length < 0.1 or (contraction > 0.25 and self._drift < 0.3)
        self._slow = self._slow + 1 if poor and self.sampled else 0
        if self._slow == 2:
            self._growth, self._slow, self._stale = 4 * self._growth, 0, True


def penalties_vary(problem: of.Problem) -> bool:
    return not all(term.quadratic for term in problem.smooth_terms)
