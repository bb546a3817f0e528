"""`BatchResults`: a sequence of results, most of which are built only when they are read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import overload

import numpy as np

from optframe.driver.criteria import proof_message
from optframe.driver.result import History, Result
from optframe.driver.state import Status
from optframe.numerics.algebra import Array


@dataclass(frozen=True, eq=False, repr=False)
class BatchResults(Sequence[Result]):
    """One result for each member, with their arrays stacked along a first axis."""

    coefs: Array
    intercepts: Array
    objectives: Array
    converged: Array
    _errors: Array
    _alone: dict[int, Result]
    """Of the members that were solved on their own."""
    _template: Result
    _tolerance: float

    def __len__(self) -> int:
        return len(self.coefs)

    @overload
    def __getitem__(self, index: int) -> Result: ...

    @overload
    def __getitem__(self, index: slice) -> list[Result]: ...

    def __getitem__(self, index: int | slice) -> Result | list[Result]:
        if isinstance(index, slice):
            return [self[member] for member in range(len(self))[index]]
        if (member := range(len(self))[index]) in self._alone:
            return self._alone[member]
        objective, error = float(self.objectives[member]), float(self._errors[member])
        gap = None if self._template.gap is None else error
        return replace(
            self._template,
            coef=self.coefs[member].copy(),
            intercept=self.intercepts[member].copy(),
            objective=objective,
            gap=gap,
            status=Status.OPTIMAL,
            message=proof_message(gap is not None, error, self._tolerance),
            iterations=0,
            history=History(np.array([objective]), np.array([gap], float), np.zeros(1)),
        )

    def __repr__(self) -> str:
        failed = [f"{i}: {self[i].status}" for i in np.flatnonzero(~self.converged)[:5].tolist()]
        head = f"{len(self)} fits, {np.count_nonzero(self.converged)} optimal"
        return f"{head}; not {', '.join(failed)}" if failed else head
