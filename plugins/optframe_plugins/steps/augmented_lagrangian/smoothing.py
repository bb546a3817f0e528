"""A problem with each kink replaced by its Moreau envelope, shifted by a multiplier."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import optframe as of
from optframe import EPS, Array, no_higher
from optframe_plugins.steps.augmented_lagrangian import tuning
from optframe_plugins.steps.common import proximal_term, stiffness

# What a few steps' rounding errors leave of a zero, as a share of the largest coefficient.
_DUST = 8 * of.ROUNDING


@dataclass(frozen=True, eq=False)
class _Envelope(of.Penalty):
    """The Moreau envelope of a penalty, at `W + width * multiplier`."""

    sharp: of.Penalty
    width: Any
    multiplier: Array

    def nearest(self, W: Array) -> tuple[Array, Array]:
        """Return the proximal point, and the gradient."""
        shifted = W + of.per_row(self.width, W) * self.multiplier
        return of.split(self.sharp).nearest(shifted, self.width)

    def value(self, W: Array) -> float:
        near, gradient = self.nearest(W)
        return self.sharp.value(near) + of.dot(gradient, of.per_row(self.width, W) * gradient) / 2

    def gradient(self, W: Array) -> Array:
        return self.nearest(W)[1]

    def face(self, W: Array) -> of.GroupCurvature | None:
        """Return the sharp penalty's curvature at the proximal point, if it supplies one."""
        if not self.sharp.provides(of.Penalty.curvature):
            return None
        face = self.sharp.curvature(self.nearest(W)[0])
        return face if isinstance(face, of.GroupCurvature) else None

    def curvature(self, W: Array) -> of.SecondDerivative:
        face = self.face(W)
        return super().curvature(W) if face is None else face.softened(self.width)


def _holding_stiffness(point: of.Point, width: float) -> Array:
    """Return the curvature along each feature that the penalties' envelopes should match.

    It is the data's, except on columns too small to matter beside the penalty or beside as many
    larger columns as there are rows. Envelopes as soft as those would hold nothing.
    """
    problem, design = point.problem, point.problem.design
    diagonal = stiffness(problem, point.theta, 1 / width)[: design.d]
    zigzag = np.ones_like(point.coef)
    zigzag[::2] = -1
    slope = sum(filter(math.isfinite, (term.value(zigzag) for term in problem.kinked_terms)))
    overpowered = of.ratio(slope / zigzag.size, point.subgradient_force, np.inf) ** 2 / width
    outnumbered = np.sort(diagonal)[-design.n :][0]
    return diagonal.clip(min(max(overpowered, outnumbered), diagonal.max()))


class Smoothing:
    """One round: the smooth problem for some multipliers and a width."""

    def __init__(self, point: of.Point, width: float, second_order: bool) -> None:
        self._sharp = sharp = point.problem
        self._width, self._second_order, self._dual = width, second_order, None
        problem = sharp
        if not sharp.loss.smooth:
            self._dual = np.zeros_like(point.prediction) if point.dual is None else point.dual
            self._shift = width * self._dual
            offset = self._shift if sharp.offset is None else sharp.offset + self._shift
            problem = sharp.replace(loss=sharp.loss.envelope(width), offset=offset)
        self._envelopes: list[tuple[Any, _Envelope]] = []
        if sharp.kinked_terms and (second_order or not proximal_term(sharp)):
            diagonal = _holding_stiffness(point, width)
            given: Sequence[Array | None] = point.multipliers or [None] * len(sharp.kinked_terms)
            if point.dual is not None and point.multipliers is None and proximal_term(sharp):
                given = [-(point.subgradient_image + point.penalty_gradient)[: sharp.design.d]]
            for part, z in zip(map(of.split, sharp.kinked_terms), given, strict=True):
                z = np.zeros_like(part.forward(point.coef)) if z is None else z
                self._envelopes.append(
                    (part, _Envelope(part.outer, part.steps(diagonal, np.median), z))
                )
            smoothed = (part.rebuilt(envelope) for part, envelope in self._envelopes)
            problem = problem.replace(penalty=of.Sum((*sharp.smooth_terms, *smoothed)))
        self.problem = problem

    def enter(self, point: of.Point) -> of.Point:
        """Return a point of the sharp problem as one of the smooth problem."""
        p = point.prediction if self._dual is None else point.prediction + self._shift
        return of.Point(self.problem, point.theta, p)

    def leave(self, point: of.Point, fresh: bool) -> of.Point:
        """Return a point of the smooth problem as one of the sharp, with the next multipliers."""
        p = point.prediction if self._dual is None else point.prediction - self._shift
        left = of.Point(self._sharp, point.theta, None if fresh else p)
        multipliers = tuple(e.gradient(part.forward(point.coef)) for part, e in self._envelopes)
        # Even a smooth loss's derivatives go along: those of fresh predictions balance less well.
        return left.with_estimates(point.derivative, multipliers or None)

    def snapped(self, point: of.Point, promise: float) -> of.Point:
        """Put the coefficients that belong on a kink exactly there, and predict afresh."""
        W = point.coef
        for part, envelope in self._envelopes:
            if part.operator is None:
                near, face = envelope.nearest(point.coef)[0], envelope.face(point.coef)
                W = near if face is None else np.where(face.pinned, near, W)
        # Where a kink only just holds a coefficient, rounding leaves dust in place of a zero.
        sizes = np.abs(point.theta) * of.per_row(self._sharp.design.scale, W)
        swept = np.where(sizes[: len(W)] < _DUST * sizes.max(), 0, W)
        # On a column that is all but zero, though, the penalty may want a real value.
        W = swept if no_higher(*map(self._sharp.penalty_value, (swept, W))) else W
        snapped = self._sharp.feasible(point.with_coef(W))
        return snapped.with_estimates(point.dual, point.multipliers, promise)

    def movement(self, point: of.Point) -> float:
        """Return how far the multipliers would move, on the objective's scale."""
        total = 0.0
        if self._dual is not None:
            change = point.derivative - self._dual
            total = self._width * self._sharp.design.mean_dot(change, change)
        for part, envelope in self._envelopes:
            change = envelope.gradient(part.forward(point.coef)) - envelope.multiplier
            total += of.dot(change, of.per_row(envelope.width, change) * change)
        return total / 2

    def solved(self, point: of.Point) -> bool:
        """Say whether solving any further would hardly change the next multipliers."""
        movement = self.movement(point)
        share = tuning.SOLVED if self._second_order else tuning.ROUGHLY_SOLVED
        if point.promise is None or point.promise > share * movement:
            return False
        if not self._second_order:
            return True
        # Newton's promise misses a slight slope that frees a row from its kink for a long move.
        return tuning.SLOPE_SHARE * point.pull * point.size <= movement

    def rounding(self, point: of.Point) -> float:
        """Return the `movement` that rounding errors alone would cause."""
        p, total = point.prediction, 0.0
        if self._dual is not None:
            total = of.dot(p, p) / len(p) / self._width
        for part, envelope in self._envelopes:
            width = of.per_row(envelope.width, point.coef)
            shifted = part.forward(point.coef) + width * envelope.multiplier
            total += of.dot(shifted, shifted / width)
        return EPS**2 * total
