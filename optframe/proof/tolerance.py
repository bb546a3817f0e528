"""What an error is measured against: the objective's robust scale, and what rounding can do."""

import numpy as np

from optframe.linalg import Design
from optframe.linalg.compensated import compensated_apply
from optframe.model.point import Point
from optframe.numerics.algebra import Array, per_row, row_norm, spread_rows, typical
from optframe.numerics.lazy import lazy
from optframe.numerics.rounding import EPS, ROUNDING, SUM_ROUNDING, shaken
from optframe.proof import thresholds, tuning


class Yardstick:
    """The sizes at one point. They come from the point and the data, never from a rule's estimates.

    A `compensated` point's predictions are exact but for their last digit.
    """

    def __init__(self, point: Point, compensated: bool = False) -> None:
        self.point, self.compensated = point, compensated

    @lazy
    @np.errstate(all="ignore")
    def scale(self) -> float:
        """`|objective|`, with each row's loss capped at `OUTLIER` times a typical row's.

        Typical is the median now or under a constant prediction, whichever is larger, so the cap
        bites only on wild outliers. Without it, one of them would let any fit pass.
        """
        point, problem = self.point, self.point.problem
        whole = abs(point.objective)
        if problem.classifies:
            return whole
        rows = spread_rows(problem.design.n, tuning.TYPICAL_ROWS)
        cap = thresholds.OUTLIER * typical(point.losses_of(rows))
        if point.largest_loss > cap:
            cap = max(cap, thresholds.OUTLIER * self.blank_loss)
        if cap == 0 or point.largest_loss <= cap:
            return whole
        capped = problem.design.mean(np.minimum(problem.losses(point.prediction), cap))
        return min(whole, abs(capped + problem.penalty_value(point.coef)))

    @lazy
    def blank_loss(self) -> float:
        """A typical row's loss with all coefficients zero, and an intercept of zero or a median."""
        problem = self.point.problem
        whole = problem.loss.couples_rows
        rows = None if whole else spread_rows(problem.design.n, tuning.TYPICAL_ROWS)
        some = problem.rows if rows is None else problem.rows[rows]
        p = np.zeros(some.y.shape, np.result_type(self.point.theta, some.y))
        p = p if some.offset is None else p + some.offset
        median = np.sort(some.y - p, axis=0)[(len(p) - 1) // 2]
        guesses = (p,) if problem.classifies else (p, p + median)
        found = (typical(problem.losses(q, rows)) for q in guesses)
        return min((loss for loss in found if 0 < loss < np.inf), default=0)

    # How far the computed objective may be from the true one

    @lazy
    def size(self) -> float:
        """The root mean square of the predictions."""
        return self.point.problem.design.rms(self.point.prediction)

    @lazy
    def usual_size(self) -> float:
        """The median size of a prediction, which no wild row sets."""
        rows = spread_rows(self.point.problem.design.n, tuning.TYPICAL_ROWS)
        return float(np.median(row_norm(self.point.prediction_of(rows))))

    @lazy
    def force(self) -> float:
        """The size of the loss's slopes: here, or a way off if here they all vanish."""
        point, problem = self.point, self.point.problem
        if point.force:
            return point.force
        moved = (point.prediction + sign * (self.size or 1.0) for sign in (1, -1))
        return max(problem.design.rms(problem.derivative(p)) for p in moved) or 1.0

    @lazy
    def summands(self) -> float:
        """The size of the terms that add up to a typical prediction. They may cancel."""
        design, sizes = self.point.problem.design, row_norm(self.point.theta)
        return float(sizes @ design.rough_scale + sizes[: design.d] @ np.abs(design.origin))

    @property
    def prediction_error(self) -> float:
        """The rounding error of a typical computed prediction."""
        cancelled = 0.0 if self.compensated else self.summands + self.point.travelled
        return EPS * (self.size + cancelled)

    def blurred(self, enough: float) -> bool:
        """Say whether the objective's error matters beside `enough`, and can be made smaller."""
        cancelled = self.summands + self.point.travelled
        error = self.point.force * EPS * cancelled
        if self.compensated or not error > tuning.BLUR_SHARE * enough:
            return False
        # In an exact fit, centring alone spoils the rows whose prediction should be zero.
        return cancelled > tuning.CANCELLATION * self.usual_size or error > self.scale

    def sharpened(self) -> "Yardstick":
        """Return that of the same point, predicted as the user would but without cancellation."""
        if self.compensated:
            return self
        point, problem, d = self.point, self.point.problem, self.point.problem.design.d
        if not problem.matrix.in_memory:
            return Yardstick(point.with_prediction(None))
        theta, zero = point.theta.copy(), np.zeros_like(problem.design.centre)
        theta[:d], theta[d:] = problem.layout.user_coef(point.coef), point.intercept
        raw = Design(problem.matrix, problem.design.weights, problem.design.intercept, zero, zero)
        p = compensated_apply(raw, theta)
        p = p if problem.offset is None else p.plus(problem.offset)
        return Yardstick(point.with_prediction(p.high), compensated=True)

    def steepest(self, image: Array) -> float:
        """Return the size of the gradients that the penalty's multipliers have to balance."""
        W = self.point.coef
        chord = abs(self.point.problem.penalty_value(W)) / (np.abs(W).sum() or np.inf)
        return float(np.abs(image).max() + chord)

    # The floor: what the best representable coefficients may still leave

    def within_reach(self, error: float, force: float, wild: bool = False) -> bool:
        """Say whether rounding may be blamed for so large an error, under a dual of this size.

        The rounding of a `wild` row counts only if no row is excused more than its own loss.
        """
        problem, reach = self.point.problem, tuning.FLOOR_REACH * EPS
        rest = reach * abs(self.point.objective) + self.penalty_jitter
        rows = (
            problem.rows
            if wild
            else problem.rows[spread_rows(problem.design.n, tuning.TYPICAL_ROWS)]
        )
        usual = np.max if wild else np.median
        offset = 0.0 if rows.offset is None else usual(row_norm(rows.offset))
        data = offset + (usual(row_norm(rows.y)) or typical(row_norm(rows.y)))
        of_rows = reach * force * (self.summands + offset)
        if self.scale > thresholds.EXACT_FIT * force * data:
            # A point can make its own rounding as large as it likes, by coefficients that cancel.
            of_rows = min(of_rows, reach * force * data + thresholds.CANCELLED * self.scale)
        return bool(error <= of_rows + rest + thresholds.NEGLIGIBLE * self.blank_loss)

    @lazy
    def row_errors(self) -> Array:
        """How far a few roundings of each coefficient, and of the sum, can move each prediction."""
        point, problem = self.point, self.point.problem
        squares = row_norm(problem.layout.user_coef(point.coef)) ** 2
        sizes = np.sqrt(problem.matrix.row_squares(squares)) + np.abs(point.intercept).sum()
        sizes += row_norm(point.prediction)
        # A solve spreads each coefficient's error over the others, so no row is finer than most.
        errors: Array = ROUNDING * (sizes + min(typical(sizes), typical(row_norm(problem.y))))
        return errors

    @lazy
    def row_floors(self) -> Array:
        """What `row_errors`, and the rounding of the formula, can do to each row's loss."""
        point, problem, p = self.point, self.point.problem, self.point.prediction
        here, lengths = problem.losses(p), row_norm(point.derivative)
        floors = lengths * self.row_errors
        # At a kink or a minimum the gradient does not show how the loss rises.
        for sign in () if problem.loss.couples_rows else (1, -1):
            rise = np.abs(problem.losses(p + sign * per_row(self.row_errors, p)) - here)
            floors = np.maximum(floors, np.where(np.isfinite(rise), rise, 0))
        return np.asarray(floors + ROUNDING * np.abs(here))

    @lazy
    def rest_floor(self) -> float:
        """What rounding can do that belongs to no row: to the penalty, and to the sum."""
        problem, unit = self.point.problem, self.blank_loss
        if not problem.classifies:
            # Under a log link, a constant prediction can be off by hundreds of digits.
            p = self.point.prediction
            unit = min(unit, typical(problem.losses(p + 1 + np.abs(p))))
        # An error smaller than the finest row's rounding cannot be resolved, wherever it lies.
        shares = self.row_floors * problem.design.weights
        finest = float(shares[shares > 0].min()) if np.count_nonzero(shares) > 1 else 0.0
        return (
            SUM_ROUNDING * self.scale + thresholds.NEGLIGIBLE * unit + self.penalty_jitter + finest
        )

    @lazy
    def penalty_jitter(self) -> float:
        """What a few roundings of each coefficient do to the penalty."""
        problem, W = self.point.problem, self.point.coef
        jitter = abs(problem.penalty_value(shaken(W)) - problem.penalty_value(W))
        return jitter if jitter < np.inf else 0.0

    def beyond_floors(self, errors: Array) -> float:
        """Return the mean of the rows' errors, each less its own floor. None excuses another's."""
        beyond = np.maximum(errors - self.row_floors, 0)
        return self.point.problem.design.mean(beyond)
