"""Moving coefficients inside a sum of constraints, exactly but for rounding.

Gauss-Newton steps of least norm minimise the sum of the squared distances to the constraints. For
linear inequalities that ends after finitely many (Han, "Least-squares solution of linear
inequalities", 1980). A constraint is known only by its projection, so any convex one will do.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from optframe.linalg import Design
from optframe.linalg.real_form import least_norm, real_operator
from optframe.model import tuning
from optframe.numerics.algebra import (
    Array,
    dot,
    flat_real,
    from_real,
    norm,
    per_row,
    real_entries,
    row_norm,
)
from optframe.numerics.curvature import GroupCurvature
from optframe.numerics.lazy import lazy
from optframe.numerics.rounding import EPS, ROUNDING, SUM_ROUNDING, TINY_STEP
from optframe.parts.loss import Loss
from optframe.parts.penalty import Penalty, checked_prox, split

MOST_ROUNDS = 200
"""Constraints that are still broken after so many steps count as a contradiction."""


def restored(terms: Sequence[Penalty], W: Array, design: Design) -> Array:
    """Return coefficients near W at which all terms are finite, or failing that W itself.

    Distance is measured in the units of the design's columns.
    """
    terms = [term for term in terms if split(term).outer.provides(Penalty.prox)]
    if (found := _projected(terms, W)) is not None:
        return found
    # Zeros and bounds that a rule has found should stay, if the other entries can do the work.
    movable, scale = np.ones(W.shape, bool), design.scale[: design.d]
    for term in terms:
        if split(term).operator is None and (pinned := _pinned(term, W)) is not None:
            movable &= ~pinned
    if movable.any() and not movable.all():
        found = _search(terms, W, scale, movable, tuning.PINNED_ROUNDS)
    if found is None:
        found = _search(terms, W, scale, np.ones(W.shape, bool), MOST_ROUNDS)
    return W if found is None else found


def check_feasible(terms: Sequence[Penalty], W: Array) -> None:
    """Refuse constraints that `restored` has left broken."""
    terms = [term for term in terms if split(term).outer.provides(Penalty.prox)]
    if any(term.value(W) == np.inf for term in terms):
        raise ValueError(
            "the constraints contradict each other, so the problem is infeasible: no coefficients"
            f" were found at which {' + '.join(term.label for term in terms)} is finite"
        )


def forgiven(
    losses: Array, loss: Loss, p: Array, y: Array, data: Mapping[str, Array], dtype: np.dtype[Any]
) -> Array:
    """Give each row that only rounding has put outside the loss's domain its loss on the edge."""
    if not len(rows := np.flatnonzero(losses == np.inf)) or loss.couples_rows:
        return losses
    y, data = y[rows], {name: values[rows] for name, values in data.items()}
    near = loss.prox(p[rows], y, TINY_STEP, **data)
    rounding = SUM_ROUNDING / EPS * np.finfo(dtype).eps * np.abs(p).max()
    losses = losses.copy()
    losses[rows] = np.where(
        row_norm(near - p[rows]) <= rounding, loss.value(near, y, **data), np.inf
    )
    return losses


def _projected(terms: Sequence[Penalty], W: Array) -> Array | None:
    """Project on each broken term without an operator, and return that if it satisfies all."""
    given = W
    for term in terms:
        if split(term).operator is None and term.value(W) == np.inf:
            W = checked_prox(term, W, TINY_STEP)
    unsure = (term for term in terms if W is not given or split(term).operator is not None)
    return None if any(term.value(W) == np.inf for term in unsure) else W


def _pinned(outer: Penalty, V: Array) -> Array | None:
    """Return the entries that lie on a kink or a bound, if the penalty marks them."""
    face = outer.curvature(V) if outer.provides(Penalty.curvature) else None
    return face.pinned if isinstance(face, GroupCurvature) else None


def _search(
    terms: Sequence[Penalty], W: Array, scale: Array, movable: Array, rounds: int
) -> Array | None:
    """Return a feasible point that differs from W only in `movable` entries, if one is found."""
    units = real_entries(movable / per_row(scale, W), W)
    constraints = [_Constraint(term, W, scale) for term in terms]
    for count in range(rounds):
        faces = [face for constraint in constraints if (face := constraint.face(W)) is not None]
        # Planes give the shortest step. If a few do not suffice, the sets' curvature matters.
        equations = [face.equations(curved=count >= tuning.PLANAR_ROUNDS) for face in faces]
        step = from_real(least_norm(equations, units), W) if faces else np.zeros_like(W)
        if not (length := _length(faces, step)):
            return None
        moved = W + length * step
        W = np.where(np.abs(moved) <= ROUNDING * np.abs(W), 0, moved)  # all digits have cancelled
        if (found := _projected(terms, W)) is not None:
            return found
    return None


