"""The duality gap: a proven bound from any guess at the dual point.

For row subgradients u and term subgradients z with `A^H (s u) + sum of D^H z = 0`, the objective
exceeds the optimum by at most the sum of the Fenchel-Young gaps `f(x) + f*(z) - Re inner(x, z)`.
A guess is made to satisfy that equation in three moves: u is corrected along the free directions,
the penalty terms absorb what is left, and everything shrinks into the conjugates' domains.
"""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from optframe._algebra import EPS, Array, dot, per_row, row_dot, row_norm
from optframe._curvature import Curvature
from optframe._lazy import lazy
from optframe._loss import Loss
from optframe._part import returned
from optframe._penalty import Penalty
from optframe._point import Point
from optframe.linalg import LeastSquares
from optframe.proof._free import Freedom, Subspace
from optframe.proof._multipliers import multipliers
from optframe.proof._tolerance import prediction_rounding

if TYPE_CHECKING:
    from optframe._problem import Problem

_NO_BOUND = np.inf, 0.0


class Certificate:
    """Lower bounds on one problem's optimum."""

    def __init__(self, problem: "Problem", freedom: Freedom) -> None:
        self._problem, self._freedom = problem, freedom
        self._subspace = Subspace(problem.design, np.arange(0))
        self._conjugates = problem.loss.provides(Loss.conjugate) and all(
            part.outer.provides(Penalty.conjugate) for part in freedom.parts
        )

    @lazy
    def available(self) -> bool:
        """Whether the problem is convex, has its conjugates and a penalty that allows a bound."""
        problem, freedom = self._problem, self._freedom
        if not (problem.convex and problem.terms and self._conjugates):
            return False
        return not freedom.operators or freedom.null_space is not None

    @lazy
    def baseline(self) -> float:
        """The bound from the zero dual point: the least that the loss and penalty can each be."""
        problem = self._problem
        if not self._conjugates:
            return -np.inf
        W, u = problem.zeros()[: problem.design.d], np.zeros(problem.y.shape, problem.zeros().dtype)
        least = problem.design.mean(self._conjugate(u, problem.y))
        least += sum(part.outer.conjugate(part.forward(W)) for part in self._freedom.parts)
        return -np.inf if np.isnan(least) else -least

    def _conjugate(self, u: Array, y: Array) -> Array:
        loss = self._problem.loss
        return returned(loss, "conjugate", loss.conjugate(u, y), u.shape[:1], np.float64)

    def gap(self, point: Point) -> tuple[float, float]:
        """Return a bound on the point's excess, and the part of it that allows for rounding."""
        guess = multipliers(point)
        subspace = self._free(guess.values)
        if subspace is None:
            return _NO_BOUND
        best = _NO_BOUND
        for u, imbalance in self._corrected(point, subspace, guess.imbalance):
            for values in self._absorbed(guess.values, imbalance[: len(point.coef)], subspace):
                best = min(best, self._fenchel_young(point, u, values))
            if best[0] < 1e-3 * abs(point.objective):
                break
        return best

    def _free(self, values: list[Array]) -> Subspace | None:
        freedom = self._freedom
        if freedom.operators:
            return freedom.null_space
        free = freedom.loose.copy()
        for j, (down, up) in freedom.cones.items():
            # A one-sided bound holds the features that press on it.
            free &= (down & up) | (values[j] == 0).reshape(len(free), -1).any(axis=1)
        if not np.array_equal(np.flatnonzero(free), self._subspace.features):
            self._subspace = Subspace(self._problem.design, np.flatnonzero(free))
        return self._subspace

    def _corrected(
        self, point: Point, subspace: Subspace, imbalance: Array
    ) -> Iterator[tuple[Array, Array]]:
        """Yield versions of u, with their imbalance, that balance in the free directions."""
        design, u = self._problem.design, point.subgradient
        excess = subspace.coordinates(imbalance)
        if not excess.any():
            yield u, imbalance
            return
        free = subspace.design
        rounding = EPS * np.sqrt(design.mean(row_dot(u, u))) * free.scale
        if (row_norm(excess) <= 4 * rounding).all():
            yield u, imbalance
            return
        for metric in self._metrics(point):
            system, corrected, left = LeastSquares(free, excess, metric), u, excess
            for _ in range(3):
                change = metric.apply(free.apply(system.solve(left, 1e-14)))
                corrected, left = corrected - change, left - free.weighted_adjoint(change)
                if (row_norm(left) <= 256 * rounding).all():
                    yield corrected, imbalance + design.weighted_adjoint(corrected - u)
                    break

    def _metrics(self, point: Point) -> Iterator[Curvature]:
        """Yield ways to spread a correction over the rows that tend to keep u in its domain."""
        u = point.subgradient
        if self._problem.loss.smooth:
            yield self._problem.curvature(point.prediction)
        yield Curvature(row_dot(u, u))
        if u.ndim == 2 or u.dtype.kind == "c":
            yield Curvature(np.zeros(len(u)), ((np.ones(len(u)), u),))

    def _absorbed(
        self, values: list[Array], excess: Array, subspace: Subspace
    ) -> Iterator[list[Array]]:
        """Yield multipliers that cancel `excess`, with each term in turn taking it first."""
        freedom, plain = self._freedom, list(self._freedom.cones)
        for first in range(max(len(plain), 1)):
            absorbed, left = list(values), np.ones(len(excess), bool)
            left[subspace.features] = False
            for resists in (np.logical_or, np.logical_and):  # both ways, and then one way
                for j in plain[first:] + plain[:first]:
                    claim = left & ~resists(*freedom.cones[j])
                    absorbed[j] = absorbed[j] - excess * per_row(claim, excess)
                    left &= ~claim
            if freedom.operators:
                freedom.absorb(absorbed, excess)
            yield absorbed

    def _fenchel_young(self, point: Point, u: Array, values: list[Array]) -> tuple[float, float]:
        problem, design = self._problem, self._problem.design
        terms = [(part.outer, z) for part, z in zip(self._freedom.parts, values, strict=True)]
        factor = _shrinkage(lambda t: sum(outer.conjugate(t * z) for outer, z in terms))
        conjugates = self._conjugate(factor * u, problem.y)
        if (outside := ~np.isfinite(conjugates)).any():
            stray, y = factor * u[outside], problem.y[outside]
            factor *= _shrinkage(lambda t: self._conjugate(t * stray, y).sum())
            conjugates = self._conjugate(factor * u, problem.y)
        summands = [point.objective, design.mean(conjugates)]
        summands.append(-factor * design.mean(row_dot(u, point.prediction)))
        for part, z in zip(self._freedom.parts, values, strict=True):
            summands += part.outer.conjugate(factor * z), -factor * dot(z, part.forward(point.coef))
        rounding = 2 * EPS * sum(map(abs, summands))
        rounding += factor * design.mean(row_norm(u) * prediction_rounding(point))
        gap = max(sum(summands), 0.0) + rounding
        return (gap, rounding) if np.isfinite(gap) else _NO_BOUND


def _shrinkage(conjugate: Callable[[float], float]) -> float:
    """Return the factor of the form `1 - 2^-e` that is nearest 1 and keeps `conjugate` finite."""
    if np.isfinite(conjugate(1.0)):
        return 1.0
    inside, outside = 0, 53
    while outside - inside > 1:
        middle = (inside + outside) // 2
        finite = np.isfinite(conjugate(1 - 2.0**-middle))
        inside, outside = (middle, outside) if finite else (inside, middle)
    return 1 - 2.0**-inside
