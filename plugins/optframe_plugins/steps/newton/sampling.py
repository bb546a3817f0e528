"""Which rows a Hessian is made of: all when that is cheap, and a weighted sample when not."""

from dataclasses import dataclass

import numpy as np

import optframe as of
from optframe import Array
from optframe.linalg import LeastSquares

# Costs, counted in entries of X read by a product.
_STEP_OVERHEAD = 1e6
_ROW_COST = 40
_MULTIPLY_ADDS_PER_ENTRY = 24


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
    even: bool
    """Whether the design's own Gram matrix serves, which is exact, quick and kept."""
    dearness: float
    """The cost of the system, in steps."""


class Sampler:
    """Surveys and samples the rows of one problem."""

    def __init__(self, problem: of.Problem) -> None:
        self._problem, self._design = problem, problem.design
        self._budgets: dict[bool, _Budget] = {}
        self._growth, self._draws, self._pool_suffices = 1, 0, not problem.loss.quadratic

    def enlarge(self) -> None:
        """Take four times as many rows from now on."""
        self._growth *= 4

    def survey(self, point: of.Point, isotropic_penalties: bool) -> Survey:
        """Look at every row, or at a pool that is ample for drawing a sample."""
        count, pool = self._growth * self._budget(point.theta, point.theta.ndim == 1).count, None
        if 8 * count < self._design.n and self._pool_suffices:
            # Fetching a row's prediction from afar costs as much as using that row.
            ample = 1 if self._design.matrix.resident else 3
            pool = of.spread_rows(self._design.n, ample * count)
            curvature, level, even = self._look(point, pool)
            # This ratio counts the rows that the curvature is, in effect, spread over.
            self._pool_suffices = level.sum() ** 2 > 0.23 * len(pool) * (level @ level)
            pool = pool if self._pool_suffices and not even else None
        if pool is None:
            curvature, level, even = self._look(point, None)
        budget = self._budget(point.theta, isotropic_penalties and curvature.isotropic)
        count, active = self._growth * budget.count, int(np.count_nonzero(level != 0))
        count = count if 2 * count < active and not even else active
        sampled, dearness = (
            count < active or pool is not None,
            count * budget.per_row + budget.fixed,
        )
        return Survey(curvature, level, pool, count, sampled, even, dearness)

    def _look(self, point: of.Point, rows: Array | None) -> tuple[of.Curvature, Array, bool]:
        p = point.prediction if rows is None else point.prediction_of(rows)
        if rows is None or not self._problem.loss.couples_rows:
            curvature = self._problem.curvature(p, rows)
        else:
            curvature = point.curvature_of(rows)
        level = curvature.level(p)
        cheap = self._design.size <= 128 and p.ndim == 1 and not self._design.matrix.is_sparse
        even = self._problem.loss.quadratic or (cheap and of.is_constant(level))
        return curvature, level, even

    def _budget(self, theta: Array, isotropic: bool) -> _Budget:
        if isotropic not in self._budgets:
            self._budgets[isotropic] = _budget(self._design, theta, isotropic)
        return self._budgets[isotropic]

    def draw(self, survey: Survey) -> tuple[Array, of.Curvature]:
        """Draw one row from each of `count` strata, favouring rows of high curvature."""
        design, level, pool, count = self._design, survey.level, survey.pool, survey.count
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
        start, self._draws = (self._draws * 0.618) % 1, self._draws + 1
        rows = np.flatnonzero(np.diff((cumulative + start).astype(np.intp), prepend=0) > 0)
        factors = np.maximum(mass.sum() / count / mass[rows], 1)
        if pool is None:
            return rows, survey.curvature[rows].scaled(factors)
        return pool[rows], survey.curvature[rows].scaled(factors * (design.n / len(pool)))


def _budget(design: of.linalg.Design, theta: Array, isotropic: bool) -> _Budget:
    if not LeastSquares.is_direct(design, theta, isotropic):
        return _Budget(design.n, 0, 0)
    parts = theta.itemsize // 8
    width = theta.size // len(theta) * parts
    step = _STEP_OVERHEAD + 2 * design.matrix.cost * parts + _ROW_COST * design.n * width
    unknowns = design.size * (parts if isotropic else width)
    row = 4 * _ROW_COST + 10 * unknowns + unknowns**2 / (2 * _MULTIPLY_ADDS_PER_ENTRY)
    # Past a thousand rows for each unknown, sampling errs less than the quadratic model does.
    affordable = min(int(step / row / 2), 1000 * unknowns)
    count = max(affordable, 20 * design.size * max(parts, width // 3), 500)
    # Out of memory, even a few rows take a pass over every chunk.
    fixed = unknowns**3 / _MULTIPLY_ADDS_PER_ENTRY / step + (not design.matrix.in_memory)
    return _Budget(count, row / step, fixed)
