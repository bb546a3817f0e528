"""The two yardsticks of `Optimal`: the objective's robust scale, and its rounding floor."""

import numpy as np

from optframe.model.point import Point
from optframe.numerics.algebra import row_norm, spread_rows, typical
from optframe.numerics.lazy import lazy
from optframe.numerics.rounding import EPS, shaken


def _blank_loss(point: Point) -> float:
    """Return a typical row's loss under a constant prediction."""
    problem = point.problem
    rows = None if problem.loss.couples_rows else spread_rows(problem.design.n, 255)
    y = problem.targets(rows)[0]
    guesses = (0,) if problem.classifies else (0, np.sort(y, axis=0)[(len(y) - 1) // 2])
    zeros = np.zeros(y.shape, point.theta.dtype)
    return min(filter(None, (typical(problem.losses(zeros + p, rows)) for p in guesses)), default=0)


@np.errstate(all="ignore")
def tolerance_scale(point: Point) -> float:
    """Return `|objective|`, with each row's loss capped at 100 times a typical row's.

    Typical is the median now or under a constant prediction, whichever is larger, so the cap bites
    only on wild outliers. Without it, one of them would let any fit pass.
    """
    problem, whole = point.problem, abs(point.objective)
    if problem.classifies:
        return whole
    rows = spread_rows(problem.design.n, 255)
    cap = 100 * typical(point.losses_of(rows))
    if point.largest_loss <= cap:
        return whole
    cap = max(cap, 100 * _blank_loss(point))
    if cap == 0 or point.largest_loss <= cap:
        return whole
    losses = problem.losses(point.prediction)
    capped = problem.design.mean(np.minimum(losses, cap)) + problem.penalty_value(point.coef)
    return min(whole, abs(capped))


def prediction_rounding(point: Point) -> float:
    """Return the typical rounding error of a prediction, cancellation included."""
    design = point.problem.design
    sizes = row_norm(point.theta)
    summands = sizes @ design.rough_scale + sizes[: design.d] @ np.abs(design.centre)
    return EPS * (float(summands) + design.rms(point.prediction))


@np.errstate(all="ignore")
def rounding_floor(point: Point, scale: float) -> float:
    """Return how far a few rounding errors in each prediction can move the objective."""
    design = point.problem.design
    slope = max(point.force, point.subgradient_force)
    # Coefficients so wild that they cancel to fewer than eight digits excuse nothing more.
    error = min(prediction_rounding(point), 1e-8 * design.rms(point.prediction))
    floor = 8 * slope * error + 64 * EPS * scale
    W = point.coef
    jitter = abs(point.problem.penalty_value(shaken(W)) - point.problem.penalty_value(W))
    share = 1e-24
    floor += (jitter if np.isfinite(jitter) else 0) + share * _blank_loss(point)
    return floor if np.isfinite(floor) else 0.0


class Yardstick:
    """What a point's error is measured against."""

    def __init__(self, point: Point) -> None:
        self.point = point

    @lazy
    def scale(self) -> float:
        return tolerance_scale(self.point)

    @lazy
    def floor(self) -> float:
        return rounding_floor(self.point, self.scale)

    @property
    def noise(self) -> float:
        return self.floor / 8
