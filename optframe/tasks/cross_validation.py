"""`cross_validate`: choose a penalty's strength on held-out rows."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from optframe.driver.progress import progress_bar
from optframe.driver.result import Result
from optframe.model.point import Point
from optframe.model.problem import Problem
from optframe.numerics.algebra import Array
from optframe.parts.criterion import StoppingCriterion
from optframe.parts.step import StepRule
from optframe.tasks.folds import as_folds, subproblem
from optframe.tasks.path import fits
from optframe.tasks.strengths import at_strength, choose_strengths

Score = Callable[..., float] | Literal["error"] | None


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation:
    """The outcome of `cross_validate`."""

    strengths: Array
    scores: Array
    """One row per fold and one column per strength. Lower is better."""
    best_strength: float
    """The strength with the lowest mean score; of several, the strongest."""
    result: Result
    """The fit to all rows at `best_strength`."""

    @property
    def mean_scores(self) -> Array:
        """Each strength's mean score over the folds."""
        means: Array = self.scores.mean(axis=0)
        return means

    @property
    def standard_errors(self) -> Array:
        """The standard error of each mean score; zero if there is one fold."""
        count = len(self.scores)
        with np.errstate(invalid="ignore", over="ignore"):
            errors: Array = self.scores.std(axis=0) / np.sqrt(max(count - 1, 1))
        return errors

    def __repr__(self) -> str:
        best, (folds, count) = self.mean_scores.argmin(), self.scores.shape
        return (
            f"{'best strength':<14}{self.best_strength:.4g} (number {best + 1} of {count})\n"
            f"{'score':<14}{self.mean_scores[best]:.6g} +/- {self.standard_errors[best]:.2g}"
            f" over {folds} folds\n{self.result!r}"
        )


def cross_validate(
    problem: Problem,
    strengths: Any = None,
    folds: Any = 5,
    *,
    score: Score = None,
    seed: int | np.random.Generator | None = 0,
    count: int | None = None,
    ratio: float | None = None,
    step: str | StepRule = "newton",
    stop: str | StoppingCriterion | None = None,
    progress: bool = False,
) -> CrossValidation:
    """Score a path on held-out rows, and refit all rows at the best strength.

    `folds` is a count (rows are shuffled by `seed`, and stratified for a classifier), a
    scikit-learn splitter, or pairs of training and held-out row numbers. `score` is the weighted
    mean loss by default, `"error"` for the share misclassified, or a function
    `score(y, predicted)` of what `Result.predict` gives, where lower is better; if the weights
    differ it also gets `sample_weight=`. The other arguments are those of `path`.
    """
    at_strength(problem, 1.0)
    measure, splits = _measure(problem, score), as_folds(problem, folds, seed)
    strengths, empty = choose_strengths(problem, strengths, count, ratio)
    scores = np.empty((len(splits), len(strengths)))
    with progress_bar(progress, "cross_validate", scores.size + 1, "fit") as bar:
        for row, (train, test) in zip(scores, splits, strict=True):
            held_out = subproblem(problem, test)
            for j, (_, state) in enumerate(fits(subproblem(problem, train), strengths, step, stop)):
                row[j] = measure(_moved_to(held_out, state.point))
                if np.isnan(row[j]):
                    raise ValueError(f"the score is NaN at strength {strengths[j]:g}")
                bar.advance(state)
        best = int(scores.mean(axis=0).argmin())
        # Which local minimum a non-convex fit finds depends on the way there.
        first = best if problem.convex else 0
        refits = fits(problem, strengths[first : best + 1], step, stop, None if first else empty)
        result, state = deque(refits, maxlen=1).pop()
        bar.advance(state)
    return CrossValidation(strengths, scores, float(strengths[best]), result)


def _moved_to(problem: Problem, point: Point) -> Point:
    """Return the same model as a point of a problem on other rows."""
    coef = problem.layout.model_coef(point.problem.layout.user_coef(point.coef))
    return problem.point(coef, point.intercept)


def _measure(problem: Problem, score: Score) -> Callable[[Point], float]:
    """Return the function that scores a point of a held-out problem."""
    if score is None:
        return _mean_loss
    if isinstance(score, str):
        if score != "error":
            raise ValueError(f"score must be 'error' or a function, not {score!r}")
        if not problem.classifies:
            raise ValueError(f"score='error' needs a classifier, not {problem.loss.label}")
        return _error_rate
    if not callable(score):
        raise TypeError(f"score must be 'error' or a function score(y, predicted), not {score!r}")

    def measure(point: Point) -> float:
        weights = point.problem.design.weights
        extra = {} if problem.design.uniform else {"sample_weight": weights.copy()}
        value = score(*_truth_and_prediction(point), **extra)
        if np.ndim(value) or np.asarray(value).dtype.kind not in "biuf":
            raise TypeError(f"score must return one real number, not {value!r}")
        return float(value)

    return measure


@np.errstate(over="ignore")
def _mean_loss(point: Point) -> float:
    return point.mean_loss


def _error_rate(point: Point) -> float:
    return point.problem.design.mean(np.not_equal(*_truth_and_prediction(point)))


def _truth_and_prediction(point: Point) -> tuple[Array, Array]:
    problem, p = point.problem, point.prediction
    if (classes := problem.layout.classes) is not None:
        return classes[problem.rows.labels], classes[problem.loss.classify(p, len(classes))]
    shape = len(p), *problem.coef_shape[1:]
    return problem.y.reshape(shape).copy(), problem.loss.mean(p).reshape(shape)
