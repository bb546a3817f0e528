"""The members of a batch: read once, and then taken one by one or several at a time."""

from dataclasses import replace
from typing import Any

import numpy as np

from optframe.inputs.arrays import as_numbers
from optframe.inputs.columns import Columns
from optframe.inputs.frames import Frame, is_frame
from optframe.inputs.matrices import as_matrix
from optframe.model.batch import Batch
from optframe.model.centring import centred
from optframe.model.problem import Problem
from optframe.model.reading import read, reference_levels
from optframe.model.validation import check_domains
from optframe.numerics.algebra import Array
from optframe.numerics.curvature import Curvature
from optframe.parts.loss import Loss
from optframe.parts.penalty import Penalty
from optframe.storage.dense import dense
from optframe.storage.matrix import Matrix, double


class Members:
    """X, y and weights, each with a leading axis or shared. Labels are coded over all members."""

    def __init__(
        self, X: Any, y: Any, loss: Loss, penalty: Penalty | None, weights: Any, intercept: bool
    ) -> None:
        self._loss, self._intercept = loss, intercept
        self._shared: Matrix | None = None
        columns = Columns()
        if is_frame(X):
            self._shared, columns = Frame(X).fitted(
                None, reference_levels(loss, penalty, intercept)
            )
        elif hasattr(X, "matvec") or hasattr(X, "tocsr") or np.ndim(X := as_numbers(X, "X")) == 2:
            self._shared = as_matrix(X)
        elif X.ndim != 3:
            raise ValueError(f"X must have shape (members, n, d) or (n, d), not {X.shape}")
        self._X = X
        source = X if self._shared is None else self._shared
        self.n, self.d = map(int, source.shape[-2:])
        y = y if isinstance(y, np.ma.MaskedArray) else np.asarray(y)
        weights = None if weights is None else as_numbers(weights, "weights")
        self.count = _count(None if self._shared else len(X), y, weights, self.n)
        self._read(y, weights, source.dtype, columns)
        self._penalty = None if penalty is None else penalty.bind(columns)
        self.first = self.problem(0)
        check_domains(loss, self._penalty, self.first.zeros()[: self.d])

    def _read(
        self, y: Array, weights: Array | None, dtype: np.dtype[Any], columns: Columns
    ) -> None:
        """Check and code the targets of all members as those of one long problem."""
        count, n = self.count, self.n
        y = np.broadcast_to(y, (count, n), subok=True) if y.ndim == 1 else y
        self._weights = np.ones((1, n)) if weights is None else np.atleast_2d(weights)
        given = None if weights is None else np.broadcast_to(weights, (count, n)).ravel()
        nothing = np.empty((count * n, 0), dtype)
        try:
            _, self._rows, layout = read(
                nothing,
                y.reshape(count * n, *y.shape[2:]),
                self._loss,
                weights=given,
                offset=None,
                data=None,
                standardize=False,
                references="none",
            )
        except ValueError as error:
            message = str(error)
            if "row" in message:
                message += f" (rows are counted through all members, {n} to each)"
            raise ValueError(message) from None
        if not (totals := self._weights.sum(axis=1, keepdims=True, dtype=float)).all():
            raise ValueError(f"member {totals.argmin()}'s weights are all zero")
        self._weights = self._weights / totals
        self._kept = np.arange(count * n) if layout.kept is None else layout.kept
        self._edges = np.searchsorted(self._kept, n * np.arange(count + 1))
        names = columns.feature_names or None
        self._layout = replace(layout, feature_names=names, columns=columns, given_rows=n)

    def problem(self, member: int) -> Problem:
        """Return one member, as `Problem` would read it."""
        span = slice(*self._edges[member : member + 2])
        kept = None if span.stop - span.start == self.n else self._kept[span] - member * self.n
        matrix: Matrix = self._shared or dense(self._X[member])
        matrix = matrix if kept is None else matrix.most_rows(kept)
        layout = replace(self._layout, kept=kept)
        try:
            centring = self._intercept, self._penalty, self._loss.quadratic
            parts = centred(matrix, self._rows[span], layout, *centring)
        except ValueError as error:
            raise ValueError(f"in member {member}, {error}") from None
        problem = Problem.assembled(*parts, self._loss, self._penalty)
        problem.matrix = matrix
        return problem

    def ridge(self) -> Array | None:
        """Return the factor on each squared entry of theta, if the members can form a `Batch`."""
        first, loss = self.first, self._loss
        plain = loss.smooth and loss.convex and not (loss.couples_rows or loss.unknown)
        in_hand = self._shared is None or (first.matrix.in_memory and not first.matrix.is_sparse)
        if not (plain and in_hand and first.y.ndim == 1 and first.design.size):
            return None
        if loss.provides(Loss.absorb) or loss.provides(Loss.admit) or first.design.size > self.n:
            return None
        ridge, zero = np.zeros(first.design.size), first.zeros()[: self.d]
        for term in first.terms:
            bend = term.curvature(zero) if term.quadratic else None
            if (
                type(bend) is not Curvature
                or bend.axes
                or term.value(zero)
                or term.gradient(zero).any()
            ):
                return None
            ridge[: self.d] += bend.level(zero) / 2
        return ridge

    def entries_each(self) -> int:
        """Return how many numbers a member adds to a batch."""
        size = self.first.design.size
        own_design = self._shared is None or (self._intercept and len(self._weights) > 1)
        return self.n * size if own_design else self.n + size**2

    def batch(self, span: slice, ridge: Array) -> tuple[Batch, Array]:
        """Return some members together, and the origin of each one's columns."""
        first, count = self.first, span.stop - span.start
        X = self._X[span] if self._shared is None else self._shared.block(slice(None))[None]
        X = np.ascontiguousarray(X, double(first.dtype))
        weights = self._weights if len(self._weights) == 1 else self._weights[span]
        origins = np.zeros((1, 1, self.d))
        if self._intercept:
            origins = weights[:, None] @ X
            A = np.ones((len(origins), self.n, self.d + 1), X.dtype)
            np.subtract(X, origins, out=A[..., :-1])
            X = A
        rows = slice(*self._edges[[span.start, span.stop]])
        y = self._rows.y[rows]
        if len(y) < count * self.n:
            # A row of weight zero takes any valid target.
            y, kept_y = np.full(count * self.n, y[0]), y
            y[self._kept[rows] - span.start * self.n] = kept_y
        return Batch(first, X, y.reshape(count, self.n), weights, ridge), origins[:, 0]


def _count(of_X: int | None, y: Array, weights: Array | None, n: int) -> int:
    """Return the number of members, on which all arguments with a leading axis must agree."""
    counts = {} if of_X is None else {"X": of_X}
    for name, array, most in (("y", y, 3), ("weights", weights, 2)):
        if array is None or array.shape == (n,):
            continue
        if not 2 <= array.ndim <= most or array.shape[1] != n:
            raise ValueError(f"{name} must have shape (members, {n}) or ({n},), not {array.shape}")
        counts[name] = len(array)
    if not counts:
        raise ValueError("none of X, y and weights has a leading axis of members; use solve")
    if len(set(counts.values())) > 1 or 0 in counts.values():
        told = ", ".join(f"{name} has {count}" for name, count in counts.items())
        raise ValueError(f"the members must be equally many, and at least one, but {told}")
    return max(counts.values())
