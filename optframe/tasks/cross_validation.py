"""`cross_validate`: choose a penalty's strength on held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from optframe import registry
from optframe.driver.progress import progress_bar
from optframe.driver.result import Result
from optframe.driver.settling import calibrated
from optframe.model.problem import Problem
from optframe.numerics.algebra import Array
from optframe.parts.criterion import StoppingCriterion
from optframe.parts.step import StepRule
from optframe.tasks.emptying import at_strength
from optframe.tasks.folds import Fold, SharedGram, as_folds, subproblem
from optframe.tasks.one_run import Fit, batch_size
from optframe.tasks.path import Path, fit_path
from optframe.tasks.scores import MeanLoss, Measure, Score, as_measure
from optframe.tasks.strengths import choose_strengths

Rule = Literal["best", "1se"]


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation:
    """The outcome of `cross_validate`."""

    strengths: Array
    scores: Array
    """One row per fold and one column per strength. Lower is better."""
    best_strength: float
    """The strength that the rule chose."""
    result: Result
    """The fit to all rows at `best_strength`."""
    fold_weights: Array | None = None
    """Each fold's share of the held-out weight. None stands for equal shares."""

    @property
    def mean_scores(self) -> Array:
        """Each strength's weighted mean score over the folds."""
        return _curve(self.scores, self.fold_weights)[0]

    @property
    def standard_errors(self) -> Array:
        """The standard error of each mean score; zero if there is one fold."""
        return _curve(self.scores, self.fold_weights)[1]

    def __repr__(self) -> str:
        best = (self.strengths == self.best_strength).argmax()
        folds, count = self.scores.shape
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
    rule: Rule = "best",
    seed: int | np.random.Generator | None = 0,
    count: int | None = None,
    ratio: float | None = None,
    step: str | StepRule = registry.DEFAULT_STEP,
    stop: str | StoppingCriterion | None = None,
    progress: bool = False,
) -> CrossValidation:
    """Score a path on held-out rows, and refit all rows at the best strength.

    `folds` is a count (rows are shuffled by `seed`, and stratified for a classifier), a
    scikit-learn splitter, or pairs of training and held-out row numbers. `score` is the weighted
    mean loss by default, `"error"`, `"auc"`, a scikit-learn scorer, or a function
    `score(y, predicted)` of what `Result.predict` gives, where lower is better. `rule` is `"best"`
    for the lowest mean score, or `"1se"` for the strongest penalty within one standard error of
    it. The other arguments are those of `path`.
    """
    problem = at_strength(problem, 1.0)
    if not (isinstance(rule, str) and rule in get_args(Rule)):
        raise ValueError(f"rule must be 'best' or '1se', not {rule!r}")
    measure, splits = as_measure(problem, score), as_folds(problem, folds, seed)
    problem = calibrated(problem)
    strengths, empty = choose_strengths(problem, strengths, count, ratio)
    scores, shared = np.empty((len(splits), len(strengths))), SharedGram(problem)
    with progress_bar(progress, "cross_validate", scores.size + 1, "fit") as bar:
        for row, fold in zip(scores, splits, strict=True):
            training = subproblem(problem, fold[0])
            gram = shared.of_fold(training, fold[0])
            fits = fit_path(training, strengths, step, stop, bar, gram=gram)
            row[:] = _scores(problem, fold, fits, measure)
        weights = np.array([problem.design.weights[test].sum() for _, test in splits])
        weights /= weights.sum()
        best = _chosen(*_curve(scores, weights), rule)
        # Which local minimum a non-convex fit finds depends on the way there.
        first = best if problem.convex else 0
        way = strengths[first : best + 1]
        empty = None if first else empty
        result = fit_path(problem, way, step, stop, bar, empty, shared.whole)[-1]
    return CrossValidation(strengths, scores, float(strengths[best]), result, weights)


def _curve(scores: Array, weights: Array | None) -> tuple[Array, Array]:
    """Return the mean scores and their standard errors."""
    with np.errstate(invalid="ignore", over="ignore"):
        means = np.average(scores, axis=0, weights=weights)
        variances = np.average((scores - means) ** 2, axis=0, weights=weights)
        return means, np.sqrt(variances / max(len(scores) - 1, 1))


def _chosen(means: Array, errors: Array, rule: Rule) -> int:
    """Return the first strength that is good enough (Breiman et al., 1984, for `"1se"`)."""
    best = int(means.argmin())
    return best if rule == "best" else int((means <= means[best] + errors[best]).argmax())


def _scores(problem: Problem, fold: Fold, fits: Path, measure: Measure) -> Array:
    """Return the score of each fit of a fold."""
    train, test = fold
    if problem.loss.couples_rows and isinstance(measure, MeanLoss):
        # Rows such as a Cox model's mean little by themselves. Their loss is what they add to that
        # of the training rows (Verweij and van Houwelingen, 1993).
        parts = [np.concatenate(fold), train]
        both, alone = (problem.design.weights[rows].sum() for rows in parts)
        whole, own = (_measured(subproblem(problem, rows), fits, measure) for rows in parts)
        scores: Array = (both * whole - alone * own) / (both - alone)
    else:
        scores = _measured(subproblem(problem, test), fits, measure)
    if (lost := np.isnan(scores)).any():
        raise ValueError(f"the score is NaN at strength {fits.strengths[lost.argmax()]:g}")
    return scores


def _measured(rows: Problem, path: Path, measure: Measure) -> Array:
    """Score a path on some rows. Fits that share their loss share a product too."""
    shared = all(fit.loss is rows.loss for fit in path.fits)
    size, scores = batch_size(rows) if shared else 1, []
    for first in range(0, len(path), size):
        fits = path.fits[first : first + size]
        features, coefs = _in_use(fits, rows)
        matrix = rows.matrix if len(features) == rows.design.d else rows.matrix.columns(features)
        p = matrix.apply(coefs.reshape(-1, len(features)).T).T
        p = p + np.reshape([fit.intercept for fit in fits], (-1, 1))
        p = p.reshape(len(fits), -1, rows.design.n)
        p = p if rows.offset is None else p + rows.offset.T
        scores.append(measure.of_stack(rows.replace(loss=fits[0].loss), p))
    found = np.concatenate(scores)
    measure.check(rows, found)
    return found


def _in_use(fits: Sequence[Result | Fit], rows: Problem) -> tuple[Array, Array]:
    """Return features that include all that are not zero, and `W.T` on them for each fit."""
    dtype, lazy = rows.zeros().dtype, [fit for fit in fits if isinstance(fit, Fit)]
    sets = {id(fit.features): fit.features for fit in lazy}
    if len(lazy) < len(fits) or not all(map(len, sets.values())):
        return np.arange(rows.design.d), np.array([fit.coef.T for fit in fits], dtype)
    features = np.unique(np.concatenate(list(sets.values())))
    places = {key: features.searchsorted(own) for key, own in sets.items()}
    coefs = np.zeros((len(fits), len(features), *rows.layout.outputs), dtype)
    for coef, fit in zip(coefs, lazy, strict=True):
        coef[places[id(fit.features)]] = fit.values
    return features, np.moveaxis(coefs, 1, -1)
