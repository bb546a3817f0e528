"""The last resort, for rows whose stiffness differs by more digits than a float has."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from scipy import linalg

import optframe as of
from optframe import Array
from optframe_plugins.steps.interior_point import tuning
from optframe_plugins.steps.interior_point.blocks import Block
from optframe_plugins.steps.interior_point.dense_factor import Weighted, whitening
from optframe_plugins.steps.interior_point.dense_system import DenseSystem
from optframe_plugins.steps.interior_point.program import Program, Summand
from optframe_plugins.steps.interior_point.real_form import shaped
from optframe_plugins.steps.interior_point.smooth import Smooth


class GradedProgram(Program):
    """A program that starts further out, takes shorter steps and solves them by `GradedSystem`."""

    @property
    def to_boundary(self) -> float:
        return tuning.GRADED_TO_BOUNDARY

    @property
    def stall(self) -> int:
        return tuning.GRADED_STALL

    def _dense_system(self) -> type[DenseSystem]:
        return GradedSystem

    def _caution(self, pieces: list[of.Conic]) -> float:
        # The last slacks may range as widely as X, and steps are short from ones that start small.
        columns = (c[c > 0] for c in np.abs(self._problem.design.block(slice(None))).T)
        widest = max((c.max() / np.quantile(c, 0.25) for c in columns if len(c)), default=1)
        return super()._caution(pieces) * float(min(widest, tuning.WIDEST_RANGE))

    def _extra_summands(self) -> list[Summand]:
        """Hold the outputs' common shift by a spring, wherever no part resists it."""
        design = self._problem.design
        if not self._problem.loss.ignores_shift:
            return []
        resisted = [np.zeros((1, design.size))]
        for part, term in zip(self._parts, self._terms, strict=True):
            resisted.append(term.matrix[~np.logical_and(*part.outer.recession(len(term.matrix)))])
        if not len(free := linalg.null_space(np.vstack(resisted)).T):
            return []
        free *= np.abs(free * design.scale).max(axis=1, keepdims=True)
        v = free @ self._point.theta
        bend = of.Curvature(np.zeros(len(v)), ((np.ones(len(v)), np.ones_like(v)),))
        spring = Smooth(v, True, lambda v: of.dot(v, bend.apply(v)) / 2, bend.apply, lambda _: bend)
        return [Summand(free, v, [spring])]

    def safer(self, proposal: of.Point, x: Array, gap: float) -> of.Point:
        # On the kinks, the rounding of the predictions can outweigh a tiny objective.
        inside = self._problem.feasible(of.Point(self._problem, shaped(x, self._point.theta)))
        if inside.objective < proposal.objective - tuning.LAST_GAP * abs(proposal.objective):
            return inside.with_estimates(proposal.dual, proposal.multipliers, gap)
        return proposal

    def _settled(self, theta: Array, share: float) -> of.Point:
        """Also make the vanishing entries of each `D @ W` zero, by the least change of a real W."""
        W = theta[: self._problem.design.d].copy()
        for term in self._terms if W.ndim == 1 and W.dtype.kind == "f" else ():
            if term.has_operator:
                D = term.matrix[:, : len(W)]
                v = D @ W
                settled = reduce(lambda v, block: block.settle(v, share), term.blocks, v)
                rows = (settled != v) | (v == 0)
                W += np.linalg.lstsq(D[rows], (settled - v)[rows])[0]
        return super()._settled(np.concatenate([W, theta[len(W) :]]), share)


class GradedSystem(DenseSystem):
    """Householder's QR with sorted rows and pivoted columns, which keeps every row's own digits.

    See Cox and Higham, "Stability of Householder QR factorization for weighted least squares
    problems" (1998). No basis mixes the columns; those that depend on others are held still.
    """

    def factorise(self, blocks: Sequence[Block]) -> None:
        if not self._columns:
            felt = [M[w > 0] for M, w in zip(self._matrices, self._levels(blocks), strict=True)]
            self._basis = _independent_columns(np.vstack(felt), self._noise)
            self._columns = [self._basis @ matrix.T for matrix in self._matrices]
            self._refinements = 1
        pairs = zip(self._columns, blocks, strict=True)
        self._shares = [Weighted(columns, block.stiffness) for columns, block in pairs]
        stack = np.vstack([share.root() for share in self._shares])
        self._units = units = 1 / _typical_sizes(stack)
        stack = np.vstack([stack * units, tuning.GRADED_DAMPING**0.5 * np.eye(len(units))])
        if not np.isfinite(stack).all():
            raise np.linalg.LinAlgError("the stiffness is not finite")
        stack = stack[np.argsort(-np.abs(stack).max(axis=1))]
        upper, self._order = linalg.qr(stack, mode="r", pivoting=True)
        self._upper = upper[: len(units)]

    def _inverse(self, rhs: Array) -> Array:
        solved = np.empty_like(rhs)
        solved[self._order] = super()._inverse((rhs * self._units)[self._order])
        return np.asarray(solved * self._units)


def _typical_sizes(stack: Array) -> Array:
    return np.array([of.typical(column) or 1.0 for column in np.abs(stack).T])


def _independent_columns(stack: Array, noise: Array) -> Array:
    """Return rows of the identity that pick such columns, judged with all rows of one size."""
    stack = stack / _typical_sizes(stack)
    stack *= of.ratio(1, np.abs(stack).max(axis=1))[:, None]
    basis = whitening(stack, noise) * np.linalg.norm(stack, axis=0)
    chosen = linalg.qr(np.linalg.qr(basis.T)[0].T, mode="r", pivoting=True)[1][: len(basis)]
    return np.asarray(np.eye(stack.shape[1])[np.sort(chosen)])
