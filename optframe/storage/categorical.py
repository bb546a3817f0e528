"""Tables of numbers and factors, stored as a dense block and a few integer codes a row."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise
from typing import Any

import numpy as np
from scipy import sparse

from optframe.numerics.algebra import Array
from optframe.numerics.lazy import lazy
from optframe.storage import tuning
from optframe.storage.bordered import Border
from optframe.storage.dense import Dense
from optframe.storage.matrix import Matrix, dense_gram_cost, double
from optframe.storage.sparse import Sparse


@dataclass(frozen=True, eq=False)
class Factor:
    """Indicator columns: row i has a one in column `columns[codes[i]]`, unless that is -1."""

    codes: Array
    columns: Array


def with_factors(numbers: Array, places: Array, factors: Sequence[Factor], d: int) -> Matrix:
    """Join numeric columns, which go to `places` among d, with at least one factor.

    A table that is tiny, or has hardly more features than columns, is quickest as a plain array.
    """
    n, p = numbers.shape
    if d > tuning.DENSE_GROWTH * (p + len(factors)) and n * d > tuning.BLOCK_ENTRIES:
        return Categorical.of(numbers, places, factors, d)
    whole = np.zeros((n, d), double(numbers.dtype), "F")
    whole[:, places] = numbers
    for factor in factors:
        columns = factor.columns[factor.codes]
        coded = np.flatnonzero(columns >= 0)
        whole[coded, columns[coded]] = 1
    return Dense(whole, numbers.dtype)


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
        """Do as `with_factors` does, but always keep the codes."""
        n = len(numbers)
        most = min(math.isqrt(n), tuning.JOINT_LEVELS, tuning.ALL_JOINT_LEVELS // len(factors))
        crossings = _crossings(factors, most)
        edges = np.cumsum([0, *map(_combinations, crossings)])
        small = max(n * len(crossings), edges[-1]) <= np.iinfo(np.int32).max
        codes = np.empty((n, len(crossings)), np.int32 if small else np.int64)
        for column, first, crossing in zip(codes.T, edges, crossings, strict=False):
            joint = np.zeros(n, codes.dtype)
            for factor in crossing:
                joint *= len(factor.columns)
                joint += factor.codes
            np.add(joint, int(first), out=column)
        stored = np.asfortranarray(numbers, double(numbers.dtype))
        return cls(stored, places, codes, edges, _coding(crossings, d), numbers.dtype)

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
        return min(self._table_cost(self.shape[0]), super().gram_cost)

    @property
    def has_own_gram(self) -> bool:
        return self.gram_cost < super().gram_cost

    def _table_cost(self, n: int) -> float:
        """Return the cost of n rows' Gram matrix by contingency tables."""
        k, border = self._codes.shape[1], len(self._places) + 1
        counted = n * math.comb(k, 2) + float(self._edges[-1]) ** 2
        sums = tuning.SPARSE_ENTRY_COST * n * k * border
        return float(dense_gram_cost(n, border) + sums + tuning.CONTINGENCY_COST * counted)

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
        (n, k), p, size = self._codes.shape, len(self._places), self._edges[-1]
        entries = np.hstack([np.ones((n, k)), self._numbers])
        places = np.hstack([self._codes, np.broadcast_to(size + np.arange(p), (n, p))])
        parts = entries.ravel(), places.ravel(), np.arange(0, entries.size + 1, k + p)
        spread = sparse.eye_array(self.shape[1], format="csr")[self._places]
        whole = sparse.csr_array(parts, (n, size + p)) @ sparse.vstack([self._coding, spread])
        whole.sort_indices()
        return Sparse(whole, self.dtype, canonical=True)

    def _apply(self, W: Array) -> Array:
        product = self._indicators @ (self._coding @ W)
        product = product.astype(np.result_type(product, self._numbers), copy=False)
        for span in self._spans(None, tuning.BLOCK_ENTRIES):
            product[span] += self._numbers[span].dot(W[self._places])
        return np.asarray(product)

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
        if isinstance(rows, slice):
            numbers, codes = self._numbers[rows], self._codes[rows]
        else:  # several times faster than indexing
            numbers, codes = self._numbers.T.take(rows, axis=1).T, self._codes.take(rows, axis=0)
        return replace(self, _numbers=numbers, _codes=codes)

    def rows(self, rows: Array) -> Matrix:
        return self._taken(rows)

    def columns(self, columns: Array) -> Matrix:
        _, places, numeric = np.intersect1d(
            columns, self._places, assume_unique=True, return_indices=True
        )
        numbers = self._numbers[:, numeric]
        if len(places) == len(columns):
            return Dense(numbers, self.dtype)
        some = replace(self, _numbers=numbers, _places=places, _coding=self._coding[:, columns])
        used = np.diff(some._coding.indptr) > 0
        return some if used.mean() > tuning.USED_INDICATORS else some._merged(used)

    def _merged(self, used: Array) -> "Categorical":
        """Return the same matrix with each crossing's unused indicators merged into one."""
        kept = used.copy()
        spare = np.array([a + used[a:b].argmin() for a, b in pairwise(self._edges)])
        kept[spare] = True
        numbers = (np.cumsum(kept) - 1).astype(self._codes.dtype)
        renumbered = np.where(used, numbers, numbers[spare].repeat(np.diff(self._edges)))
        edges = np.append(0, np.cumsum(kept))[self._edges]
        codes = renumbered.take(self._codes)
        return replace(self, _codes=codes, _edges=edges, _coding=self._coding[kept])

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

    def structured_gram(
        self, weights: Array, centre: Array, rows: Array | None = None
    ) -> Array | None:
        if self._table_cost(len(weights)) >= dense_gram_cost(len(weights), self.shape[1]):
            return None
        _, coding = self._transposes
        middle = centre[self._places]
        table = np.zeros((self._edges[-1],) * 2)
        borders = []
        for span in self._spans(rows, tuning.TABLE_ROWS):
            part = self._taken(span if rows is None else rows[span])
            share = weights[span].copy()
            borders.append(Border.of(part._numbers, middle, share, part._indicators.T))
            part._count(share, table)
        border = sum(borders[1:], borders[0])
        np.fill_diagonal(table, border.side[:, -1].real / 2)
        half = coding @ (coding @ table).T
        coded = Border(border.corner, coding @ border.side)
        return coded.around(half + half.T, self._places, centre)

    def _count(self, weights: Array, table: Array) -> None:
        """Add each pair of crossings' contingency table above the diagonal of `table`."""
        edges, sizes = self._edges, np.diff(self._edges)
        own = np.subtract(self._codes.T, edges[:-1, None], order="C")
        for a, b in combinations(range(len(own)), 2):
            cells = np.bincount(own[a] * sizes[b] + own[b], weights, sizes[a] * sizes[b])
            table[edges[a] : edges[a + 1], edges[b] : edges[b + 1]] += cells.reshape(sizes[a], -1)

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
            if _combinations([factor, *crossing]) <= most:
                crossing.append(factor)
                break
        else:
            crossings.append([factor])
    return crossings


def _combinations(crossing: Sequence[Factor]) -> int:
    return math.prod(len(factor.columns) for factor in crossing)


def _coding(crossings: Sequence[Sequence[Factor]], d: int) -> Any:
    """Return the d columns' values at each combination of each crossing's levels."""
    ones, counts = [], [np.zeros(1, np.intp)]
    for crossing in crossings:
        # The last factor's levels run fastest, as in the codes.
        grids = np.meshgrid(*(factor.columns for factor in crossing), indexing="ij")
        columns = np.sort(np.reshape(grids, (len(crossing), -1)).T)
        ones.append(columns[columns >= 0])
        counts.append((columns >= 0).sum(axis=1))
    starts = np.concatenate(counts).cumsum()
    parts = np.ones(starts[-1]), np.concatenate(ones), starts
    return sparse.csr_array(parts, (len(starts) - 1, d))
