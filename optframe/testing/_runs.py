"""What the laws on whole problems share: a part, a problem and a point to start from."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from hypothesis import strategies as st

from optframe import registry
from optframe.model.point import Point
from optframe.model.problem import Problem
from optframe.numerics.algebra import Array, spread_rows
from optframe.parts.domain import Domain
from optframe.parts.loss import Loss
from optframe.testing import strategies
from optframe.testing._law import require, show

# A change to X is looked for in so many rows, since a caller's problem may be large.
_WATCHED_ROWS = 256

Problems = st.SearchStrategy[Problem]
Shape = tuple[int, ...]


def as_strategy(problems: Problem | Iterable[Problem] | Problems) -> Problems:
    """Return a strategy that draws what a caller gave as `problems`."""
    if isinstance(problems, st.SearchStrategy):
        return problems
    given = list(problems) if isinstance(problems, Iterable) else [problems]
    if not given or not all(isinstance(problem, Problem) for problem in given):
        raise TypeError("problems must be a Problem, a list of them or a strategy that draws them")
    return st.sampled_from(given)


@dataclass(frozen=True)
class Run:
    """A part, to be tried on a problem from a point."""

    part: Any
    problem: Problem
    theta: Array

    @property
    def start(self) -> Point:
        """A new copy of the starting point."""
        return Point(self.problem, self.theta.copy())

    def __str__(self) -> str:
        coef, intercept = show(self.start.coef), show(self.start.intercept)
        return f"{show(self.problem)}\nfrom coef = {coef}, intercept = {intercept}"


@st.composite
def runs(draw: st.DrawFn, part: Any, problems: Problems) -> Run:
    """Draw a problem and a starting point."""
    problem = draw(problems)
    return Run(part, problem, draw(strategies.points(problem)).theta)


def standard(
    pairs: list[tuple[Any, Any]], shape: Shape | None = None, dtype: Any = None
) -> list[Problems]:
    """Return a family of problems for each pair of a loss and a penalty that suits the shape."""
    if shape is not None:
        pairs = [pair for pair in pairs if _suits(registry.loss(pair[0]).domain, shape)]
    return [strategies.problems(loss, penalty, dtype, shape=shape) for loss, penalty in pairs]


def _suits(domain: Domain, shape: Shape) -> bool:
    if len(shape) == 1:
        return domain.target != "classes"
    return domain.vector and not domain.labelled


@st.composite
def loss_rows(
    draw: st.DrawFn,
    loss: Loss,
    n: int,
    bits: tuple[int, ...],
    problems: Problems | None,
    extreme: bool = False,
) -> tuple[Any, Array, dict[str, Array]]:
    """Draw a type for the predictions, n targets, and their further data."""
    if problems is None:
        dtype = draw(strategies.dtypes(loss.domain, bits=bits))
        y = draw(strategies.targets(loss, n, dtype, extreme=extreme))
        return dtype, y, draw(strategies.data(loss, y))
    problem, real = draw(problems), draw(strategies.dtypes(Domain(), bits=bits))
    rows = problem.rows[np.array([draw(st.integers(0, len(problem.rows) - 1)) for _ in range(n)])]
    dtype = np.result_type(real, np.complex64) if problem.dtype.kind == "c" else real
    return dtype, rows.y.astype(dtype if rows.y.dtype.kind == "c" else real), dict(rows.data)


def require_point(point: Any, problem: Problem) -> None:
    """Require a point of the problem's shape and type."""
    require(isinstance(point, Point), f"it gave a {type(point).__name__}, not an optframe.Point")
    theta, like = point.theta, problem.zeros()
    require(
        (theta.shape, theta.dtype) == (like.shape, like.dtype),
        f"theta has shape {theta.shape} and dtype {theta.dtype}, not {like.shape} and {like.dtype}",
    )


@contextmanager
def untouched(point: Point) -> Iterator[None]:
    """Require that a block leaves a point, what it has cached and its problem's data alone."""
    problem, rows = point.problem, spread_rows(point.problem.design.n, _WATCHED_ROWS)

    def arrays() -> dict[str, Any]:
        cached = ("theta", "prediction", "derivative", "gradient")
        data = {"X": problem.matrix.block(rows), "y": problem.y, "weights": problem.design.weights}
        offset = {} if problem.offset is None else {"offset": problem.offset}
        return {f"the point's {name}": getattr(point, name) for name in cached} | data | offset

    before = {name: array.copy() for name, array in arrays().items()}
    yield
    for name, array in arrays().items():
        require(np.array_equal(array, before[name], equal_nan=True), f"it changed {name}")
