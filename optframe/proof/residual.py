"""The optimality residual: a unit-free measure on the objective's scale, for want of a gap.

It adds the slack of each kink's subgradient to the size of the KKT residual r, the sum of all the
subgradients. For a smooth loss that size is the squared Newton decrement `r^H H^-1 r`. A loss with
kinks may be flat for a long way, so there r counts to first order.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from optframe.linalg.compensated import compensated_weighted_adjoint
from optframe.model.bisection import with_bisected_prox
from optframe.model.point import Point
from optframe.numerics.algebra import Array, row_dot, row_norm, typical
from optframe.numerics.coupled import CoupledCurvature
from optframe.numerics.curvature import Curvature
from optframe.numerics.differences import differenced_curvature
from optframe.numerics.rounding import EPS, ROUNDING, SUM_ROUNDING
from optframe.parts.loss import Loss
from optframe.parts.penalty import Penalty, split
from optframe.proof import thresholds, tuning
from optframe.proof.cramped import cramped_rows
from optframe.proof.decrement import FreeResidual, NewtonStep
from optframe.proof.multipliers import Multipliers, multipliers
from optframe.proof.separation import can_fall_for_ever
from optframe.proof.tolerance import Yardstick

# The relative error of a curvature from a formula, after a few sums, and of one from differences.
_EXACT_BLUR, _DIFFERENCED_BLUR = 8 * SUM_ROUNDING, EPS**0.25


class Residual(NamedTuple):
    """A residual. Residuals are ordered by what is left to explain."""

    unexplained: float
    """`value`, less what rounding is to blame for."""
    value: float
    settled: bool = True
    """Whether it also shows that a minimiser is near."""

    def plus(self, error: float) -> "Residual":
        return Residual(self.unexplained + error, self.value + error, self.settled)


NO_RESIDUAL = Residual(math.inf, math.inf)


def optimality_residual(yardstick: Yardstick, enough: float, final: bool) -> Residual:
    """Measure a point's residual, as cheaply as shows whether it is below `enough`.

    Unless this is the `final` chance, a sample of the rows may overstate it.
    """
    point = yardstick.point
    if (convex := point.problem.convex_at(point)) is not point.problem:
        point = point.on(convex).with_estimates(point.dual, point.multipliers, point.promise)
    if not all(term.smooth or split(term).outer.provides(Penalty.prox) for term in convex.terms):
        return NO_RESIDUAL
    residual = (_smooth if convex.loss.smooth else _kinked)(point, yardstick, enough, final)
    if final and residual.unexplained > enough and (sharp := with_bisected_prox(convex)):
        kinked = point.on(sharp).with_estimates(point.dual, point.multipliers)
        residual = min(
            residual, _kinked(kinked, yardstick, enough, final)._replace(settled=residual.settled)
        )
    return residual if residual.value >= 0 else Residual(math.inf, math.inf, settled=False)


def _with_penalty(
    residual: Residual, found: Multipliers, yardstick: Yardstick, enough: float
) -> Residual:
    """Add the slack of the penalty's subgradients, and take off the floor that no row has."""
    # Multipliers so large that they hide the loss's gradient between them prove nothing.
    if found.hidden and found.hidden > thresholds.FEASIBILITY * yardstick.steepest(found.image):
        return NO_RESIDUAL
    unexplained, value, settled = residual.plus(found.slack)
    if unexplained > enough and yardstick.within_reach(unexplained - enough, yardstick.point.force):
        unexplained = max(unexplained - yardstick.rest_floor, 0.0)
    return Residual(unexplained, value, settled)


# A smooth loss


def _smooth(point: Point, yardstick: Yardstick, enough: float, final: bool) -> Residual:
    design, image = point.problem.design, None
    if yardstick.compensated:
        image = compensated_weighted_adjoint(design, point.derivative)
    found = multipliers(point, image)
    free = FreeResidual(point, found)
    # A point that promises more than is asked can afford a smaller sample.
    hope = (
        tuning.HOPE_MARGIN * point.promise / enough
        if point.promise and 0 < point.promise < enough
        else 1
    )
    samples = [] if point.problem.loss.quadratic else free.samples(hope)
    for rows in samples:
        residual = _with_penalty(
            _decrement(point, yardstick, free, rows, enough), found, yardstick, enough
        )
        will_do = rows is samples[-1] and not final and residual.value < math.inf
        conclusive = residual.unexplained <= enough or will_do
        if conclusive and (residual.settled or not can_fall_for_ever(point.problem)):
            return residual
    return _with_penalty(_decrement(point, yardstick, free, None, enough), found, yardstick, enough)


