"""A likelihood's fitted parameters as one vector, and the loss's derivatives in them."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from optframe.numerics.algebra import Array
from optframe.numerics.rounding import EPS

if TYPE_CHECKING:
    from optframe.parts.loss import Loss

ParameterKind = Literal["number", "positive", "increasing", "scale"]

# The relative steps at which rounding and truncation balance, in a first and a second difference.
_FIRST_STEP, _SECOND_STEP = EPS ** (1 / 3), EPS ** (1 / 4)


class Sensitivities(NamedTuple):
    """A loss's derivatives in m parameters."""

    scores: Array
    """Of each row's value, as (m, n)."""
    mixed: Array
    """Of `gradient`, as (m, *p.shape)."""
    hessian: Array
    """The second derivatives of the weighted sum of the values, as (m, m)."""


@dataclass(frozen=True, eq=False)
class Parameters:
    """The values that a loss has in some of its `fitted` fields, laid end to end.

    They also have free coordinates, which any real numbers may replace: the logarithm of what is
    positive, and of the gaps between what is increasing.
    """

    loss: "Loss"
    fields: tuple[str, ...]

    def _arrays(self) -> list[Array]:
        return [np.asarray(getattr(self.loss, field), np.float64) for field in self.fields]

    @property
    def values(self) -> Array:
        """The m numbers."""
        return np.concatenate([array.ravel() for array in self._arrays()])

    @property
    def names(self) -> tuple[str, ...]:
        """One name for each, such as `theta` or `thresholds[0]`."""
        return tuple(
            f"{field}[{j}]" if array.ndim else field
            for field, array in zip(self.fields, self._arrays(), strict=True)
            for j in range(array.size)
        )

    def with_values(self, values: Array) -> "Parameters":
        """Return the same fields of a loss that has other values."""
        changes: dict[str, Any] = {}
        rest = values.tolist()
        for field, array in zip(self.fields, self._arrays(), strict=True):
            changes[field] = tuple(rest[: array.size]) if array.ndim else rest[0]
            del rest[: array.size]
        return Parameters(with_fields(self.loss, changes), self.fields)

    def _increments(self) -> tuple[Array, Array]:
        """Return the matrix that sums increments to `values`, and which increments are positive."""
        m = len(self.values)
        sums, positive, first = np.eye(m), np.zeros(m, bool), 0
        for field, array in zip(self.fields, self._arrays(), strict=True):
            span, kind = slice(first, first + array.size), self.loss.fitted[field]
            positive[span] = kind != "number"
            if kind == "increasing":
                sums[span, span] = np.tri(array.size)
                positive[first] = False
            first += array.size
        return sums, positive

    def jacobian(self) -> tuple[Array, Array]:
        """Return the derivative of `values` in the free coordinates, and which are logarithms."""
        sums, positive = self._increments()
        return sums * np.where(positive, np.linalg.solve(sums, self.values), 1), positive

    def moved(self, step: Array) -> "Parameters":
        """Return the parameters after a step in the free coordinates."""
        jacobian, logarithms = self.jacobian()
        change = np.where(logarithms, np.expm1(step * logarithms), step)
        return self.with_values(self.values + jacobian @ change)

    def differenced(self, p: Array, y: Array, weights: Array, **data: Array) -> Sensitivities:
        """Return the sensitivities by central differences."""
        values = self.values
        jacobian, logarithms = self.jacobian()
        # A step is a share of the room that the value has, so that it stays valid.
        room = np.where(logarithms, jacobian.diagonal(), np.maximum(np.abs(values), 1))
        room[:-1] = np.where(jacobian.diagonal(-1), np.minimum(room[:-1], room[1:]), room[:-1])
        data = {**data, "weights": weights} if self.loss.couples_rows else data
        here = self.loss.value(p, y, **data)

        def either_side(step: Array) -> tuple["Loss", "Loss"]:
            return self.with_values(values + step).loss, self.with_values(values - step).loss

        def bend(step: Array) -> float:
            up, down = either_side(_SECOND_STEP * step)
            rise = (up.value(p, y, **data) - here) + (down.value(p, y, **data) - here)
            return float(weights @ rise / _SECOND_STEP**2)

        steps = np.diag(room)
        scores, mixed = [], []
        for step in _FIRST_STEP * steps:
            up, down = either_side(step)
            width = 2 * step.sum()
            scores.append((up.value(p, y, **data) - down.value(p, y, **data)) / width)
            mixed.append((up.gradient(p, y, **data) - down.gradient(p, y, **data)) / width)
        bends = np.diag([bend(step) for step in steps])
        for i, j in combinations(range(len(values)), 2):
            bends[i, j] = bends[j, i] = (bend(steps[i] + steps[j]) - bends[i, i] - bends[j, j]) / 2
        return Sensitivities(np.array(scores), np.array(mixed), bends / np.outer(room, room))


def with_fields(loss: Any, changes: dict[str, Any]) -> "Loss":
    """Return a copy of a loss, which must be a dataclass, with other values in some fields."""
    changed: Loss = replace(loss, **changes)
    return changed
