"""Mehrotra's predictor-corrector method (1992), with a line search on any smooth part."""

import math
from collections.abc import Iterator

import numpy as np

import optframe as of
from optframe import EPS, Array
from optframe_plugins.steps.interior_point import tuning
from optframe_plugins.steps.interior_point.program import Program
from optframe_plugins.steps.interior_point.smooth import Smooth


def interior_point(start: of.Point) -> Iterator[of.Point]:
    """Yield points with their duals, until the gap is lost in rounding or no step can be taken."""
    objective, near = _finite_objective(start) or 1.0, False
    try:
        iterate = _Iterate(Program(start, objective), objective)
        for count in range(1, tuning.MOST_ITERATIONS + 1):
            if not iterate.predict():
                return
            near |= iterate.promise <= tuning.PROPOSE_BELOW * iterate.objective
            if near or count % tuning.PROPOSE_EVERY == 0:
                yield (point := iterate.proposal())
                iterate.objective = min(iterate.objective, _finite_objective(point))
                if iterate.error <= EPS * max(iterate.objective, EPS * objective):
                    return
            iterate.correct()
    except np.linalg.LinAlgError:
        return


def _finite_objective(point: of.Point) -> float:
    """Return the size of the objective, leaving out any constraint that the point breaks."""
    values = (term.value(point.coef) for term in point.problem.terms)
    return abs(point.mean_loss) + sum(map(abs, filter(math.isfinite, values)))


class _Iterate:
    """The unknowns x. The blocks hold the slacks and duals."""

    def __init__(self, program: Program, objective: float) -> None:
        self._program, self._blocks, self._system = program, program.blocks, program.system
        self._smooth = [block for block in self._blocks if isinstance(block, Smooth)]
        self._degree = sum(block.degree for block in self._blocks)
        self._linear = all(block.linear for block in self._blocks)
        problem = program.problem
        self._curved = not (
            problem.loss.quadratic or problem.loss.provides(of.Loss.conic)
        ) or not all(term.quadratic for term in problem.smooth_terms)
        self._x, self.objective = program.start, objective
        if not self._curved:
            self._fit_least_squares()
        self._centre(program.images(self._x))

    def _centre(self, images: list[Array]) -> None:
        mu = tuning.FIRST_GAP * self.objective / self._degree
        for block, v in zip(self._blocks, images, strict=True):
            block.start(v, mu)

    def _factorise(self, images: list[Array]) -> None:
        for block, v in zip(self._blocks, images, strict=True):
            block.linearise(v)
        self._system.factorise(self._blocks)

    def _fit_least_squares(self) -> None:
        """Start from the fit that replaces each kink by a parabola."""
        images = self._program.images(self._x)
        kinks = [block.kinks(v) for block, v in zip(self._blocks, images, strict=True)]
        self._centre(kinks)
        self._factorise(kinks)
        aims = [
            block.dual if v is kink else block.stiffness.apply(v - kink)
            for block, v, kink in zip(self._blocks, images, kinks, strict=True)
        ]
        self._x = self._x + self._system.solve(aims).x
        reached = _finite_objective(self._program.point(self._x))
        self.objective = max(reached, tuning.LEAST_FIRST_GAP * self.objective)

    def _step(self, mu: float | None, trust: float, share: float) -> tuple[float, float]:
        """Find a step, and return the lengths that go this share of the way to the boundary."""
        self._found = step = self._system.solve([block.aim(mu, trust) for block in self._blocks])
        primal = dual = share
        for block, change, next_dual in zip(self._blocks, step.changes, step.duals, strict=True):
            limits = block.follow(change, next_dual)
            primal, dual = max(primal, limits[0]), max(dual, limits[1])
        if not self._linear:
            primal = dual = max(primal, dual)
        return share / primal, share / dual

    def predict(self) -> bool:
        """Find the affine-scaling step, and say whether it is sound."""
        self._factorise(self._program.images(self._x))
        self._gap = sum(block.gap() for block in self._blocks)
        self._lengths = self._step(None, 0.0, 1.0)
        self._left = sum(block.gap(*self._lengths) for block in self._blocks)
        self._bent = sum(block.decrement() for block in self._smooth) if self._curved else 0.0
        self.error, self.promise = self._gap + self._bent, abs(self._left) + self._bent
        return math.isfinite(self.promise)

    def proposal(self) -> of.Point:
        """Return the end of the predictor step, which near the optimum converges quadratically."""
        primal, dual = self._lengths
        return self._program.proposal(self._x + primal * self._found.x, dual, self.promise)

    def correct(self) -> None:
        """Take the step that aims at the central path."""
        # The gap must not close faster than the smooth parts converge, or the steps would jam.
        target = min(max(self._gap * (self._left / self._gap) ** 3, self._bent), self._gap)
        trust = 1.0 if min(self._lengths) > tuning.TRUSTED else min(self._lengths)
        primal, dual = self._step(target / self._degree, trust, tuning.TO_BOUNDARY)
        if self._curved:
            primal = dual = self._backtrack(primal)
        self._x = self._x + primal * self._found.x
        for block in self._blocks:
            block.advance(primal, dual)

    def _backtrack(self, length: float) -> float:
        changes = zip(self._blocks, self._found.changes, strict=True)
        gain = sum(change @ block.stiffness.apply(change) for block, change in changes)
        for _ in range(tuning.MOST_HALVINGS):
            remainder = sum(block.remainder(length) for block in self._smooth)
            if remainder <= tuning.MODEL_ERROR * length * gain:
                break
            length /= 2
        return length
