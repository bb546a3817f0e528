"""What the laws on whole problems share: a part, a problem and a point to start from."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from hypothesis import strategies as st

from optframe.model.point import Point
from optframe.model.problem import Problem
from optframe.numerics.algebra import Array
from optframe.testing import strategies
from optframe.testing._law import require, show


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
def runs(draw: st.DrawFn, part: Any, problems: st.SearchStrategy[Problem]) -> Run:
    """Draw a problem and a starting point."""
    problem = draw(problems)
    return Run(part, problem, draw(strategies.points(problem)).theta)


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
    problem, rows = point.problem, np.arange(point.problem.design.n)

    def arrays() -> dict[str, Any]:
        cached = ("theta", "prediction", "derivative", "gradient")
        data = {"X": problem.matrix.block(rows), "y": problem.y, "weights": problem.design.weights}
        offset = {} if problem.offset is None else {"offset": problem.offset}
        return {f"the point's {name}": getattr(point, name) for name in cached} | data | offset

    before = {name: array.copy() for name, array in arrays().items()}
    yield
    for name, array in arrays().items():
        require(np.array_equal(array, before[name], equal_nan=True), f"it changed {name}")
