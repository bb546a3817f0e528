"""Batch proofs for a multiple of the squared error on tall data, with no pass over the rows.

Such a loss is known everywhere from its value and gradient at the empty model and from the Gram
matrix, which the core forms itself. With curvature c, shrinking the dual point u by the factor t
leaves the rows a Fenchel-Young gap of `(1 - t)^2 mean |u|^2 / 2c`.
"""

import numpy as np

from optframe.model.course import Proposal
from optframe.model.point import Point
from optframe.model.problem import Problem
from optframe.model.separable import Separable
from optframe.numerics.algebra import Array, is_constant
from optframe.numerics.rounding import SUM_ROUNDING
from optframe.parts.loss import Loss
from optframe.proof.batch import BatchProver, Proofs
from optframe.proof.tolerance import Yardstick

# A closer fit's loss is a small difference of large terms, and is better taken from the rows.
_MOST_BLUR = 1e-9


class GramProver(BatchProver):
    """`prove_at_once` is tried first, and `prove` remains for what rounding keeps from it."""

    def __init__(self, problem: Problem, penalty: Separable, bend: float, gram: Array) -> None:
        super().__init__(problem, penalty)
        self._bend, self._hessian = bend, bend * gram
        design, theta = problem.design, problem.zeros()
        theta[design.d :] = -(design.weights @ problem.point().derivative) / bend
        self._empty = Point(problem, theta)
        self._yardstick = Yardstick(self._empty)
        self._slope = self._empty.loss_gradient.T.reshape(-1, design.size).copy()

    @staticmethod
    def bend_of(problem: Problem, penalty: Separable) -> float | None:
        """Return the loss's constant curvature, or None if the problem is not of this kind."""
        loss, resists = problem.loss, (penalty.norms > 0) | (penalty.ridge > 0)
        exact = problem.dtype == problem.zeros().dtype and problem.design.at_mean
        if not (loss.quadratic and loss.provides(Loss.conjugate) and resists.all() and exact):
            return None
        curvature = problem.curvature(problem.point().prediction)
        if not (curvature.isotropic and is_constant(curvature.diagonal)):
            return None
        return float(curvature.diagonal[0]) or None

    @np.errstate(all="ignore")
    def prove_at_once(self, proposal: Proposal, strengths: Array) -> Proofs:
        """Return proofs for any number of fits. The error is infinite where rounding is large."""
        d, empty, bend = self._problem.design.d, self._empty, self._bend
        moves = np.zeros((len(strengths), *self._slope.shape), self._slope.dtype)
        moves[..., self._problem.design.parameters(proposal.features)] = proposal.thetas
        moves[..., d:] -= empty.theta.T.reshape(self._slope.shape)[:, d:]
        W = moves[..., :d]
        bent = (W.reshape(-1, d) @ self._hessian.T).reshape(W.shape)
        gradients = self._slope + np.concatenate([bent, bend * moves[..., d:]], axis=2)
        rises = _inner(moves, gradients + self._slope) / 2
        mean_losses, penalties = empty.mean_loss + rises, self._penalty.values(W)
        objectives = mean_losses + strengths * penalties

        summands = (np.abs(moves) @ self._heights).sum(axis=1)
        noise = SUM_ROUNDING * (empty.force + bend * summands)
        slopes = gradients[..., :d] / strengths[:, None, None]
        pulls = self._penalty.pulls(slopes)
        shrink, conjugates = self._penalty_conjugates(slopes, pulls, strengths, noise)
        of_rows = (1 - shrink) ** 2 * np.abs(empty.force**2 / (2 * bend) + rises)
        of_penalty = strengths * (penalties + shrink * _inner(W, slopes)) + conjugates
        # The columns are centred, so the intercept's excess is a square of its own.
        of_intercept = _inner(gradients[..., d:], gradients[..., d:]) / (2 * bend)
        blur = noise * (summands + self._yardstick.size) + SUM_ROUNDING * abs(empty.mean_loss)
        errors = of_rows + np.abs(of_penalty) + of_intercept + blur
        errors[~(blur <= _MOST_BLUR * np.abs(objectives))] = np.inf
        # However outliers are capped, the scale is at least the penalty.
        least = np.where(penalties > 0, strengths * penalties, self._yardstick.scale)
        return Proofs(mean_losses, penalties, errors, np.minimum(least, np.abs(objectives)), pulls)


def _inner(a: Array, b: Array) -> Array:
    products: Array = np.einsum("bkj,bkj->b", a, b.conj()).real
    return products
