"""A subgradient for each penalty term, chosen to balance the loss's."""

from dataclasses import dataclass

import numpy as np

from optframe.model.point import Point
from optframe.numerics.algebra import Array, dot, per_row
from optframe.parts.penalty import Penalty, split


@dataclass(frozen=True, eq=False)
class Multipliers:
    """Near-subgradients of the terms' outer functions, and how far they are from optimal."""

    values: list[Array]
    """One for each of `problem.terms`."""
    imbalance: Array
    """The sum of all the subgradients, the loss's included, shaped as theta."""
    slack: float
    """How far the penalty lies above the linear bound that `values` define."""
    pinned: Array
    """The entries of W that a kink holds in place."""


def multipliers(point: Point, image: Array | None = None) -> Multipliers:
    """Balance `image`, by default the point's `subgradient_image`, as well as the penalty can.

    A rule's own multipliers are only a first guess. One proximal step makes each a true subgradient
    at a nearby point, whatever the rule supplied.
    """
    problem, W = point.problem, point.coef
    imbalance = (point.subgradient_image if image is None else image).copy()
    offered = point.multipliers or ()
    given = iter(offered if len(offered) == len(problem.kinked_terms) else ())
    parts, values = [split(term) for term in problem.terms], []
    for part in parts:
        inside = part.forward(W)
        guess = part.outer.gradient(inside) if part.outer.smooth else next(given, None)
        values.append(np.zeros_like(inside) if guess is None else guess)
        imbalance[: len(W)] += part.adjoint(values[-1])
    slack, pinned = 0.0, np.zeros(W.shape, bool)
    kinked = [j for j, part in enumerate(parts) if part.outer.provides(Penalty.prox)]
    for j in (j for j in kinked if not parts[j].outer.smooth):
        part, inside = parts[j], parts[j].forward(W)
        step = part.steps(_stiffness(point), np.max)
        wanted = values[j] - imbalance[: len(W)] if part.operator is None else values[j]
        near, value = part.nearest(inside + per_row(step, W) * wanted, step)
        if part.operator is None:
            pinned |= (near == inside) & ((value != 0) | (inside == 0))
        imbalance[: len(W)] += part.adjoint(value - values[j])
        slack += part.outer.value(inside) - part.outer.value(near) - dot(value, inside - near)
        values[j] = value
    return Multipliers(values, imbalance, max(slack, 0.0), pinned)


def _stiffness(point: Point) -> Array:
    """Return a curvature for each feature at which a gradient step is far smaller than W."""
    design = point.problem.design
    reach = float(np.abs(point.theta.T * design.scale).max()) or 1.0
    force = point.subgradient_force or 1.0
    stiffness: Array = 10 * force / reach * design.scale[: design.d] ** 2
    return stiffness
