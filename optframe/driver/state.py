"""What a run reports after each step."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import numpy as np

from optframe.driver import thresholds
from optframe.model.point import Point
from optframe.numerics.algebra import Array, norm, per_row
from optframe.numerics.lazy import lazy
from optframe.proof.multipliers import multipliers
from optframe.proof.tolerance import Yardstick


class Status(StrEnum):
    """How a run ended."""

    OPTIMAL = "optimal"
    STOPPED = "stopped"
    STALLED = "stalled"
    DIVERGED = "diverged"
    NO_MINIMIZER = "no_minimizer"


def default_tolerance(dtype: np.dtype[Any]) -> float:
    """Return the tolerance of `Optimal()` for coefficients of this type."""
    single = dtype in (np.float32, np.complex64)
    return thresholds.SINGLE_TOLERANCE if single else thresholds.TOLERANCE


@dataclass(frozen=True, eq=False)
class State:
    """An immutable snapshot of a run."""

    iteration: int
    objective: float
    gap: float | None
    """A proven upper bound on `objective - optimum`, or None where there can be none."""
    residual: float | None
    """The optimality residual, where it stands in for the gap and was measured."""
    time: float
    """Seconds since the run began."""
    yardstick: Yardstick = field(repr=False)
    before: tuple[Array, float] | None = field(default=None, repr=False)
    """The previous theta and objective, except at the start."""
    floor: float = 0.0
    """How much of the gap, or of the residual, rounding was found to explain."""

    @property
    def point(self) -> Point:
        """The best point so far, or a textbook rule's latest."""
        return self.yardstick.point

    @lazy
    def reported(self) -> Point:
        """The point, with any shift that the loss ignores taken out where no penalty sets it."""
        point = self.point
        problem = point.problem
        if not problem.loss.ignores_shift:
            return point
        W, b = point.coef, point.intercept
        return problem.point(W if problem.terms else W - W.mean(axis=1)[:, None], b - b.mean())

    @lazy
    def coef(self) -> Array:
        """W, read-only, in the problem's dtype."""
        problem, W = self.reported.problem, self.reported.coef
        with np.errstate(over="ignore"):
            coef = problem.layout.user_coef(W).astype(problem.dtype).reshape(problem.coef_shape)
        coef.flags.writeable = False
        return coef

    @lazy
    def intercept(self) -> Any:
        """b: a scalar, or one number per column of `coef`."""
        problem, point = self.point.problem, self.reported
        with np.errstate(over="ignore", invalid="ignore"):
            if problem.dtype != point.theta.dtype:
                # The intercept makes up for the rounding of single-precision coefficients.
                W = problem.layout.model_coef(self.coef)
                point = point.with_coef(W.reshape(point.coef.shape))
            intercept = np.array(point.intercept, problem.dtype).reshape(problem.coef_shape[1:])
        intercept.flags.writeable = False
        return intercept[()]

    @property
    def default_tolerance(self) -> float:
        """The tolerance of `Optimal()`."""
        return default_tolerance(self.point.problem.dtype)

    @property
    def scale(self) -> float:
        """What tolerances are relative to: `|objective|`, less what huge outliers add to it."""
        return self.yardstick.scale

    @property
    def objective_change(self) -> float | None:
        """The last step's relative change in the objective, or None if it left the point."""
        if self.before is None or np.array_equal(self.before[0], self.point.theta):
            return None
        size = max(abs(self.objective), abs(self.before[1]))
        return abs(self.objective - self.before[1]) / size if size else 0.0

    @property
    def step_size(self) -> float | None:
        """The last step's relative change in W and b, or None if it left the point."""
        if self.before is None or np.array_equal(self.before[0], self.point.theta):
            return None
        now, then = (
            np.append(point.coef, point.intercept)
            for point in (self.point, Point(self.point.problem, self.before[0]))
        )
        return float(norm(now - then) / (max(norm(now), norm(then)) or 1))

    @lazy
    def gradient_norm(self) -> float:
        """The norm of the gradient in W and b; at kinks, of the best subgradient at hand."""
        design = self.point.problem.design
        with np.errstate(all="ignore"):
            gradient = multipliers(self.point).imbalance.copy()
            if design.intercept:
                gradient[:-1] += per_row(design.origin.conj(), gradient) * gradient[-1]
            return float(norm(gradient))
