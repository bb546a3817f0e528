"""What one run computes and learns about its design, and keeps from step to step."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, TypeVar

import numpy as np

from optframe.numerics.algebra import Array

if TYPE_CHECKING:
    from optframe.linalg.design import Design
    from optframe.linalg.woodbury import RowSpan

T = TypeVar("T")


class Latest(Generic[T]):
    """The latest value that was made from an array, as the same one is often wanted again."""

    _kept: tuple[Array, T] | None = None

    def get(
        self,
        key: Array,
        make: Callable[[Array], T],
        same: Callable[[Array, Array], bool] = np.array_equal,
    ) -> T:
        """Return `make(key)`."""
        if self._kept is None or not same(self._kept[0], key):
            self._kept = None  # the old value goes before the next takes up memory
            self._kept = key, make(key)
        return self._kept[1]


@dataclass(eq=False)
class SubsetGram:
    """The Gram matrix of the latest subset of a design's columns, for the next to build on."""

    parameters: Array
    gram: Array


class Workspace:
    """A design's state in one run. It changes how fast an answer comes, but not the answer."""

    def __init__(self) -> None:
        self.rows: Latest[Design] = Latest()
        self.columns: Latest[Design] = Latest()
        self.row_span: Latest[RowSpan] = Latest()
        self.needs_factor = False
        """Whether conjugate gradients have proved too slow without a sparse factor."""
        self.needs_gram = False
        """Whether the run uses the whole Gram matrix, so that a sample of it saves nothing."""
