"""A working set's columns of the design, copied into the form that multiplies fastest."""

from typing import Any

import numpy as np
from scipy import sparse

import optframe as of
from optframe import Array
from optframe_plugins.steps.active_set import tuning
from optframe_plugins.steps.compiled import compiled


def centred_rows(design: of.linalg.Design, features: Array) -> Array:
    """Return the centred columns of some features, in increasing order, as dense rows."""
    columns = design.matrix.columns(features).block(slice(None))
    return np.subtract(columns.T, design.centre[features, None], order="C")


class DenseColumns:
    """The columns of some features, and then any intercept's."""

    def __init__(self, design: of.linalg.Design, features: Array) -> None:
        self._rows = np.ones((len(features) + design.intercept, design.n))
        if len(features):
            columns = design.matrix.columns(features).block(slice(None))
            np.subtract(columns.T, design.centre[features, None], self._rows[: len(features)])

    def apply(self, theta: Array) -> Array:
        """Return the predictions, as (outputs, n), for theta as (outputs, columns)."""
        return theta @ self._rows

    def adjoint(self, u: Array) -> Array:
        """Return the transpose of `apply`."""
        return u @ self._rows.T

    def gram(self, weights: Array) -> Array:
        """Return the Gram matrix under weights that are not negative."""
        (k, n), roots = self._rows.shape, np.sqrt(weights)
        gram, width = np.zeros((k, k)), max(tuning.GRAM_ENTRIES // k, 2 * k)
        for first in range(0, n, width):
            part = self._rows[:, first : first + width] * roots[first : first + width]
            gram += part @ part.T
        return gram

    def cross(self, left: Array, weights: Array, right: Array) -> Array:
        """Return a block of the Gram matrix under any weights."""
        block: Array = (self._rows[left] * weights) @ self._rows[right].T
        return block


class SparseColumns:
    """The same for sparse columns, which are centred inside each product."""

    def __init__(self, design: of.linalg.Design, features: Array) -> None:
        columns = design.matrix.columns(features).by_columns(None)
        ones = sparse.csc_array(np.ones((design.n, int(design.intercept))))
        self._matrix: Any = sparse.hstack([columns, ones], "csc").tocsr()
        self._transpose = self._matrix.T
        self._centre = np.append(design.centre[features], np.zeros(int(design.intercept)))

    def apply(self, theta: Array) -> Array:
        p: Array = (self._matrix @ theta.T - theta @ self._centre).T
        return p

    def adjoint(self, u: Array) -> Array:
        image: Array = (self._transpose @ u.T).T - u.sum(axis=1, keepdims=True) * self._centre
        return image

    def gram(self, weights: Array) -> Array:
        X, centre = self._matrix, self._centre
        gram = np.zeros((len(centre), len(centre)))
        places = X.indptr.astype(np.uint64), X.indices.astype(np.uint32)
        _sparse_gram(*places, X.data, np.array(weights), centre, gram)
        return gram

    def cross(self, left: Array, weights: Array, right: Array) -> Array:
        return self.gram(weights)[np.ix_(left, right)]


Columns = DenseColumns | SparseColumns


def columns_of(design: of.linalg.Design, features: Array) -> Columns:
    """Return the columns of some features, given in increasing order."""
    return (SparseColumns if design.matrix.is_sparse else DenseColumns)(design, features)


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
