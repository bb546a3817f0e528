"""The Newton decrement of a KKT residual, on the features that no kink holds in place."""

import math
from typing import NamedTuple

import numpy as np

from optframe.linalg import Design, LeastSquares
from optframe.model.point import Point
from optframe.numerics.algebra import Array, dot, flat_real, per_row, ratio, row_dot, spread_rows
from optframe.numerics.curvature import Curvature, SecondDerivative
from optframe.numerics.rounding import EPS, SUM_ROUNDING
from optframe.parts.penalty import Penalty
from optframe.proof import thresholds, tuning
from optframe.proof.cramped import change_without
from optframe.proof.multipliers import Multipliers


class NewtonStep(NamedTuple):
    """The step that would remove a KKT residual r under a Hessian H."""

    step: Array
    decrement: float
    """`r^H H^-1 r`."""
    unbent: float = 0.0
    """What the step leaves in directions without curvature, counted to first order."""
    complete: bool = False
    """Whether H bends well in every direction."""


class FreeResidual:
    """The KKT residual on the features that can move."""

    def __init__(self, point: Point, found: Multipliers) -> None:
        problem, whole = point.problem, point.problem.design
        features = np.flatnonzero(~found.held)
        if not all(term.provides(Penalty.restrict) for term in problem.smooth_terms):
            features = np.arange(whole.d)
        self.design: Design = whole.columns(features)
        self._r = found.imbalance[whole.parameters(features)]
        self._kinked, self._whole_rows = bool(problem.kinked_terms), problem.loss.couples_rows
        self._distance = point.size or abs(point.objective) / (point.subgradient_force or 1)
        self._penalties: list[SecondDerivative] = [
            (term if self.design is whole else term.restrict(features)).curvature(
                point.coef[features]
            )
            for term in problem.smooth_terms
        ]

    def without(self, cramped: Array, size: float, balanced: bool = False) -> float:
        """Return the change of the rows that are not cramped that some one feature needs.

        Once r is `balanced`, only its rounding error is left.
        """
        return change_without(cramped, self.design, self._r * (not balanced), EPS * size)

    def samples(self, hope: float = 1) -> list[Array]:
        """Return samples of the rows that are much cheaper than all. They overstate the decrement.

        One of about `hope` times the usual size comes first, if that is far less.
        """
        n = self.design.n
        least = max(tuning.SAMPLE_ROWS_EACH * self.design.size, tuning.LEAST_SAMPLE)
        usual = max(int(tuning.SAMPLE_SHARE * n), least)
        if self._whole_rows or usual >= tuning.LARGEST_SAMPLE * n:
            return []
        if not LeastSquares.is_direct(self.design, self._r, isotropic=False):
            return []
        fewer = max(int(max(hope, tuning.SMALLEST_HOPE) * tuning.SAMPLE_SHARE * n), least)
        counts = [fewer, usual] if fewer < tuning.WORTH_HOPING * usual else [usual]
        return [spread_rows(n, count) for count in counts]

    def newton(self, curvature: Curvature, rows: Array | None, damping: float = 0) -> NewtonStep:
        """Return the step under this curvature of some rows, or of all."""
        design, r = self.design, self._r
        if not r.any():
            return NewtonStep(r, 0.0)
        # A sample overstates the decrement several times over, so its last digits do not matter.
        rough = rows is not None and not self._kinked and r.ndim == 1 and curvature.isotropic
        system = LeastSquares(
            design, r, curvature, self._penalties, damping=damping, rows=rows, rough=rough
        )
        bends = (system.diagonal / design.scale**2)[design.rough_scale > 0]
        even = bends.min(initial=math.inf) > thresholds.FAINT * bends.max(initial=0)
        complete = bool(system.direct and even and system.condition < thresholds.WELL_CONDITIONED)
        if rows is not None and not complete:
            return NewtonStep(r, math.inf)
        step, left = system.solve(-r, tuning.DECREMENT_TOLERANCE), 0.0
        if self._kinked or not (system.direct and system.isotropic):
            # A solve that leaves more than there was has only magnified rounding errors.
            left = min(map(design.dual_norm, (system.apply(step) + r, r)))
            rounding = SUM_ROUNDING * design.dual_norm(per_row(system.diagonal, step) * step)
            left = max(left - rounding, 0.0)
        # No feature alone can gain more than all do, whatever rounding has done to the solve.
        alone = ratio(row_dot(r, r), system.diagonal).max() / flat_real(r[:1]).size
        return NewtonStep(
            step, max(abs(dot(step, r)), float(alone)), float(left * self._distance), complete
        )
