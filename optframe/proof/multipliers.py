"""A subgradient for each penalty term, chosen to balance the loss's."""

from dataclasses import dataclass

import numpy as np

from optframe.model.point import Point
from optframe.numerics.algebra import Array, dot, per_row, row_norm
from optframe.numerics.rounding import EPS, ROUNDING, shaken
from optframe.parts.penalty import Penalty, Split, split
from optframe.proof import tuning


@dataclass(frozen=True, eq=False)
class Multipliers:
    """Near-subgradients of the terms' outer functions, and how far they are from optimal."""

    values: list[Array]
    """One for each of `problem.terms`."""
    imbalance: Array
    """The sum of all the subgradients, the loss's included, shaped as theta: the KKT residual."""
    slack: float
    """How far the penalty lies above the linear bound that `values` define."""
    held: Array
    """The features that a kink holds in place."""
    image: Array
    """The loss's share of `imbalance`."""
    hidden: float
    """How much of any entry of `imbalance` may have been lost between terms that cancel."""


def guessed_multipliers(point: Point) -> list[Array]:
    """Return each smooth term's gradient, and for the others the rule's multipliers or zero."""
    problem, offered, values = point.problem, point.multipliers or (), []
    given = iter(offered if len(offered) == len(problem.kinked_terms) else ())
    for part in map(split, problem.terms):
        inside = part.forward(point.coef)
        guess = part.outer.gradient(inside) if part.outer.smooth else next(given, None)
        values.append(np.zeros_like(inside) if guess is None else guess)
    return values


def multipliers(point: Point, image: Array | None = None) -> Multipliers:
    """Balance `image`, by default the point's `subgradient_image`, as well as the penalty can.

    A rule's own multipliers are only a first guess. One proximal step makes each a true subgradient
    at a nearby point, whatever the rule supplied.
    """
    problem, W, d = point.problem, point.coef, len(point.coef)
    image = point.subgradient_image if image is None else image
    parts, values = [split(term) for term in problem.terms], guessed_multipliers(point)
    pulls = [part.adjoint(z) for part, z in zip(parts, values, strict=True)]
    slack, pinned, hidden = 0.0, np.zeros(W.shape, bool), 0.0
    for j, part in enumerate(parts):
        if part.outer.smooth or not part.outer.provides(Penalty.prox):
            continue
        inside, step = part.forward(W), part.steps(_stiffness(point), np.max)
        wanted = values[j] if part.operator else -sum(pulls[:j] + pulls[j + 1 :], image[:d])
        near, values[j] = part.nearest(inside + per_row(step, W) * wanted, step)
        if part.operator is None:
            pinned |= (near == inside) & ((values[j] != 0) | (inside == 0))
        pulls[j] = part.adjoint(values[j])
        hidden += float(adjoint_error(part, values[j]).max())
        slack += problem.terms[j].value(W) - part.outer.value(near) - dot(values[j], inside - near)
    imbalance = image.copy()
    imbalance[:d] += sum(pulls)
    held = pinned if pinned.ndim == 1 else np.asarray(pinned.all(axis=1))
    return Multipliers(values, imbalance, max(slack, 0.0), held, image, hidden)


def adjoint_error(part: Split, z: Array) -> Array:
    """Return each feature's rounding error in `part.adjoint(z)`, whose terms may cancel."""
    if part.operator is None:
        return EPS * row_norm(z)
    return EPS / ROUNDING * row_norm(part.adjoint(shaken(z) - z))


def _stiffness(point: Point) -> Array:
    """Return a curvature for each feature at which a gradient step is far smaller than W."""
    design = point.problem.design
    reach = float(np.abs(point.theta.T * design.scale).max()) or 1.0
    force = point.subgradient_force or 1.0
    stiffness: Array = tuning.PROBE_STIFFNESS * force / reach * design.scale[: design.d] ** 2
    return stiffness
