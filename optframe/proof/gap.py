"""The duality gap: a proven bound from any guess at the dual point.

For row subgradients u and term subgradients z with `A^H (s u) + sum of D^H z = 0`, the objective
exceeds the optimum by at most the sum of the Fenchel-Young gaps `f(x) + f*(z) - Re inner(x, z)`.
A guess is made to satisfy that equation in three moves: u is corrected along the free directions,
the penalty terms absorb what is left, and everything shrinks into the conjugates' domains.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from optframe.linalg import Design, LeastSquares
from optframe.model.point import Point
from optframe.model.problem import Problem
from optframe.numerics.algebra import Array, dot, per_row, row_dot, row_norm
from optframe.numerics.curvature import Curvature
from optframe.numerics.lazy import lazy
from optframe.numerics.rounding import EPS
from optframe.parts.loss import Loss
from optframe.parts.penalty import Penalty
from optframe.proof.free import Freedom, Subspace
from optframe.proof.multipliers import Multipliers, multipliers
from optframe.proof.tolerance import prediction_rounding

_NO_BOUND = np.inf, 0.0


@dataclass(frozen=True, eq=False)
class _Dual:
    """Subgradients u for some `rows`, or for all. The other rows keep the loss's own gradient.

    Those have a Fenchel-Young gap of zero, so a proof about a few rows costs only a few rows.
    """

    point: Point
    design: Design
    rows: Array | None
    u: Array
    image: Array
    """`A^H (s u)`, over all rows."""

    def of(self, per_row: Array) -> Array:
        return per_row if self.rows is None else per_row[self.rows]

    def moved_to(self, u: Array) -> "_Dual":
        return replace(self, u=u, image=self.image + self.design.weighted_adjoint(u - self.u))

    def in_full(self) -> "_Dual":
        u = self.point.derivative.copy(order="K")
        u[self.rows] = self.u
        return _Dual(self.point, self.point.problem.design, None, u, self.image)


class Certificate:
    """Lower bounds on one problem's optimum."""

    def __init__(self, problem: Problem, freedom: Freedom) -> None:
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
        least = problem.design.mean(problem.conjugates(u))
        least += sum(part.outer.conjugate(part.forward(W)) for part in self._freedom.parts)
        return -np.inf if np.isnan(least) else -least

    def gap(self, point: Point) -> tuple[float, float]:
        """Return a bound on the point's excess, and the part of it that allows for rounding."""
        best = _NO_BOUND
        for guess in self._guesses(point):
            found = self._multipliers(guess)
            subspace = self._free(found.values)
            for dual in self._corrected(guess, subspace, found.imbalance):
                excess = (found.imbalance + dual.image - guess.image)[: len(point.coef)]
                for values in self._absorbed(found.values, excess, subspace):
                    best = min(best, self._fenchel_young(dual, values))
                if best[0] < 1e-3 * abs(point.objective):
                    return best
        return best

    def _multipliers(self, guess: _Dual) -> Multipliers:
        found, loose = multipliers(guess.point, guess.image), self._freedom.loose
        if self._problem.loss.ignores_shift:
            # A feature's pulls then sum to zero, which a one-sided bound can match only with zeros.
            for j in self._freedom.cones:
                found.imbalance[: len(loose)][loose] -= found.values[j][loose]
                found.values[j] = found.values[j] * per_row(~loose, found.values[j])
        return found

    def _guesses(self, point: Point) -> Iterator[_Dual]:
        design = self._problem.design
        if point.dual is not None and point.subgradient is point.derivative:
            differs = point.dual != point.derivative
            rows = np.flatnonzero(differs if differs.ndim == 1 else differs.any(axis=1))
            if 0 < len(rows) <= design.n // 2 and not self._problem.loss.couples_rows:
                own = _Dual(
                    point, design.rows(rows), rows, point.derivative[rows], point.loss_gradient
                )
                u = point.dual[rows]
                inside = np.isfinite(self._problem.conjugates(u, rows))
                yield own.moved_to(np.where(per_row(inside, u), u, own.u))
            elif len(rows):
                yield _Dual(point, design, None, point.dual, design.weighted_adjoint(point.dual))
        yield _Dual(point, design, None, point.subgradient, point.subgradient_image)

    def _free(self, values: list[Array]) -> Subspace:
        freedom = self._freedom
        if freedom.operators:
            assert freedom.null_space is not None
            return freedom.null_space
        free = freedom.loose.copy()
        for j, (down, up) in freedom.cones.items():
            # A one-sided bound holds the features that press on it.
            free &= (down & up) | (values[j] == 0).reshape(len(free), -1).any(axis=1)
        if not np.array_equal(np.flatnonzero(free), self._subspace.features):
            self._subspace = Subspace(self._problem.design, np.flatnonzero(free))
        return self._subspace

    def _corrected(self, dual: _Dual, subspace: Subspace, imbalance: Array) -> Iterator[_Dual]:
        """Yield versions of the dual point that balance in the free directions."""
        excess, force = (
            subspace.coordinates(imbalance),
            dual.point.subgradient_force,
        )
        if not excess.any() or (row_norm(excess) <= 32 * EPS * force * subspace.design.scale).all():
            yield dual
            return
        free = subspace.design if dual.rows is None else subspace.design.rows(dual.rows)
        for metric in self._metrics(dual):
            solve, u, left = _solver(free, excess, metric), dual.u, excess
            for _ in range(3):
                step = solve(left)
                if self._problem.loss.ignores_shift:
                    step -= step.mean(axis=1, keepdims=True)  # a shift adds nothing but rounding
                change = metric.apply(free.apply(step))
                u, left = u - change, left - free.weighted_adjoint(change)
                if (row_norm(left) <= 256 * EPS * force * free.scale).all():
                    yield dual.moved_to(u)
                    break

    def _metrics(self, dual: _Dual) -> Iterator[Curvature]:
        """Yield ways to spread a correction over the rows that tend to keep u in its domain."""
        u = dual.u
        if self._problem.loss.smooth:
            yield self._problem.curvature(dual.of(dual.point.prediction), dual.rows)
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

    def _fenchel_young(self, dual: _Dual, values: list[Array]) -> tuple[float, float]:
        problem, point, u = self._problem, dual.point, dual.u
        terms = [(part.outer, z) for part, z in zip(self._freedom.parts, values, strict=True)]
        factor = _shrinkage(lambda t: sum(outer.conjugate(t * z) for outer, z in terms))
        rows, p = dual.rows, dual.of(point.prediction)
        conjugates = problem.conjugates(u if factor == 1 else factor * u, rows)
        if not np.isfinite(conjugates.sum()):
            outside = np.flatnonzero(~np.isfinite(conjugates))
            stray, places = factor * u[outside], outside if rows is None else rows[outside]
            factor *= _shrinkage(lambda t: problem.conjugates(t * stray, places).sum())
            conjugates = problem.conjugates(factor * u, rows)
        if dual.rows is not None and factor < 1:
            return self._fenchel_young(dual.in_full(), values)
        loss = point.mean_loss if dual.rows is None else dual.design.mean(problem.losses(p, rows))
        summands = [loss, dual.design.mean(conjugates), -factor * dual.design.mean_dot(u, p)]
        summands.append(point.objective - point.mean_loss)
        for part, z in zip(self._freedom.parts, values, strict=True):
            summands += part.outer.conjugate(factor * z), -factor * dot(z, part.forward(point.coef))
        rounding = 2 * EPS * (abs(point.objective) + sum(map(abs, summands)))
        rounding += factor * point.subgradient_force * prediction_rounding(point)
        gap = max(sum(summands), 0.0) + rounding
        return (gap, rounding) if np.isfinite(gap) else _NO_BOUND


def _solver(design: Design, like: Array, metric: Curvature) -> Callable[[Array], Array]:
    if design.d == 0 and metric.isotropic:
        total = design.mean(metric.diagonal) or np.inf  # the intercept's system is one number
        return lambda rhs: rhs / total
    return partial(LeastSquares(design, like, metric).solve, tolerance=1e-14)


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
