"""A problem as blocks on real vectors, and the way back to its points."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

import optframe as of
from optframe import Array
from optframe_plugins.steps.interior_point import tuning
from optframe_plugins.steps.interior_point.blocks import Block
from optframe_plugins.steps.interior_point.dense_system import DenseSystem, SharedSystem
from optframe_plugins.steps.interior_point.pieces import Setting, is_constraint
from optframe_plugins.steps.interior_point.plan import Form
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


@dataclass(frozen=True, eq=False)
class Selection:
    """The rows of a scalar loss that the method sees."""

    rows: Array
    rest: Array
    """The other rows' slopes at the start, and zero in `rows`. They stand as one row: the positive
    part of the tangent of their loss."""


@dataclass(frozen=True, eq=False)
class Summand:
    """A function of arrays shaped as `like`, which `matrix` makes from x, as a sum of blocks."""

    matrix: Any
    like: Array
    blocks: list[Block]
    offset: Array | None = None
    has_operator: bool = False

    def dual(self, length: float) -> Array:
        first, *others = (block.estimate(length) for block in self.blocks)
        return shaped(sum(others, first), self.like)


class Program:
    """The unknown x is the real form of theta; in a sparse system, with b as its last row."""

    @property
    def to_boundary(self) -> float:
        """The share of the way to the boundary that a step may go."""
        return tuning.TO_BOUNDARY

    @property
    def stall(self) -> int:
        """The iterations that are allowed for halving the gap."""
        return tuning.STALL

    def __init__(self, point: of.Point, form: Form, selection: Selection | None = None) -> None:
        self._problem = problem = point.problem
        self._point, self._selection, design = point, selection, problem.design
        self._rows = None if selection is None else selection.rows
        self._weights = design.weights if selection is None else design.weights[selection.rows]
        self._form, self._sparse = form, form is Form.SPARSE
        theta = point.theta.copy()
        if self._sparse and design.intercept:
            theta[-1] -= design.centre @ point.coef
        self.start = flat(theta)
        p = point.prediction if self._rows is None else point.prediction[self._rows]
        self.objective = self.objective_at(self.start, flat(p)) or 1.0

        self._parts = [of.split(term) for term in problem.terms]
        insides = [part.forward(point.coef) for part in self._parts]
        pieces = [
            part.outer.conic(v) if part.outer.provides(of.Penalty.conic) else ()
            for part, v in zip(self._parts, insides, strict=True)
        ]
        self.caution = self._caution(pieces)
        """The first gap, as a multiple of the objective."""
        self.first_gap = self.objective * self.caution
        self._spread = abs(point.mean_loss) / (point.force or 1) or 1.0
        self._loss = self._loss_summand(p)
        self._terms = list(map(self._term, self._parts, insides, pieces))
        self._rest = None if selection is None else self._tangent(selection.rest, p)
        self.warm = self._rest is not None
        """Whether the start is better than a least-squares fit would be."""

        summands = [self._loss, *self._terms, *filter(None, [self._rest])]
        summands += self._extra_summands()
        self.blocks = [block for summand in summands for block in summand.blocks]
        self._owners = [summand for summand in summands for _ in summand.blocks]
        self.system = self._system()

    # From the problem

    def _caution(self, pieces: list[of.Conic]) -> float:
        constrained = any(is_constraint(piece) for conic in pieces for piece in conic)
        return tuning.CAUTION if constrained else 1

    def _loss_summand(self, p: Array) -> Summand:
        problem, design = self._problem, self._problem.design
        rows, weights = self._rows, self._weights
        if self._sparse:
            ones = sparse.csr_array(np.ones((design.n, int(design.intercept))))
            matrix = sparse.hstack([design.matrix.as_sparse(), ones], format="csr")
        else:
            matrix = design.block(slice(None) if rows is None else rows)
        if problem.loss.provides(of.Loss.conic):
            weight = 1.0 if problem.loss.couples_rows else weights[0] if design.uniform else weights
            y, data = problem.targets(rows)
            setting = Setting(p, weight, self._spread, self.first_gap)
            blocks = list(setting.blocks(problem.loss.conic(y, **data)))
        else:
            smooth = Smooth(
                p,
                problem.loss.quadratic,
                lambda p: design.mean(problem.losses(p)),
                lambda p: of.per_row(weights, p) * problem.derivative(p),
                lambda p: problem.curvature(p).scaled(weights),
            )
            blocks = [smooth]
        offset = problem.offset
        if offset is not None:
            offset = filled(offset if rows is None else offset[rows], p)
        return Summand(real_matrix(matrix, self._point.theta, p), p, blocks, offset)

    def _term(self, part: Any, v: Array, pieces: of.Conic) -> Summand:
        outer, D, design = part.outer, part.operator, self._problem.design
        if self._sparse:
            matrix = sparse.eye_array(design.d, design.size, format="csr")
            matrix = matrix if D is None else D.as_sparse() @ matrix
        else:
            matrix = part.forward(np.eye(design.d, design.size))
        if pieces:
            squares = design.scale[: design.d] ** -2.0
            squares = squares if D is None else D.row_squares(squares)
            sizes = self._spread * np.sqrt(squares + (squares == 0))
            blocks = list(Setting(v, 1.0, sizes, self.first_gap).blocks(pieces))
        else:
            blocks = [Smooth(v, outer.quadratic, outer.value, outer.gradient, outer.curvature)]
        return Summand(real_matrix(matrix, self._point.theta, v), v, blocks, None, D is not None)

    def _tangent(self, slopes: Array, p: Array) -> Summand:
        gradient = self._problem.design.weighted_adjoint(slopes)
        selected = self._weights @ self._problem.losses(p, self._rows)
        loss = np.array([self._point.mean_loss - selected])
        blocks = Setting(loss, 1.0, self._spread, self.first_gap).blocks((of.Ramp(),))
        return Summand(gradient[None], loss, list(blocks), loss - gradient @ self.start)

    def _extra_summands(self) -> list[Summand]:
        """Return any that change the way to the optimum, but not the optimum."""
        return []

    def _system(self) -> System:
        design, theta = self._problem.design, self._point.theta
        matrices = [owner.matrix for owner in self._owners]
        outputs = theta.size // len(theta)
        if self._sparse:
            design.workspace.needs_factor = True  # so the driver seeks the least norm
            return SparseSystem(matrices, outputs, [owner.has_operator for owner in self._owners])
        # Without a penalty the rank is decided to the precision that X is stored in.
        noise = design.rank.noise(np.float64 if self._terms else design.matrix.dtype)
        noise = repeated(noise, theta)[: matrices[0].shape[1]]
        return self._dense_system()(matrices, outputs, noise)

    def _dense_system(self) -> type[DenseSystem]:
        return SharedSystem if self._form is Form.SHARED else DenseSystem

    # And back

    def images(self, x: Array) -> list[Array]:
        """Return each block's v."""
        pairs = zip(self.system.images(x), self._owners, strict=True)
        return [v if owner.offset is None else v + owner.offset for v, owner in pairs]

    def objective_at(self, x: Array, predictions: Array) -> float:
        """Return the size of the selected rows' objective, less any constraint that x breaks."""
        problem, W = self._problem, shaped(x, self._point.theta)[: self._problem.design.d]
        like = self._point.prediction if self._rows is None else predictions
        loss = self._weights @ problem.losses(shaped(predictions, like), self._rows)
        values = (term.value(W) for term in problem.terms)
        return abs(float(loss)) + sum(map(abs, filter(math.isfinite, values)))

    def proposal(self, x: Array, length: float, gap: float) -> of.Point:
        """Return the point at x with its exact zeros, and the duals at this length of the step."""
        design, theta = self._problem.design, shaped(x, self._point.theta).copy()
        if self._sparse and design.intercept:
            theta[-1] += design.centre @ theta[:-1]
        point = self._settled(theta, tuning.VANISHING[0])
        settles = any(not (part.operator or part.outer.smooth) for part in self._parts)
        if settles and gap <= tuning.LAST_GAP * abs(point.objective):
            # A coefficient that is still falling need not be on its way to zero.
            points = [point, *(self._settled(theta, share) for share in tuning.VANISHING[1:])]
            lowest = min(each.objective for each in points)
            limit = lowest + tuning.LAST_GAP * abs(lowest)
            point = next((each for each in points if each.objective <= limit), point)
        pairs = zip(self._parts, self._terms, strict=True)
        multipliers = tuple(term.dual(length) for part, term in pairs if not part.outer.smooth)
        return point.with_estimates(self._dual(length), multipliers, min(gap, abs(point.objective)))

    def safer(self, proposal: of.Point, x: Array, gap: float) -> of.Point:
        """Return a proposal, or in its stead the iterate x, whose gap is given."""
        return proposal

    def _settled(self, theta: Array, share: float) -> of.Point:
        W = theta[: self._problem.design.d]
        for term in self._terms:
            for block in () if term.has_operator else term.blocks:
                W = shaped(block.settle(flat(W), share), W)
        return self._problem.feasible(of.Point(self._problem, theta).with_coef(W))

    def _dual(self, length: float) -> Array:
        weighted = self._loss.dual(length)
        dual: Array = weighted / of.per_row(self._weights, weighted)
        if self._selection is None or self._rest is None:
            return dual
        whole: Array = self._selection.rest * self._rest.dual(length)
        whole[self._rows] = dual
        return whole
