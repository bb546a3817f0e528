"""Dual coordinate descent with shrinking (Hsieh, Chang, Lin, Keerthi and Sundararajan, 2008)."""

import math
from collections.abc import Iterator
from itertools import count

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins.steps.dual_coordinates import tuning
from optframe_plugins.steps.row_ramps import row_ramps


def suits_dual_coordinates(problem: of.Problem) -> bool:
    """Say whether X is sparse and large, the loss piecewise linear, and the penalty a ridge."""
    X = problem.design.matrix.as_sparse()
    if X is None or X.nnz < tuning.FEWEST_ENTRIES or problem.loss.smooth:
        return False
    ramps = row_ramps(problem) if _ridge(problem) else None
    return ramps is not None and not any(np.any(ramp.softness) for ramp in ramps)


def dual_coordinates(problem: of.Problem, start: of.Point) -> Iterator[of.Point]:
    """Yield points with their duals, for as long as the gap falls quickly."""
    dual = _Dual(start, row_ramps(problem) or [], _ridge(problem))
    milestone, deadline = math.inf, tuning.PATIENCE
    for turn in count(1):
        gap, objective = dual.improve(turn)
        if turn == 1 and problem.design.affords_gram and gap > tuning.PROMISING * objective:
            return
        if gap <= milestone:
            milestone, deadline = gap / 2, turn + tuning.PATIENCE
        yield dual.point(gap)
        if turn == deadline or not gap > of.EPS * objective:
            return


def _ridge(problem: of.Problem) -> float:
    """Return h if the penalty is `h |W|^2 / 2`, and otherwise zero."""
    terms, zero = problem.terms, problem.zeros()[: problem.design.d]
    if len(terms) != 1 or not terms[0].quadratic or terms[0].gradient(zero).any():
        return 0.0
    bend = terms[0].curvature(zero)
    if type(bend) is not of.Curvature or bend.axes or not of.is_constant(bend.diagonal):
        return 0.0
    return float(bend.diagonal[0])


class _Dual:
    """One weighted dual for each ramp of each row, and the theta that they imply."""

    def __init__(self, start: of.Point, ramps: list[of.Ramp], ridge: float) -> None:
        self._problem = problem = start.problem
        design, weights = problem.design, problem.design.weights
        self._X, self._ridge = design.matrix.as_sparse(), ridge
        squares = design.matrix.row_squares(np.ones(design.d)) / ridge
        self._steps = 1 / ridge, design.intercept * tuning.INTERCEPT * float(squares.mean())
        self._table = np.zeros((len(ramps), design.n, 5))  # with the columns that `sweeps` names
        self._columns = u, centre, low, high, curvature = np.moveaxis(self._table, 2, 0)
        for j, ramp in enumerate(ramps):
            centre[j] = ramp.centre - (0 if problem.offset is None else problem.offset)
            low[j], high[j] = ramp.low * weights, ramp.high * weights
        curvature[:] = np.maximum(squares + self._steps[1], of.EPS * squares.max())
        u[:] = np.clip(0 if start.dual is None else start.dual * weights, low, high)
        b = start.theta[-1] - design.centre @ start.coef if design.intercept else 0.0
        W = self._X.T @ u.sum(axis=0) / -ridge if u.any() else np.zeros(design.d)
        self._theta = np.append(W, b)
        self._live = np.arange(u.size)

    def improve(self, seed: int) -> tuple[float, float]:
        """Run a round of sweeps, and return the gap and the objective."""
        from optframe_plugins.steps.dual_coordinates.sweeps import sweeps

        X, (u, centre, low, high, _) = self._X, self._columns
        # Unsigned indices spare each access a test for a negative one.
        matrix = _unsigned(X.indptr), _unsigned(X.indices), X.data
        rules = tuning.PASSES * X.shape[0], tuning.SHRINKING, tuning.ROUND_GAIN, seed
        table = self._table.reshape(u.size, -1)
        worst = sweeps(matrix, table, self._live, self._theta, self._steps, *rules)
        W, b = self._theta[:-1], self._theta[-1]
        r, edge = X @ W + b - centre, tuning.SHRINKING * worst
        self._live = np.flatnonzero(~(((u == low) & (r < -edge)) | ((u == high) & (r > edge))))
        losses = np.where(r > 0, high, low) * r
        objective = float(losses.sum() + self._ridge * (W @ W) / 2)
        imbalance = abs(u.sum()) * worst if self._steps[1] else 0.0
        return float((losses - u * r).sum() + imbalance), objective

    def point(self, gap: float) -> of.Point:
        """Return the point that the duals imply."""
        design, theta = self._problem.design, self._theta.copy()
        theta[-1] += design.centre @ theta[:-1]
        dual = self._columns[0].sum(axis=0) / design.weights
        return of.Point(self._problem, theta[: design.size], dual=dual, promise=gap)


def _unsigned(indices: Array) -> Array:
    return indices.view(f"u{indices.itemsize}")
