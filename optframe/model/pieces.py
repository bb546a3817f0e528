"""Pieces of a problem: a few of its rows, put together where those rows of X are stored."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeVar

from optframe.inputs.layout import Layout
from optframe.inputs.rows import Rows
from optframe.linalg import Design, Matrix
from optframe.model import tuning
from optframe.numerics.algebra import Array
from optframe.parts.loss import Loss
from optframe.parts.penalty import Penalty, Sum

if TYPE_CHECKING:
    from optframe.model.problem import Problem

T = TypeVar("T")


def sum_over_pieces(
    problem: "Problem", function: Callable[["Problem"], T], chosen: Array | None
) -> T:
    """Do what `Problem.piecewise` describes."""
    design = problem.design
    rows = problem.rows if chosen is None else problem.rows[chosen]
    matrix = design.matrix if chosen is None else design.matrix.rows(chosen)
    by_label = rows.labels is not None and matrix.workers  # a byte each, unlike their codes
    columns = {
        "weights": rows.weights,
        **({"labels": rows.labels} if by_label else {"y": rows.y}),
        **({} if rows.offset is None else {"offset": rows.offset}),
    }
    layout = replace(problem.layout.anonymous, kept=None)
    assembly = _Assembly(
        type(problem),
        layout,
        problem.loss,
        Sum(problem.terms),
        design.intercept,
        design.centre,
        tuple(columns),
        tuple(rows.data),
    )
    most = tuning.REMOTE_PIECE_ROWS if matrix.workers else tuning.PIECE_ROWS
    size = min(tuning.PIECE_ENTRIES // design.size + 1, most)
    total: T = matrix.piecewise(
        _Call(function, assembly),
        size if chosen is None else len(chosen),
        range(matrix.shape[0]),
        *columns.values(),
        *rows.data.values(),
    )
    return total


@dataclass(frozen=True, eq=False, repr=False)
class _Assembly:
    """All of a problem that does not grow with its rows, and the names of the arrays that do."""

    kind: type["Problem"]
    layout: Layout
    loss: Loss
    penalty: Penalty
    intercept: bool
    centre: Array
    columns: tuple[str, ...]
    data: tuple[str, ...]

    def piece(self, matrix: Matrix, first: int, arrays: tuple[Array, ...]) -> "Problem":
        given = dict(zip(self.columns, arrays, strict=False))
        data = dict(zip(self.data, arrays[len(given) :], strict=True))
        y = given["y"] if "y" in given else self.layout.coded(given["labels"])
        rows = Rows(y, given["weights"], given.get("offset"), given.get("labels"), data, first)
        design = Design(matrix, rows.weights, self.intercept, self.centre, 0 * self.centre)
        return self.kind.assembled(design, rows, self.layout, self.loss, self.penalty)


@dataclass(frozen=True, eq=False, repr=False)
class _Call:
    function: Callable[["Problem"], Any]
    assembly: _Assembly

    def __call__(self, matrix: Matrix, span: range, *arrays: Array) -> Any:
        return self.function(self.assembly.piece(matrix, span.start, arrays))
