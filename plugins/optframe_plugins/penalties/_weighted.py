"""What penalties with a strength share: `factors`, and for some an `operator`."""

from abc import abstractmethod
from copy import copy
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins.penalties._composable import Composable


@dataclass(frozen=True, eq=False)
class WeightedPenalty(of.Penalty):
    """A penalty whose `strength` is multiplied by one of `factors` for each feature."""

    strength: float = 1.0
    _: KW_ONLY
    factors: Any = None

    def __post_init__(self) -> None:
        of.check_number("strength", self.strength)
        if self.factors is None:
            return
        if of.has_names(self.factors):  # checked once `bind` has put them in order
            object.__setattr__(self, "factors", copy(self.factors))
            return
        factors = np.array(self.factors)
        if factors.dtype.kind not in "biuf" or factors.ndim not in (1, 2):
            raise TypeError("factors must be a sequence of real numbers, one per feature or group")
        if not (np.isfinite(factors) & (factors >= 0)).all():
            raise ValueError("factors must be finite and not negative")
        object.__setattr__(self, "factors", factors.astype(float))

    def bind(self, columns: of.Columns) -> of.Penalty:
        factors = None if self.factors is None else columns.per_feature(self.factors, 1, "factors")
        return self if factors is self.factors else replace(self, factors=factors)

    def _strengths(self, W: Array) -> Any:
        """Return the strength of each entry, in a shape that broadcasts against W."""
        if self.factors is None:
            return float(self.strength)
        return of.per_row(self.strength * self.factors, W).astype(W.real.dtype, copy=False)

    def check(self, shape: tuple[int, ...]) -> None:
        if self.factors is not None and self.factors.shape not in (shape, shape[:1]):
            raise ValueError(
                f"{self.label} needs {shape[0]} factors, not an array of shape {self.factors.shape}"
            )

    def blocks(self, d: int) -> Array:
        return np.arange(d)

    def restrict(self, features: Array) -> of.Penalty:
        return self if self.factors is None else replace(self, factors=self.factors[features])

    def recession(self, d: int) -> tuple[Array, Array]:
        if self.factors is None or self.strength == 0:
            free = np.full(d, self.strength == 0)
        else:
            free = ~self.factors.reshape(d, -1).any(axis=1)
        return free, free


@dataclass(frozen=True, eq=False)
class OperatorPenalty(Composable, WeightedPenalty):
    """A penalty that may act on `operator @ W`, with a factor for each row of the operator."""

    _: KW_ONLY
    operator: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._read_operator()

    def bind(self, columns: of.Columns) -> of.Penalty:
        return super().bind(columns if self.operator is None else of.Columns())

    @abstractmethod
    def _sizes(self, W: Array) -> Array:
        """Return each entry's penalty at a strength of one."""

    def _value(self, V: Array) -> float:
        return float((super()._strengths(V) * self._sizes(V)).sum())

    def _strengths(self, W: Array) -> Any:
        self._refuse_operator()
        return super()._strengths(W)

    def _check(self, shape: tuple[int, ...]) -> None:
        WeightedPenalty.check(self, shape)
