"""The summands `f(K theta)` that the method handles through their dual variables."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins.steps.primal_dual import tuning


def evened(steps: Any, within: float | None = None) -> Any:
    """Return steps as one number, if they are nearly equal: `within` a factor of each other."""
    even = np.max(steps) <= (within or tuning.EVEN) * np.min(steps)
    return float(np.max(steps)) if even else steps


class Block(ABC):
    """A function f of `forward(theta)`. Its proximal steps are multiples of `unit`."""

    unit: Any = 1.0
    """A number, or one for each row."""
    smooth: bool

    @abstractmethod
    def forward(self, theta: Array) -> Array:
        """Return `K @ theta`."""

    @abstractmethod
    def adjoint(self, Z: Array) -> Array:
        """Return `K^H @ Z`, shaped as theta."""

    @abstractmethod
    def prox(self, V: Array, step: Any) -> Array:
        """Return the proximal point of f."""

    @abstractmethod
    def value(self, V: Array) -> float:
        """Return f."""

    def pull(self, dual: Array, width: Any, step: Any) -> Array:
        """Return `step * adjoint(dual / width)`."""
        if isinstance(width, float):
            return np.asarray(step / width * self.adjoint(dual))
        return np.asarray(step * self.adjoint(dual / of.per_row(width, dual)))

    def dot(self, a: Array, b: Array) -> float:
        """Return the inner product under which `adjoint` and `prox` are defined."""
        return of.dot(a, b)

    def size(self, V: Array) -> float:
        """Return the norm of V, in units of the steps."""
        return math.sqrt(self.dot(V, V / of.per_row(self.unit, V)))

    def squared_norm(self, like: Array, steps: Any) -> float:
        """Return the squared norm of K under these primal steps, by the Lanczos method."""
        root = of.per_row(np.sqrt(steps), like)
        rng, before = np.random.default_rng(0), np.zeros_like(like)
        vector = rng.normal(size=like.shape).astype(like.dtype)
        if like.dtype.kind == "c":
            vector.imag = rng.normal(size=like.shape)
        diagonal, beside = [], [0.0]
        vector /= of.norm(vector)
        for _ in range(tuning.LANCZOS_STEPS):
            image = self.forward(root * vector)
            image = root * self.adjoint(image / of.per_row(self.unit, image))
            diagonal.append(of.dot(image, vector))
            image -= diagonal[-1] * vector + beside[-1] * before
            beside.append(math.sqrt(of.dot(image, image)))
            if beside[-1] <= math.sqrt(of.EPS) * max(diagonal):
                break
            before, vector = vector, image / beside[-1]
        largest = np.linalg.eigvalsh(np.diag(diagonal) + np.diag(beside[1:-1], -1))[-1]
        return tuning.NORM_MARGIN * float(largest) or 1.0


class TermBlock(Block):
    """A term of the penalty."""

    def __init__(self, problem: of.Problem, term: of.Penalty, stiffness: Array) -> None:
        self._problem, self._part, self.smooth = problem, of.split(term), term.smooth
        self.unit = evened(self._part.steps(stiffness, np.median))

    def forward(self, theta: Array) -> Array:
        return self._part.forward(theta[: self._problem.design.d])

    def adjoint(self, Z: Array) -> Array:
        G = self._part.adjoint(Z)
        return np.concatenate([G, np.zeros_like(G[:1])]) if self._problem.design.intercept else G

    def prox(self, V: Array, step: Any) -> Array:
        return self._problem.prox(self._part.outer, V, step)

    def value(self, V: Array) -> float:
        return self._part.outer.value(V)


class LossBlock(Block):
    """The mean loss, as a function of the predictions less the offset."""

    def __init__(self, start: of.Point) -> None:
        self._problem = problem = start.problem
        self.smooth = problem.loss.smooth
        self._implicit = None if problem.loss.provides(of.Loss.prox) else _Implicit(start)

    def forward(self, theta: Array) -> Array:
        return self._problem.design.apply(theta)

    def adjoint(self, Z: Array) -> Array:
        return self._problem.design.weighted_adjoint(Z)

    def dot(self, a: Array, b: Array) -> float:
        return self._problem.design.mean_dot(a, b)

    def prox(self, V: Array, step: Any) -> Array:
        problem, offset = self._problem, self._problem.offset
        p = V if offset is None else V + offset
        if self._implicit is None:
            near = problem.loss.prox(p, problem.y, step, **problem.loss_data)
        else:
            near = self._implicit.prox(p, step)
        return near if offset is None else near - offset

    def value(self, V: Array) -> float:
        problem = self._problem
        p = V if problem.offset is None else V + problem.offset
        return problem.design.mean(problem.losses(p))


class _Implicit:
    """The proximal map of a smooth loss, by secant steps in each row from the last answer."""

    def __init__(self, start: of.Point) -> None:
        self._problem, self._near, self._slope = start.problem, start.prediction, start.derivative
        self._bend = np.zeros(len(self._near))

    def prox(self, p: Array, step: float) -> Array:
        """Return `p - step * gradient` at nearly the proximal point, so that the dual is exact."""
        enough = None
        for _ in range(tuning.IMPLICIT_PASSES):
            residual = self._slope + (self._near - p) / step
            size = of.dot(residual, residual)
            enough = tuning.IMPLICIT_ACCURACY**2 * size if enough is None else enough
            if size <= enough:
                break
            self._advance(-residual / of.per_row(self._bend + 1 / step, p), step)
        return p - step * self._slope

    def _advance(self, move: Array, step: float) -> None:
        slope = self._problem.derivative(self._near + move)
        change = slope - self._slope
        bend = of.ratio(of.row_dot(change, change), np.abs(of.row_dot(change, move)))
        # A row that overshoots by as much as it had to go stays put, and next goes half as far.
        limit = 2 * self._bend + 1 / step
        taken = bend <= limit
        self._bend = np.where(taken, np.maximum(bend, self._bend / 2), limit)
        self._near = self._near + move * of.per_row(taken, move)
        self._slope = np.where(of.per_row(taken, move), slope, self._slope)
