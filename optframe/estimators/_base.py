"""What the estimators share: parts given by name or as objects, and prediction."""

import copy
import dataclasses
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_is_fitted

from optframe import registry
from optframe.driver.result import Result
from optframe.estimators._data import features, offset_of_each
from optframe.numerics.algebra import Array, row_dot
from optframe.parts.penalty import Penalty


class Estimator(BaseEstimator):  # type: ignore[misc]
    """An estimator whose parts' parameters can be set as `loss__delta` or `penalty__strength`.

    Parts are immutable, so setting a parameter replaces an object. For a part given by name it goes
    into `loss_params` or `penalty_params`.
    """

    penalty: str | Penalty | None
    penalty_params: dict[str, Any] | None
    strength: float | None
    results_: list[Result]

    def _kinds(self) -> list[str]:
        return [kind for kind in ("loss", "penalty") if hasattr(self, f"{kind}_params")]

    def _parameters(self, kind: str) -> dict[str, Any]:
        part, given = getattr(self, kind), getattr(self, f"{kind}_params")
        if isinstance(part, str):
            return given if isinstance(given, dict) else {}
        return _parameters_of(part)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters, and if `deep` those of the loss and the penalty as well."""
        params: dict[str, Any] = super().get_params(deep)
        for kind in self._kinds() if deep else ():
            params |= {f"{kind}__{name}": value for name, value in self._parameters(kind).items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters, those of the loss and the penalty included."""
        prefixes = tuple(f"{kind}__" for kind in self._kinds())
        super().set_params(**{k: v for k, v in params.items() if not k.startswith(prefixes)})
        if "penalty__strength" in params and "strength" not in params:
            self.strength = None
        for kind, prefix in zip(self._kinds(), prefixes, strict=True):
            part, known = getattr(self, kind), self._parameters(kind)
            asked = {k.removeprefix(prefix): v for k, v in params.items() if k.startswith(prefix)}
            changes = {k: v for k, v in asked.items() if k not in known or known[k] is not v}
            if changes and isinstance(part, str):
                setattr(self, f"{kind}_params", known | changes)
            elif unknown := [name for name in changes if name not in known]:
                raise ValueError(
                    f"{kind}={part!r} has no parameter {unknown[0]!r}; it has {sorted(known)}"
                )
            elif changes:
                setattr(self, kind, _changed(part, changes))
        return self

    def _penalty(self, total_weight: float) -> Penalty | None:
        """Build the penalty. One given by name has a strength of 1/n unless told otherwise."""
        params = self.penalty_params or {}
        if self.penalty is None:
            if self.strength is not None or params:
                raise ValueError("strength or penalty_params is given, but penalty is None")
            return None
        penalty = registry.penalty(self.penalty, **params)
        if self.strength is not None:
            return penalty.with_strength(self.strength)
        if isinstance(self.penalty, str) and hasattr(penalty, "strength"):
            return penalty if "strength" in params else penalty.with_strength(1 / total_weight)
        return penalty

    def _features(self, X: Any) -> Any:
        check_is_fitted(self, "results_")
        return features(self, X, reset=False)

    @property
    def result_(self) -> Result:
        """The fit's result, with its status and gap."""
        check_is_fitted(self, "results_")
        if len(self.results_) > 1:
            raise AttributeError("there is one result for each class; see results_")
        return self.results_[0]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _parameters_of(part: Any) -> dict[str, Any]:
    if dataclasses.is_dataclass(part):
        names = [field.name for field in dataclasses.fields(part) if field.init]
    else:
        names = [name for name in getattr(part, "__dict__", ()) if not name.startswith("_")]
    # A sum's strength is a property, which fails if none of its terms has one.
    if any(hasattr(term, "strength") for term in getattr(part, "parts", ())):
        names.append("strength")
    return {name: getattr(part, name) for name in names}


def _changed(part: Any, changes: dict[str, Any]) -> Any:
    if isinstance(part, Penalty) and part.provides(Penalty.with_strength) and "strength" in changes:
        rest = {name: value for name, value in changes.items() if name != "strength"}
        return _changed(part, rest).with_strength(changes["strength"])
    if dataclasses.is_dataclass(part) and not isinstance(part, type):
        return dataclasses.replace(part, **changes)
    part = copy.copy(part)
    for name, value in changes.items():
        setattr(part, name, value)
    return part


class LinearClassifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """Prediction from one result for all classes, or from one for each class against the rest."""

    def _keep(self, classes: Array, results: list[Result]) -> Self:
        if len(results) == 1:
            results = [dataclasses.replace(results[0], classes=classes)]
        self.classes_, self.results_ = classes, results
        self.coef_ = np.column_stack([result.coef for result in results]).T
        self.intercept_ = np.hstack([result.intercept for result in results])
        self.n_iter_ = max(result.iterations for result in results)
        return self

    def _decisions(self, X: Any, offset: Any) -> list[Array]:
        X = self._features(X)
        offsets = offset_of_each(offset, X, len(self.results_))
        return [fit.decision(X, own) for fit, own in zip(self.results_, offsets, strict=True)]

    def decision_function(self, X: Any, offset: Any = None) -> Array:
        """Return a score for each class; of two classes, one that is positive for the second."""
        p, *others = self._decisions(X, offset)
        if others:
            return np.column_stack([p, *others])
        loss, count = self.result_.loss, len(self.classes_)
        if loss.domain.target == "binary":
            return p
        if loss.domain.target == "ordered":
            scores = loss.probabilities(p)
        else:
            codes = loss.codes(count).reshape(count, -1).astype(p.dtype)
            sizes = row_dot(codes, codes)
            scores = p.reshape(len(p), -1) @ codes.T - (sizes - sizes.min()) / 2
        return scores if count > 2 else scores[:, 1] - scores[:, 0]

    def predict(self, X: Any, offset: Any = None) -> Array:
        """Return each row's class."""
        check_is_fitted(self, "results_")
        if len(self.results_) > 1:
            labels: Array = self.classes_[self.decision_function(X, offset).argmax(axis=1)]
        else:
            labels = self.result_.predict(self._features(X), offset)
        return labels

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """Return the share of rows whose class `predict` gets right."""
        return float(accuracy_score(y, self.predict(X, offset), sample_weight=sample_weight))
