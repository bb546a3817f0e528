"""A loss at one target, or a penalty, as one real function. The laws of calculus serve both."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from optframe.numerics.algebra import Array, per_row
from optframe.numerics.coupled import CoupledCurvature
from optframe.numerics.lazy import lazy
from optframe.parts.conic import Conic
from optframe.parts.loss import Loss
from optframe.parts.penalty import Penalty
from optframe.testing._law import listed, show
from optframe.testing._limits import ARGUMENT_ERROR, VALUE_ERROR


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
        """Return the second derivative at x, or None if the part does not claim to know it."""

    @abstractmethod
    def conic(self, x: Array) -> tuple[Conic, Array]:
        """Return the part's description of itself, and the array that x is to it."""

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
        error: Array = (
            VALUE_ERROR * (self.unit + np.abs(values)) + ARGUMENT_ERROR * self.unit * size
        )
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
    data: dict[str, Array]
    """The row's further data, each of length one."""

    def targets(self, count: int) -> Array:
        """Return the target, repeated."""
        return np.repeat(self.y[None], count, axis=0)

    def keywords(self, count: int) -> dict[str, Array]:
        """Return the further data, repeated."""
        return {name: np.repeat(values, count) for name, values in self.data.items()}

    def each(self, method: str, points: Array, *args: Any) -> Array:
        call, count = getattr(self.part, method), len(points)
        return inexact(call(points.copy(), self.targets(count), *args, **self.keywords(count)))

    def curvature(self, x: Array) -> Any:
        return _OneRow(self.part.curvature(np.array([x]), self.targets(1), **self.keywords(1)))

    def conic(self, x: Array) -> tuple[Conic, Array]:
        return self.part.conic(self.targets(1), **self.keywords(1)), np.array([x])

    def infimum(self) -> float:
        """Return what the loss says that its value never falls below."""
        return float(self.part.infimum(self.targets(1), **self.keywords(1))[0])

    def describe(self, x: Array) -> str:
        return listed({"p": x[None], "y": self.y[None], **self.data})


@dataclass
class CoupledFunction(Function):
    """The weighted mean of a loss that couples rows, as a function of `x = sqrt(weights) * p`.

    In x, the weighted inner product of its gradient, proximal map and conjugate is the plain one.
    """

    part: Loss
    y: Array
    centre: Array
    data: dict[str, Array]
    """The further data, with the `weights`."""

    @lazy
    def _roots(self) -> Array:
        return np.asarray(per_row(np.sqrt(self.data["weights"]), self.centre))

    def _call(self, method: str, *args: Any) -> Array:
        data = {name: values.copy() for name, values in self.data.items()}
        return inexact(getattr(self.part, method)(*args, **data))

    def each(self, method: str, points: Array, *args: Any) -> Array:
        found = np.array(
            [self._call(method, p, self.y.copy(), *args) for p in points / self._roots]
        )
        real = method in ("value", "conjugate")
        return np.asarray(found @ self.data["weights"] if real else found * self._roots)

    def curvature(self, x: Array) -> Any:
        bend = self.part.curvature(x / self._roots, self.y.copy(), **self.data)
        if not isinstance(bend, CoupledCurvature):
            return None  # any other kind is only an approximation
        return SimpleNamespace(apply=lambda v: self._roots * bend.apply(v / self._roots))

    def conic(self, x: Array) -> tuple[Conic, Array]:
        return self.part.conic(self.y.copy(), **self.data), x / self._roots

    def infimum(self) -> float:
        """Return what the loss says that its mean never falls below."""
        return float(self._call("infimum", self.y.copy()) @ self.data["weights"])

    def describe(self, x: Array) -> str:
        return listed({"p": x / self._roots, "y": self.y, **self.data})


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

    def conic(self, x: Array) -> tuple[Conic, Array]:
        return self.part.conic(x.copy()), x

    def describe(self, x: Array) -> str:
        return f"W = {show(x)}"
