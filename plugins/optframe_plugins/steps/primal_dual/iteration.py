"""The primal-dual hybrid gradient with Halpern's anchor, between one restart and the next.

The map is Chambolle and Pock's (J. Math. Imaging Vis. 40, 2011). Reflecting it and anchoring it at
the last restart follows Lu and Yang, "Restarted Halpern PDHG for linear programming" (2024).
"""

import math
from dataclasses import dataclass

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins.steps.primal_dual import tuning
from optframe_plugins.steps.primal_dual.blocks import Block, LossBlock, TermBlock, evened


@dataclass(frozen=True, eq=False)
class Iterate:
    """Parameters, and a subgradient for each block."""

    theta: Array
    duals: list[Array]


class Splitting:
    """A problem as blocks, beside at most one term whose proximal map acts on W `direct`ly."""

    def __init__(self, start: of.Point) -> None:
        self.problem = problem = start.problem
        design, d = problem.design, problem.design.d
        plain = [term for term in problem.terms if of.split(term).operator is None]
        # Only the direct term gives exact zeros and bounds, so one with kinks has the first claim.
        self.direct = min(plain, key=lambda term: term.smooth, default=None)
        steps = design.scale**-2.0
        steps[:d] = evened(steps[:d])
        if self.direct is not None:
            steps[:d] = of.split(self.direct).steps(1 / steps[:d], np.median)
        self.steps = evened(steps)
        """The primal steps at a total stiffness of one: a number, or one for each row of theta."""
        self._direct_steps = evened(np.broadcast_to(self.steps, design.size)[:d], within=1)
        self.terms = [term for term in problem.terms if term is not self.direct]
        stiffness = 1 / np.broadcast_to(self.steps, design.size)[:d]
        self.blocks: list[Block] = [LossBlock(start)]
        self.blocks += [TermBlock(problem, term, stiffness) for term in self.terms]
        self.norms = np.array([b.squared_norm(start.theta, self.steps) for b in self.blocks])
        """Each block's squared norm."""

    def size(self, theta: Array) -> float:
        """Return the norm of parameters, in units of the steps."""
        return math.sqrt(of.dot(theta, theta / of.per_row(self.steps, theta)))

    def prox(self, theta: Array, length: float) -> Array:
        """Apply the direct term's proximal map, perhaps in place."""
        if self.direct is None:
            return theta
        W = self.problem.prox(
            self.direct, theta[: self.problem.design.d], length * self._direct_steps
        )
        return np.concatenate([W, theta[len(W) :]]) if len(W) < len(theta) else W


class Epoch:
    """The iterations from one anchor, with one `stiffness` for each block.

    A block's stiffness is its dual step times its squared norm, and the primal step is the inverse
    of their sum. Duals are held divided by their steps, which saves passes over them.
    """

    def __init__(self, splitting: Splitting, anchor: Iterate, stiffness: Array) -> None:
        self._splitting, self._stiffness, self.count = splitting, stiffness, 0
        self._length = 1 / float(stiffness.sum())
        self._step = self._length * of.per_row(splitting.steps, anchor.theta)
        self._widths = [
            block.unit * float(width)
            for block, width in zip(splitting.blocks, splitting.norms / stiffness, strict=True)
        ]
        scaled = (z * of.per_row(w, z) for z, w in zip(anchor.duals, self._widths, strict=True))
        self._anchor = [anchor.theta, *scaled]
        self._now = [part.copy() for part in self._anchor]
        self._next = self._anchor
        self._moved, self._nearest = anchor.theta, [np.zeros(0)] * len(anchor.duals)

    def advance(self) -> None:
        """Take one iteration."""
        if self.count:
            self._anchored(self.count / (self.count + 1))
        self.count += 1
        splitting = self._splitting
        theta, *duals = self._now
        self._moved = theta
        for block, width, dual in zip(splitting.blocks, self._widths, duals, strict=True):
            pull = block.pull(dual, width, self._step)
            self._moved = np.subtract(self._moved, pull, out=pull)
        self._next = [splitting.prox(self._moved, self._length)]
        ahead = 2 * self._next[0]
        ahead -= theta
        for j, (block, width) in enumerate(zip(splitting.blocks, self._widths, strict=True)):
            shifted = block.forward(ahead) + duals[j]
            self._nearest[j] = block.prox(shifted, width)
            self._next.append(shifted - self._nearest[j])

    def _anchored(self, share: float) -> None:
        """Set `now` to `share * (2 next - now) + (1 - share) * anchor`, without temporaries."""
        for whole in zip(self._now, self._next, self._anchor, strict=True):
            size = max(tuning.CACHED_BYTES // whole[0][:1].nbytes, 1)
            for first in range(0, len(whole[0]), size):
                now, ahead, anchor = (part[first : first + size] for part in whole)
                np.subtract(ahead, now, out=now)
                now += ahead
                now -= anchor
                now *= share
                now += anchor

    def residual(self) -> float:
        """Return how far the last iteration moved."""
        primal, duals = self._distances(self._now)
        return math.hypot(primal / math.sqrt(self._length), *(duals / np.sqrt(self._stiffness)))

    def travelled(self) -> tuple[float, Array]:
        """Return how far theta has come from the anchor, and how far each block's pull has."""
        return self._distances(self._anchor)

    def _distances(self, origin: list[Array]) -> tuple[float, Array]:
        splitting = self._splitting
        pairs = zip(splitting.blocks, self._next[1:], origin[1:], strict=True)
        sizes = np.array([block.size(new - old) for block, new, old in pairs])
        pulls = sizes * self._stiffness / np.sqrt(splitting.norms)
        return splitting.size(self._next[0] - origin[0]), pulls

    def outcome(self) -> tuple[Iterate, list[Array], Array]:
        """Return the latest iterate, the points whose subgradients its duals are, and the direct
        term's subgradient."""
        theta, *duals = self._next
        duals = [z / of.per_row(w, z) for z, w in zip(duals, self._widths, strict=True)]
        return Iterate(theta, duals), list(self._nearest), (self._moved - theta) / self._step
