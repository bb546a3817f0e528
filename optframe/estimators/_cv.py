"""`RegressorCV` and `ClassifierCV`: the strength is chosen by `cross_validate`."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.metrics import get_scorer

from optframe.driver.result import Result
from optframe.estimators._linear import Classifier, Regressor, _AnyLoss
from optframe.model.problem import Problem
from optframe.numerics.algebra import Array
from optframe.parts.criterion import StoppingCriterion
from optframe.parts.loss import Loss
from optframe.parts.penalty import Penalty
from optframe.parts.step import StepRule
from optframe.tasks.cross_validation import CrossValidation, Rule, cross_validate
from optframe.tasks.scores import Score


class _Searching(_AnyLoss):
    """Makes each of an estimator's fits a search."""

    strength = None

    def __init__(
        self,
        loss: str | Loss = "squared",
        penalty: str | Penalty = "l1",
        *,
        strengths: Any = None,
        count: int | None = None,
        ratio: float | None = None,
        cv: Any = 5,
        scoring: Score | str = None,
        rule: Rule = "best",
        seed: int | None = 0,
        loss_params: dict[str, Any] | None = None,
        penalty_params: dict[str, Any] | None = None,
        fit_intercept: bool = True,
        standardize: bool = False,
        step: str | StepRule = "newton",
        stop: str | StoppingCriterion | None = None,
    ) -> None:
        self.loss, self.penalty = loss, penalty
        self.strengths, self.count, self.ratio = strengths, count, ratio
        self.cv, self.scoring, self.rule, self.seed = cv, scoring, rule, seed
        self.loss_params, self.penalty_params = loss_params, penalty_params
        self.fit_intercept, self.standardize = fit_intercept, standardize
        self.step, self.stop = step, stop

    def _begin(self, X: Any, y: Any, groups: Any) -> None:
        """Fix the folds, which the fits of all classes share."""
        self._searches: list[CrossValidation] = []
        if hasattr(self.cv, "split"):
            self._folds: Any = list(self.cv.split(X, y, groups))
        elif groups is not None:
            raise ValueError("groups needs a splitter that uses them as cv, such as GroupKFold()")
        else:
            self._folds = self.cv if isinstance(self.cv, Integral) else list(self.cv)

    def _solve(self, X: Any, y: Any, loss: Loss, weights: Array | None, offset: Any) -> Result:
        if X.shape[0] == 1:
            raise ValueError("cross-validation cannot hold out any of 1 sample")
        problem = Problem(
            X,
            y,
            loss,
            self._penalty(total_weight=1.0),
            intercept=self.fit_intercept,
            weights=weights,
            offset=offset,
            standardize=self.standardize,
        )
        search = cross_validate(
            problem,
            self.strengths,
            self._folds,
            score=_as_score(self.scoring),
            rule=self.rule,
            seed=self.seed,
            count=self.count,
            ratio=self.ratio,
            step=self.step,
            stop=self.stop,
        )
        self._searches.append(search)
        return search.result

    def _end(self) -> Self:
        self.searches_ = self._searches
        chosen = np.array([search.best_strength for search in self.searches_])
        self.strength_ = float(chosen[0]) if len(chosen) == 1 else chosen
        del self._searches, self._folds
        return self


def _as_score(scoring: Any) -> Any:
    """Look up the name of a scikit-learn scorer."""
    named = isinstance(scoring, str) and scoring not in ("auc", "error")
    return get_scorer(scoring) if named else scoring


class RegressorCV(_Searching, Regressor):
    """A `Regressor` whose strength is chosen by cross-validation; by default, the lasso.

    `cv` and `scoring` are `folds` and `score` of `cross_validate`, and `scoring` may also name a
    scikit-learn scorer. The other parameters are those of `Regressor` and `cross_validate`.

    Fitting also sets `strength_`, and `searches_`, which holds the `CrossValidation`.
    """

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, groups: Any = None
    ) -> Self:
        """Search, and fit all rows at the chosen strength. `groups` go to the splitter."""
        self._begin(X, y, groups)
        return super().fit(X, y, sample_weight, offset)._end()


class ClassifierCV(_Searching, Classifier):
    """A `Classifier` whose strength is chosen as in `RegressorCV`; by default, l1-logistic.

    If each class is fitted against the rest, each has its own `strength_` and search.
    """

    def __init__(
        self,
        loss: str | Loss = "logistic",
        penalty: str | Penalty = "l1",
        *,
        strengths: Any = None,
        count: int | None = None,
        ratio: float | None = None,
        cv: Any = 5,
        scoring: Score | str = None,
        rule: Rule = "best",
        seed: int | None = 0,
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
            strengths=strengths,
            count=count,
            ratio=ratio,
            cv=cv,
            scoring=scoring,
            rule=rule,
            seed=seed,
            loss_params=loss_params,
            penalty_params=penalty_params,
            fit_intercept=fit_intercept,
            standardize=standardize,
            step=step,
            stop=stop,
        )
        self.class_weight = class_weight

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, groups: Any = None
    ) -> Self:
        """Search, and fit all rows at the chosen strength. `groups` go to the splitter."""
        self._begin(X, y, groups)
        return super().fit(X, y, sample_weight, offset)._end()
