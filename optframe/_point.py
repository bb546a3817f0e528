"""`Point`: parameters, with what follows from them computed once."""

import math
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from optframe._algebra import Array
from optframe._evaluation import Evaluation
from optframe._lazy import lazy
from optframe._stiff import removable_gradient

if TYPE_CHECKING:
    from optframe._problem import Problem

# The attributes that depend on nothing but the predictions and the loss.
_OF_THE_LOSS = "_summary", "derivative", "force"


class Point:
    """A value of the parameters of a problem. Treat it, and its arrays, as immutable.

    `theta` is W, with one more row if there is an intercept: the prediction at the mean of X.
    Gradients are with respect to theta.
    """

    dual: Array | None = None
    """A rule's estimate of the loss's optimal subgradients, shaped like the predictions."""
    multipliers: tuple[Array, ...] | None = None
    """The same for the outer function of each of `problem.kinked_terms`."""
    promise: float | None = None
    """A rule's guess at `objective - optimum`. It only tells the driver when to seek a proof."""

    def __init__(self, problem: "Problem", theta: Array, prediction: Array | None = None) -> None:
        self.problem, self.theta = problem, theta
        self._travelled = 0.0
        if prediction is not None:
            vars(self)["prediction"] = prediction

    @property
    def coef(self) -> Array:
        """W."""
        return self.theta[: self.problem.design.d]

    @property
    def intercept(self) -> Any:
        """b, in the user's coordinates."""
        design = self.problem.design
        if not design.intercept:
            return np.zeros_like(self.theta[0])[()]
        return self.theta[-1] - design.origin @ self.coef

    @lazy
    def prediction(self) -> Array:
        """`X @ W + b + offset`."""
        p, offset = self.problem.design.apply(self.theta), self.problem.offset
        return p if offset is None else p + offset

    def prediction_of(self, rows: Array) -> Array:
        """Return `prediction[rows]` for sorted rows, without fetching the others from afar."""
        design, offset = self.problem.design, self.problem.offset
        if "prediction" in vars(self) or not design.matrix.resident:
            return self.prediction[rows]
        p = design.rows(rows).apply(self.theta)
        return p if offset is None else p + offset[rows]

    @property
    def mean_loss(self) -> float:
        """The weighted mean of the loss."""
        return self._summary[0]

    @property
    def largest_loss(self) -> float:
        """The largest row's loss."""
        return self._summary[1]

    @lazy
    def _summary(self) -> tuple[float, float]:
        losses = self.problem.losses(self.prediction)
        return self.problem.design.mean(losses), float(losses.max())

    @lazy
    def objective(self) -> float:
        """The mean loss plus the penalty."""
        return self.mean_loss + self.problem.penalty_value(self.coef)

    @lazy
    def derivative(self) -> Array:
        """Each row's loss gradient."""
        return self.problem.derivative(self.prediction)

    @lazy
    def force(self) -> float:
        """The root mean square of `derivative`."""
        return self.problem.design.rms(self.derivative)

    @lazy
    def loss_gradient(self) -> Array:
        """The gradient of the mean loss."""
        return self.problem.design.weighted_adjoint(self.derivative)

    @lazy
    def gradient(self) -> Array:
        """The gradient of the mean loss and the smooth penalty terms."""
        gradient: Array = self.loss_gradient + self.penalty_gradient
        return gradient

    @lazy
    def penalty_gradient(self) -> Array:
        """The gradient of the smooth penalty terms."""
        return self.problem.penalty_gradient(self.theta)

    @lazy
    def size(self) -> float:
        """The norm of theta, in the units of the predictions."""
        return self.problem.design.norm(self.theta)

    @lazy
    def pull(self) -> float:
        """The norm of the `gradient` that a step can remove, in the loss's derivatives' units."""
        return self.problem.design.dual_norm(removable_gradient(self))

    @property
    def _dual_at_kinks(self) -> Array | None:
        return None if self.problem.loss.smooth else self.dual

    @property
    def subgradient(self) -> Array:
        """`derivative`, or on a loss with kinks the rule's `dual` if there is one."""
        dual = self._dual_at_kinks
        return self.derivative if dual is None else dual

    @property
    def subgradient_force(self) -> float:
        """`force`, computed from `subgradient`."""
        dual = self._dual_at_kinks
        return self.force if dual is None else self.problem.design.rms(dual)

    @lazy
    def subgradient_image(self) -> Array:
        """`loss_gradient`, computed from `subgradient`."""
        dual = self._dual_at_kinks
        return self.loss_gradient if dual is None else self.problem.design.weighted_adjoint(dual)

    def evaluated(self) -> "Point":
        """Return this point, with its loss and gradient found in one pass over X.

        It does so only where reading X twice would cost more; elsewhere they stay lazy.
        """
        if not self.problem.fused or "prediction" in vars(self):
            return self
        matrix, bare = self.problem.design.matrix, self.problem.replace(penalty=None)
        # Only on many short rows in a cluster's memory are the predictions worth leaving behind.
        n, d = matrix.shape
        cheap = not matrix.resident or n < 200_000 or d > 50
        found = bare.piecewise(partial(_evaluate, self.theta, cheap))
        vars(self).update(
            _summary=(found.mean_loss, found.largest_loss),
            loss_gradient=found.loss_gradient,
            force=math.sqrt(found.squared_force),
        )
        if parts := [p.T for _, p in sorted(found.predictions.items())]:
            vars(self)["prediction"] = np.concatenate(parts, axis=-1).T
        return self

    def moved(self, direction: Array, length: float = 1.0, change: Array | None = None) -> "Point":
        """Return the point at `theta + length * direction`.

        With `change = design.apply(direction)` the predictions are updated without touching X.
        """
        point = Point(self.problem, self.theta + length * direction)
        if change is None:
            return point
        # Updates gather rounding error in proportion to the distance covered, so a point that has
        # come from far away starts afresh.
        travelled = self._travelled + self.size
        if travelled <= 32 * point.size:
            step = change if length == 1 else length * change
            point._travelled, vars(point)["prediction"] = travelled, self.prediction + step
        return point

    def with_coef(self, W: Array) -> "Point":
        """Return the point with other coefficients, and the same prediction at the mean of X."""
        return Point(self.problem, np.concatenate([W, self.theta[len(W) :]]))

    def with_estimates(
        self,
        dual: Array | None = None,
        multipliers: tuple[Array, ...] | None = None,
        promise: float | None = None,
    ) -> "Point":
        """Return this point, carrying these estimates instead of its own."""
        point = Point(self.problem, self.theta)
        vars(point).update(vars(self))
        point.dual, point.multipliers, point.promise = dual, multipliers, promise
        if dual is not self.dual:
            vars(point).pop("subgradient_image", None)
        return point

    def restricted(self, features: Array) -> "Point":
        """Return this point in `problem.restrict(features)`. Its other features must be zero."""
        rows = self.problem.design.parameters(features)
        point = self._with_predictions_in(self.problem.restrict(features), self.theta[rows])
        if "loss_gradient" in vars(self):
            vars(point)["loss_gradient"] = self.loss_gradient[rows]
        return point

    def lifted(self, problem: "Problem", features: Array) -> "Point":
        """Undo `restricted`: return this point in the whole problem."""
        theta = problem.zeros()
        theta[problem.design.parameters(features)] = self.theta
        return self._with_predictions_in(problem, theta)

    def _with_predictions_in(self, problem: "Problem", theta: Array) -> "Point":
        point = Point(problem, theta, self.prediction)
        vars(point).update({name: vars(self)[name] for name in _OF_THE_LOSS if name in vars(self)})
        point.dual = self.dual
        return point

    def on(self, problem: "Problem") -> "Point":
        """Return the same parameters in a `replace`d problem, keeping whatever still holds."""
        if problem is self.problem:
            return self
        point = Point(problem, self.theta)
        point.dual = self.dual
        if problem.design is self.problem.design and problem.offset is self.problem.offset:
            point._travelled, known = self._travelled, ["prediction"]
            if problem.loss is self.problem.loss:
                known += [*_OF_THE_LOSS, "loss_gradient", "subgradient_image"]
            vars(point).update({name: vars(self)[name] for name in known if name in vars(self)})
        return point


def _evaluate(theta: Array, with_predictions: bool, piece: "Problem") -> Evaluation:
    point = Point(piece, theta)
    predictions = {piece.first_row: point.prediction} if with_predictions else {}
    return Evaluation(predictions, *point._summary, point.loss_gradient, point.force**2)