def _decrement(
    point: Point, yardstick: Yardstick, free: FreeResidual, rows: Array | None, enough: float
) -> Residual:
    """Return the squared Newton decrement, trusting only curvature that lasts the whole step.

    One row can supply nearly all the curvature in some direction and lose it a short way on: an
    outlier far on the right side of a logistic loss, or a row on an undeclared kink.
    """
    problem = point.problem
    p = point.prediction if rows is None else point.prediction_of(rows)
    curvature = _trusted_curvature(point, p, rows)
    if problem.loss.quadratic:
        return _beyond_rounding(free.newton(curvature, rows), curvature, yardstick, free, enough)
    level = curvature.level(p)
    # A row that pulls without bending must count for much, but not its rounding error.
    reach = max(float(np.abs(p).max()), abs(point.mean_loss) / (point.force or 1)) or 1.0
    slopes = row_norm(point.derivative if rows is None else problem.derivative(p, rows))
    least, settled = ROUNDING * (slopes / reach + level), True
    for _ in range(tuning.FADING_ROUNDS):
        newton = free.newton(curvature.lifted(least), rows)
        if rows is None:
            unexplained, value, _ = _beyond_rounding(newton, curvature, yardstick, free, enough)
        else:
            unexplained = value = newton.decrement + newton.unbent
        found = Residual(unexplained, value, settled)
        if found.unexplained > enough:
            return found
        if not newton.step.any():
            break
        # A sample's step overshoots, which only makes this test stricter.
        change = (free.design if rows is None else free.design.rows(rows)).apply(newton.step)
        if not (fading := _fading(point, p, change, rows, curvature)).any():
            # Rows whose curvature has all but vanished may hide a direction that is still falling.
            even = newton.complete or level.min() > thresholds.FAINT * level.max()
            if isinstance(curvature, CoupledCurvature):
                # Here it can also vanish by cancelling, as in Cox's monotone likelihood.
                left = free.design.mean_dot(change, curvature.apply(change))
                even = left >= math.sqrt(thresholds.FAINT) * free.design.mean(level * change**2)
                even &= newton.complete or not free.design.affords_gram
            if rows is None:
                # Rounding may hide the other rows' gradient behind those that the step takes flat.
                ahead = point.derivative + curvature.apply(change)
                flat = cramped_rows(problem, ahead, point.force) | (not settled and level == 0)
                if point.derivative[flat].any() or not newton.complete:
                    hidden = free.without(flat, point.force, balanced=True) / (point.force or 1)
                    found = found.plus(hidden**2 * yardstick.scale)
            return found._replace(settled=settled and even)
        settled, curvature, level = False, curvature.scaled(~fading), level * ~fading
    return found._replace(settled=False)


def _trusted_curvature(point: Point, p: Array, rows: Array | None) -> Curvature:
    """Return the loss's curvature, less any that differences found across a kink."""
    problem, loss = point.problem, point.problem.loss
    curvature = problem.curvature(p, rows)
    if loss.quadratic or loss.provides(Loss.curvature):
        return curvature
    y, data = problem.targets(rows)
    broad = differenced_curvature(
        loss.gradient, p, y, data, whole=loss.couples_rows, stretch=thresholds.KINK_STRETCH
    )
    return curvature.scaled(curvature.level(p) <= thresholds.KINK_FADE * broad.level(p))


def _fading(point: Point, p: Array, change: Array, rows: Array | None, here: Curvature) -> Array:
    """Return the rows whose curvature does not last through a change of the predictions."""
    ahead, level = point.problem.curvature(p + change, rows), here.level(p)
    fading: Array = ahead.level(p) < thresholds.LASTING * level
    if isinstance(here, CoupledCurvature):
        design = point.problem.design
        first, last = (design.mean_dot(change, c.apply(change)) for c in (here, ahead))
        return np.full(len(p), fading.any() or last < thresholds.LASTING * first)
    if p.ndim == 1:
        return fading
    # One class of many can drift apart while the row as a whole keeps its curvature.
    now, then = (row_dot(change, curvature.apply(change)) for curvature in (here, ahead))
    blur = _EXACT_BLUR if point.problem.loss.provides(Loss.curvature) else _DIFFERENCED_BLUR
    measurable = now > blur * level * row_dot(change, change)
    return np.asarray(fading | ((then < thresholds.LASTING * now) & measurable))


