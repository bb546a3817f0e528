"""Linear equations and Euclidean balls, as penalties that are zero inside and infinite outside."""

from dataclasses import dataclass
from typing import Any

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins.penalties._composable import Composable


def _numbers(name: str, given: Any) -> Array:
    values = np.array(given)
    if values.dtype.kind not in "biufc":
        raise TypeError(f"{name} must be numbers, not {given!r}")
    if not np.isfinite(values).all():
        raise ValueError(f"{name} contains NaN or infinity")
    return values.astype(complex) if values.imag.any() else values.real.astype(float)


def _check_shape(name: str, values: Array, shape: tuple[int, ...]) -> None:
    if values.shape not in ((), shape[:1], shape):
        raise ValueError(
            f"{name} has shape {values.shape}, but what it constrains has shape {shape}"
        )


def _like(name: str, values: Array, V: Array) -> Array:
    """Return one of `values` for each entry of V, in its precision."""
    if values.dtype.kind == "c" and V.dtype.kind != "c":
        raise TypeError(f"{name} is complex, but the coefficients and the operator are real")
    return np.broadcast_to(of.per_row(values, V).astype(V.dtype, copy=False), V.shape)


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Equal(Composable):
    """Zero where `operator @ W` equals `value`, and infinite elsewhere.

    `value` is a number, or has one per row of the operator, or one per entry of the product.
    """

    operator: Any
    target: Array
    """The argument `value`, under another name because every penalty has a method `value`."""

    def __init__(self, operator: Any, value: Any) -> None:
        object.__setattr__(self, "operator", operator)
        object.__setattr__(self, "target", _numbers("value", value))
        self._read_operator()

    def __repr__(self) -> str:
        return f"Equal(operator={self.operator!r}, value={self.target!r})"

    def _without_operator(self) -> "Equal":
        return Equal(None, self.target)

    def _target(self, V: Array) -> Array:
        self._refuse_operator()
        return _like("value", self.target, V)

    def _value(self, V: Array) -> float:
        return 0.0 if (self._target(V) == V).all() else np.inf

    def _check(self, shape: tuple[int, ...]) -> None:
        _check_shape("value", self.target, shape)

    def gradient(self, W: Array) -> Array:
        return np.zeros_like(W)

    def curvature(self, W: Array) -> of.GroupCurvature:
        return of.GroupCurvature(np.full(W.shape, np.inf))

    def prox(self, W: Array, step: Any) -> Array:
        return self._target(W).copy()

    def conjugate(self, Z: Array) -> float:
        return of.dot(Z, self._target(Z))

    def conic(self, W: Array) -> of.Conic:
        return (of.Cone(self._target(W), np.inf, groups=np.arange(W.size).reshape(W.shape)),)

    def blocks(self, d: int) -> Array:
        return np.arange(d)


@dataclass(frozen=True, eq=False)
class Ball(Composable):
    """Zero where `norm(operator @ W - centre) <= radius`, and infinite elsewhere.

    The norm is Euclidean, over all entries. `centre` is shaped as `equal`'s value is.
    """

    radius: float
    operator: Any = None
    centre: Any = 0

    def __post_init__(self) -> None:
        of.check_number("radius", self.radius)
        object.__setattr__(self, "centre", _numbers("centre", self.centre))
        self._read_operator()

    def _centre(self, V: Array) -> Array:
        self._refuse_operator()
        return _like("centre", self.centre, V)

    def _value(self, V: Array) -> float:
        centre = self._centre(V)
        # No point need lie exactly on the sphere, so `prox` can come only this close to it.
        slack = of.ROUNDING / of.EPS * np.finfo(V.dtype).eps * (self.radius + of.norm(centre))
        return 0.0 if of.norm(V - centre) <= self.radius + slack else np.inf

    def _check(self, shape: tuple[int, ...]) -> None:
        _check_shape("centre", self.centre, shape)

    def prox(self, W: Array, step: Any) -> Array:
        centre = self._centre(W)
        outward = W - centre
        distance = float(of.norm(outward))
        if distance <= self.radius:
            return W.copy()
        return np.asarray(centre + outward * (float(self.radius) / distance))

    def conjugate(self, Z: Array) -> float:
        return float(self.radius * of.norm(Z)) + of.dot(Z, self._centre(Z))

    def conic(self, W: Array) -> of.Conic:
        return (of.Cone(self._centre(W), np.inf, self.radius, groups=np.zeros(len(W), int)),)
