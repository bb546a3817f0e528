"""Duality gaps for many fits of a path at once, from two matrix products.

For any u that is balanced along the unpenalised directions, weak duality bounds the optimum below
by `mean(u * offset - f*(u)) - h*(-A^H u)`, for the loss f and the penalty h. Here u is the loss's
gradient at a fit, or a rule's guess. It is balanced, and then shrunk until `h*` is finite. All is
computed from X, y and the proposal. Stacks are shaped (fits, outputs, rows or features).
"""

from typing import NamedTuple

import numpy as np

from optframe.model.course import Proposal
from optframe.model.problem import Problem
from optframe.model.separable import Separable
from optframe.model.stacks import Stacks
from optframe.numerics.algebra import Array
from optframe.numerics.lazy import lazy
from optframe.numerics.rounding import ROUNDING, SUM_ROUNDING
from optframe.parts.loss import Loss
from optframe.proof import thresholds
from optframe.proof.tolerance import Yardstick

# An orthonormal basis of columns that are nearer collinear than this misses their span by more
# than a proof may neglect, and a basis of more columns costs more than the proofs that it saves.
_LEAST_SINE, _MOST_FREE = 1e-4, 50
# An imbalance of at most this share of the dual point's size is paid for rather than removed.
_CHEAP_EXCESS = 1e-12
# Pulls below this share of their kinks are all counted as that share, which saves passes.
_SHORT = 0.9


class Proofs(NamedTuple):
    """One entry for each fit."""

    mean_losses: Array
    penalties: Array
    """At a strength of one."""
    errors: Array
    """The gap, or the optimality residual if the prover has no gaps."""
    scales: Array
    """At most what a single run would measure the error against."""
    pulls: Array
    """Divided by the strength."""

    def within(self, tolerance: float) -> Array:
        """Return which fits are proven to a relative tolerance."""
        proven: Array = (self.errors <= tolerance * self.scales) & (self.errors < np.inf)
        return proven


