"""A loss at one target, or a penalty, as one real function. The laws of calculus serve both."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from optframe.numerics.algebra import Array
from optframe.numerics.lazy import lazy
from optframe.parts.loss import Loss
from optframe.parts.penalty import Penalty
from optframe.testing._law import show


def inexact(result: Any) -> Array:
    """Return a result as floating-point numbers; the solver also takes integers and booleans."""
    numbers: Array = np.asarray(result) * 1.0
    return numbers


def dots(a: Array, b: Array) -> Array:
    """Return `Re inner` for each of a stack of points."""
    product = (a * b.conj()).real
    sums: Array = product.reshape(len(product), -1).sum(axis=1)
    return sums


def norms(a: Array) -> Array:
    """Return the norm of each of a stack of points."""
    return np.sqrt(dots(a, a))


def along(x: Array, direction: Array, lengths: Any) -> Array:
    """Return the stack of points `x + length * direction`."""
    points: Array = x + np.multiply.outer(lengths, direction)
    return points


class Function(ABC):
    """A part's methods on stacks of points. The part only ever sees copies."""

    part: Any
    centre: Array
    """Where a kink is likeliest."""

    @abstractmethod
    def each(self, method: str, points: Array, *args: Any) -> Array:
        """Return what a method gives at each point."""

    @abstractmethod
    def curvature(self, x: Array) -> Any:
        """Return the second derivative at x."""

    @abstractmethod
    def describe(self, x: Array) -> str:
        """Write the arguments of a call at x."""

    def at(self, method: str, x: Array, *args: Any) -> Any:
        """Return what a method gives at one point."""
        return self.each(method, x[None], *args)[0]

    def provides(self, method: str) -> bool:
        """Say whether the part has an optional method."""
        return supplies(self.part, method)

    @lazy
    def unit(self) -> float:
        """The size of ordinary values, and so of any terms that cancel inside the formula."""
        zero = np.zeros_like(self.centre)
        with np.errstate(all="ignore"):
            sizes = np.abs(self.each("value", along(zero, zero + 1, [0.0, 1.0, -1.0])))
        return float(sizes[np.isfinite(sizes)].max(initial=0)) or 1.0

    def rounding(self, points: Array, values: Array) -> Array:
        """Return a generous bound on the rounding error of the values at some points."""
        size = norms(points) + norms(self.centre[None])
        error: Array = 1e-9 * (self.unit + np.abs(values)) + 1e-12 * self.unit * size
        return error


def supplies(part: Loss | Penalty, method: str) -> bool:
    """Say whether a loss or a penalty has a method of its own."""
    return part.provides(getattr(Loss if isinstance(part, Loss) else Penalty, method))


@dataclass
class LossFunction(Function):
    """`p -> loss(p, y)` in one row."""

    part: Loss
    y: Array
    centre: Array

    def targets(self, count: int) -> Array:
        """Return the target, repeated."""
        return np.repeat(self.y[None], count, axis=0)

    def each(self, method: str, points: Array, *args: Any) -> Array:
        call = getattr(self.part, method)
        return inexact(call(points.copy(), self.targets(len(points)), *args))

    def curvature(self, x: Array) -> Any:
        return _OneRow(self.part.curvature(np.array([x]), self.targets(1)))

    def describe(self, x: Array) -> str:
        return f"p = {show(x[None])}, y = {show(self.y[None])}"


@dataclass
class _OneRow:
    rows: Any

    def apply(self, v: Array) -> Any:
        return self.rows.apply(np.array([v]))[0]


@dataclass
class PenaltyFunction(Function):
    """`W -> penalty(W)`."""

    part: Penalty
    centre: Array

    def each(self, method: str, points: Array, *args: Any) -> Array:
        return inexact([getattr(self.part, method)(W.copy(), *args) for W in points])

    def curvature(self, x: Array) -> Any:
        return self.part.curvature(x.copy())

    def describe(self, x: Array) -> str:
        return f"W = {show(x)}"
