"""Scores of held-out predictions. Lower is better, whatever the function that they come from."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from optframe.model.problem import Problem
from optframe.model.stacks import Stacks
from optframe.numerics.algebra import Array
from optframe.parts.loss import Loss

Score = Callable[..., float] | Literal["error", "auc"] | None

# scikit-learn ends the names of its metrics so, if lower is better and `predict` is what they take.
_ERRORS_OF_PREDICTIONS = "_error", "_deviance", "zero_one_loss", "hamming_loss", "pinball_loss"
_NOT_PREDICTIONS = "y_prob", "y_score", "prob", "pred_decision", "coverage_error"
_USE_A_SCORER = (
    "pass a scorer instead, as from sklearn.metrics.get_scorer('neg_log_loss') or"
    " sklearn.metrics.make_scorer"
)


class Measure(ABC):
    """A way to score predictions for the rows of a held-out problem."""

    def of_stack(self, held_out: Problem, stack: Array) -> Array:
        """Return the score of each fit in a stack of predictions."""
        shape = held_out.design.n, *held_out.y.shape[1:]
        return np.array([self.of_fit(held_out, p.T.reshape(shape)) for p in stack])

    @abstractmethod
    def of_fit(self, held_out: Problem, p: Array) -> float:
        """Return the score of one fit's raw predictions."""

    def check(self, held_out: Problem, scores: Array) -> None:  # noqa: B027
        """Raise `ValueError` if a fold's scores turn out to be the higher the better."""


class MeanLoss(Measure):
    """The weighted mean of the loss."""

    def of_stack(self, held_out: Problem, stack: Array) -> Array:
        with np.errstate(all="ignore"):
            means: Array = Stacks(held_out).losses(stack) @ held_out.design.weights
        return means

    def of_fit(self, held_out: Problem, p: Array) -> float:
        return held_out.design.mean(held_out.losses(p))


class _ErrorRate(Measure):
    def of_fit(self, held_out: Problem, p: Array) -> float:
        return held_out.design.mean(np.not_equal(_truth(held_out), _predicted(held_out, p)))


class _AreaAboveCurve(Measure):
    """One less the area under the ROC curve: the chance that two classes' rows rank wrongly."""

    def of_fit(self, held_out: Problem, p: Array) -> float:
        weights, second = held_out.design.weights, held_out.rows.labels == 1
        _, ranks = np.unique(_leanings(held_out, p), return_inverse=True)
        ones, zeros = (np.bincount(ranks, weights * side) for side in (second, ~second))
        if not (pairs := ones.sum() * zeros.sum()):
            raise ValueError(
                "score='auc' needs both classes in every held-out set; use fewer folds"
            )
        return float(zeros @ (ones.cumsum() - ones / 2) / pairs)


@dataclass(frozen=True)
class _Metric(Measure):
    """A function of the targets and of what `Result.predict` gives."""

    function: Callable[..., Any]

    def of_fit(self, held_out: Problem, p: Array) -> float:
        return self._called(held_out, _predicted(held_out, p))

    def _called(self, held_out: Problem, predicted: Array) -> float:
        return _number(self.function(_truth(held_out), predicted, **_weighting(held_out)))

    def check(self, held_out: Problem, scores: Array) -> None:
        if scores.min() == scores.max():
            return
        try:
            with np.errstate(all="ignore"):
                perfect = self._called(held_out, _truth(held_out))
        except (ValueError, ArithmeticError):
            return  # as for a deviance, which takes no mean of zero
        if perfect >= scores.max():
            raise ValueError(
                f"score must be the lower the better, but gives perfect predictions {perfect:.3g}"
                f" and a fit {scores.min():.3g}; negate it, or {_USE_A_SCORER}"
            )


@dataclass(frozen=True)
class _Scorer(Measure):
    """A scikit-learn scorer, which is the higher the better."""

    scorer: Callable[..., Any]

    def of_fit(self, held_out: Problem, p: Array) -> float:
        model = _Probabilistic if held_out.loss.provides(Loss.probabilities) else _Model
        return -_number(self.scorer(model(held_out), p, _truth(held_out), **_weighting(held_out)))


