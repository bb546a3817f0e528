"""Poisson counts whose mean is the prediction itself, as in photon-limited imaging."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

import optframe as of
from optframe import Array
from optframe_plugins._portable import PortableIfBuiltIn
from optframe_plugins.losses.deviance import Poisson
from optframe_plugins.penalties.box import Box

_DIM = 1e-2, 1e-5, 1e-8
"""Shares of the mean count, tried in turn, that a start must predict in each row with a count."""


def poisson(link: str = "log") -> of.Loss:
    """`y log(y / mu) - y + mu`, with `mu = exp(p)`, or `mu = p` if `link` is `"identity"`."""
    if link not in ("log", "identity"):
        raise ValueError(f"link must be 'log' or 'identity', not {link!r}")
    return Poisson() if link == "log" else IdentityPoisson()


def _root(p: Array, y: Array, step: float) -> Array:
    """Return the larger root of `q^2 - (p - step) q - step y`, by a formula that cannot cancel."""
    middle = p - step
    far = (np.abs(middle) + np.hypot(middle, 2 * np.sqrt(step * y))) / 2
    return np.asarray(np.where(middle > 0, far, step * y / (far + (far == 0))))


@dataclass(frozen=True)
class _Extended(of.Loss):
    """`y log(y / p) - y + p`, which in a row with no count is p, of either sign."""

    domain = of.Domain(target="nonnegative")

    def value(self, p: Array, y: Array) -> Array:
        empty = y == 0
        with np.errstate(all="ignore"):
            share = np.maximum(p, 0) / (y + empty)
            return np.where(empty, p, y * (share - 1 - np.log(share + empty)))

    def gradient(self, p: Array, y: Array) -> Array:
        with np.errstate(divide="ignore"):
            return np.asarray(1 - y / np.where(y == 0, 1, p))

    def curvature(self, p: Array, y: Array) -> of.Curvature:
        with np.errstate(divide="ignore"):
            return of.Curvature(y / np.where(y == 0, 1, p) ** 2)

    def prox(self, p: Array, y: Array, step: float) -> Array:
        return np.where(y == 0, p - step, _root(p, y, step))


@dataclass(frozen=True)
class IdentityPoisson(PortableIfBuiltIn, of.Loss):
    """`y log(y / p) - y + p`, and infinite where p is negative.

    A row with no count has a kink at zero, where the optimum may well put it.
    """

    link: Literal["identity"] = "identity"

    domain = _Extended.domain

    def extension(self) -> of.Loss:
        return _Extended()

    def value(self, p: Array, y: Array) -> Array:
        return np.where(p >= 0, self.extension().value(p, y), np.inf)

    def gradient(self, p: Array, y: Array) -> Array:
        return self.extension().gradient(p, y)

    def prox(self, p: Array, y: Array, step: float) -> Array:
        return _root(p, y, step)

    def conjugate(self, u: Array, y: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.where(u <= 1, -special.xlog1py(y, -u), np.inf)

    def envelope(self, width: float) -> of.Loss:
        return _Rounded(self, width)

    def initial(self, problem: of.Problem) -> of.Point:
        """Return the flat fit whose predictions have the mean count, as far as is allowed."""
        design, theta, mean = problem.design, problem.zeros(), problem.design.mean(problem.y)
        theta[design.d if design.intercept else 0 :] = 1
        theta *= max(float(of.ratio(mean, design.mean(design.apply(theta)))), 0)
        point = problem.feasible(of.Point(problem, theta))
        for share in _DIM:
            if point.mean_loss == np.inf:
                point = _raised(point, share * mean * (problem.y > 0))
        return point

    def admit(self, point: of.Point) -> of.Point:
        p, counted = point.prediction, point.problem.y > 0
        return point if (p[counted] <= 0).any() else _raised(point, counted * p / 2)


def _raised(point: of.Point, floor: Array) -> of.Point:
    """Return a point nearby that predicts at least `floor`, and still meets any constraint."""
    problem, design = point.problem, point.problem.design
    if design.intercept:
        theta = point.theta.copy()
        theta[-1] += (floor - point.prediction).max()
        return of.Point(problem, theta)
    bound = Box(floor if problem.offset is None else floor - problem.offset, operator=design.matrix)
    bounded = problem.replace(loss=Poisson(), penalty=of.Sum((*problem.terms, bound)))
    return of.Point(problem, bounded.feasible(point.on(bounded)).theta)


@dataclass(frozen=True)
class _Rounded(of.Loss):
    """The Moreau envelope."""

    sharp: IdentityPoisson
    width: float

    domain = IdentityPoisson.domain

    def value(self, p: Array, y: Array) -> Array:
        near = self.sharp.prox(p, y, self.width)
        return np.asarray(self.sharp.value(near, y) + (p - near) ** 2 / (2 * self.width))

    def gradient(self, p: Array, y: Array) -> Array:
        near = self.sharp.prox(p, y, self.width)
        return np.where(near > 0, self.sharp.gradient(near, y), p / self.width)

    def curvature(self, p: Array, y: Array) -> of.Curvature:
        near = self.sharp.prox(p, y, self.width)
        bend = np.where(near > 0, of.ratio(y, near**2 + self.width * y), 1 / self.width)
        return of.Curvature(bend.astype(near.dtype))
