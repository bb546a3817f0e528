"""The identity matrix, which stores nothing."""

import math

import numpy as np

from optframe.numerics.algebra import Array
from optframe.storage.dense import dense
from optframe.storage.matrix import Matrix


class Identity(Matrix):
    """The design of a problem whose predictions are its coefficients."""

    in_memory = False

    def __init__(self, size: int) -> None:
        self.shape, self.dtype = (size, size), np.dtype(np.float64)

    @property
    def cost(self) -> float:
        return self.shape[0]

    @property
    def gram_cost(self) -> float:
        return math.inf  # nothing is to be learnt from its entries

    def _apply(self, W: Array) -> Array:
        return W.copy()

    def _adjoint(self, U: Array) -> Array:
        return U.copy()

    def block(self, rows: Array | slice) -> Array:
        places = np.arange(self.shape[0])
        return np.asarray(places[rows, None] == places, np.float64)

    def rows(self, rows: Array) -> Matrix:
        return dense(self.block(rows))

    def columns(self, columns: Array) -> Matrix:
        return self if len(columns) == self.shape[1] else dense(self.block(columns).T)

    def shifted(self, shift: Array) -> Matrix:
        return dense(self.block(slice(None)) - shift)

    def column_squares(self, weights: Array, centre: Array, rows: Array | None = None) -> Array:
        own = weights if rows is None else np.bincount(rows, weights, self.shape[1])
        return np.asarray(own * (1 - 2 * centre.real) + weights.sum() * np.abs(centre) ** 2)

    def row_squares(self, weights: Array) -> Array:
        return weights
