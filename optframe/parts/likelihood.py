"""`Likelihood`: a loss that stands for a statistical model."""

from abc import ABC
from typing import Any

from optframe.numerics.algebra import Array
from optframe.numerics.curvature import Curvature
from optframe.parts.loss import Loss


class Likelihood(Loss, ABC):
    """A loss that is a negative log-likelihood, so that `infer` can give the model's own errors.

    The defaults suit a `value` that is exactly minus the log of a row's density. Only `infer` calls
    these methods.
    """

    dispersed = False
    """Whether the variance has an unknown factor, which is then estimated as Pearson did."""
    orthogonal = False
    """Whether the expected second derivative across fitted parameters and p is zero."""

    def information(self, p: Array, y: Array, *_: Any, **data: Any) -> Curvature:
        """Return the expectation of `curvature` under the model. Without it, `curvature` serves."""
        self._lacks("information")

    def deviance(self, p: Array, y: Array, *_: Any, **data: Any) -> Array:
        """Return each row's deviance."""
        return 2 * self.value(p, y, **data)

    def log_likelihood(
        self, p: Array, y: Array, weights: Array, counts: Array, *_: Any, **data: Any
    ) -> float:
        """Return the log-likelihood of all rows, at the best dispersion; NaN if it has no formula.

        `weights` are in the user's scale. `counts` says how many observations each row stands for:
        its weight if the weights are frequencies, and otherwise one.
        """
        if self.couples_rows:
            data["weights"] = weights
        return -float(weights @ self.value(p, y, **data))

    def score_residuals(self, p: Array, y: Array, V: Array, *_: Any, **data: Any) -> Array:
        """For a loss that couples rows, return the derivative of `V.T @ (weights * gradient)` in
        each row's weight, shaped like V. Robust errors then take one pass, not one for each row."""
        self._lacks("score_residuals")
