"""Folds: which rows are fitted and which are held out."""

from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any

import numpy as np

from optframe.model.problem import Problem
from optframe.numerics.algebra import Array
from optframe.numerics.lazy import lazy
from optframe.tasks import tuning
from optframe.tasks.one_run import whole_gram

Fold = tuple[Array, Array]

# A sum of squares that shrinks to this share by a subtraction has lost too many digits.
_CANCELLED = 1e-2


def as_folds(problem: Problem, folds: Any, seed: Any) -> list[Fold]:
    """Return the design's rows to fit and to hold out in each fold. A row may repeat."""
    if isinstance(folds, Integral) and not isinstance(folds, bool):
        return _dealt(problem, int(folds), np.random.default_rng(seed))
    if isinstance(folds, str | bytes) or not (
        hasattr(folds, "split") or isinstance(folds, Iterable)
    ):
        raise TypeError(f"folds must be a count, a splitter or pairs of row numbers, not {folds!r}")
    pairs = _split(problem, folds) if hasattr(folds, "split") else folds
    found = [_checked(problem, pair, f"fold {number}") for number, pair in enumerate(pairs)]
    if not found:
        raise ValueError("folds is empty; a generator of splits can be used only once")
    return found


def _dealt(problem: Problem, count: int, rng: np.random.Generator) -> list[Fold]:
    """Deal shuffled rows out in turn, class by class, so that every fold gets its share of each."""
    n, labels = problem.design.n, problem.rows.labels
    order = rng.permutation(n)
    if labels is not None:
        order = order[np.argsort(labels[order], kind="stable")]
        # A class's only row is never held out: no fit could have learnt that class.
        order = order[np.bincount(labels)[labels[order]] > 1]
    if not 2 <= count <= len(order):
        raise ValueError(
            f"folds must be at least 2 and at most the {len(order)} rows that can be held out,"
            f" not {count}"
        )
    place = np.full(n, -1)
    place[order] = np.arange(len(order)) % count
    return [(np.flatnonzero(place != k), np.flatnonzero(place == k)) for k in range(count)]


def _split(problem: Problem, splitter: Any) -> Iterator[Any]:
    """Ask a scikit-learn splitter about the rows as given, those of weight zero included."""
    y = problem.y if problem.rows.labels is None else problem.rows.labels
    if problem.layout.kept is not None:
        filler = 0 if problem.rows.labels is None else np.bincount(y).argmax()
        y, kept_y = np.full((problem.layout.given_rows, *y.shape[1:]), filler, y.dtype), y
        y[problem.layout.kept] = kept_y
    yield from splitter.split(np.zeros((problem.layout.given_rows, 1)), y)


def _checked(problem: Problem, pair: Any, name: str) -> Fold:
    try:
        train, test = pair
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be a pair: the rows to fit, and those to hold out") from None
    train = _design_rows(problem, train, f"the training set of {name}")
    _check_classes(problem, train, name)
    return train, _design_rows(problem, test, f"the held-out set of {name}")


def _design_rows(problem: Problem, given: Any, name: str) -> Array:
    rows, n = np.asarray(given), problem.layout.given_rows
    if rows.dtype == bool and rows.shape == (n,):
        rows = np.flatnonzero(rows)
    if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
        raise TypeError(f"{name} must be a sequence of row numbers, or a mask of {n} booleans")
    if (outside := (rows < 0) | (rows >= n)).any():
        raise ValueError(f"{name} has row {rows[outside][0]}, but X has rows 0 to {n - 1}")
    if problem.layout.kept is not None:
        rows = np.searchsorted(problem.layout.kept, rows[np.isin(rows, problem.layout.kept)])
    if not rows.size:
        raise ValueError(f"{name} has no rows of positive weight")
    return rows


def _check_classes(problem: Problem, train: Array, name: str) -> None:
    """Refuse a fit in which an absent class's intercept would fall for ever."""
    if (
        problem.layout.classes is None
        or problem.rows.labels is None
        or not problem.design.intercept
    ):
        return
    absent = np.delete(problem.layout.classes, problem.rows.labels[train]).tolist()
    fold = subproblem(problem, train) if absent else None
    if fold and fold.loss.recession(fold.y, **fold.loss_data) is not None:
        raise ValueError(
            f"the training set of {name} has no row of class {absent[0]!r}, so"
            f" {problem.loss.label} has no minimum there; a count, as in folds=5, keeps every"
            " class in every training set"
        )


def subproblem(problem: Problem, rows: Array) -> Problem:
    """Return the problem on rows in any order. A repeated row gets that many times its weight."""
    return problem.take(*np.unique(rows, return_counts=True))


class SharedGram:
    """For a quadratic loss on tall data: each fold's Gram matrix, from that of all rows."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem

    @lazy
    def whole(self) -> Array | None:
        """The Gram matrix of all rows, or None if paths would not use it."""
        problem = self._problem.replace()
        problem.design = problem.design.for_run()
        return (
            None if problem.matrix.is_sparse else whole_gram(problem, tuning.SHARED_GRAM_FEATURES)
        )

    def of_fold(self, fold: Problem, train: Array) -> Array | None:
        """Return the Gram matrix of `subproblem(problem, train)`, if that is cheaper than anew."""
        problem, design, d = self._problem, self._problem.design, self._problem.design.d
        if self.whole is None or len(train) != fold.design.n or 2 * len(train) < design.n:
            return None
        if not fold.design.at_mean:
            return None
        out = np.delete(np.arange(design.n), train)
        weights = design.weights[out]
        rows, left = design.block(out)[:, :d] * np.sqrt(weights)[:, None], 1 - weights.sum()
        mean = np.sqrt(weights) @ rows / left * design.intercept
        gram: Array = (self.whole - rows.conj().T @ rows) / left - np.outer(mean.conj(), mean)
        lost = np.flatnonzero(gram.diagonal().real < _CANCELLED * self.whole.diagonal().real)
        units = problem.layout.model_coef(fold.layout.user_coef(np.ones(d)))
        gram *= np.outer(units, units)
        if len(lost):
            columns = fold.design.matrix.columns(lost).block(slice(None)) - fold.design.centre[lost]
            gram[:, lost] = side = fold.design.weighted_adjoint(columns)[:d]
            gram[lost] = side.conj().T
        return gram
