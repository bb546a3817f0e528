"""Phase retrieval: fitting the moduli of the predictions."""

from dataclasses import dataclass

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins.losses._bound import BoundedLoss

_DARKEST = 0.1
"""In the spectral start, a row darker than this share of the mean intensity counts as that dark."""
_EIGEN_ACCURACY = 1e-2
"""The start's own error is far larger than this share."""


@dataclass(frozen=True)
class Amplitude(BoundedLoss):
    """`(|p| - y)^2`. Not convex: fits begin at a spectral estimate, and have an arbitrary phase."""

    domain = of.Domain(complex=True, target="nonnegative")
    convex = False

    def value(self, p: Array, y: Array) -> Array:
        return np.asarray((np.abs(p) - y) ** 2)

    def gradient(self, p: Array, y: Array) -> Array:
        return np.asarray(2 * (p - y * _phase(p)))

    def curvature(self, p: Array, y: Array) -> of.Curvature:
        along = np.full(len(p), 2, p.real.dtype)
        if p.dtype.kind != "c":
            return of.Curvature(along)
        slack = (2 * of.ratio(y, np.abs(p))).astype(along.dtype)
        return of.Curvature(along - slack, ((slack, _phase(p)),))

    def infimum(self, y: Array) -> Array:
        return np.zeros_like(y)

    def bound_weight(self, p: Array, y: Array) -> float:
        # `|q - y phase(p)|^2`, whose minimisation is Gerchberg and Saxton's method.
        return 1.0

    def initial(self, problem: of.Problem) -> of.Point:
        """Return the direction in which bright rows are large and dark ones small.

        The rows are weighed as in Luo, Alghamdi and Lu, "Optimal spectral initialization for signal
        recovery with applications to phase retrieval" (IEEE Trans. Signal Process. 67, 2019).
        """
        design, y = problem.design, problem.y
        if not (y.any() and design.size):
            return problem.point()
        merits = 1 - 1 / np.maximum(y**2 / design.mean(y**2), _DARKEST)
        direction = _leading(problem, merits + 1 / _DARKEST if design.affords_gram else merits)
        sizes = np.abs(design.apply(direction))
        direction *= of.ratio(design.mean(sizes * y), design.mean(sizes**2))
        # An offset or a constraint can tell the phases apart.
        turns = (1, -1, 1j, -1j) if direction.dtype.kind == "c" else (1, -1)
        points = (problem.feasible(of.Point(problem, turn * direction)) for turn in turns)
        return min(points, key=lambda point: point.objective)


def _phase(p: Array) -> Array:
    sizes = np.abs(p)
    return np.asarray((p + (sizes == 0)) / (sizes + (sizes == 0)))


def _leading(problem: of.Problem, merits: Array) -> Array:
    """Return the theta whose predictions have the greatest mean `merits * |p|^2` for their size."""
    from scipy.sparse.linalg import LinearOperator, eigsh

    design, like = problem.design, problem.zeros()
    unit = 1 / design.scale
    if design.affords_gram:
        # Whitening makes the answer independent of how the columns are mixed.
        values, vectors = np.linalg.eigh(unit[:, None] * design.gram(design.weights) * unit)
        seen = values > np.sqrt(of.EPS) * values[-1]
        if not seen.any():
            return like
        if 2 * seen.sum() > design.n:  # so few rows would all come out alike
            values, merits = np.ones_like(values), merits - merits.min()
        basis = unit[:, None] * vectors[:, seen] / np.sqrt(values[seen])
        best = np.linalg.eigh(design.gram(design.weights * merits, basis=basis))[1][:, -1]
        return np.asarray(basis @ best, like.dtype)

    def product(v: Array) -> Array:
        p = design.apply(unit * np.ascontiguousarray(v).view(like.dtype))
        return np.asarray(unit * design.weighted_adjoint(merits * p)).view(float)

    first = np.random.default_rng(0).normal(size=like.view(float).size)
    operator = LinearOperator((len(first),) * 2, product, dtype=float)
    best = eigsh(operator, 1, which="LA", v0=first, tol=_EIGEN_ACCURACY)[1][:, 0]
    return np.asarray(unit * np.ascontiguousarray(best).view(like.dtype))