def _beyond_rounding(
    newton: NewtonStep,
    curvature: Curvature,
    yardstick: Yardstick,
    free: FreeResidual,
    enough: float,
) -> Residual:
    """Take from a decrement each row's share of it, as far as that row's rounding explains it."""
    value = newton.decrement + newton.unbent
    if value <= enough or not yardstick.within_reach(
        newton.decrement - enough, yardstick.point.force
    ):
        return Residual(value, value)
    change, errors = free.design.apply(newton.step), yardstick.row_errors
    shares, level = row_dot(change, curvature.apply(change)), curvature.level(change)
    beyond = newton.decrement - free.design.mean(np.minimum(shares, level * errors**2))
    # Rounded predictions give every row a slope, which may point where nothing bends.
    unbent = newton.unbent - typical(level * errors) * yardstick.point.size
    return Residual(max(beyond, 0.0) + max(unbent, 0.0), value)


# A loss with kinks


def _kinked(point: Point, yardstick: Yardstick, enough: float, final: bool) -> Residual:
    best = NO_RESIDUAL
    for u, slacks in _near_subgradients(point, yardstick, final):
        best = min(best, _at_kinks(point, yardstick, enough, final, u, slacks))
        if best.unexplained <= enough:
            break
    return best


def _near_subgradients(
    point: Point, yardstick: Yardstick, final: bool
) -> Iterator[tuple[Array, Array]]:
    """Yield slopes for the rows, each with how far the loss at the point lies above its tangent."""
    problem, p = point.problem, point.prediction
    here = problem.losses(p)
    # The size of the slopes is the loss's own, since a rule's dual could be of any size.
    force = yardstick.force
    # A width that suited one huge prediction would round the others away.
    natural = (max(yardstick.usual_size, yardstick.scale / force) or 1.0) / force
    for length in tuning.PROBE_LENGTHS if final else tuning.PROBE_LENGTHS[:1]:
        # One proximal step turns any guess into true subgradients, at nearby predictions.
        width = length * natural
        probe = p + width * point.subgradient
        u = problem.loss.envelope(width).gradient(probe, problem.y, **problem.loss_data)
        near = probe - width * u
        there = problem.losses(near)
        rounding = ROUNDING * np.maximum(np.abs(there) - np.abs(here), 0)
        yield u, here - there - row_dot(u, p - near) + rounding
    if (p.ndim > 1 or p.dtype.kind == "c") and problem.loss.provides(Loss.conjugate):
        # That step turns the slopes of a norm, which unbalances them. The conjugate needs no step.
        u = point.subgradient * (1 - ROUNDING)
        if np.isfinite(conjugates := problem.conjugates(u)).all():
            yield u, here + conjugates - row_dot(u, p) + ROUNDING * np.abs(conjugates)


def _at_kinks(
    point: Point, yardstick: Yardstick, enough: float, final: bool, u: Array, slacks: Array
) -> Residual:
    problem, design = point.problem, point.problem.design
    scale, force, here = yardstick.scale, yardstick.force, problem.losses(point.prediction)
    slack = beyond = design.mean(np.maximum(slacks - ROUNDING * np.abs(here), 0))
    if slack > enough / 2 and yardstick.within_reach(slack - enough, force):
        beyond = yardstick.beyond_floors(slacks)

    point = point.with_estimates(u, point.multipliers)
    found = multipliers(point)
    free = FreeResidual(point, found)
    # This curvature makes a move that changes the loss by its own size cost as much.
    stiffness = (point.subgradient_force or force) ** 2 / scale if scale else 1.0
    damping = 0 if free.design.affords_gram else tuning.ITERATIVE_DAMPING * stiffness
    for rows in (*free.samples(), None):
        curvature = Curvature(np.full(design.n if rows is None else len(rows), stiffness))
        _, decrement, unbent, _ = free.newton(curvature, rows, damping)
        size = unbent + decrement + math.sqrt(decrement * scale)
        residual = _with_penalty(Residual(beyond + size, slack + size), found, yardstick, enough)
        if residual.unexplained <= enough or (decrement < math.inf and not final):
            break
    if residual.unexplained > enough or not (force := point.subgradient_force):
        return residual
    hidden = free.without(cramped_rows(problem, u, force), force) / force * scale
    return residual.plus(max(hidden - size, 0.0))
