"""Tables of numbers and factors, stored as a dense block and a few integer codes a row."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse

from optframe.numerics.algebra import Array
from optframe.numerics.lazy import lazy
from optframe.storage import tuning
from optframe.storage.dense import Dense
from optframe.storage.matrix import Matrix, dense_gram_cost, double, hermitian_gram
from optframe.storage.sparse import Sparse


@dataclass(frozen=True, eq=False)
class Factor:
    """Indicator columns: row i has a one in column `columns[codes[i]]`, unless that is -1."""

    codes: Array
    columns: Array


@dataclass(eq=False)
class Categorical(Matrix):
    """Dense `numbers` in the columns `places`, and `indicators @ coding` in the others.

    Factors with few levels are crossed, and each crossing has an indicator for every combination
    of their levels. A product then reads one code for several factors, and a Gram matrix comes from
    a few contingency tables. Reference levels, scales and choices of columns touch only `coding`.
    """

    _numbers: Array
    _places: Array
    _codes: Array
    """For each row, which of each crossing's indicators is one."""
    _edges: Array
    """Where each crossing's indicators start, and where the last one's end."""
    _coding: Any
    dtype: np.dtype[Any]

    is_sparse = True

    @classmethod
    def of(cls, numbers: Array, places: Array, factors: Sequence[Factor], d: int) -> "Categorical":
        """Join numeric columns, which go to `places` among d, with at least one factor."""
        n = len(numbers)
        crossings = _crossings(factors, min(math.isqrt(n), tuning.JOINT_LEVELS))
        codings = [_coding(crossing, d) for crossing in crossings]
        edges = np.cumsum([0, *(coding.shape[0] for coding in codings)])
        codes = np.empty((n, len(crossings)), sparse.get_index_dtype(maxval=n * len(crossings) + d))
        for column, first, crossing in zip(codes.T, edges, crossings, strict=False):
            joint = np.zeros(n, codes.dtype)
            for factor in crossing:
                joint *= len(factor.columns)
                joint += factor.codes
            np.add(joint, int(first), out=column)
        stored = np.ascontiguousarray(numbers, double(numbers.dtype))
        return cls(stored, places, codes, edges, sparse.vstack(codings, "csr"), numbers.dtype)

    def __post_init__(self) -> None:
        self.shape = len(self._codes), self._coding.shape[1]
        self._dense = Dense(self._numbers)

    @property
    def cost(self) -> float:
        stored = self._codes.size + self._coding.nnz
        rows = tuning.SPARSE_ROW_COST * self.shape[0]
        return float(self._numbers.size + tuning.SPARSE_ENTRY_COST * stored + rows)

    @property
    def gram_cost(self) -> float:
        (n, k), border = self._codes.shape, len(self._places) + 1
        tables = tuning.CONTINGENCY_COST * (n * math.comb(k, 2) + float(self._edges[-1]) ** 2)
        return dense_gram_cost(n, border) + tuning.SPARSE_ENTRY_COST * n * k * border + tables

    @lazy
    def _indicators(self) -> Any:
        n, k = self._codes.shape
        starts = np.arange(0, n * k + 1, k, dtype=self._codes.dtype)
        parts = np.ones(n * k), self._codes.ravel(), starts
        return sparse.csr_array(parts, shape=(n, self._edges[-1]))

    @lazy
    def _transposes(self) -> tuple[Any, Any]:
        return self._indicators.T, self._coding.T

    @lazy
    def _sparse(self) -> Sparse:
        spread = sparse.eye_array(self.shape[1], format="csr")[self._places]
        whole = self._indicators @ self._coding + sparse.csr_array(self._numbers) @ spread
        return Sparse(whole, self.dtype)

    def _apply(self, W: Array) -> Array:
        product = self._dense.apply(W[self._places])
        product += self._indicators @ (self._coding @ W)
        return product

    def _adjoint(self, U: Array) -> Array:
        indicators, coding = self._transposes
        numeric = self._dense.adjoint(U)
        product: Array = (coding @ (indicators @ U)).astype(numeric.dtype, copy=False)
        product[self._places] = numeric
        return product

    def block(self, rows: Array | slice) -> Array:
        some = self._taken(rows)
        block: Array = (some._indicators @ self._coding).toarray()
        block = block.astype(self._numbers.dtype, copy=False)
        block[:, self._places] = some._numbers
        return block

    def _taken(self, rows: Array | slice) -> "Categorical":
        return replace(self, _numbers=self._dense.block(rows), _codes=self._codes[rows])

    def rows(self, rows: Array) -> Matrix:
        return self._taken(rows)

    def columns(self, columns: Array) -> Matrix:
        _, places, numeric = np.intersect1d(columns, self._places, True, return_indices=True)
        numbers = self._numbers.take(numeric, axis=1)
        if len(places) == len(columns):
            return Dense(numbers, self.dtype)
        return replace(self, _numbers=numbers, _places=places, _coding=self._coding[:, columns])

    def scaled(self, factors: Array) -> Matrix:
        coding = self._coding @ sparse.diags_array(factors)
        return replace(self, _numbers=self._numbers * factors[self._places], _coding=coding)

    def shifted(self, shift: Array) -> Matrix:
        # A shifted indicator has no zeros left, so it joins the numbers.
        places = np.union1d(self._places, np.flatnonzero(shift))
        numbers = self.columns(places).block(slice(None)) - shift[places]
        coding = self._coding @ sparse.diags_array(1.0 * (shift == 0))
        return replace(self, _numbers=numbers, _places=places, _coding=coding)

    def column_squares(self, weights: Array, centre: Array, rows: Array | None = None) -> Array:
        if rows is not None:
            return self.rows(rows).column_squares(weights, centre)
        indicators, coding = self._transposes
        counts, mean = indicators @ weights, centre.real
        squares = coding.power(2) @ counts - 2 * mean * (coding @ counts) + weights.sum() * mean**2
        squares[self._places] = self._dense.column_squares(weights, centre[self._places])
        return np.asarray(np.maximum(squares, 0))

    def row_squares(self, weights: Array) -> Array:
        numeric = self._dense.row_squares(weights[self._places])
        return np.asarray(numeric + self._indicators @ (self._coding.power(2) @ weights))

    def structured_gram(self, weights: Array, centre: Array, rows: Array | None = None) -> Array:
        if rows is not None:
            return self._taken(rows).structured_gram(weights, centre)
        (indicators, coding), (n, d) = self._transposes, self.shape
        border, roots = np.append(self._places, d), np.sqrt(weights)[:, None]
        numbers = np.ones((n, len(border)), self._numbers.dtype)
        np.subtract(self._numbers, centre[self._places], out=numbers[:, :-1])
        numbers *= roots
        corner = hermitian_gram(numbers)
        numbers *= roots
        sums = indicators @ numbers
        side, counts = coding @ sums, sums[:, -1].real
        # The numbers were centred first, which keeps their digits; indicators are centred here.
        mean = centre.real.copy()
        mean[self._places] = 0
        lean = np.outer(side[:, -1].real - corner[-1, -1].real * mean / 2, mean)
        gram = np.empty((d + 1, d + 1), numbers.dtype)
        gram[:d, :d] = coding @ (coding @ self._contingency(weights, counts)).T - lean - lean.T
        gram[:d, border] = side - np.outer(mean, corner[-1])
        gram[border, :d] = gram[:d, border].conj().T
        gram[np.ix_(border, border)] = corner
        return gram

    def _contingency(self, weights: Array, counts: Array) -> Array:
        """Return the weighted Gram matrix of the indicators, given its diagonal."""
        table, edges, sizes = np.diag(counts), self._edges, np.diff(self._edges)
        own = np.subtract(self._codes.T, edges[:-1, None], order="C")
        for a, b in combinations(range(len(own)), 2):
            cells = np.bincount(own[a] * sizes[b] + own[b], weights, sizes[a] * sizes[b])
            down, across = slice(*edges[a : a + 2]), slice(*edges[b : b + 2])
            table[down, across] = cells.reshape(sizes[a], sizes[b])
            table[across, down] = table[down, across].T
        return table

    def outer_gram(self, weights: Array, centre: Array) -> Array:
        return self._sparse.outer_gram(weights, centre)

    def by_columns(self, factors: Array | None) -> Any:
        return self._sparse.by_columns(factors)

    def as_sparse(self) -> Any:
        return self._sparse.as_sparse()


def _crossings(factors: Sequence[Factor], most: int) -> list[list[Factor]]:
    """Pack factors into crossings of at most so many levels, by first fit decreasing."""
    crossings: list[list[Factor]] = []
    for factor in sorted(factors, key=lambda factor: -len(factor.columns)):
        for crossing in crossings:
            if math.prod(len(member.columns) for member in (factor, *crossing)) <= most:
                crossing.append(factor)
                break
        else:
            crossings.append([factor])
    return crossings


def _coding(crossing: Sequence[Factor], d: int) -> Any:
    """Return the d columns' values at each combination of levels, the last running fastest."""
    grids = np.meshgrid(*(factor.columns for factor in crossing), indexing="ij")
    columns = np.stack([grid.ravel() for grid in grids], axis=1)
    coded = columns >= 0
    places = np.nonzero(coded)[0], columns[coded]
    return sparse.csr_array((np.ones(coded.sum()), places), shape=(len(columns), d))
