"""The kernel of the certificate: the duality gap of a dual point, whoever made it.

For any values u for the rows and z for the penalty's terms, the objective exceeds the optimum by at
most the Fenchel-Young gaps `f(x) + f*(z) - Re inner(x, z)` of the rows and the terms, plus
`Re inner(r, theta - optimal theta)`. Here `r = A^H (s u) + sum of D^H z` is what is left of the
dual constraint. The kernel measures r from X and the operators, and pays for it or gives no gap.
docs/duality.md has the derivation.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from optframe.numerics.algebra import Array, dot, row_dot, row_norm
from optframe.numerics.rounding import EPS, ROUNDING
from optframe.parts.penalty import Split
from optframe.proof import thresholds
from optframe.proof.cramped import change_without, cramped_rows
from optframe.proof.multipliers import adjoint_error
from optframe.proof.row_dual import RowDual
from optframe.proof.subspace import Subspace
from optframe.proof.tolerance import Yardstick

# A Fenchel-Young gap is never negative. Rounding cannot make it so by this share of its terms.
_IMPOSSIBLE = math.sqrt(EPS)


class Gap(NamedTuple):
    """A proven bound on `objective - optimum`. Gaps are ordered by what is left to explain."""

    unexplained: float
    """`value`, less what rounding is to blame for."""
    value: float


NO_GAP = Gap(math.inf, math.inf)


@dataclass(frozen=True, eq=False)
class DualPoint:
    """Values for the rows, and for the outer function of each of the penalty's terms."""

    rows: RowDual
    parts: Sequence[Split]
    values: Sequence[Array]

    def residual(self) -> Array:
        """Return r, shaped as theta."""
        r, d = self.rows.image.copy(), self.rows.point.problem.design.d
        for part, z in zip(self.parts, self.values, strict=True):
            r[:d] += part.adjoint(z)
        return r


def duality_gap(dual: DualPoint, free: Subspace, yardstick: Yardstick, enough: float) -> Gap:
    """Return the gap at the yardstick's point. Only the rows can answer for r along `free`.

    Rounding's share is worked out only if it might bring the gap down to `enough`.
    """
    point, rows = yardstick.point, dual.rows
    penalty = point.problem.penalty_value(point.coef)
    price, usual_price = _price_of_residual(dual, free, yardstick, penalty)
    if not price < math.inf:
        return NO_GAP
    factor, of_terms, conjugates = _shrunk(dual)
    if factor < 1 and rows.some is not None:
        return duality_gap(
            DualPoint(rows.in_full(), dual.parts, dual.values), free, yardstick, enough
        )
    pairs = zip(dual.parts, dual.values, strict=True)
    terms = penalty, of_terms, -factor * sum([dot(z, p.forward(point.coef)) for p, z in pairs])
    losses = rows.mean_loss, rows.design.mean(conjugates), -factor * rows.mean_dot_prediction
    size_of_terms, size_of_losses = sum(map(abs, terms)), sum(map(abs, losses))
    force = max(point.force, factor * rows.size)
    allowance = 2 * EPS * (abs(point.objective) + size_of_terms + size_of_losses)
    if yardstick.compensated:
        # Only each prediction's last digit is in doubt, and a huge one may have no slope.
        slopes = np.maximum(row_norm(point.derivative), factor * row_norm(rows.in_full().u))
        allowance += EPS * point.problem.design.mean(slopes * row_norm(point.prediction))
    else:
        allowance += force * yardstick.prediction_error
    value = max(sum(losses) + sum(terms), 0.0) + factor * price + allowance
    if not value < math.inf:
        return NO_GAP
    short = -sum(losses) - _IMPOSSIBLE * size_of_losses - allowance
    if short > 0 and short > _IMPOSSIBLE * yardstick.blank_loss:
        label = point.problem.loss.label
        raise FloatingPointError(f"{label}.conjugate is too low to be that of {label}.value")
    if value <= enough or not yardstick.within_reach(value - enough, force):
        return Gap(value, value)

    rows = rows.in_full()
    here, pairing = point.problem.losses(point.prediction), row_dot(rows.u, point.prediction)
    conjugates = rows.conjugates(factor)
    beyond = yardstick.beyond_floors(here + conjugates - factor * pairing)
    rest = max(sum(terms) - ROUNDING * size_of_terms, 0) + factor * max(price - usual_price, 0)
    return Gap(min(max(beyond + rest - yardstick.rest_floor, 0.0), value), value)


