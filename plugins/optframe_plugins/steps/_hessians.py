"""Which Hessian Newton's method uses: exact when that is cheap, sampled or reused when not."""

import math
from collections.abc import Callable

import numpy as np

import optframe as of
from optframe import Array
from optframe.linalg import LeastSquares
from optframe_plugins.steps._common import forward_backward, proximal_steps

# Costs, counted in entries of X read by a product.
_STEP_OVERHEAD = 1e6
_ROW_COST = 40
_MULTIPLY_ADDS_PER_ENTRY = 24


def _typical_residual(point: of.Point) -> float:
    """Return how far a typical row's loss would take to reach zero at its present slope."""
    problem, mean = point.problem, abs(point.mean_loss) / (point.force or 1)
    if problem.loss.quadratic or mean < point.size:
        return mean
    rows = of.spread_rows(problem.design.n, 31)
    p = point.prediction_of(rows)
    losses, slopes = problem.loss.value(p, problem.y[rows]), problem.derivative(p, rows)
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

    def __init__(self, problem: of.Problem) -> None:
        self._problem, self._design = problem, problem.design
        self._steady = all(term.quadratic for term in problem.smooth_terms)
        self._constant = problem.loss.quadratic and self._steady
        self._pool: Array | None = None
        self._pool_suffices, self._working = True, False
        self._level: Array | None = None
        self._growth, self._age, self._slow, self._builds = 1, 0, 0, 0
        self._reach, self._drift, self._forcing, self._stale = math.inf, 1.0, 0.1, False

    def update(self, point: of.Point) -> bool:
        """Rebuild the system if that is worth its cost; say whether it supersedes earlier steps."""
        if self._constant and self._builds:
            return True
        if self.sampled and self._working and self._steady and not self._stale:
            return False  # a sample that works this well would only be traded for its like
        curvature, level = self._survey(point)
        penalties = [term.curvature(point.coef) for term in self._problem.smooth_terms]
        if self._problem.terms and not penalties:
            # Kinks give null directions a slope, so the engine must damp them and not drop them.
            penalties = [of.Curvature(np.zeros(self._design.d))]
        isotropic = curvature.isotropic and all(part.isotropic for part in penalties)
        active = int(np.count_nonzero(level))
        count, cost = self._budget(point.theta, isotropic)
        even = self._is_even(level)
        count = count if 2 * count < active and not even else active
        sampled, dearness = count < active or self._pool is not None, cost(count)
        drift, self._age = 1.0, self._age + 1
        if self._level is not None and len(level) == len(self._level) and (sampled or dearness > 1):
            drift = float(np.abs(level - self._level).sum() / (level.sum() or 1))
        due = self._age >= 2 * dearness
        if self._steady and not (self._stale or drift > 0.3 or due):
            return False
        damping, rows = self._damping(point, float(level.mean())), None
        if even and self._steady and level[0] > 0 and not self._problem.kinked_terms:
            damping *= 1e-6  # no row is flat
        if sampled:
            rows, curvature = self._sample(curvature, level, count)
        self.system = LeastSquares(
            self._design,
            point.theta,
            curvature,
            penalties,
            damping=damping,
            rows=rows,
            rough=sampled,
        )
        self.sampled, self._level, self._drift = sampled, level, drift
        self._age, self._stale, self._builds = 0, False, self._builds + 1
        return not sampled or drift > 0.3

    def _survey(self, point: of.Point) -> tuple[of.Curvature, Array]:
        """Return the curvature of every row, or of a pool that is ample for drawing a sample."""
        n, count = self._design.n, self._budget(point.theta, point.theta.ndim == 1)[0]
        if 8 * count < n and not self._problem.loss.quadratic and self._pool_suffices:
            if self._pool is None or len(self._pool) != 3 * count:
                self._pool = of.spread_rows(n, 3 * count)
            p = point.prediction_of(self._pool)
            curvature = self._problem.curvature(p, self._pool)
            level = curvature.level(p)
            # This ratio counts the rows that the curvature is, in effect, spread over.
            self._pool_suffices = level.sum() ** 2 > 0.7 * count * (level @ level)
            if self._pool_suffices and not self._is_even(level):
                return curvature, level
        self._pool, curvature = None, self._problem.curvature(point.prediction)
        return curvature, curvature.level(point.prediction)

    def _is_even(self, level: Array) -> bool:
        """Say whether to use the design's own Gram matrix, which is exact, quick and kept."""
        cheap = self._design.size <= 128 and self._problem.y.ndim == 1
        same = cheap and level[0] == level[-1] and level.min() == level.max()
        return bool(self._problem.loss.quadratic or same)

    def _budget(self, theta: Array, isotropic: bool) -> tuple[int, Callable[[int], float]]:
        """Return how many rows to use, and the cost in steps of a system of so many rows."""
        design = self._design
        if not LeastSquares.is_direct(design, theta, isotropic):
            return design.n, lambda count: 0.0
        parts = theta.itemsize // 8
        width = theta.size // len(theta) * parts
        step = _STEP_OVERHEAD + 2 * design.matrix.cost * parts + _ROW_COST * design.n * width
        unknowns = design.size * (parts if isotropic else width)
        row = 4 * _ROW_COST + 10 * unknowns + unknowns**2 / (2 * _MULTIPLY_ADDS_PER_ENTRY)
        # Past a thousand rows for each unknown, sampling errs less than the quadratic model does.
        affordable = min(int(step / row / 2), 1000 * unknowns)
        count = self._growth * max(affordable, 20 * design.size * max(parts, width // 3), 500)
        # Out of memory, even a few rows take a pass over every chunk.
        at_hand = design.matrix.in_memory or design.matrix.resident
        fixed = unknowns**3 / _MULTIPLY_ADDS_PER_ENTRY + (0 if at_hand else step)
        return count, lambda count: (count * row + fixed) / step

    def _sample(
        self, curvature: of.Curvature, level: Array, count: int
    ) -> tuple[Array, of.Curvature]:
        """Draw one row from each of `count` strata, favouring rows of high curvature."""
        design, pool = self._design, self._pool
        # A row of slight curvature keeps some chance, or it would count hugely when drawn.
        mass = np.where(level > 0, level + 0.3 * level.mean(), 0)
        if design.matrix.is_sparse:
            # A rare feature lives in a few rows, which an even sample would miss.
            leverage = design.leverage if pool is None else design.leverage[pool]
            mass *= leverage + 0.3 * leverage.mean()
        if not design.uniform:
            mass *= design.weights if pool is None else design.weights[pool]
        cumulative = np.cumsum(mass)
        cumulative *= count / cumulative[-1]
        start = (self._builds * 0.618) % 1
        hits = np.diff((cumulative + start).astype(np.intp), prepend=0)
        rows = np.flatnonzero(hits)
        factors = np.maximum(mass.sum() / count / mass[rows], 1)
        if pool is None:
            return rows, curvature[rows].scaled(factors)
        return pool[rows], curvature[rows].scaled(factors * (design.n / len(pool)))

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
        return max(least * mean, 0.03 * pull / self._reach)

    def solve(self, gradient: Array) -> Array:
        return self.system.solve(gradient, 1e-7 if self._constant else self._forcing)

    def record(self, before: of.Point, after: of.Point, length: float) -> float:
        gained = abs(of.dot(before.gradient, after.theta - before.theta)) / 2
        if self.system.direct:
            promise = of.dot(after.gradient, self.system.solve(after.gradient)) / 2
        else:
            promise = gained * (after.pull / (before.pull or 1)) ** 2
            self._forcing = min(max((promise / (abs(after.objective) or 1)) ** 0.25, 1e-3), 0.1)
        self.learn(length, promise / gained if gained else 0)
        return promise

    def learn(self, length: float, contraction: float) -> None:
        """Adapt the damping and the sample to how well the last step went."""
        # Tightening the reach after a short step would spoil Newton's finite convergence at kinks.
        self._stale, self._working = length < 0.3, contraction < 0.01
        if length > 0.7:
            self._reach = min(4 * self._reach, 1e100)
        # A sample that converges slowly where the curvature is steady has missed rows that matter.
        poor = length < 0.1 or (contraction > 0.25 and self._drift < 0.3)
        self._slow = self._slow + 1 if poor and self.sampled else 0
        if self._slow == 2:
            self._growth, self._slow, self._stale = 4 * self._growth, 0, True

    def with_dual(self, point: of.Point) -> of.Point:
        """Near the optimum, attach the dual point that one more step of the sample predicts.

        Under a weak penalty the loss's own gradient proves far less than is true. This dual point
        overstates the distance to the optimum only by the ratio of all rows to the sample's.
        """
        assert point.promise is not None
        promise = point.promise * self._design.n / self.system.row_count
        if not self._problem.terms or promise > 1e-5 * abs(point.objective):
            return point.with_estimates(promise=promise)
        dual = self.system.respond(point.derivative, -self.system.solve(point.gradient))
        return point.with_estimates(dual, promise=promise)
