"""A majorizer that is not quadratic: the separable Jensen bound on the exponential loss.

A step d changes row i's margin by `sum_j a_ij d_j`. Pick rates `u_j` so that the shares
`|a_ij| / u_j` of each row add up to at most 1. Since exp is convex,

    exp(-sum_j a_ij d_j) <= 1 + sum_j |a_ij| / u_j * (exp(-sign(a_ij) u_j d_j) - 1),

which is a sum of functions of one parameter each. A step therefore needs no linear solve.
"""

from dataclasses import dataclass

import numpy as np

import optframe as of
from optframe import Array

# After so many halvings a step is lost in rounding.
_MOST_HALVINGS = 50
# A bound that rises by this share of the objective has only been rounded.
_ROUNDING = 1e-15


@dataclass(frozen=True)
class Jensen(of.Majorizer):
    """Bound the `exponential` loss one parameter at a time. It works on a dense copy of X."""

    def surrogate(self, problem: of.Problem, point: of.Point) -> of.Surrogate:
        design, p = problem.design, point.prediction
        losses = problem.losses(p)
        if p.ndim != 1 or not np.allclose(losses, np.exp(-problem.y * p.real), rtol=1e-12, atol=0):
            raise ValueError(f"Jensen bounds the exponential loss, not {problem.loss.label}")
        rows = problem.y[:, None] * design.block(np.arange(design.n)).conj()
        slopes = _real(rows.astype(point.theta.dtype))
        # Rates in proportion to the columns' sizes make the bound independent of their units.
        sizes = np.repeat(
            np.where(design.scale > 0, design.scale, 1), slopes.shape[1] // design.size
        )
        rates = sizes * ((np.abs(slopes) / sizes).sum(axis=1).max() or 1)
        mass, shares = design.weights * losses, slopes / rates
        return _Separable(point, rates, mass @ shares.clip(min=0), -mass @ shares.clip(max=0))


@dataclass(frozen=True, eq=False)
class _Separable:
    """`mean loss + sum of falling expm1(-rate d) + rising expm1(rate d)`, plus the penalty."""

    touching: of.Point
    rates: Array
    falling: Array
    rising: Array

    def value(self, point: of.Point) -> float:
        z = self.rates * _real(point.theta - self.touching.theta)
        with np.errstate(over="ignore"):
            fall = self.falling @ np.expm1(np.where(self.falling > 0, -z, 0))
            rise = self.rising @ np.expm1(np.where(self.rising > 0, z, 0))
        return float(
            self.touching.mean_loss + fall + rise + point.problem.penalty_value(point.coef)
        )

    def minimize(self) -> of.Point:
        """Take one proximal Newton step in each parameter, halved until the bound is no higher."""
        start = self.touching
        point = start.on(start.problem.convex_at(start))
        problem, d = point.problem, len(start.coef)
        kinked = problem.kinked_terms
        if len(kinked) > 1 or not all(term.provides(of.Penalty.prox) for term in kinked):
            raise of.MissingCapability("Jensen takes one penalty with kinks, and needs its `prox`")
        bend = (self.rates**2 * (self.falling + self.rising)).reshape(len(start.theta), -1).max(1)
        for term in problem.smooth_terms:
            bend[:d] += term.curvature(start.coef).level(start.coef)
        bend[bend == 0] = 1
        steps = 1 / bend
        for term in kinked:
            steps[:d] = of.split(term).steps(bend[:d])
        for _ in range(_MOST_HALVINGS):
            theta = start.theta - steps * point.gradient
            for term in kinked:
                step = steps[:d] if term.provides(of.Penalty.blocks) else steps[0]
                theta[:d] = problem.prox(term, theta[:d], step)
            new = of.Point(start.problem, theta)
            if self.value(new) <= start.objective + _ROUNDING * abs(start.objective):
                return new
            steps /= 2
        return start


def _real(array: Array) -> Array:
    """Treat each complex entry as two real ones, side by side."""
    return np.ascontiguousarray(array).view(array.real.dtype)
