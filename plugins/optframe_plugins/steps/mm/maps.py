"""The map from one MM iterate to the next, and the two ways to iterate it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import optframe as of
from optframe import Array, no_higher
from optframe_plugins.steps.anderson.method import anderson
from optframe_plugins.steps.common import negligible
from optframe_plugins.steps.modified_newton.saddles import past_saddles

# A rise of up to this share of the objective is taken for rounding, or for the error of an inner
# solve. It ends a run quietly, where a larger one is blamed on the map.
_SLIGHT_RISE = math.sqrt(of.EPS)


class DescentMap(ABC):
    """A map that should never raise the objective, for one run from `start`."""

    fault: str
    """What is wrong if it does."""

    def __init__(self, start: of.Point) -> None:
        self._first = start.objective

    @abstractmethod
    def __call__(self, point: of.Point) -> of.Point:
        """Return the next point."""

    def descend(self, point: of.Point) -> of.Point | None:
        """Return the next point, or None if rounding keeps it from being any lower."""
        new, before = self(point), point.objective
        if no_higher(new.objective, before):
            return new
        if new.objective - before <= _SLIGHT_RISE * max(abs(before), abs(self._first)):
            return None
        raise FloatingPointError(
            f"an MM step raised the objective from {before:.10g} to {new.objective:.10g}, so"
            f" {self.fault}"
        )

    def leap(self, point: of.Point) -> of.Point | None:
        """Return the next point after an extrapolated one, or None if the map does not take it."""
        try:
            return self(point)
        except (ValueError, ArithmeticError):
            return None

    def iterated(self, point: of.Point) -> Iterator[of.Point]:
        """Yield the plain iterates."""
        while (new := self.descend(point)) is not None:
            yield new
            if negligible(new.theta - point.theta, new):
                return
            point = new

    def accelerated(self, point: of.Point) -> Iterator[of.Point]:
        """Yield the map's results at extrapolated points."""
        return past_saddles(point, lambda start: anderson(start, self.descend, self.leap))


class SurrogateMap(DescentMap):
    """To the minimiser of the surrogate that touches at a point."""

    def __init__(self, majorizer: of.Majorizer, start: of.Point) -> None:
        super().__init__(start)
        self._majorizer = majorizer
        self.fault = (
            f"the surrogate of {majorizer.label} is not above it, or was not minimised;"
            " optframe.testing.check_majorizer shows which"
        )

    def __call__(self, point: of.Point) -> of.Point:
        return self._majorizer.surrogate(point.problem, point).minimize()


class UserMap(DescentMap):
    """A function of the coefficients, in the shape and units that a result has."""

    fault = "`update` is no MM map of this objective; compare the two derivations"

    def __init__(self, update: Callable[[Array], Any], start: of.Point) -> None:
        super().__init__(start)
        self._update = update

    def __call__(self, point: of.Point) -> of.Point:
        problem = point.problem
        coef = problem.layout.user_coef(point.coef).reshape(problem.coef_shape)
        new = np.asarray(self._update(coef.copy()))
        if new.shape != coef.shape:
            raise ValueError(f"update returned shape {new.shape}, not {coef.shape}")
        if not np.can_cast(new.dtype, coef.dtype, "same_kind"):
            raise TypeError(f"update returned dtype {new.dtype}, not {coef.dtype}")
        if not np.isfinite(new).all():
            raise FloatingPointError("update returned NaN or infinity")
        return problem.point(problem.layout.model_coef(new))
