"""The rows' half of a dual point, with its image under X always measured from X."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from optframe.linalg import Design
from optframe.linalg.compensated import compensated_weighted_adjoint
from optframe.model.point import Point
from optframe.numerics.algebra import Array, row_dot
from optframe.numerics.curvature import Curvature
from optframe.numerics.rounding import EPS
from optframe.parts.loss import Loss


@dataclass(frozen=True, eq=False)
class RowDual:
    """Values u for `some` rows, or for all. The other rows keep the loss's own gradient.

    Those have a Fenchel-Young gap of zero, so a proof about a few rows costs only a few rows.
    """

    point: Point
    design: Design
    """Of those rows."""
    some: Array | None
    u: Array
    image: Array
    """`A^H (s u)`, over all rows."""
    size: float
    """The root mean square of u, over all rows."""
    image_error: float
    """The rounding error of an entry of the image, relative to its column's size."""
    tangent: Array | None = None
    """For a loss without a conjugate, the predictions at which u is its gradient."""
    compensated: bool = False

    @classmethod
    def gradient_at(cls, point: Point) -> "RowDual":
        """Return the loss's own gradient."""
        tangent = None if point.problem.loss.provides(Loss.conjugate) else point.prediction
        design = point.problem.design
        return cls(
            point,
            design,
            None,
            point.derivative,
            point.loss_gradient,
            point.force,
            EPS * point.force,
            tangent,
        )

    @classmethod
    def of(cls, point: Point, u: Array) -> "RowDual":
        """Return any values for all rows."""
        design = point.problem.design
        size = design.rms(u)
        return cls(point, design, None, u, design.weighted_adjoint(u), size, EPS * size)

    def on(self, some: Array) -> "RowDual":
        """Return the loss's own gradient, with only `some` rows free to move."""
        return replace(self, design=self.design.rows(some), some=some, u=self.u[some])

    def in_full(self) -> "RowDual":
        if self.some is None:
            return self
        u = self.point.derivative.copy(order="K")
        u[self.some] = self.u
        return replace(self, design=self.point.problem.design, some=None, u=u)

    def sharpened(self) -> "RowDual":
        """Return the same values, with this image and later ones in compensated arithmetic."""
        whole = replace(self.in_full(), compensated=True)
        return whole.moved_to(whole.u, whole.tangent)

    def moved_to(self, u: Array, tangent: Array | None = None) -> "RowDual":
        design = self.design
        others = (
            0.0 if self.some is None else max(self.size**2 - design.mean_dot(self.u, self.u), 0)
        )
        size = math.sqrt(others + design.mean_dot(u, u))
        if self.compensated:
            image, error = compensated_weighted_adjoint(design, u), EPS**2 * size
        else:
            # An update keeps the errors of every u that it has been through.
            image = self.image + design.weighted_adjoint(u - self.u)
            error = max(self.image_error, EPS * size)
        return RowDual(
            self.point, design, self.some, u, image, size, error, tangent, self.compensated
        )

    def corrected(self, change: Array, metric: Curvature) -> "RowDual":
        """Return the values that a curvature predicts at predictions less `change`."""
        if self.tangent is None:
            return self.moved_to(self.u - metric.apply(change))
        tangent = self.tangent - change
        return self.moved_to(self.point.problem.derivative(tangent), tangent)

    @property
    def prediction(self) -> Array:
        return self.point.prediction if self.some is None else self.point.prediction[self.some]

    @property
    def mean_loss(self) -> float:
        """These rows' share of the mean loss."""
        if self.some is None:
            return self.point.mean_loss
        return self.design.mean(self.point.problem.losses(self.prediction, self.some))

    @property
    def mean_dot_prediction(self) -> float:
        return self.design.mean_dot(self.u, self.prediction)

    @property
    def push(self) -> float:
        """The largest entry of the image, which the penalty has to cancel."""
        return float(np.abs(self.image).max())

    def conjugates(self, factor: float) -> Array:
        """Return each row's conjugate at `factor * u`, or a bound that is no lower."""
        problem = self.point.problem
        if self.tangent is None:
            return problem.conjugates(self.u if factor == 1 else factor * self.u, self.some)
        # The conjugate is known at a gradient and bounded at zero, and is convex between them.
        exact = row_dot(self.u, self.tangent) - problem.losses(self.tangent)
        if factor == 1:
            return exact
        least = problem.loss.infimum(problem.y, **problem.loss_data)
        return np.asarray(factor * exact - (1 - factor) * least)

    def among(self, chosen: Array) -> Callable[[float], float]:
        """Return the sum of `conjugates` as a function of the factor, on few rows if it can be."""
        problem = self.point.problem
        if problem.loss.couples_rows or self.tangent is not None:
            return lambda factor: float(self.conjugates(factor).sum())
        u, rows = self.u[chosen], np.flatnonzero(chosen) if self.some is None else self.some[chosen]
        return lambda factor: float(problem.conjugates(factor * u, rows).sum())
