"""Leaving a maximum or a saddle, where every first-order test of optimality holds."""

import math
from collections.abc import Iterator

import numpy as np

from optframe.model.point import Point
from optframe.numerics.algebra import Array, dot, flat_real, from_real, per_row, row_norm, typical
from optframe.numerics.rounding import EPS, SUM_ROUNDING
from optframe.proof import tuning

# Probes grow by this factor, from the length of a finite difference to as far past the data's size.
_GROWTH = 4
_SHORTEST = EPS ** (1 / 3)


def off_a_saddle(point: Point, tolerance: float) -> Point:
    """Return a lower point near a stationary one that is no local minimum, or else the point."""
    problem = point.problem
    if problem.loss.convex and all(term.convex for term in problem.smooth_terms):
        return point
    balanced = point.pull <= math.sqrt(tolerance) * point.force
    if not (balanced or 0 < point.pull * point.size <= tolerance * abs(point.objective)):
        return point
    length = point.size or typical(row_norm(problem.y)) or 1.0
    for direction in _suspects(point, length):
        for sign in (1, -1):
            if lower := _downhill(point, sign * length * direction, tolerance):
                return lower
    return point


def _suspects(point: Point, length: float) -> Iterator[Array]:
    """Yield the direction of least curvature, by Lanczos's method, and then a random one."""
    like, unit = point.theta, per_row(1 / point.problem.design.scale, point.theta)
    start = np.random.default_rng(0).normal(size=flat_real(like).size)
    basis = [start / np.linalg.norm(start)]
    images: list[Array] = []
    while len(images) < min(len(basis), tuning.KRYLOV_STEPS):
        step = _SHORTEST * length * unit * from_real(basis[-1], like)
        images.append(flat_real(unit * (point.moved(step).gradient - point.moved(-step).gradient)))
        fresh = images[-1]
        for _ in range(2):  # twice is enough for orthogonality
            fresh = fresh - (np.array(basis) @ fresh) @ basis
        if dot(fresh, fresh) > EPS * dot(images[-1], images[-1]):
            basis.append(fresh / np.linalg.norm(fresh))
    known = np.array(basis[: len(images)])
    if np.isfinite(projected := known @ np.array(images).T).all():
        yield unit * from_real(np.linalg.eigh(projected + projected.T)[1][:, 0] @ known, like)
    yield unit * from_real(basis[0], like)


def _downhill(point: Point, stride: Array, tolerance: float) -> Point | None:
    """Follow a direction for as long as the objective does not rise, if it falls on the way."""
    best, noise = point, SUM_ROUNDING * abs(point.objective)
    count = math.ceil(-2 * math.log(_SHORTEST, _GROWTH))
    for length in _SHORTEST * _GROWTH ** np.arange(-count // 2, count, dtype=float):
        trial = point.problem.feasible(point.moved(stride, length))
        if not trial.objective <= best.objective + noise:
            break
        best = trial if trial.objective < best.objective - noise else best
    return best if best.objective < point.objective - tolerance * abs(point.objective) else None
