"""Penalties with an optional `operator`."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

import optframe as of
from optframe import Array


class Composable(of.Penalty):
    """A dataclass that acts on `operator @ W` if its field `operator` is not None.

    It then supplies only its value; `terms` gives step rules the rest. One vector is one row.
    """

    operator: Any

    def _read_operator(self) -> None:
        if (operator := self.operator) is not None:
            one_row = np.ndim(operator) == 1
            operator = np.reshape(operator, (1, -1)) if one_row else operator
            object.__setattr__(self, "operator", of.as_operator(operator))

    def _refuse_operator(self) -> None:
        if self.operator is not None:
            raise of.MissingCapability(f"{self.label} has an operator; work with its terms()")

    @abstractmethod
    def _value(self, V: Array) -> float:
        """Return the value without the operator."""

    @abstractmethod
    def _check(self, shape: tuple[int, ...]) -> None:
        """Refuse a shape of `operator @ W` that the parameters do not suit."""

    def _without_operator(self) -> of.Penalty:
        return replace(self, operator=None)  # type: ignore[type-var]

    @cached_property
    def _composed(self) -> of.Composed:
        return of.Composed(self._without_operator(), self.operator)

    def terms(self) -> tuple[of.Penalty, ...]:
        return (self if self.operator is None else self._composed,)

    def value(self, W: Array) -> float:
        return self._value(W) if self.operator is None else self._composed.value(W)

    def check(self, shape: tuple[int, ...]) -> None:
        (self._check if self.operator is None else self._composed.check)(shape)

    def provides(self, capability: Callable[..., Any]) -> bool:
        return self.operator is None and super().provides(capability)
