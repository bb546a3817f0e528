"""A small design held as arrays, so that each product is one call of BLAS."""

import numpy as np

from optframe.numerics.algebra import Array
from optframe.storage.dense import times


class Explicit:
    """`[X - centre, 1]`, from the transpose of `[X, 1]` and from `[centre, 0]`.

    Without an intercept there is no last column.
    """

    def __init__(self, transposed: Array, centre: Array) -> None:
        self._transposed, self._centre = transposed, centre
        self.array: Array = (transposed - centre[:, None]).T
        """A, stored by columns."""
        self._real = transposed.dtype.kind != "c"

    @classmethod
    def of(cls, X: Array, centre: Array, intercept: bool) -> "Explicit":
        """Return the design of a dense X."""
        n, d = X.shape
        transposed = np.empty((d + intercept, n), X.dtype)
        transposed[:d], transposed[d:] = X.T, 1
        padded = np.zeros(d + intercept, centre.dtype)
        padded[:d] = centre
        return cls(transposed, padded)

    def columns(self, parameters: Array) -> "Explicit":
        """Return the design of some rows of theta, which include any intercept."""
        return Explicit(self._transposed[parameters], self._centre[parameters])

    def apply(self, theta: Array) -> Array:
        """Return `A @ theta`."""
        return self.array @ theta if theta.ndim == 1 else times(self.array, theta)

    def adjoint(self, U: Array) -> Array:
        """Return `A^H @ U`. Centring comes last, so a rare column gets no other row's noise."""
        G: Array = self._transposed @ (U if self._real else U.conj())
        G -= (self._centre if U.ndim == 1 else self._centre[:, None]) * G[-1:]
        return G if self._real else G.conj()

    def squares(self, weights: Array) -> Array:
        """Return the diagonal of `A^H diag(weights) A`."""
        squares: Array = weights @ np.abs(self.array) ** 2
        return squares

    def gram(self, weights: Array, rows: Array | None) -> Array:
        """Return `A^H diag(weights) A`, over all rows or over `rows`."""
        scaled = (self.array if rows is None else self.array[rows]).T * np.sqrt(weights)
        gram: Array = (scaled if self._real else scaled.conj()) @ scaled.T
        return gram
