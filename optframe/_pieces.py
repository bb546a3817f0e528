"""Pieces of a problem: a few of its rows, put together where those rows of X are stored."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from optframe._algebra import Array
from optframe._penalty import Sum
from optframe.linalg import Design, Matrix

if TYPE_CHECKING:
    from optframe._problem import Problem

T = TypeVar("T")

# A piece's entries stay in the cache between two products, and so do its vectors. Longer
# vectors would also be given back to the system after each piece, as Dask's workers are set to do.
_MOST_ENTRIES, _MOST_ROWS = 2**18, 2**12
_DATA = "design", "matrix", "y", "labels", "classes", "offset", "kept", "feature_names"


def sum_over_pieces(
    problem: "Problem", function: Callable[["Problem"], T], rows: Array | None
) -> T:
    """Do what `Problem.piecewise` describes."""
    design, chosen = problem.design, slice(None) if rows is None else rows
    matrix = design.matrix if rows is None else design.matrix.rows(rows)
    shell = copy.copy(problem)
    vars(shell).update(dict.fromkeys(_DATA), penalty=Sum(problem.terms))
    by_label = problem.labels is not None and matrix.remote  # a byte each, unlike their codes
    per_row = design.weights, problem.labels if by_label else problem.y, problem.offset
    total: T = matrix.piecewise(
        _Assembly(shell, function, design.intercept, design.centre, by_label),
        min(_MOST_ENTRIES // design.d + 1, _MOST_ROWS) if rows is None else len(rows),
        range(matrix.shape[0]),
        *(values[chosen] for values in per_row if values is not None),
    )
    return total


@dataclass(frozen=True, eq=False, repr=False)
class _Assembly:
    """Fills a problem that has no data with one piece's, and calls a function on it."""

    shell: "Problem"
    function: Callable[["Problem"], Any]
    intercept: bool
    centre: Array
    by_label: bool

    def __call__(
        self, matrix: Matrix, span: range, weights: Array, y: Array, offset: Array | None = None
    ) -> Any:
        piece = copy.copy(self.shell)
        piece.matrix, piece.first_row, piece.offset = matrix, span.start, offset
        piece.design = Design(matrix, weights, self.intercept, self.centre, 0 * self.centre)
        piece.y = piece.coded(y) if self.by_label else y
        return self.function(piece)
