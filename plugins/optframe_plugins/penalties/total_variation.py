"""Total variation on a grid (Rudin, Osher and Fatemi, Physica D 60, 1992)."""

import math
from dataclasses import dataclass, field
from functools import cached_property, reduce
from numbers import Integral
from operator import iadd
from typing import Any

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins.penalties.norms import L1, Group


@dataclass(frozen=True, eq=False)
class TotalVariation(of.Penalty):
    """`strength *` the sum of the sizes of the forward differences of `W.reshape(shape)`.

    The difference is zero at the far edge of each axis. If `isotropic`, a pixel's size is the norm
    of its differences along all axes and in all columns of W; otherwise their moduli add up.
    """

    strength: float
    shape: Any
    isotropic: bool = True

    def __post_init__(self) -> None:
        of.check_number("strength", self.strength)
        sizes = tuple(self.shape) if np.iterable(self.shape) else (self.shape,)
        if not sizes or not all(isinstance(size, Integral) and int(size) > 0 for size in sizes):
            raise ValueError(f"shape must be positive integers, as (64, 64), not {self.shape!r}")
        if not isinstance(self.isotropic, bool | np.bool_):
            raise TypeError(f"isotropic must be True or False, not {self.isotropic!r}")
        object.__setattr__(self, "shape", tuple(map(int, sizes)))

    @cached_property
    def _composed(self) -> of.Composed:
        differences, axes = of.linalg.Differences(self.shape), len(self.shape)
        if not self.isotropic:
            return of.Composed(L1(self.strength), differences)
        pixels = np.tile(np.arange(differences.shape[1]), axes)
        return of.Composed(_Pixels(self.strength, pixels, axes=axes), differences)

    def value(self, W: Array) -> float:
        return self._composed.value(W)

    def terms(self) -> tuple[of.Penalty, ...]:
        return (self._composed,)

    def check(self, shape: tuple[int, ...]) -> None:
        if (size := math.prod(self.shape)) != shape[0]:
            raise ValueError(
                f"tv's shape {self.shape} has {size} entries, but X has {shape[0]} columns"
            )


@dataclass(frozen=True, eq=False)
class _Pixels(Group):
    """Groups that take one row from each of `axes` equal blocks, so that a reshape finds them."""

    axes: int = field(kw_only=True)

    @property
    def label(self) -> str:
        return "TotalVariation"

    def _group_norms(self, W: Array) -> Array:
        blocks = np.ascontiguousarray(W).view(W.real.dtype).reshape(self.axes, -1)
        parts = reduce(iadd, map(np.square, blocks)).reshape(len(W) // self.axes, -1)
        squares: Array = reduce(np.add, parts.T)
        return np.sqrt(squares, out=squares)

    def _shrunk(self, W: Array, step: Any) -> Array:
        norms = self._group_norms(W)
        reach = float(self.strength) * (step[: len(norms)] if np.ndim(step) else step)
        # A floor under the divisor is the cheapest way to keep zeros as they are.
        least = np.maximum(reach, np.finfo(norms.dtype).tiny)
        lost = np.divide(reach, norms.clip(least, np.inf, out=norms), out=norms)
        kept = np.subtract(1, lost, out=lost)
        return np.asarray(W.reshape(self.axes, len(norms), -1) * kept[:, None]).reshape(W.shape)

    def restrict(self, features: Array) -> of.Penalty:
        return Group(self.strength, self.groups[features])
