"""Mehrotra's predictor-corrector method (1992), with a line search on any smooth part."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import count

import numpy as np

import optframe as of
from optframe import EPS
from optframe_plugins.steps.interior_point import tuning
from optframe_plugins.steps.interior_point.graded import GradedProgram
from optframe_plugins.steps.interior_point.plan import Form
from optframe_plugins.steps.interior_point.program import Program, Selection
from optframe_plugins.steps.interior_point.smooth import Smooth


def interior_point(
    start: of.Point, form: Form, selection: Selection | None = None
) -> Iterator[of.Point]:
    """Yield points with their duals, until the gap is lost in rounding or has stopped falling."""
    with suppress(np.linalg.LinAlgError):
        program = (GradedProgram if form is Form.GRADED else Program)(start, form, selection)
        iterate, stall = _Iterate(program), program.stall
        objective = first = iterate.objective if selection is None else abs(start.objective)
        milestone, deadline = math.inf, stall
        for iteration in count(1):
            if iteration > deadline or not iterate.predict():
                return
            if iterate.error <= milestone:
                milestone, deadline = iterate.error / 2, iteration + stall
            elif iterate.descending:
                deadline = max(deadline, min(iteration + stall, tuning.DESCENT * stall))
            near = iterate.promise <= tuning.PROPOSE_BELOW * max(objective, EPS * first)
            if near or iteration % tuning.PROPOSE_EVERY == 0:
                point = iterate.proposal()
                yield point
                objective = min(objective, abs(point.objective))
                if iterate.error <= EPS * max(objective, EPS * first):
                    return
            iterate.correct()


class _Iterate:
    """The unknowns x, and each block's v. The blocks hold the slacks and duals."""

    error: float
    """An estimate of how far x is above the optimum."""
    promise: float
    """The same for the `proposal`."""

    def __init__(self, program: Program) -> None:
        self._program, self._blocks, self._system = program, program.blocks, program.system
        self._smooth = [block for block in self._blocks if isinstance(block, Smooth)]
        self._curved = not all(block.quadratic for block in self._smooth)
        self._degree = sum(block.degree for block in self._blocks) or 1
        self._linear = all(block.linear for block in self._blocks)
        self._x, self.objective, gap = program.start, program.objective, program.first_gap
        self._images, self._farthest = program.images(self._x), 0.0
        self._off_centre = math.inf
        """The smooth parts' decrement in the last step towards the central path."""
        if not (self._curved or program.warm):
            self._fit_least_squares(gap)
            reached = program.objective_at(self._x, self._images[0])
            self.objective = max(reached, tuning.LEAST_FIRST_GAP * self.objective)
            gap = gap if program.caution > 1 else self.objective
        for block, v in zip(self._blocks, self._images, strict=True):
            block.start(v, gap / self._degree)

    def _fit_least_squares(self, gap: float) -> None:
        """Start from the fit that replaces each kink by a parabola."""
        aims = []
        for block, v in zip(self._blocks, self._images, strict=True):
            kinks = block.kinks(v)
            block.start(kinks, gap / self._degree)
            block.linearise(kinks)
            aims.append(block.dual if kinks is v else block.stiffness.apply(v - kinks))
        self._system.factorise(self._blocks)
        self._x = self._x + self._system.solve(aims).x
        self._images = self._program.images(self._x)

    def _find_step(self, mu: float | None, trust: float, share: float) -> tuple[float, float]:
        """Find a step, and return the lengths that go this share of the way to the boundary."""
        self._step = step = self._system.solve([block.aim(mu, trust) for block in self._blocks])
        primal = dual = share
        for block, change, next_dual in zip(self._blocks, step.changes, step.duals, strict=True):
            limits = block.follow(change, next_dual)
            primal, dual = max(primal, limits[0]), max(dual, limits[1])
        if not self._linear:
            primal = dual = max(primal, dual)
        return share / primal, share / dual

    def predict(self) -> bool:
        """Find the affine-scaling step, and say whether it is sound."""
        self._gap = self._left = self._bent = 0.0
        for block, v in zip(self._blocks, self._images, strict=True):
            block.linearise(v)
            self._gap += block.gap()
        self._system.factorise(self._blocks)
        self._lengths = self._find_step(None, 0.0, 1.0)
        for block in self._blocks:
            self._left += block.gap(*self._lengths)
        if self._curved:
            self._bent = sum(block.decrement() for block in self._smooth)
        self.error, self.promise = self._gap + self._bent, abs(self._left) + self._bent
        return math.isfinite(self.promise) and self.error > 0

    @property
    def descending(self) -> bool:
        """Whether the smooth parts hold the gap open. Their decrement need not fall steadily."""
        return self._bent > self._gap

    def proposal(self) -> of.Point:
        """Return the end of the predictor step, which near the optimum converges quadratically."""
        primal, dual = self._lengths
        ahead = self._program.proposal(self._x + primal * self._step.x, dual, self.promise)
        return self._program.safer(ahead, self._x, self.error)

    def correct(self) -> None:
        """Take the step that aims at the central path."""
        # Mehrotra's centring parameter is the cube of the share of the gap that the predictor left.
        wanted = self._gap * min(self._left / (self._gap or 1), 1) ** 3
        # The gap must not close faster than the smooth parts converge, or the steps would jam.
        target = min(max(wanted, min(self._bent, tuning.OFF_CENTRE * self._off_centre)), self._gap)
        trust = 1.0 if min(self._lengths) > tuning.TRUSTED else min(self._lengths)
        primal, dual = self._find_step(target / self._degree, trust, self._program.to_boundary)
        if self._curved:
            primal = dual = self._backtrack(primal)
            self._off_centre = sum(block.decrement() for block in self._smooth)
        for block in self._blocks:
            block.advance(primal, dual)
        self._move(primal)

    def _backtrack(self, length: float) -> float:
        changes = zip(self._blocks, self._step.changes, strict=True)
        gain = sum(change @ block.stiffness.apply(change) for block, change in changes)
        for _ in range(tuning.MOST_HALVINGS):
            remainder = sum(block.remainder(length) for block in self._smooth)
            if remainder <= tuning.MODEL_ERROR * length * gain:
                return length
            length /= 2
        raise np.linalg.LinAlgError("the smooth parts allow no step")

    def _move(self, length: float) -> None:
        self._x = self._x + length * self._step.x
        self._images = [
            v + length * c for v, c in zip(self._images, self._step.changes, strict=True)
        ]
        # Fresh images would bring new rounding errors to each step. Updated ones keep a detour's.
        size = float(self._images[0] @ self._images[0])
        self._farthest = max(self._farthest, size)
        if self._farthest > tuning.DETOUR**2 * size:
            self._images, self._farthest = self._program.images(self._x), size
