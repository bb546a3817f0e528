"""The accelerated primal-dual method, for a loss that is a parabola in each coefficient alone.

That is the loss of denoising. Its proximal map is exact, and its curvature lets the primal step
shrink and the dual step grow on a fixed schedule: Algorithm 2 of Chambolle and Pock (J. Math.
Imaging Vis. 40, 2011).
"""

import math
from typing import Any, NamedTuple

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins.steps.primal_dual import tuning
from optframe_plugins.steps.primal_dual.blocks import evened
from optframe_plugins.steps.primal_dual.iteration import Iterate, Splitting

# The product of the steps and the squared norm may be anything below 4/3 (Banert, Upadhyaya and
# Giselsson, 2023).
_STEP_PRODUCT = 1.3


class Parabolas(NamedTuple):
    """The mean loss as `sum(bend * |theta - centre|^2) / 2`, up to a constant."""

    bend: Any
    centre: Array


def parabolas(splitting: Splitting) -> Parabolas | None:
    """Return the loss in that form if it has it, as under a diagonal or a unitary X."""
    problem, design = splitting.problem, splitting.problem.design
    if not (problem.loss.quadratic and splitting.terms and design.n >= design.size):
        return None
    zero = problem.point()
    curvature = problem.curvature(zero.prediction)
    probe = np.random.default_rng(0).uniform(1, 2, zero.theta.shape).astype(zero.theta.dtype)
    flat, rough = (
        design.weighted_adjoint(curvature.apply(design.apply(way))) / way
        for way in (np.ones_like(probe), probe)
    )
    bend = flat.reshape(len(flat), -1)[:, 0].real
    diagonal = (math.sqrt(of.EPS) * bend > np.abs(rough - of.per_row(bend, rough)).T).all()
    if not diagonal or np.ndim(evened(bend * splitting.steps)):
        return None
    bend = of.per_row(evened(bend, within=1 + math.sqrt(of.EPS)), flat)
    if np.ndim(bend * splitting.steps) and splitting.direct is not None:
        return None  # its proximal map may not take a step for each coefficient
    return Parabolas(bend, -zero.loss_gradient / bend)


class Accelerated:
    """The iterations. As in an `Epoch`, duals are held divided by their steps."""

    def __init__(self, splitting: Splitting, loss: Parabolas, start: Iterate) -> None:
        self._splitting, self._loss, self._blocks = splitting, loss, splitting.blocks[1:]
        self._steps = of.per_row(splitting.steps, start.theta)
        self._convexity = float(np.min(loss.bend * self._steps))
        self._length, self.count = tuning.DENOISING_START / self._convexity, 0
        self._theta = self._ahead = start.theta
        self._widths = [
            block.unit * float(norm) * len(self._blocks) * self._length / _STEP_PRODUCT
            for block, norm in zip(self._blocks, splitting.norms[1:], strict=True)
        ]
        pairs = zip(start.duals[1:], self._widths, strict=True)
        self._duals = [z * of.per_row(width, z) for z, width in pairs]
        self._nearest = list(self._duals)

    def advance(self) -> None:
        """Take one iteration."""
        self.count += 1
        # Counting on half the curvature, as here, takes fewer iterations than on all of it.
        ratio = (1 + self._convexity * self._length) ** -0.5
        for j, (block, dual) in enumerate(zip(self._blocks, self._duals, strict=True)):
            dual += block.forward(self._ahead)
            self._nearest[j] = block.prox(dual, self._widths[j])
            dual -= self._nearest[j]
            dual *= ratio
            self._widths[j] = ratio * self._widths[j]
        before, self._theta = self._theta, self._lowest(1 / (self._length * self._steps))[0]
        self._ahead = self._theta - before
        self._ahead *= ratio
        self._ahead += self._theta
        self._length *= ratio

    def _lowest(self, damping: Any) -> tuple[Array, Array]:
        """Minimise the Lagrangian near theta. Return that, and what the direct term moved."""
        bend = self._loss.bend + damping
        free = self._theta - self._loss.centre
        free *= damping / bend
        free += self._loss.centre
        for block, dual, width in zip(self._blocks, self._duals, self._widths, strict=True):
            free -= block.pull(dual, width, 1 / bend)
        if (direct := self._splitting.direct) is None:
            return free, free
        return self._splitting.problem.prox(direct, free, 1 / bend), free

    def outcome(self) -> tuple[Iterate, list[Array], Array]:
        """Return what an `Epoch` does. The loss's dual is the one that balances the others."""
        problem = self._splitting.problem
        lowest, free = self._lowest(0.0)
        balanced = of.Point(problem, lowest)
        duals = [z / of.per_row(w, z) for z, w in zip(self._duals, self._widths, strict=True)]
        nearest = [problem.design.apply(lowest), *self._nearest]
        iterate = Iterate(self._theta, [balanced.derivative, *duals])
        return iterate, nearest, self._loss.bend * (free - lowest)
