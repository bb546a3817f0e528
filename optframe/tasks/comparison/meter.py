"""Counting how much of X a rule reads."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from optframe.linalg import Design, Matrix
from optframe.model.problem import Problem

# The methods that read a matrix. Some read only given `rows`, and take them at this position.
_READERS: dict[str, int | None] = {
    **dict.fromkeys(("apply", "adjoint", "reduce", "piecewise", "gram", "outer_gram")),
    **dict.fromkeys(("column_sums", "row_squares", "by_columns")),
    "block": 0,
    "structured_gram": 2,
    "column_squares": 2,
}
# Those that give another matrix, whose reading counts in proportion to its size.
_PARTS = ("rows", "most_rows", "columns", "shifted", "scaled")


class Meter:
    """The passes over X so far. A product, a Gram matrix and a copy each count as one."""

    def __init__(self) -> None:
        self.passes = 0.0

    def attached(self, problem: Problem) -> Problem:
        """Return a copy of a problem for one run, in which this meter sees each use of X."""
        own, design = copy.copy(problem), problem.design
        own.matrix = self._watching(problem.matrix, 1)
        matrix = own.matrix if design.matrix is problem.matrix else self._watching(design.matrix, 1)
        own.design = Design(
            matrix,
            design.weights,
            design.intercept,
            design.centre,
            design.shift,
            design.scales,
            design.at_mean,
        )
        return own

    def _watching(self, matrix: Matrix, share: float) -> Matrix:
        """Return a matrix of the same class whose methods count, and then call the original's."""
        twin, (n, d) = copy.copy(matrix), matrix.shape

        def reader(method: Callable[..., Any]) -> Callable[..., Any]:
            def read(*args: Any, **keywords: Any) -> Any:
                found = method(*args, **keywords)
                place = _READERS[method.__name__]
                rows = (
                    args[place] if place is not None and place < len(args) else keywords.get("rows")
                )
                count = (
                    n if rows is None else len(range(n)[rows] if isinstance(rows, slice) else rows)
                )
                self.passes += 0 if found is None else share * count / n
                return found

            return read

        def part(method: Callable[[Any], Matrix]) -> Callable[[Any], Matrix]:
            def take(argument: Any) -> Matrix:
                taken = method(argument)
                return self._watching(taken, share * float(np.prod(taken.shape)) / (n * d or 1))

            return take

        for names, wrap in ((_READERS, reader), (_PARTS, part)):
            for name in names:
                setattr(twin, name, wrap(getattr(matrix, name)))
        return twin
