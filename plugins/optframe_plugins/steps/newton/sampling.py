"""Which rows a Hessian is made of: all when that is cheap, and a weighted sample when not.

See Xu, Yang, Roosta-Khorasani, Re and Mahoney, Sub-sampled Newton methods with non-uniform sampling
(2016).
"""

from dataclasses import dataclass

import numpy as np

import optframe as of
from optframe import Array
from optframe.linalg import LeastSquares
from optframe_plugins.steps.newton import tuning

# Multiples of the golden ratio spread the successive samples' offsets most evenly.
_GOLDEN = (5**0.5 - 1) / 2


@dataclass
class _Budget:
    """How many rows to use, and what a system costs in steps."""

    count: int
    per_row: float
    fixed: float


@dataclass
class Survey:
    """The curvature of every row, or of a `pool` of them, and how much of it to use."""

    curvature: of.Curvature
    level: Array
    pool: Array | None
    count: int
    sampled: bool
    dearness: float
    """The cost of the system, in steps."""


class Sampler:
    """Surveys and samples the rows of one problem."""

    def __init__(self, problem: of.Problem) -> None:
        self._problem, self._design = problem, problem.design
        self._budgets: dict[bool, _Budget] = {}
        self._growth, self._draws, self._poor_steps = 1, 0, 0
        # A rare feature lives in a few rows, which a pool or an even sample would miss.
        rare, loss = problem.design.may_have_rare_columns, problem.loss
        self._by_leverage = rare and problem.design.matrix.in_memory
        # Missing them slows a convex fit, but can throw another into a worse basin.
        blind = rare and not self._by_leverage and not loss.convex
        self._allowed = not (loss.couples_rows or blind)
        self._pool_suffices = self._allowed and not (loss.quadratic or self._by_leverage)

    def learn(self, poor: bool) -> bool:
        """Take more rows from now on if the last steps were `poor`, and say whether it does."""
        self._poor_steps = self._poor_steps + 1 if poor else 0
        if self._poor_steps < tuning.POOR_STEPS:
            return False
        self._growth, self._poor_steps = self._growth * tuning.SAMPLE_GROWTH, 0
        return True

    def survey(self, point: of.Point, isotropic_penalties: bool) -> Survey:
        """Look at every row, or at a pool that is ample for drawing a sample."""
        count, pool = self._growth * self._budget(point.theta, point.theta.ndim == 1).count, None
        if tuning.POOL_SAVING * count < self._design.n and self._pool_suffices:
            # Fetching a row's prediction from afar costs as much as using that row.
            workers = self._design.matrix.workers
            ample = 1 if workers and workers.resident else tuning.POOL_SIZE
            pool = of.spread_rows(self._design.n, ample * count)
            curvature, level, even = self._look(point, pool)
            # This ratio counts the rows that the curvature is, in effect, spread over.
            least = tuning.POOL_SPREAD * len(pool)
            self._pool_suffices = level.sum() ** 2 > least * (level @ level)
            pool = pool if self._pool_suffices and not even else None
        if pool is None:
            curvature, level, even = self._look(point, None)
        budget = self._budget(point.theta, isotropic_penalties and curvature.isotropic)
        count, active = self._growth * budget.count, int(np.count_nonzero(level != 0))
        pays = self._allowed and not even and tuning.LEAST_SAVING * count < active
        count = count if pays else active
        sampled = count < active or pool is not None
        dearness = count * budget.per_row + budget.fixed
        return Survey(curvature, level, pool, count, sampled, dearness)

    def _look(self, point: of.Point, rows: Array | None) -> tuple[of.Curvature, Array, bool]:
        p = point.prediction if rows is None else point.prediction_of(rows)
        curvature = self._problem.curvature(p, rows)
        level = curvature.level(p)
        matrix = self._design.matrix
        cheap = p.ndim == 1 and matrix.gram_cost <= tuning.EVEN_PRODUCTS * matrix.cost
        # The design's own Gram matrix then serves, which is exact, quick and kept.
        even = self._problem.loss.quadratic or (cheap and of.is_constant(level))
        return curvature, level, even

    def _budget(self, theta: Array, isotropic: bool) -> _Budget:
        if isotropic not in self._budgets:
            self._budgets[isotropic] = _budget(self._design, theta, isotropic)
        return self._budgets[isotropic]

    def draw(self, survey: Survey) -> tuple[Array, of.Curvature]:
        """Draw one row from each of `count` strata, favouring rows of high curvature."""
        design, level, pool, count = self._design, survey.level, survey.pool, survey.count
        mass = np.where(level > 0, level + tuning.LEAST_CHANCE * level.mean(), 0)
        if self._by_leverage:
            mass *= design.leverage + tuning.LEAST_CHANCE * design.leverage.mean()
        if not design.uniform:
            mass *= design.weights if pool is None else design.weights[pool]
        cumulative = np.cumsum(mass)
        cumulative *= count / cumulative[-1]
        start, self._draws = (self._draws * _GOLDEN) % 1, self._draws + 1
        rows = np.flatnonzero(np.diff((cumulative + start).astype(np.intp), prepend=0) > 0)
        factors = np.maximum(mass.sum() / count / mass[rows], 1)
        if pool is None:
            return rows, survey.curvature[rows].scaled(factors)
        return pool[rows], survey.curvature[rows].scaled(factors * (design.n / len(pool)))


def _budget(design: of.linalg.Design, theta: Array, isotropic: bool) -> _Budget:
    if not LeastSquares.is_direct(design, theta, isotropic):
        return _Budget(design.n, 0, 0)
    parts = 2 if theta.dtype.kind == "c" else 1
    width = theta.size // len(theta) * parts
    step = (
        tuning.STEP_OVERHEAD + 2 * design.matrix.cost * parts + tuning.ROW_COST * design.n * width
    )
    unknowns = design.size * (parts if isotropic else width)
    row: float = tuning.SAMPLED_ROW_COST + tuning.SAMPLED_ENTRY_COST * unknowns
    row += unknowns**2 / (2 * tuning.MULTIPLY_ADDS_PER_ENTRY)
    affordable = min(int(tuning.SAMPLE_SHARE * step / row), tuning.MOST_ROWS_EACH * unknowns)
    needed = tuning.LEAST_ROWS_EACH * design.size * max(parts, width // tuning.OUTPUTS_PER_ROW)
    count = max(affordable, needed, tuning.LEAST_ROWS)
    # Out of memory, even a few rows take a pass over every chunk.
    fixed = unknowns**3 / tuning.MULTIPLY_ADDS_PER_ENTRY / step + (not design.matrix.in_memory)
    return _Budget(count, row / step, fixed)