def _price_of_residual(
    dual: DualPoint, free: Subspace, yardstick: Yardstick, penalty: float
) -> tuple[float, float]:
    """Return a bound on `Re inner(r, theta - optimal theta)`, and that of a well-rounded r.

    The optimum is taken to be no further off than the fit's own size plus the distance in which
    one row could use up the whole objective. As that is an estimate, r must be tiny.
    """
    point, rows, design = yardstick.point, dual.rows, yardstick.point.problem.design
    r, sizes = dual.residual(), row_norm(point.theta)
    # Terms that cancel each other hide errors in proportion to their own size.
    hidden = sum(
        [adjoint_error(*pair) for pair in zip(dual.parts, dual.values, strict=True)],
        np.zeros(design.d),
    )
    left, hidden_price = row_norm(r), float(hidden @ sizes[: design.d])
    left[: design.d] += hidden
    left += rows.image_error * design.scale
    usual = (
        rows.size * design.scale + rows.push + abs(penalty) / (sizes[: design.d].sum() or math.inf)
    )
    if not (left <= thresholds.FEASIBILITY * usual).all():
        return math.inf, 0.0
    slope = max(point.force, rows.size) or math.inf
    # A few huge rows say nothing of where the intercept may be, unless they are in the centre.
    extent = yardstick.size if free.size or design.at_mean else float(sizes[-1])
    reach = extent + math.sqrt(design.n) * abs(point.objective) / slope
    # Along free directions r is as large as the change of u that would cancel it.
    change = free.dual_norm(r) + rows.image_error * free.amplification
    # Elsewhere the penalty answers for r, unless r's rounding error drowns its multipliers.
    drowned = rows.image_error * design.scale.max() > thresholds.FEASIBILITY * rows.push
    if free.size or drowned:
        cramped = cramped_rows(point.problem, rows.in_full().u, rows.size)
        part = (design, r) if drowned else (free.design, free.coordinates(r))
        change = max(change, change_without(cramped, *part, rows.image_error))
    if not change <= thresholds.FEASIBILITY * rows.size:
        return math.inf, 0.0
    left[free.independent] = 0
    rounded = ROUNDING * (rows.size * (reach + yardstick.summands) + hidden_price / EPS)
    return change * reach + float(left @ sizes), rounded


def _shrunk(dual: DualPoint) -> tuple[float, float, Array]:
    """Dual scaling: return a factor that makes the conjugates finite, and their values there."""
    pairs = [(part.outer, z) for part, z in zip(dual.parts, dual.values, strict=True)]

    def of_terms(factor: float) -> float:
        return sum([outer.conjugate(factor * z) for outer, z in pairs])

    factor, value = 1.0, of_terms(1.0)
    if not math.isfinite(value):
        factor = _largest_factor(of_terms)
    conjugates = dual.rows.conjugates(factor)
    if not np.isfinite(conjugates).all():
        stray, first = dual.rows.among(~np.isfinite(conjugates)), factor
        factor *= _largest_factor(lambda t: stray(t * first))
        conjugates = dual.rows.conjugates(factor)
    return factor, value if factor == 1 else of_terms(factor), conjugates


def _largest_factor(conjugate: Callable[[float], float]) -> float:
    """Return the factor of the form `1 - 2^-e` that is nearest 1 and keeps `conjugate` finite."""
    inside, outside = 0, np.finfo(float).nmant + 1
    while outside - inside > 1:
        middle = (inside + outside) // 2
        finite = math.isfinite(conjugate(1 - 2.0**-middle))
        inside, outside = (middle, outside) if finite else (inside, middle)
    return 1 - 2.0**-inside