def _length(faces: "list[_Face]", step: Array) -> float:
    """Return how much of a step to take, which is zero if the distance will not fall."""
    from scipy.optimize import brentq

    changes = [face.constraint.part.forward(step) for face in faces]

    def distance_and_slope(length: float) -> Array:
        total = np.zeros(2)
        for face, change in zip(faces, changes, strict=True):
            excess = face.excess_at(face.inside + length * change)
            weighted = excess * per_row(face.constraint.weights, excess)
            total += dot(weighted, excess), dot(weighted, change)
        return total

    (before, descent), (after, ascent) = distance_and_slope(0), distance_and_slope(1)
    if not descent < -math.sqrt(EPS) * before:
        return 0.0
    if ascent <= 0 or after <= tuning.WHOLE_STEP_GAIN * before:
        return 1.0
    return float(brentq(lambda t: distance_and_slope(t)[1], 0, 1, rtol=tuning.LENGTH_ACCURACY))


class _Constraint:
    """A term during one search. It takes part from when it is first broken."""

    def __init__(self, term: Penalty, like: Array, scale: Array) -> None:
        self.part, self._like, self._scale = split(term), like, scale
        self._involved = False

    @lazy
    def weights(self) -> Any:
        """What makes the squared distances of all rows, and of all constraints, comparable."""
        return 1 / self.part.steps(self._scale**2, np.max)

    @lazy
    def matrix(self) -> Any:
        """The operator, on real forms."""
        return real_operator(self.part.operator, self._like)

    def face(self, W: Array) -> "_Face | None":
        """Return the constraint as it stands at W, if it is involved."""
        inside = self.part.forward(W)
        self._involved = self._involved or self.part.outer.value(inside) == np.inf
        return _Face(self, inside, self.part.rounding(W, inside) / 2) if self._involved else None


class _Face:
    """A constraint at one point, where its argument is `inside`, give or take `rounding`."""

    def __init__(self, constraint: _Constraint, inside: Array, rounding: Any) -> None:
        self.constraint, self.inside, self._rounding = constraint, inside, rounding
        self._outer = constraint.part.outer

    def excess_at(self, V: Array) -> Array:
        """Return how far V sticks out. Rounding in large entries must not hide a small one."""
        excess: Array = V - checked_prox(self._outer, V, TINY_STEP)
        beyond = np.abs(excess) > self._rounding
        excess *= beyond if self._outer.provides(Penalty.blocks) else beyond.any()
        return excess

    def equations(self, curved: bool) -> tuple[Any, Any, Array]:
        """Return N, M and b, such that a step s onto the constraint has `N @ M @ s = b`."""
        excess, V = flat_real(self.excess_at(self.inside)), self.inside
        roots = np.sqrt(real_entries(self.constraint.weights, V))
        bounds = [_pinned(self._outer, V + side * self._rounding) for side in (-1, 1)]
        if bounds[0] is not None:
            # Entries on their bound are held there, or the step would push half of them out.
            entries = np.flatnonzero(real_entries(bounds[0] | bounds[1], V))
            normals = _rows(roots[entries], np.arange(len(entries)), entries, len(excess))
        else:
            entries = np.flatnonzero(excess)
            separable = self._outer.provides(Penalty.blocks)
            blocks = real_entries(self._outer.blocks(len(V)) if separable else 0, V)[entries]
            rows = np.unique(blocks, return_inverse=True)[1]
            lengths = np.sqrt(np.bincount(rows, excess[entries] ** 2))[rows]
            normals = _rows((roots * excess)[entries] / lengths, rows, entries, len(excess))
        wanted = -(normals @ excess)
        if curved and bounds[0] is None and len(wanted) == 1:
            sideways = sparse.diags_array(roots * math.sqrt(self._bend(excess)))
            normals, wanted = sparse.vstack([normals, sideways]), np.r_[wanted, 0 * excess]
        return normals, self.constraint.matrix, wanted

    def _bend(self, excess: Array) -> float:
        """Return the curvature of half the squared distance, across the normal."""
        if len(excess) == 1:
            return 0.0
        size = float(norm(excess))
        across = np.random.default_rng(0).normal(size=len(excess))
        across -= excess / size * (across @ excess / size)
        across *= size / norm(across)
        change = flat_real(self.excess_at(self.inside + from_real(across, self.inside))) - excess
        return max(float(change @ across) / size**2, 0.0)


def _rows(values: Array, rows: Array, columns: Array, width: int) -> sparse.csr_array:
    return sparse.csr_array((values, (rows, columns)), shape=(rows.max(initial=-1) + 1, width))