class BatchProver:
    """Proofs for a convex problem whose penalty is multiplied by each fit's strength."""

    def __init__(self, problem: Problem, penalty: Separable) -> None:
        self._problem, self._penalty, self._stacks = problem, penalty, Stacks(problem)
        design, loss = problem.design, problem.loss
        self._conjugate = loss.provides(Loss.conjugate)
        self.has_gaps = self._conjugate or loss.provides(Loss.infimum)
        self._heights = design.rough_scale.copy()
        """What a coefficient's rounding errors are multiplied by."""
        self._heights[: design.d] += np.abs(design.origin)
        self._free = (penalty.norms == 0) & (penalty.ridge == 0)
        self.has_free_features = bool(self._free.any())

    @lazy
    def _cap(self) -> float:
        """The least that any row's loss is capped at, in the scale of a tolerance."""
        if self._problem.classifies:
            return np.inf
        return thresholds.OUTLIER * Yardstick(self._problem.point()).blank_loss

    @lazy
    def _basis(self) -> Array | None:
        """Rows that span the unpenalised columns, orthonormal under the weights, or None."""
        design, penalty = self._problem.design, self._penalty
        if not self.has_free_features:
            return np.ones((int(design.intercept), design.n))
        free = self._free if penalty.groups is None else self._free[penalty.groups]
        by_output = free.reshape(-1, design.d)
        features = np.flatnonzero(by_output[0])
        if penalty.lower is not None or (by_output != by_output[0]).any():
            return None
        if len(features) > min(_MOST_FREE, design.n - 2):
            return None
        root = np.sqrt(design.weights)[:, None]
        columns = design.columns(features).block(np.arange(design.n)) * root
        Q, R = np.linalg.qr(columns)
        apart = np.abs(R.diagonal()) > _LEAST_SINE * np.linalg.norm(columns, axis=0)
        return (Q / root).T if apart.all() else None

    @property
    def available(self) -> bool:
        """Whether the unpenalised directions are few and distinct enough to balance."""
        return self._basis is not None

    @np.errstate(all="ignore")
    def prove(self, proposal: Proposal, strengths: Array, returned: Array) -> Proofs:
        """Bound the excess of `returned`: the proposal's thetas, as the user will get them."""
        problem, stacks, features = self._problem, self._stacks, proposal.features
        p = stacks.predictions(features, returned)
        losses, weights = stacks.losses(p), problem.design.weights.copy()
        mean_losses = losses @ weights
        penalty = self._penalty.restricted(features, problem.design.d)
        penalties = penalty.values(returned[..., : len(features)])
        objectives = mean_losses + strengths * penalties
        scales = np.abs(objectives)
        if losses.max() > self._cap:
            capped = np.minimum(losses, self._cap) @ weights + strengths * penalties
            scales = np.minimum(scales, np.abs(capped))
        del losses

        heights = self._heights[problem.design.parameters(features)]
        reach = np.sqrt(_squares(p, weights)) + (np.abs(returned) @ heights).sum(axis=1)
        if self._conjugate and proposal.duals is not None:
            u = np.array(proposal.duals)
        else:
            exact = returned is proposal.thetas or not self._conjugate
            u = stacks.derivatives(p if exact else stacks.predictions(features, proposal.thetas))
        del p
        force = np.sqrt(_squares(u, weights))
        u, excess = self._balanced(u, force, weights)
        noise = excess + ROUNDING * force
        gradients = stacks.gradients(u / strengths[:, None, None])
        pulls = self._penalty.pulls(gradients)
        shrink, conjugates = self._penalty_conjugates(gradients, pulls, strengths, noise)
        if self._conjugate:
            bounds = self._loss_bounds(u, shrink, weights) - conjugates
            errors = np.maximum(objectives - bounds, 0) + ROUNDING * (np.abs(bounds) + conjugates)
        else:
            # The conjugate is convex, and known at the gradient and, by the infimum, at zero.
            slopes = gradients.take(features, axis=2).conj() * returned[..., : len(features)]
            slack = strengths * (penalties + shrink * slopes.real.sum(axis=(1, 2))) + conjugates
            errors = np.abs(slack) + (1 - shrink) * np.abs(mean_losses - self._infimum)
        errors += ROUNDING * np.abs(objectives) + noise * reach
        errors += excess * scales / np.where(force > 0, force, 1)
        return Proofs(mean_losses, penalties, errors, scales, pulls)

    @lazy
    def _infimum(self) -> float:
        """The least mean loss. If it is unknown, zero stands in for it, and there is no gap."""
        problem = self._problem
        if not self.has_gaps:
            return 0.0
        return problem.design.mean(problem.loss.infimum(problem.y, **problem.loss_data))

    def _balanced(self, u: Array, force: Array, weights: Array) -> tuple[Array, Array]:
        """Return u, balanced if its conjugate can be had, and what is left along the basis."""
        assert self._basis is not None
        measure = (self._basis.conj() * weights).T
        excess = np.abs(u @ measure).sum(axis=(1, 2))
        if self._conjugate and (excess > _CHEAP_EXCESS * force).any():
            u = u * _balancing_factors(u, self._basis, weights)
            excess = np.abs(u @ measure).sum(axis=(1, 2))
        if self.has_gaps:
            # What is left is paid for as if the optimum were about as large as the fit.
            excess[~(excess <= thresholds.FEASIBILITY * force)] = np.inf
        return u, excess

    @lazy
    def _hard(self) -> tuple[Array, float]:
        """For blocks whose pull may not exceed their norm's strength: one over that, else zero.

        The number is the most that unit noise in the dual point can add to such a ratio.
        """
        penalty, d = self._penalty, self._problem.design.d
        hard = (penalty.norms > 0) & (penalty.ridge == 0)
        inverses = np.divide(1, penalty.norms, np.zeros(len(hard)), where=hard)
        heights = np.tile(self._heights[:d], (1, self._stacks.outputs, 1))
        return inverses, float((penalty.sizes(heights) * inverses).max())

    def _penalty_conjugates(
        self, gradients: Array, pulls: Array, strengths: Array, noise: Array
    ) -> tuple[Array, Array]:
        """Return the factor that keeps the penalty's conjugate finite, and its value there.

        The gradients and their pulls are each divided by their fit's strength.
        """
        penalty = self._penalty
        inverses, blur = self._hard
        # Most blocks are pulled well short of their kinks in every fit, and NaN is not among them.
        near = np.flatnonzero(~(pulls.max(axis=0) <= _SHORT * penalty.norms))
        pulls, inverses, norms = pulls.take(near, axis=1), inverses[near], penalty.norms[near]
        room: Array | float = np.inf
        if penalty.lower is not None and penalty.upper is not None:
            falling = gradients.reshape(len(pulls), -1).take(near, axis=1) > 0
            room = np.where(falling, -penalty.lower[near], penalty.upper[near])
            inverses = inverses * np.isinf(room)
        hardest = (pulls * inverses).max(axis=1, initial=_SHORT)
        shrink = 1 / np.maximum(hardest + blur * np.where(noise < np.inf, noise, 0) / strengths, 1)
        if penalty.lower is None and not penalty.ridged:
            return shrink, np.zeros(len(pulls))
        # Only a block that is pulled past its kink adds to the conjugate.
        excess, ridge = shrink[:, None] * pulls - norms, penalty.ridge[near]
        size = np.minimum(excess / (2 * ridge), room)
        moves = (excess > 0) & (inverses == 0) & ~self._free[near]
        return shrink, strengths * np.where(moves, size * (excess - ridge * size), 0).sum(axis=1)

    def _loss_bounds(self, u: Array, shrink: Array, weights: Array) -> Array:
        """Return the loss's part of the dual objective, less the rounding of its sum."""
        u = u * shrink[:, None, None]
        terms = -self._stacks.conjugates(u)
        if self._stacks.offset is not None:
            terms += (u.conj() * self._stacks.offset).real.sum(axis=1)
        bounds: Array = terms @ weights - ROUNDING * (np.abs(terms) @ weights)
        return bounds


def _squares(stack: Array, weights: Array) -> Array:
    """Return each fit's weighted mean squared norm of a row."""
    squares: Array = ((stack * stack.conj()).real @ weights).sum(axis=1)
    return squares


def _balancing_factors(u: Array, basis: Array, weights: Array) -> Array:
    """Return the factors nearest one for the rows of u that make it orthogonal to the basis.

    They are the residuals of regressing ones on the products of u and the basis. Scaling a row
    keeps it in the conjugate's domain, unless it lies on the boundary.
    """
    products = (u[:, :, None] * basis.conj()).reshape(len(u), -1, u.shape[-1])
    if products.dtype.kind == "c":
        products = np.concatenate([products.real, products.imag], axis=1)
    weighted = products * weights
    gram = weighted @ products.transpose(0, 2, 1)
    # The outputs of a softmax sum to zero, which makes this singular.
    level = SUM_ROUNDING * gram.trace(axis1=1, axis2=2) + np.finfo(float).tiny
    gram += level[:, None, None] * np.eye(gram.shape[1])
    slopes = np.linalg.solve(gram, weighted.sum(axis=2, keepdims=True))
    factors: Array = 1 - slopes.transpose(0, 2, 1) @ products
    return factors
