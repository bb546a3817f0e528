"""The optimality residual: a unit-free measure on the objective's scale, for want of a gap.

It adds the slack of each kink's subgradient to the size of the subgradients' imbalance r. For a
smooth loss that size is the squared Newton decrement `r^H H^-1 r`. A loss with kinks may be flat
for a long way, so there r counts to first order.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from optframe.linalg import Design, LeastSquares
from optframe.model.bisection import with_bisected_prox
from optframe.model.point import Point
from optframe.numerics.algebra import Array, dot, per_row, row_dot, row_norm, spread_rows
from optframe.numerics.curvature import Curvature, SecondDerivative
from optframe.numerics.differences import differenced_curvature
from optframe.numerics.rounding import EPS
from optframe.parts.loss import Loss
from optframe.parts.penalty import Penalty, split
from optframe.proof.multipliers import Multipliers, multipliers


@dataclass(frozen=True)
class Residual:
    """A residual, and whether it also shows that a minimiser is near."""

    value: float
    settled: bool = True


def optimality_residual(point: Point, scale: float, enough: float, final: bool) -> Residual:
    """Measure the residual, as cheaply as shows whether it is below `enough`.

    Unless this is the `final` chance, a sample of the rows may overstate it.
    """
    convex = point.problem.convex_at(point)
    if convex is not point.problem:
        given = point.multipliers or ()
        point = point.on(convex).with_estimates(point.dual, given)
    if any(not term.smooth and not _has_prox(term) for term in convex.terms):
        return Residual(np.inf)
    residual = (_smooth if convex.loss.smooth else _kinked)(point, scale, enough, final)
    if final and residual.value > enough and (sharp := with_bisected_prox(convex)):
        kinked = point.on(sharp).with_estimates(point.dual, point.multipliers)
        residual = replace(
            residual, value=min(residual.value, _kinked(kinked, scale, enough, final).value)
        )
    return residual if residual.value >= 0 else Residual(np.inf, settled=False)


def _has_prox(term: Penalty) -> bool:
    return split(term).outer.provides(Penalty.prox)


class _NewtonStep(NamedTuple):
    step: Array
    decrement: float
    """`r^H H^-1 r`."""
    unbent: float = 0.0
    """What the step leaves in directions without curvature, counted to first order."""
    complete: bool = False
    """Whether H bends well in every direction."""


class _Imbalance:
    """The imbalance on the features that no kink holds in place."""

    def __init__(self, point: Point, found: Multipliers) -> None:
        problem, whole = point.problem, point.problem.design
        self._features = np.flatnonzero(~found.pinned.reshape(whole.d, -1).all(axis=1))
        if not all(term.provides(Penalty.restrict) for term in problem.smooth_terms):
            self._features = np.arange(whole.d)
        self.design: Design = whole.columns(self._features)
        self.size = found.imbalance[whole.parameters(self._features)]
        self._kinks, force = problem.kinked_terms, point.subgradient_force or 1
        self._distance = point.size or point.objective / force
        self._bends: list[SecondDerivative] = [
            (term if self.design is whole else term.restrict(self._features)).curvature(
                point.coef[self._features]
            )
            for term in problem.smooth_terms
        ]

    def samples(self, hope: float = 1) -> list[Array]:
        """Return samples of the rows that are much cheaper than all. They overstate the decrement.

        The last is a twelfth. One of about `hope` times its size comes first, if that is far less.
        """
        n, least = self.design.n, max(20 * self.design.size, 600)
        usual, fewer = max(n // 12, least), max(int(max(hope, 1 / 8) * n / 12), least)
        if 3 * usual >= n or not LeastSquares.is_direct(self.design, self.size, isotropic=False):
            return []
        return [spread_rows(n, count) for count in [fewer] * (fewer < 0.7 * usual) + [usual]]

    def newton(self, curvature: Curvature, rows: Array | None, least: float) -> _NewtonStep:
        """Return the step that would remove the imbalance, under this curvature of some rows."""
        if not self.size.any():
            return _NewtonStep(self.size, 0.0)
        # A sample overstates the decrement several times over, so its last digits do not matter.
        rough = rows is not None and not self._kinks and self.size.ndim == 1 and curvature.isotropic
        system = LeastSquares(
            self.design, self.size, curvature, self._bends, damping=least, rows=rows, rough=rough
        )
        bends = (system.diagonal / self.design.scale**2)[self.design.rough_scale > 0]
        even = bends.min(initial=np.inf) > 1e-9 * bends.max(initial=0)
        complete = bool(system.direct and system.condition < 1e7 and even)
        if rows is not None and not complete:
            return _NewtonStep(self.size, np.inf)
        step = system.solve(-self.size, 1e-6)
        left = 0.0
        if self._kinks or not (system.direct and system.isotropic):
            # A solve that leaves more than there was has only magnified rounding errors.
            left = min(map(self.design.dual_norm, (system.apply(step) + self.size, self.size)))
            rounding = 32 * EPS * self.design.dual_norm(per_row(system.diagonal, step) * step)
            left = max(left - rounding, 0.0)
        return _NewtonStep(step, abs(dot(step, self.size)), float(left * self._distance), complete)


def _smooth(point: Point, scale: float, enough: float, final: bool) -> Residual:
    found = multipliers(point)
    imbalance = _Imbalance(point, found)
    # A point that promises more than is asked can afford a smaller sample.
    hope = 1.5 * point.promise / enough if point.promise and 0 < point.promise < enough else 1
    samples = (
        []
        if point.problem.loss.quadratic or point.problem.loss.couples_rows
        else imbalance.samples(hope)
    )
    for rows in samples:
        residual = _newton_residual(point, imbalance, rows, enough)
        value, last = residual.value + found.slack, rows is samples[-1] and not final
        if residual.settled and (value <= enough or (last and value < np.inf)):
            return Residual(value)
    residual = _newton_residual(point, imbalance, None, enough)
    return Residual(residual.value + found.slack, residual.settled)


def _newton_residual(
    point: Point, imbalance: _Imbalance, rows: Array | None, enough: float
) -> Residual:
    """Return the squared Newton decrement, trusting only curvature that lasts the whole step.

    One row can supply nearly all the curvature in some direction and lose it a short way on: an
    outlier far on the right side of a logistic loss, or a row on an undeclared kink.
    """
    problem = point.problem
    p = point.prediction if rows is None else point.prediction_of(rows)
    y, data = problem.targets(rows)
    curvature = problem.curvature(p, rows)
    if problem.loss.quadratic:
        newton = imbalance.newton(curvature, rows, 0)
        return Residual(newton.decrement + newton.unbent)
    level = curvature.level(p)
    blur = 1e-13 if problem.loss.provides(Loss.curvature) else 1e-4
    if not problem.loss.provides(Loss.curvature):
        broad = differenced_curvature(
            problem.loss.gradient, p, y, data, whole=problem.loss.couples_rows, stretch=16
        ).level(p)
        curvature = curvature.scaled(level <= 4 * broad)
        level = curvature.level(p)
    force = point.force
    reach = max(float(np.abs(p).max()), abs(point.mean_loss) / (force or 1)) or 1.0
    # A row that pulls without bending must count for much, but not its rounding error.
    pulls = row_norm(point.derivative if rows is None else problem.derivative(p, rows))
    least = 1e-15 * (pulls / reach + level)
    settled = True
    for _ in range(4):
        step, decrement, unbent, complete = imbalance.newton(curvature.lifted(least), rows, 0)
        decrement += unbent
        if decrement > enough and settled:
            return Residual(decrement)
        if decrement > enough or not step.any():
            break
        # The sample's step overshoots, which only makes this test stricter.
        moving = imbalance.design if rows is None else imbalance.design.rows(rows)
        change = moving.apply(step)
        ahead = problem.curvature(p + change, rows)
        fading = ahead.level(p) < 0.6 * level
        if p.ndim == 2:
            # One class of many can drift apart while the row as a whole keeps its curvature.
            now, then = (row_dot(change, bend.apply(change)) for bend in (curvature, ahead))
            fading |= (then < 0.6 * now) & (now > blur * level * row_dot(change, change))
        if not fading.any():
            # Rows whose curvature has all but vanished may hide a direction that is still falling.
            return Residual(decrement, settled and (complete or level.min() > 1e-9 * level.max()))
        settled, curvature, level = False, curvature.scaled(~fading), level * ~fading
    return Residual(decrement, settled=False)


def _kinked(point: Point, scale: float, enough: float, final: bool) -> Residual:
    # A short proximal step disturbs a curved kink's multipliers least. A long one is less moved by
    # rounding in the predictions.
    lengths = (1e-3, 1.0) if final else (1e-3,)
    return Residual(min(_at_kinks(point, scale, enough, final, t) for t in lengths))


def _at_kinks(point: Point, scale: float, enough: float, final: bool, length: float) -> float:
    problem, design, p = point.problem, point.problem.design, point.prediction
    u = point.subgradient
    force = point.subgradient_force or np.abs(point.derivative).max() or 1.0
    width = length * (max(design.rms(p), scale / force) or 1.0) / force
    # One proximal step turns any guess into true subgradients, at nearby predictions.
    probe = p + width * u
    u = problem.loss.envelope(width).gradient(probe, problem.y, **problem.loss_data)
    near = probe - width * u
    here, there = problem.losses(p), problem.losses(near)
    slack = here - there - row_dot(u, p - near) - 4 * EPS * (np.abs(here) + np.abs(there))
    found = multipliers(point, design.weighted_adjoint(u))
    total = design.mean(np.maximum(slack, 0)) + found.slack
    imbalance = _Imbalance(point, found)
    # This curvature makes a move that changes the loss by its own size cost as much.
    stiffness = force**2 / scale if scale else 1.0
    for rows in (*imbalance.samples(), None):
        count = design.n if rows is None else len(rows)
        least = 0 if imbalance.design.affords_gram else 1e-12 * stiffness
        _, decrement, unbent, _ = imbalance.newton(
            Curvature(np.full(count, stiffness)), rows, least
        )
        residual = total + unbent + decrement + np.sqrt(decrement * scale)
        if rows is None or residual <= enough or (decrement < np.inf and not final):
            break
    return float(residual)
