"""`Columns`: the names and levels of a frame, and the features that they become."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from optframe.numerics.algebra import Array
from optframe.numerics.lazy import lazy

Level = bool | int | float | str

_NAMES_SHOWN = 10


@dataclass(frozen=True)
class Column:
    """One column of a frame: numbers, or a factor."""

    name: str
    levels: tuple[Level, ...] | None = None
    """A factor's levels. Those of other types, such as intervals and dates, are kept as text."""
    reference: bool = False
    """Whether the first level has no coefficient."""

    @property
    def width(self) -> int:
        """How many features the column becomes."""
        return 1 if self.levels is None else len(self.levels) - self.reference

    @property
    def feature_names(self) -> list[str]:
        """The column's name, or `name[level]` for each level that has a coefficient."""
        if self.levels is None:
            return [self.name]
        return [f"{self.name}[{level}]" for level in self.levels[self.reference :]]


@dataclass(frozen=True)
class Columns:
    """The columns of the frame that was fitted, in order. An X that is not a frame has none."""

    columns: tuple[Column, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.columns)

    @lazy
    def names(self) -> tuple[str, ...]:
        """The names of the frame's columns."""
        return tuple(column.name for column in self.columns)

    @lazy
    def feature_names(self) -> tuple[str, ...]:
        """The name of each row of the coefficients."""
        return tuple(name for column in self.columns for name in column.feature_names)

    @lazy
    def sources(self) -> Array:
        """For each feature, the number of the column that it comes from."""
        widths = np.array([column.width for column in self.columns], np.intp)
        return np.repeat(np.arange(len(widths)), widths)

    def per_feature(self, values: Any, default: Any, what: str) -> Any:
        """Return a parameter called `what` with an item for each feature, if it had names.

        A dict or a series is matched by name. A factor's name stands for all its levels, and
        `region[north]` for one. Features that are left out get `default`. A
        sequence with an item for each column is repeated over the levels. Anything else is
        returned as it is.
        """
        named = self.named(values, what)
        if named is None:
            by_column = self and np.ndim(values) and len(values) == len(self.columns)
            return np.asarray(values)[self.sources] if by_column else _unnamed(values)
        if unknown := sorted(named.keys() - {*self.names, *self.feature_names}):
            raise ValueError(
                f"{what} names {listed(unknown)}, which X does not have; its columns are"
                f" {listed(self.names)}"
            )
        given = {name: value for name, value in named.items() if value is not None}
        items = [
            given.get(name, given.get(self.names[source], default))
            for name, source in zip(self.feature_names, self.sources, strict=True)
        ]
        # Some may have a number for each output, and the others one for all.
        shape = np.broadcast_shapes(*map(np.shape, given.values()))
        return [np.broadcast_to(item, shape) for item in items] if shape else items

    def named(self, values: Any, what: str) -> dict[str, Any] | None:
        """Return a dict or a series by the text of its labels, or None to go by position."""
        if not has_names(values):
            return None
        labels = [str(label) for label, _ in values.items()]
        if not isinstance(values, Mapping):
            # Beside an array, or with the index that pandas makes up, a series is a sequence.
            counted = labels == [str(i) for i in range(len(labels))]
            if not self or (counted and not set(labels) <= set(self.names)):
                return None
        if not self:
            raise ValueError(f"{what} goes by name, so it needs X as a data frame, and no operator")
        if len(set(labels)) < len(labels):
            raise ValueError(f"{what} has the same name twice")
        return {str(label): value for label, value in values.items()}

    def order(self, names: tuple[str, ...]) -> list[int]:
        """Return where each of these columns is among a new frame's `names`."""
        places = {name: j for j, name in enumerate(names)}
        if sorted(names) != sorted(self.names):
            raise ValueError(
                "X's columns are not those of the fit: missing"
                f" {sorted(set(self.names) - set(names))}, unknown"
                f" {sorted(set(names) - set(self.names))}"
            )
        return [places[name] for name in self.names]


def has_names(values: Any) -> bool:
    """Say whether a parameter is a dict or a pandas series."""
    return hasattr(values, "items") and getattr(values, "ndim", 1) == 1


def _unnamed(values: Any) -> Any:
    return np.asarray(values) if has_names(values) else values


def listed(items: Any) -> str:
    """Return the first few names or levels, for a message."""
    return ", ".join(map(repr, items[:_NAMES_SHOWN])) + ", ..." * (len(items) > _NAMES_SHOWN)
