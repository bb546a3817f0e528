"""`Point`: parameters, with what follows from them computed once."""

import math
from functools import partial
from typing import TYPE_CHECKING, Any, Final

import numpy as np

from optframe.linalg.compensated import intercept_of
from optframe.model import tuning
from optframe.model.evaluation import Evaluation, Shares
from optframe.model.stiff import removable_gradient
from optframe.numerics.algebra import Array
from optframe.numerics.lazy import lazy

if TYPE_CHECKING:
    from optframe.model.problem import Problem

MOST_TRAVEL = 32
"""Updated predictions gather rounding error in proportion to the distance covered. Past this many
times the point's own size they are computed afresh, which keeps that error a few roundings."""


class Point:
    """A value of the parameters of a problem. It is immutable; write to none of its arrays.

    `theta` is W, with one more row if there is an intercept: the prediction at the mean of X.
    Gradients are with respect to theta. A `prediction` that is passed in spares a product, but the
    driver does not rely on it.
    """

    def __init__(
        self,
        problem: "Problem",
        theta: Array,
        prediction: Array | None = None,
        *,
        dual: Array | None = None,
        multipliers: tuple[Array, ...] | None = None,
        promise: float | None = None,
        _known: Evaluation | None = None,
    ) -> None:
        if _known is None:
            # The caller may write to its own array, which would leave what is known stale.
            theta = theta.copy()
        theta.flags.writeable = False
        self.problem: Final = problem
        self.theta: Final = theta
        self.coef: Final = theta[: problem.design.d]
        """W."""
        self.dual: Final = dual
        """A rule's estimate of the loss's optimal subgradients, shaped like the predictions."""
        self.multipliers: Final = multipliers
        """The same for the outer function of each of `problem.kinked_terms`."""
        self.promise: Final = promise
        """A rule's guess at `objective - optimum`. It tells the driver when to seek a proof."""
        self._known = _known or Evaluation(prediction, 0.0, prediction is not None)

    @property
    def intercept(self) -> Any:
        """b, the prediction where X is zero."""
        design = self.problem.design
        if not design.intercept:
            return np.zeros(self.theta.shape[1:], self.theta.dtype)[()]
        return intercept_of(design, self.theta)

    # Values

    @property
    def prediction(self) -> Array:
        """`X @ W + b + offset`."""
        if (p := self._known.prediction) is None:
            p, offset = self.problem.design.apply(self.theta), self.problem.offset
            p = self._known.prediction = p if offset is None else p + offset
        return p

    @property
    def travelled(self) -> float:
        """The sizes of the points through which `prediction` was updated and rounded."""
        return self._known.travelled

    @property
    def mean_loss(self) -> float:
        """The weighted mean of the loss."""
        return self._summarise()[0] if (mean := self._known.mean_loss) is None else mean

    @property
    def largest_loss(self) -> float:
        """The largest row's loss."""
        return self._summarise()[1] if (most := self._known.largest_loss) is None else most

    def _summarise(self) -> tuple[float, float]:
        losses = self.problem.losses(self.prediction)
        summary = self.problem.design.mean(losses), float(losses[losses.argmax()])
        self._known.mean_loss, self._known.largest_loss = summary
        return summary

    @lazy
    def objective(self) -> float:
        """The mean loss plus the penalty."""
        if (known := self._known).objective is None:
            known.objective = self.mean_loss + self.problem.penalty_value(self.coef)
        return known.objective

    # Gradients

    @property
    def derivative(self) -> Array:
        """Each row's loss gradient."""
        if (known := self._known).derivative is None:
            known.derivative = self.problem.derivative(self.prediction)
        return known.derivative

    @property
    def loss_gradient(self) -> Array:
        """The gradient of the mean loss."""
        if (known := self._known).loss_gradient is None:
            known.loss_gradient = self.problem.design.weighted_adjoint(self.derivative)
        return known.loss_gradient

    @property
    def penalty_gradient(self) -> Array:
        """The gradient of the smooth penalty terms."""
        if (known := self._known).penalty_gradient is None:
            known.penalty_gradient = self.problem.penalty_gradient(self.theta)
        return known.penalty_gradient

    @property
    def gradient(self) -> Array:
        """The gradient of the mean loss and the smooth penalty terms."""
        if (known := self._known).gradient is None:
            known.gradient = self.loss_gradient + self.penalty_gradient
        return known.gradient

    @property
    def subgradient(self) -> Array:
        """`derivative`, or on a loss with kinks the rule's `dual` if there is one."""
        return self.derivative if self.dual is None or self.problem.loss.smooth else self.dual

    @lazy
    def subgradient_image(self) -> Array:
        """`loss_gradient`, computed from `subgradient`."""
        if self.dual is None or self.problem.loss.smooth:
            return self.loss_gradient
        return self.problem.design.weighted_adjoint(self.dual)

    # Norms

    @property
    def size(self) -> float:
        """The norm of theta, in the units of the predictions."""
        if (known := self._known).size is None:
            known.size = self.problem.design.norm(self.theta)
        return known.size

    @property
    def force(self) -> float:
        """The root mean square of `derivative`: the size of the dual point that it is."""
        if (known := self._known).force is None:
            known.force = self.problem.design.rms(self.derivative)
        return known.force

    @property
    def subgradient_force(self) -> float:
        """`force`, computed from `subgradient`."""
        if self.dual is None or self.problem.loss.smooth:
            return self.force
        return self.problem.design.rms(self.dual)

    @property
    def pull(self) -> float:
        """The dual norm of the `gradient` that a step can remove, in the units of `force`."""
        if (known := self._known).pull is None:
            known.pull = self.problem.design.dual_norm(removable_gradient(self))
        return known.pull

    # A few rows, for a sample

    def prediction_of(self, rows: Array) -> Array:
        """Return `prediction[rows]` for sorted rows, without fetching the others from afar."""
        design, offset = self.problem.design, self.problem.offset
        workers = design.matrix.workers
        if self._known.prediction is not None or not (workers and workers.resident):
            return self.prediction[rows]
        p = design.rows(rows).apply(self.theta)
        return p if offset is None else p + offset[rows]

    def losses_of(self, rows: Array) -> Array:
        """Return some rows' losses. A loss that couples rows is evaluated on all of them."""
        if self.problem.loss.couples_rows:
            return self.problem.losses(self.prediction)[rows]
        return self.problem.losses(self.prediction_of(rows), rows)

    def derivative_of(self, rows: Array) -> Array:
        """Return `derivative[rows]`."""
        if self.problem.loss.couples_rows:
            return self.derivative[rows]
        return self.problem.derivative(self.prediction_of(rows), rows)

    def evaluated(self) -> "Point":
        """Return this point, with its loss and gradient found in one pass over X.

        It does so only where reading X twice would cost more; elsewhere they wait until asked for.
        """
        known = self._known
        if not self.problem.fused or known.prediction is not None:
            return self
        matrix, bare = self.problem.design.matrix, self.problem.replace(penalty=None)
        n, d = matrix.shape
        long = n >= tuning.REMOTE_PREDICTION_ROWS and d <= tuning.REMOTE_PREDICTION_COLUMNS
        stay = long and matrix.workers is not None and matrix.workers.resident
        found = bare.piecewise(partial(_shares, self.theta, not stay))
        known.mean_loss, known.largest_loss = found.mean_loss, found.largest_loss
        known.loss_gradient, known.force = found.loss_gradient, math.sqrt(found.squared_force)
        if parts := [p.T for _, p in sorted(found.predictions.items())]:
            known.prediction = np.concatenate(parts, axis=-1).T
        return self

    # Other points

    def line(self, direction: Array) -> "Line":
        """Return the line from here along a direction. It takes one product in all."""
        return Line(self, direction, self.theta + direction)

    def line_to(self, theta: Array) -> "Line":
        """Return the line from here whose point at length 1 is exactly theta."""
        return Line(self, theta - self.theta, theta.copy())

    def moved(self, direction: Array, length: float = 1.0, change: Array | None = None) -> "Point":
        """Return the point at `theta + length * direction`.

        With `change = design.apply(direction)` the predictions are updated without touching X.
        """
        theta = self.theta + length * direction
        if change is None:
            return Point(self.problem, theta)
        return self._updated(theta, length * change, claimed=True)

    def _updated(self, theta: Array, change: Array, claimed: bool) -> "Point":
        known = Evaluation(size=self.problem.design.norm(theta))
        point = Point(self.problem, theta, _known=known)
        if (travelled := self._known.travelled + self.size) <= MOST_TRAVEL * point.size:
            known.prediction, known.travelled = self.prediction + change, travelled
            known.claimed = claimed or self._known.claimed
        return point

    def with_coef(self, W: Array) -> "Point":
        """Return the point with other coefficients, and the same prediction at the mean of X."""
        return Point(self.problem, np.concatenate([W, self.theta[len(W) :]]))

    def with_prediction(self, prediction: Array | None) -> "Point":
        """Return this point with more exact predictions, or with none so that they are redone."""
        point = Point(self.problem, self.theta, prediction)
        return point.with_estimates(self.dual, self.multipliers, self.promise)

    def with_estimates(
        self,
        dual: Array | None = None,
        multipliers: tuple[Array, ...] | None = None,
        promise: float | None = None,
    ) -> "Point":
        """Return this point, carrying these estimates instead of its own."""
        return Point(
            self.problem,
            self.theta,
            dual=dual,
            multipliers=multipliers,
            promise=promise,
            _known=self._known,
        )

    def vouched(self) -> "Point":
        """Return this point without anything that rests on a rule's word."""
        return self.with_prediction(None) if self._known.claimed else self

    def restricted(self, features: Array) -> "Point":
        """Return this point in `problem.restrict(features)`. Its other features must be zero."""
        rows, gradient = self.problem.design.parameters(features), self._known.loss_gradient
        known = self._known.of_loss(None if gradient is None else gradient[rows])
        known.claimed |= np.count_nonzero(self.theta[rows]) != np.count_nonzero(self.theta)
        return Point(
            self.problem.restrict(features), self.theta[rows], dual=self.dual, _known=known
        )

    def lifted(self, problem: "Problem", features: Array) -> "Point":
        """Undo `restricted`: return this point in the whole problem."""
        theta, known = problem.zeros(), self._known.of_loss(None)
        theta[problem.design.parameters(features)] = self.theta
        whole, chosen = self.problem.restriction or (None, features)
        same = self.problem.loss is problem.loss and self.problem.rows is problem.rows
        known.claimed |= not (same and whole is problem.design and np.array_equal(chosen, features))
        known.prediction = self.prediction  # the few columns give it far more cheaply than all
        return Point(problem, theta, dual=self.dual, _known=known)

    def on(self, problem: "Problem") -> "Point":
        """Return the same parameters in a `replace`d problem, keeping whatever still holds."""
        if problem is (own := self.problem):
            return self
        known = None
        if problem.design.same_map(own.design) and problem.offset is own.offset:
            known = self._known.of_predictions()
            if problem.loss is own.loss and problem.y is own.y:
                known = self._known.of_loss(self._known.loss_gradient)
        return Point(problem, self.theta, dual=self.dual, _known=known)


class Line:
    """The points `start + length * direction`, whose predictions are updated without touching X."""

    def __init__(self, start: Point, direction: Array, end: Array) -> None:
        self.start: Final = start
        self.direction: Final = direction
        self.change: Final = start.problem.design.apply(direction)
        """The change in the predictions at length 1."""
        self._end = end

    def at(self, length: float) -> Point:
        """Return the point at this length."""
        if length == 1:
            return self.start._updated(self._end, self.change, claimed=False)
        theta = self.start.theta + length * self.direction
        return self.start._updated(theta, length * self.change, claimed=False)


def _shares(theta: Array, with_predictions: bool, piece: "Problem") -> Shares:
    point = Point(piece, theta)
    predictions = {piece.rows.first: point.prediction} if with_predictions else {}
    return Shares(
        predictions, point.mean_loss, point.largest_loss, point.loss_gradient, point.force**2
    )
