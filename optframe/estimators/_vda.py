"""`VDA`: vertex discriminant analysis on standardised columns."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from optframe import registry
from optframe.estimators._base import LinearClassifier
from optframe.estimators._data import coded_labels, features, row_weights
from optframe.inputs.arrays import as_numbers
from optframe.model.problem import Problem
from optframe.numerics.algebra import Array
from optframe.parts.criterion import StoppingCriterion
from optframe.parts.penalty import Penalty
from optframe.parts.step import StepRule
from optframe.tasks.solve import solve


class VDA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, LinearClassifier):  # type: ignore[misc]
    """Vertex discriminant analysis: map rows into a simplex, and predict the nearest vertex.

    Columns are standardised with the weighted training statistics, and the penalty acts on the
    standardised coefficients. `penalty="group"` selects features; `"l1"` would make the fit depend
    on the order of the classes' names. `strength` defaults to 1/n, where n is the sum of the
    weights, and `epsilon` to that of the `"vda"` loss.

    Fitting sets `classes_`, `vertices_`, `mean_`, `scale_`, `support_` (the features in use),
    `n_iter_`, and in the units of X, `coef_` (classes - 1, d), `intercept_` and `result_`.
    """

    def __init__(
        self,
        penalty: str | Penalty | None = "ridge",
        *,
        strength: float | None = None,
        epsilon: float | None = None,
        penalty_params: dict[str, Any] | None = None,
        step: str | StepRule = "newton",
        stop: str | StoppingCriterion | None = None,
    ) -> None:
        self.penalty = penalty
        self.strength = strength
        self.epsilon = epsilon
        self.penalty_params = penalty_params
        self.step = step
        self.stop = stop

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. A weight of 2 is the row twice, and a weight of 0 is the row gone."""
        X = features(self, X, reset=True)
        weights, total = row_weights(sample_weight, X.shape[0])
        classes, places = coded_labels(y, X.shape[0], weights)
        loss, penalty = registry.loss("vda", epsilon=self.epsilon), self._penalty(total)
        raw = Problem(X, places, loss, weights=weights)
        # Weights that sum to less than two are no counts of rows, so they get no n - 1.
        spread = raw.design.exact_scale[:-1] * np.sqrt(total / (total - 1) if total >= 2 else 1)
        self.mean_, self.scale_ = raw.design.origin, np.where(spread > 0, spread, 1)
        # The intercept does a sparse matrix's centring.
        centre = 0 * self.mean_ if sparse.issparse(X) else self.mean_
        standard = _standardised(X, centre, self.scale_, raw.dtype)
        result = solve(
            Problem(standard, places, loss, penalty, weights=weights), self.step, self.stop
        )
        coef = (result.coef / self.scale_[:, None]).astype(raw.dtype)
        intercept = (result.intercept - centre @ coef).astype(raw.dtype)
        self.vertices_, self.support_ = loss.codes(len(classes)), coef.any(axis=1)
        result = replace(
            result, coef=coef, intercept=intercept, feature_names=raw.layout.feature_names
        )
        return self._keep(classes, [result])

    def transform(self, X: Any) -> Array:
        """Return each row's place in the simplex's space, as (n, classes - 1)."""
        places: Array = self.result_.decision(self._features(X))
        return places

    @property
    def _n_features_out(self) -> int:
        return len(self.coef_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


@np.errstate(all="ignore")  # Rows of weight zero may hold anything.
def _standardised(X: Any, centre: Array, scale: Array, dtype: np.dtype[Any]) -> Any:
    if sparse.issparse(X):
        return (sparse.csr_array(X.astype(dtype)) @ sparse.diags_array(1 / scale)).astype(dtype)
    standard = np.subtract(as_numbers(X, "X"), centre, out=np.empty(X.shape, dtype))
    return np.divide(standard, scale, out=standard)
