"""The Newton system of one iteration.

Block b sees `v = M[b] @ x`. The system finds the change in x after which the duals balance:
`sum of M[b].T @ (aim[b] + stiffness[b].apply(change in v)) = 0`.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from optframe import Array
from optframe_plugins.steps.interior_point.blocks import Block


class Step(NamedTuple):
    """The change in x, and for each block the change in v and the next dual."""

    x: Array
    changes: list[Array]
    duals: list[Array]


class System(ABC):
    """Each of the `outputs` sees the same matrices."""

    @abstractmethod
    def images(self, x: Array) -> list[Array]:
        """Return `M[b] @ x` for each block."""

    @abstractmethod
    def factorise(self, blocks: Sequence[Block]) -> None:
        """Factorise the system for the blocks' present stiffness."""

    @abstractmethod
    def solve(self, aims: list[Array]) -> Step:
        """Return the step for these aims."""
