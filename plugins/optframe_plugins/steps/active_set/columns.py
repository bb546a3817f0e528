"""A working set's columns of the design, copied into the form that multiplies fastest."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

import optframe as of
from optframe import Array
from optframe_plugins.steps.active_set import tuning
from optframe_plugins.steps.compiled import compiled


class Columns(ABC):
    """The centred columns of some features, and then any intercept's, as the rows of Z."""

    shape: tuple[int, int]

    @abstractmethod
    def apply(self, theta: Array) -> Array:
        """Return `theta @ Z`."""

    @abstractmethod
    def adjoint(self, u: Array) -> Array:
        """Return `u @ Z.T`."""

    @abstractmethod
    def gram(self, weights: Array) -> Array:
        """Return `Z diag(weights) Z.T`, for weights that are not negative."""

    @abstractmethod
    def cross(self, left: Array, weights: Array, right: Array) -> Array:
        """Return some rows and columns of that matrix, for any weights."""

    def image(self, function: Callable[[Array], Array]) -> Array:
        """Return `function(Z) @ Z.T`, for a function that takes each row by itself."""
        (k, n), units = self.shape, np.eye(self.shape[0])
        height = max(tuning.GRAM_ENTRIES // n, tuning.LEAST_ROWS)
        parts = (function(self.apply(units[i : i + height])) for i in range(0, k, height))
        return np.concatenate([self.adjoint(part) for part in parts])


class _Dense(Columns):
    def __init__(self, design: of.linalg.Design, features: Array) -> None:
        self.shape = len(features) + design.intercept, design.n
        self._rows = np.empty(self.shape)
        for span, rows in _bands(design, features):
            np.subtract(rows, design.centre[features[span], None], self._rows[span])
        self._rows[len(features) :] = 1

    def apply(self, theta: Array) -> Array:
        return theta @ self._rows

    def adjoint(self, u: Array) -> Array:
        return u @ self._rows.T

    def gram(self, weights: Array) -> Array:
        (k, n), roots = self.shape, np.sqrt(weights)
        gram, width = np.zeros((k, k)), max(tuning.GRAM_ENTRIES // k, 2 * k)
        for first in range(0, n, width):
            part = self._rows[:, first : first + width] * roots[first : first + width]
            gram += part @ part.T
        return gram

    def cross(self, left: Array, weights: Array, right: Array) -> Array:
        block: Array = (self._rows[left] * weights) @ self._rows[right].T
        return block


class _Sparse(Columns):
    """`Z.T = matrix - centre`, for a sparse matrix that is held by rows."""

    def __init__(self, matrix: Any, centre: Array, intercept: bool) -> None:
        self._centre = np.append(centre, [-1.0] * intercept)
        self.shape, rows = (len(self._centre), matrix.shape[0]), matrix.tocsr()
        self._matrix = sparse.csr_array((rows.data, rows.indices, rows.indptr), self.shape[::-1])
        self._transpose = self._matrix.T
        # Unsigned indices spare the compiled loop a test for negative ones.
        self._places = rows.indptr.astype(np.uint64), rows.indices.astype(np.uint32)

    def apply(self, theta: Array) -> Array:
        p: Array = (self._matrix @ theta.T - theta @ self._centre).T
        return p

    def adjoint(self, u: Array) -> Array:
        image: Array = (self._transpose @ u.T).T - u.sum(axis=1, keepdims=True) * self._centre
        return image

    def gram(self, weights: Array) -> Array:
        gram = np.zeros((self.shape[0], self.shape[0]))
        _sparse_gram(*self._places, self._matrix.data, np.array(weights), self._centre, gram)
        return gram

    def cross(self, left: Array, weights: Array, right: Array) -> Array:
        return self.gram(weights).take(left, 0).take(right, 1)


class _Stored(Columns):
    """Columns whose storage has quicker products and Gram matrices than a copy, as factors do."""

    def __init__(self, design: of.linalg.Design) -> None:
        self._design, self.shape = design, (design.size, design.n)

    def apply(self, theta: Array) -> Array:
        return np.array([self._design.apply(output) for output in theta])

    def adjoint(self, u: Array) -> Array:
        return np.array([self._design.adjoint(output) for output in u])

    def gram(self, weights: Array) -> Array:
        return self._design.gram(weights).copy()

    def cross(self, left: Array, weights: Array, right: Array) -> Array:
        positive, negative = (self.gram(np.maximum(side, 0)) for side in (weights, -weights))
        block: Array = (positive - negative)[np.ix_(left, right)]
        return block


def columns_of(design: of.linalg.Design, features: Array) -> Columns:
    """Return the columns of some features, given in increasing order."""
    matrix, centre, entries = design.matrix, design.centre[features], design.n * len(features)
    if matrix.has_own_gram:
        return _Stored(design.columns(features))
    if matrix.is_sparse:
        some = matrix.columns(features)
        if some.is_sparse and some.cost < tuning.SPARSE_COST * entries:
            return _Sparse(some.by_columns(None), centre, design.intercept)
    elif entries > tuning.GRAM_ENTRIES:
        # Dummies are sparse but for a constant, however they were stored or standardised.
        sample = matrix.block(of.spread_rows(design.n, tuning.SAMPLE_ROWS))[:, features]
        usual = np.sort(sample, axis=0)[len(sample) // 2]
        if np.count_nonzero(sample != usual) < tuning.SPARSE_SHARE * sample.size:
            parts = [_deviations(rows, usual[span]) for span, rows in _bands(design, features)]
            return _Sparse(sparse.hstack(parts, "csc"), centre - usual, design.intercept)
    return _Dense(design, features)


def _bands(design: of.linalg.Design, features: Array) -> Iterator[tuple[slice, Array]]:
    """Yield spans of the features with their columns as rows, so that no copy is large."""
    width = max(tuning.COPIED_ENTRIES // design.n, tuning.LEAST_ROWS)
    for first in range(0, len(features), width):
        span = slice(first, min(first + width, len(features)))
        yield span, design.matrix.columns(features[span]).block(slice(None)).T


def _deviations(rows: Array, usual: Array) -> Any:
    """Return `rows.T - usual` as a sparse matrix."""
    features, places = np.divmod(np.flatnonzero(rows != usual[:, None]), rows.shape[1])
    starts = features.searchsorted(np.arange(len(usual) + 1))
    entries = rows[features, places] - usual[features]
    return sparse.csc_array((entries, places, starts), rows.shape[::-1])


@compiled
def _sparse_gram(
    starts: Array, columns: Array, entries: Array, weights: Array, centre: Array, gram: Array
) -> None:
    """Add `(X - centre)' diag(weights) (X - centre)` to zeros, for X in sorted CSR form."""
    sums, total = np.zeros(len(centre)), 0.0
    for i in range(len(weights)):
        total += weights[i]
        for a in range(starts[i], starts[i + 1]):
            j, weighted = columns[a], weights[i] * entries[a]
            sums[j] += weighted
            for b in range(a, starts[i + 1]):
                gram[j, columns[b]] += weighted * entries[b]
    for j in range(len(centre)):
        for c in range(j, len(centre)):
            gram[j, c] += (total * centre[j] - sums[j]) * centre[c] - centre[j] * sums[c]
            gram[c, j] = gram[j, c]
