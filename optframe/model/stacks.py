"""`Stacks`: a problem's products and losses for many fits in one call."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from optframe.model import tuning
from optframe.model.problem import Problem
from optframe.numerics.algebra import Array


class Stacks:
    """Evaluates stacks, which are shaped (fits, outputs, rows or features).

    A loss works row by row, so it takes the fits' predictions as so many more rows.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem, n = problem, problem.design.n
        self.outputs = math.prod(problem.y.shape[1:])
        self.offset = None if problem.offset is None else problem.offset.T.reshape(-1, n)
        self._repeated = problem

    def predictions(self, features: Array, thetas: Array) -> Array:
        """Return `X @ W + b + offset`, for thetas on some features and any intercept."""
        design, rows = self._problem.design, thetas.reshape(-1, thetas.shape[-1])
        W = rows[:, : len(features)]
        used = W.any(axis=0)
        features, W = features[used], W[:, used]
        p: Array
        if 2 * len(features) < design.d:
            p = np.zeros((len(rows), design.n), thetas.dtype)
            width = max(int(tuning.GATHERED_ENTRIES * design.d / design.matrix.cost), len(rows))
            for span in (slice(j, j + width) for j in range(0, len(features), width)):
                p += design.matrix.columns(features[span]).apply(W[:, span].T).T
        else:
            whole = np.zeros((len(W), design.d), W.dtype)
            whole[:, features] = W
            p = design.matrix.apply(whole.T).T
        if design.intercept:
            p += (rows[:, -1] - W @ design.centre[features])[:, None]
        p = np.ascontiguousarray(p).reshape(len(thetas), -1, design.n)
        return p if self.offset is None else p + self.offset

    def gradients(self, u: Array) -> Array:
        """Return the mean loss's gradient in W, given each row's, if the intercept's is zero."""
        design = self._problem.design
        rows = (u * design.weights).reshape(-1, design.n)
        return np.ascontiguousarray(design.matrix.adjoint(rows.T).T).reshape(len(u), -1, design.d)

    def losses(self, p: Array) -> Array:
        """Return each row's loss, as (fits, rows)."""
        return self._evaluated(Problem.losses, p)[:, 0]

    def derivatives(self, p: Array) -> Array:
        """Return each row's loss gradient."""
        return self._evaluated(Problem.derivative, p)

    def conjugates(self, u: Array) -> Array:
        """Return each row's conjugate of the loss, as (fits, rows)."""
        return self._evaluated(Problem.conjugates, u)[:, 0]

    def _evaluated(self, method: Callable[[Problem, Array], Array], stack: Array) -> Array:
        problem = self._problem
        fits, _, n = stack.shape
        if problem.loss.couples_rows and fits > 1:
            return np.concatenate([self._evaluated(method, fit[None]) for fit in stack])
        if len(self._repeated.y) != fits * n:
            self._repeated = _repeated(problem, fits)
        rows = stack.transpose(1, 0, 2).reshape(*problem.y.shape[1:], fits * n).T
        return method(self._repeated, rows).T.reshape(-1, fits, n).transpose(1, 0, 2)


def _repeated(problem: Problem, times: int) -> Problem:
    """Return a problem whose loss sees the targets so many times over. It serves nothing else."""
    rows, repeated = problem.rows, problem.replace()
    data = {name: np.tile(values, times) for name, values in rows.data.items()}
    repeated.y = np.tile(rows.y.T, times).T
    repeated.rows = replace(rows, y=repeated.y, data=data)
    return repeated
