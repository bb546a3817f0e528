"""`Regressor` and `Classifier`: any loss, penalty and step."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.metaestimators import available_if

from optframe import registry
from optframe.driver.result import Result
from optframe.estimators._base import Estimator, LinearClassifier
from optframe.estimators._data import (
    features,
    labelled,
    offset_of_each,
    row_weights,
    targets,
    total,
)
from optframe.model.problem import Problem
from optframe.numerics.algebra import Array
from optframe.parts.criterion import StoppingCriterion
from optframe.parts.loss import Loss
from optframe.parts.penalty import Penalty
from optframe.parts.step import StepRule
from optframe.tasks.solve import solve


class _AnyLoss(Estimator):
    def __init__(
        self,
        loss: str | Loss = "squared",
        penalty: str | Penalty | None = None,
        *,
        strength: float | None = None,
        loss_params: dict[str, Any] | None = None,
        penalty_params: dict[str, Any] | None = None,
        fit_intercept: bool = True,
        standardize: bool = False,
        step: str | StepRule = "newton",
        stop: str | StoppingCriterion | None = None,
    ) -> None:
        self.loss = loss
        self.penalty = penalty
        self.strength = strength
        self.loss_params = loss_params
        self.penalty_params = penalty_params
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.step = step
        self.stop = stop

    def _loss(self) -> Loss:
        return registry.loss(self.loss, **(self.loss_params or {}))

    def _solve(self, X: Any, y: Any, loss: Loss, weights: Array | None, offset: Any) -> Result:
        problem = Problem(
            X,
            y,
            loss,
            self._penalty(total(weights, X)),
            intercept=self.fit_intercept,
            weights=weights,
            offset=offset,
            standardize=self.standardize,
        )
        return solve(problem, self.step, self.stop)


class Regressor(RegressorMixin, _AnyLoss):  # type: ignore[misc]
    """A linear model of numbers; by default, least squares.

    `loss`, `penalty`, `step` and `stop` are names or objects, as in `Problem` and `solve`.
    `loss_params` and `penalty_params` go with names. `strength` replaces the penalty's; if it is
    None, an object keeps its own and a name gets 1/n, where n is the sum of the weights.

    Fitting sets `coef_`, of shape (d,) or (targets, d), `intercept_`, `n_iter_` and `result_`.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """Fit the model. A weight of 2 is the row twice, and a weight of 0 is the row gone."""
        loss = self._loss()
        if loss.domain.labelled:
            raise ValueError(f"{loss.label} is a loss of class labels; use Classifier")
        y, X = targets(y, X, several=loss.domain.vector), features(self, X, reset=True)
        result = self._solve(X, y, loss, row_weights(sample_weight, X), offset)
        self.results_, self.n_iter_ = [result], result.iterations
        self.coef_, self.intercept_ = result.coef.T, result.intercept
        return self

    def predict(self, X: Any, offset: Any = None) -> Array:
        """Return predictions on the scale of y: means, for a loss with a link."""
        predictions: Array = self.result_.predict(self._features(X), offset)
        return predictions

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """Return the coefficient of determination of `predict`."""
        return float(r2_score(y, self.predict(X, offset), sample_weight=sample_weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        with suppress(ValueError, TypeError):  # A bad loss is for `fit` to report.
            domain = self._loss().domain
            tags.target_tags.multi_output = domain.vector
            tags.target_tags.positive_only = domain.target in ("nonnegative", "positive")
        return tags


class Classifier(LinearClassifier, _AnyLoss):
    """A linear classifier; by default, logistic regression with a ridge penalty of 1/n.

    The parameters are those of `Regressor`. With more than two classes, a two-class loss fits each
    class against the rest; `"multinomial"` and `"vda"` fit all at once. `class_weight`, which is
    `"balanced"` or a dict from labels to numbers, multiplies each row's weight.

    Fitting sets `classes_`, `coef_` (one row per output), `intercept_`, `n_iter_` and `results_`,
    and `result_` if there is one fit.
    """

    def __init__(
        self,
        loss: str | Loss = "logistic",
        penalty: str | Penalty | None = "ridge",
        *,
        strength: float | None = None,
        loss_params: dict[str, Any] | None = None,
        penalty_params: dict[str, Any] | None = None,
        fit_intercept: bool = True,
        standardize: bool = False,
        class_weight: str | Mapping[Any, float] | None = None,
        step: str | StepRule = "newton",
        stop: str | StoppingCriterion | None = None,
    ) -> None:
        super().__init__(
            loss,
            penalty,
            strength=strength,
            loss_params=loss_params,
            penalty_params=penalty_params,
            fit_intercept=fit_intercept,
            standardize=standardize,
            step=step,
            stop=stop,
        )
        self.class_weight = class_weight

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """Fit the model. A weight of 2 is the row twice, and a weight of 0 is the row gone."""
        loss = self._loss()
        if not loss.domain.labelled:
            raise ValueError(
                f"{loss.label} is a loss of numbers; use Regressor, or a loss of class labels such"
                " as 'logistic', 'hinge' or 'vda'"
            )
        X = features(self, X, reset=True)
        ordered = loss.domain.target == "ordered"
        classes, places, weights = labelled(y, X, sample_weight, self.class_weight, ordered)
        each_alone = len(classes) > 2 and loss.domain.target == "binary"
        ys = [places == k for k in range(len(classes))] if each_alone else [places]
        fits = zip(ys, offset_of_each(offset, X, len(ys)), strict=True)
        return self._keep(classes, [self._solve(X, y, loss, weights, own) for y, own in fits])

    def _has_probabilities(self) -> bool:
        return self._loss().provides(Loss.probabilities)

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any, offset: Any = None) -> Array:
        """Return each class's probability. Those of fits against the rest are normalised."""
        decisions = self._decisions(X, offset)
        shares = [self.results_[k].loss.probabilities(p) for k, p in enumerate(decisions)]
        if len(shares) == 1:
            return shares[0]
        own = np.column_stack([pair[:, 1] for pair in shares])
        if (lost := ~own.any(axis=1)).any():
            # Far from every class all the shares underflow, and the nearest class takes all.
            scores = np.column_stack(decisions)[lost]
            own[lost] = scores == scores.max(axis=1, keepdims=True)
        own /= own.sum(axis=1, keepdims=True)
        return own
