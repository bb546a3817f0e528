"""The second derivative of a loss that couples rows."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from optframe.numerics.algebra import Array, per_row
from optframe.numerics.curvature import Curvature


@dataclass(frozen=True, eq=False)
class CoupledCurvature(Curvature):
    """`v -> diagonal * v - relief(v)`, for real predictions with one number a row.

    `relief` takes one column or several, and times the weights it is positive semidefinite. So the
    diagonal alone is an upper bound, which is what a subset of the rows gets.
    """

    relief: Callable[[Array], Array] = field(kw_only=True)
    ignores_intercept: bool = field(default=False, kw_only=True)
    """Whether it is that of a loss which a shift of all rows does not change."""

    def apply(self, v: Array) -> Array:
        change: Array = per_row(self.diagonal, v) * v - self.relief(v)
        return change

    def scaled(self, factor: Array | float) -> Curvature:
        return replace(
            self,
            diagonal=self.diagonal * factor,
            relief=lambda v: per_row(factor, v) * self.relief(v),
        )

    def lifted(self, amount: Array | float) -> Curvature:
        return replace(self, diagonal=self.diagonal + amount)