class _Model:
    """What a scorer takes for a fitted estimator. Its X is the raw predictions."""

    def __init__(self, held_out: Problem) -> None:
        self._held_out, self.classes_ = held_out, held_out.layout.classes

    def predict(self, X: Array) -> Array:
        return _predicted(self._held_out, X)

    def decision_function(self, X: Array) -> Array:
        two = self.classes_ is not None and len(self.classes_) == 2
        return _leanings(self._held_out, X) if two else X

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        kind = "regressor" if self.classes_ is None else "classifier"
        return Tags(estimator_type=kind, target_tags=TargetTags(required=True))


class _Probabilistic(_Model):
    def predict_proba(self, X: Array) -> Array:
        return self._held_out.loss.probabilities(X)


def as_measure(problem: Problem, score: Score) -> Measure:
    """Return the measure that `score` stands for, or refuse one that would mislead."""
    if score is None:
        return MeanLoss()
    if isinstance(score, str):
        return _named(problem, score)
    if not callable(score):
        raise TypeError(f"score must be 'auc', 'error' or a function, not {score!r}")
    needed = _required_parameters(score)
    if len(needed) > 2:
        return _Scorer(score)
    function: Any = score.func if isinstance(score, partial) else score
    name = getattr(function, "__name__", "score")
    from_scikit_learn = (getattr(function, "__module__", None) or "").startswith("sklearn.")
    if (from_scikit_learn and not name.endswith(_ERRORS_OF_PREDICTIONS)) or (
        problem.classifies and any(word.startswith(_NOT_PREDICTIONS) for word in (name, *needed))
    ):
        raise ValueError(
            f"a function as score gets what `predict` gives, and is minimised, which does not suit"
            f" {name}; {_USE_A_SCORER}"
        )
    return _Metric(score)


def _named(problem: Problem, name: str) -> Measure:
    classes = problem.layout.classes
    if name not in ("auc", "error"):
        raise ValueError(f"score must be 'auc', 'error' or a function, not {name!r}")
    if classes is None:
        raise ValueError(f"score={name!r} needs a classifier, not {problem.loss.label}")
    if name == "auc" and len(classes) != 2:
        raise ValueError(f"score='auc' needs two classes, not {len(classes)}; {_USE_A_SCORER}")
    return _ErrorRate() if name == "error" else _AreaAboveCurve()


def _required_parameters(function: Callable[..., Any]) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # some compiled functions have no signature
        return []
    positional = (p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD))
    return [p.name for p in positional if p.default is p.empty and p.name != "sample_weight"]


def _number(value: Any) -> float:
    if np.ndim(value) or np.asarray(value).dtype.kind not in "biuf":
        raise TypeError(f"score must return one real number, not {value!r}")
    return float(value)


def _weighting(held_out: Problem) -> dict[str, Array]:
    return {} if held_out.design.uniform else {"sample_weight": held_out.design.weights.copy()}


def _truth(held_out: Problem) -> Array:
    if (classes := held_out.layout.classes) is not None:
        return classes[held_out.rows.labels]
    return held_out.y.reshape(-1, *held_out.layout.outputs).copy()


def _predicted(held_out: Problem, p: Array) -> Array:
    if (classes := held_out.layout.classes) is not None:
        return classes[held_out.loss.classify(p, len(classes))]
    return held_out.loss.mean(p).reshape(-1, *held_out.layout.outputs)


def _leanings(held_out: Problem, p: Array) -> Array:
    """Return a number for each row that is the higher, the likelier the second of two classes."""
    first, second = held_out.loss.codes(2).reshape(2, -1)
    leanings: Array = p.real.reshape(len(p), -1) @ (second - first)
    return leanings / 2 if p.ndim == 1 else leanings
