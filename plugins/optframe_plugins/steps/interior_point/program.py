"""A problem as blocks on real vectors, and the way back to its points."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

import optframe as of
from optframe import Array
from optframe_plugins.steps.interior_point import tuning
from optframe_plugins.steps.interior_point.blocks import Block
from optframe_plugins.steps.interior_point.cones import Cones, SharedCones
from optframe_plugins.steps.interior_point.dense_system import DenseSystem
from optframe_plugins.steps.interior_point.ramps import Ramps
from optframe_plugins.steps.interior_point.real_form import (
    filled,
    flat,
    real_matrix,
    repeated,
    shaped,
)
from optframe_plugins.steps.interior_point.smooth import Smooth
from optframe_plugins.steps.interior_point.sparse_system import SparseSystem
from optframe_plugins.steps.interior_point.system import System


def is_described(problem: of.Problem) -> bool:
    """Say whether each part is `conic`, or smooth with a curvature that acts row by row."""
    loss, W = problem.loss, problem.zeros()[: problem.design.d]
    conic = loss.provides(of.Loss.conic)
    if not (problem.convex and (conic or (loss.smooth and not loss.couples_rows))):
        return False
    for part in map(of.split, problem.terms):
        if part.outer.provides(of.Penalty.conic):
            conic = True
        elif not (
            part.outer.smooth and type(part.outer.curvature(part.forward(W))) is of.Curvature
        ):
            return False
    return conic


def is_sparse(problem: of.Problem) -> bool:
    """Say whether the Newton systems are to be sparse."""
    operators = (of.split(term).operator for term in problem.terms)
    matrices = problem.design.matrix, *filter(None, operators)
    return problem.zeros().size > tuning.DENSE_UNKNOWNS and all(M.is_sparse for M in matrices)


def finite_objective(point: of.Point) -> float:
    """Return the size of the objective, leaving out any constraint that the point breaks."""
    values = (term.value(point.coef) for term in point.problem.terms)
    return abs(point.mean_loss) + sum(map(abs, filter(math.isfinite, values)))


@dataclass(frozen=True, eq=False)
class _Summand:
    """The loss or a penalty term: the blocks of a function of arrays shaped as `like`."""

    like: Array
    blocks: list[Block]

    def dual(self, length: float) -> Array:
        return shaped(np.sum([block.estimate(length) for block in self.blocks], axis=0), self.like)


class Program:
    """The unknown x is the real form of theta; in a sparse system, with b as its last row."""

    def __init__(self, point: of.Point) -> None:
        self.problem = problem = point.problem
        self._theta, design = point.theta, problem.design
        self._sparse, self._parts = is_sparse(problem), [of.split(t) for t in problem.terms]
        self.objective, self.constrained = finite_objective(point) or 1.0, False
        self._spread = abs(point.mean_loss) / (point.force or 1) or 1.0
        self._loss = _Summand(point.prediction, list(self._loss_blocks(point.prediction)))
        self._terms = []
        for part in self._parts:
            inside = part.forward(point.coef)
            self._terms.append(_Summand(inside, list(self._term_blocks(part, inside))))
        summands = [self._loss, *self._terms]
        self.blocks = [block for summand in summands for block in summand.blocks]
        self.system = self._system(summands)
        self._offset = None if problem.offset is None else filled(problem.offset, point.prediction)
        theta = point.theta.copy()
        if self._sparse and design.intercept:
            theta[-1] -= design.centre @ point.coef
        self.start = flat(theta)

    # From the problem

    def _system(self, summands: list[_Summand]) -> System:
        design, theta = self.problem.design, self._theta
        operators = [part.operator for part in self._parts]
        if self._sparse:
            ones = np.ones((design.n, int(design.intercept)))
            coef = sparse.eye_array(design.d, design.size, format="csr")
            matrices = [
                sparse.hstack([design.matrix.as_sparse(), sparse.csr_array(ones)], format="csr")
            ]
            matrices += [coef if D is None else D.as_sparse() @ coef for D in operators]
        else:
            coef = np.eye(design.d, design.size)
            matrices = [design.block(np.arange(design.n))]
            matrices += [coef if D is None else D.apply(coef) for D in operators]
        real, kept = [], []
        for matrix, summand, D in zip(matrices, summands, [None, *operators], strict=True):
            real += [real_matrix(matrix, theta, summand.like)] * len(summand.blocks)
            kept += [D is not None] * len(summand.blocks)
        outputs = theta.size // len(theta)
        if self._sparse:
            return SparseSystem(real, outputs, kept)
        noise = design.rank.noise(np.float64)
        return DenseSystem(real, outputs, np.tile(noise, real[0].shape[1] // len(noise)))

    def _loss_blocks(self, p: Array) -> Iterator[Block]:
        problem, weights = self.problem, self.problem.design.weights
        if not problem.loss.provides(of.Loss.conic):
            yield Smooth(
                p,
                problem.loss.quadratic,
                lambda p: problem.design.mean(problem.losses(p)),
                lambda p: of.per_row(weights, p) * problem.derivative(p),
                lambda p: problem.curvature(p).scaled(weights),
            )
            return
        weights = weights[0] if problem.design.uniform else weights
        for piece in problem.loss.conic(problem.y, **problem.loss_data):
            yield from self._blocks(
                piece, p, 1.0 if problem.loss.couples_rows else weights, self._spread
            )

    def _term_blocks(self, part: Any, inside: Array) -> Iterator[Block]:
        outer, design = part.outer, self.problem.design
        if not outer.provides(of.Penalty.conic):
            yield Smooth(inside, outer.quadratic, outer.value, outer.gradient, outer.curvature)
            return
        squares = design.scale[: design.d] ** -2.0
        squares = squares if part.operator is None else part.operator.row_squares(squares)
        sizes = self._spread * np.sqrt(squares + (squares == 0))
        for piece in outer.conic(inside):
            if np.isfinite(piece.centre).any():
                yield from self._blocks(piece, inside, 1.0, sizes)

    def _blocks(self, piece: Any, v: Array, weights: Any, sizes: Any) -> Iterator[Block]:
        """Yield the blocks of a piece, times `weights`. `sizes` are plausible changes in v."""
        if isinstance(piece, of.Ramp):
            yield self._ramps(piece, v, weights, sizes)
            return
        centre = filled(piece.centre, v)
        if isinstance(piece, of.Peak):
            yield SharedCones(
                centre, repeated(np.arange(len(v)), v), piece.slope + np.zeros(len(v))
            )
            return
        groups = piece.entry_groups(v)
        count = int(groups.max()) + 1
        slope, radius, softness = np.zeros((3, count))
        slope[:], radius[:], softness[:] = piece.slope, piece.radius, piece.softness
        if count == len(centre):
            # The cone of one real number is a ramp, or with a radius one on each side.
            slope, radius, softness = slope[groups], radius[groups], softness[groups]
            centre = shaped(centre, v)
            sides = [(centre + radius, 0, slope), (centre - radius, -slope, 0)]
            for side in sides if radius.any() else [(centre, -slope, slope)]:
                yield self._ramps(of.Ramp(*side, softness), v, weights, sizes)
            return
        groups, natural = repeated(groups, v), None
        if np.isinf(slope).any():
            reach = np.sqrt(np.bincount(groups, repeated(sizes, v) ** 2 + (flat(v) - centre) ** 2))
            natural = self._constrain() / count / (reach + radius)
        yield Cones(
            centre,
            groups,
            slope * weights,
            radius,
            softness / weights,
            natural,
            weights / np.mean(weights),
        )

    def _ramps(self, ramp: of.Ramp, v: Array, weights: Any, sizes: Any) -> Ramps:
        centre, shares = filled(ramp.centre, v), 1.0
        if np.ndim(weights):
            weights = repeated(weights, v)
            shares = weights / weights.mean()
        bounds = np.array([filled(ramp.low, v), filled(ramp.high, v)]) * weights
        if (absent := np.isinf(centre)).any():
            centre, bounds = np.where(absent, 0, centre), np.where(absent, 0, bounds)
        softness = repeated(ramp.softness, v) / weights if np.any(ramp.softness) else None
        natural = None
        if np.isinf(bounds).any():
            natural = (
                self._constrain() / len(centre) / (repeated(sizes, v) + np.abs(flat(v) - centre))
            )
        return Ramps(centre, bounds, softness, natural, shares)

    def _constrain(self) -> float:
        """Note that there is a constraint, and return `first_gap`."""
        self.constrained = True
        return self.first_gap

    @property
    def first_gap(self) -> float:
        """The sum of the complementarity products at the start."""
        return self.objective * (tuning.CAUTION if self.constrained else 1)

    # And back

    def images(self, x: Array) -> list[Array]:
        """Return each block's v."""
        images = self.system.images(x)
        if self._offset is not None:
            for image in images[: len(self._loss.blocks)]:
                image += self._offset
        return images

    def point(self, x: Array) -> of.Point:
        """Return the point at x."""
        theta, design = shaped(x, self._theta).copy(), self.problem.design
        if self._sparse and design.intercept:
            theta[-1] += design.centre @ theta[:-1]
        return of.Point(self.problem, theta)

    def proposal(self, x: Array, length: float, gap: float) -> of.Point:
        """Return the point at x with its exact zeros, and the duals at this length of the step."""
        point, multipliers = self.point(x), []
        W = flat(point.coef)
        for part, term in zip(self._parts, self._terms, strict=True):
            if not part.outer.smooth:
                multipliers.append(term.dual(length))
            for block in term.blocks if part.operator is None else ():
                W = block.settle(W)
        point = self.problem.feasible(point.with_coef(shaped(W, point.coef)))
        dual = self._loss.dual(length)
        dual = dual / of.per_row(self.problem.design.weights, dual)
        return point.with_estimates(dual, tuple(multipliers), min(gap, abs(point.objective)))
