"""`VDA`: vertex discriminant analysis on standardised columns."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from optframe import registry
from optframe.estimators._base import LinearClassifier
from optframe.estimators._data import features, labelled, total
from optframe.linalg import Design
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
    weights, and `epsilon` to that of the `"vda"` loss. `class_weight` is as in `Classifier`.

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
        class_weight: str | Mapping[Any, float] | None = None,
        step: str | StepRule = "newton",
        stop: str | StoppingCriterion | None = None,
    ) -> None:
        self.penalty = penalty
        self.strength = strength
        self.epsilon = epsilon
        self.penalty_params = penalty_params
        self.class_weight = class_weight
        self.step = step
        self.stop = stop

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. A weight of 2 is the row twice, and a weight of 0 is the row gone."""
        X = features(self, X, reset=True)
        classes, places, weights = labelled(y, X, sample_weight, self.class_weight)
        loss, n = registry.loss("vda", epsilon=self.epsilon), total(weights, X)
        problem = Problem(X, places, loss, self._penalty(n), weights=weights, standardize=True)
        # Weights that sum to less than two are no counts of rows, so they get no n - 1.
        problem = _widened(problem, math.sqrt(n / (n - 1)) if n >= 2 else 1)
        result = solve(problem, self.step, self.stop)
        self.scale_ = problem.layout.model_coef(np.ones(problem.design.d))
        self.mean_ = problem.design.origin * self.scale_
        self.vertices_, self.support_ = loss.codes(len(classes)), result.coef.any(axis=1)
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


def _widened(problem: Problem, factor: float) -> Problem:
    """Return a standardised problem with each varying column's unit multiplied by a factor."""
    design, layout = problem.design, problem.layout
    factors = np.where(design.exact_scale[: design.d] > 0, factor, 1)
    layout = replace(layout, units=layout.model_coef(factors))
    matrix, centre, shift = design.matrix.scaled(1 / factors), design.centre, design.shift
    design = Design(matrix, design.weights, True, centre / factors, shift / factors)
    return Problem.assembled(design, problem.rows, layout, problem.loss, problem.penalty)
