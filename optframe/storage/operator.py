"""Matrices known only through `matvec` and `rmatvec`."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from optframe.numerics.algebra import Array, inner, norm
from optframe.numerics.lazy import lazy
from optframe.numerics.rounding import ROUNDING
from optframe.storage import tuning
from optframe.storage.matrix import Matrix, double

Product = Callable[[Array], Array]

# A true adjoint agrees to about half the digits, however its sums are ordered.
_ADJOINT_TOLERANCE, _SINGLE_ADJOINT_TOLERANCE = 1e-8, 1e-4


class Operator(Matrix):
    """A pair of functions that multiply one vector by a matrix and by its adjoint."""

    in_memory = False

    def __init__(
        self, shape: tuple[int, int], dtype: np.dtype[Any], forward: Product, backward: Product
    ) -> None:
        self.shape, self.dtype, self._forward, self._backward = shape, dtype, forward, backward

    @classmethod
    def checked(cls, operator: Any, name: str) -> "Operator":
        """Wrap a user's operator, refusing one whose `rmatvec` is not the adjoint of `matvec`."""
        if len(operator.shape) != 2 or 0 in operator.shape:
            raise ValueError(f"{name} must have rows and columns, not shape {operator.shape}")
        n, d = (int(size) for size in operator.shape)
        dtype = np.dtype(operator.dtype)

        def guarded(multiply: Product, size: int) -> Product:
            def product(v: Array) -> Array:
                result = np.asarray(multiply(np.array(v, double(dtype))))
                if result.size != size:
                    raise ValueError(f"{name} returned {result.size} numbers, not {size}")
                if result.dtype.kind == "c" and dtype.kind != "c":
                    raise TypeError(f"{name} returned complex numbers but its dtype is {dtype}")
                return np.array(result, double(dtype)).reshape(size)

            return product

        wrapped = cls((n, d), dtype, guarded(operator.matvec, n), guarded(operator.rmatvec, d))
        wrapped._check_adjoint(name)
        return wrapped

    def _check_adjoint(self, name: str) -> None:
        rng = np.random.default_rng(0)
        w, u = (
            rng.normal(size=size) + (1j * rng.normal(size=size) if self.dtype.kind == "c" else 0)
            for size in self.shape[::-1]
        )
        image = self._forward(w)
        # Leaning u towards the image makes the product large, so that a small error shows.
        u = u + image * norm(u) / (norm(image) or 1)
        try:
            back = self._backward(u)
        except NotImplementedError:
            raise TypeError(f"as an operator, {name} needs rmatvec, its adjoint") from None
        if not (np.isfinite(image).all() and np.isfinite(back).all()):
            raise ValueError(f"{name} returned NaN or infinity for a finite vector")
        left, right = inner(image, u), inner(w, back)
        single = self.dtype in (np.float32, np.complex64)
        tolerance = _SINGLE_ADJOINT_TOLERANCE if single else _ADJOINT_TOLERANCE
        if abs(left - right) > tolerance * max(abs(left), norm(back)):
            raise ValueError(
                f"{name}'s rmatvec is not the adjoint of its matvec: inner(A w, u) = {left:.6g} but"
                f" inner(w, A^H u) = {right:.6g}. Check the conjugate and the scaling; an FFT pair"
                ' needs norm="ortho"'
            )

    @property
    def cost(self) -> float:
        return tuning.OPERATOR_COST * sum(self.shape)

    @property
    def gram_cost(self) -> float:
        return math.inf

    def _apply(self, W: Array) -> Array:
        return _by_column(self._forward, W)

    def _adjoint(self, U: Array) -> Array:
        return _by_column(self._backward, U)

    @lazy
    def _transposed(self) -> "Operator":
        return Operator(self.shape[::-1], self.dtype, self._backward, self._forward)

    def column(self, j: int) -> Array:
        """Return one column, at the cost of a product."""
        return self._forward(_scatter(np.ones(1), np.array([j]), self.shape[1]))

    def block(self, rows: Array | slice) -> Array:
        chosen = np.arange(self.shape[0])[rows]
        if len(chosen) > self.shape[1]:
            return np.stack([self.column(j)[chosen] for j in range(self.shape[1])], axis=1)
        return np.array([self._transposed.column(i) for i in chosen]).conj()

    def rows(self, rows: Array) -> Matrix:
        return self._transposed.columns(rows)._transposed

    def columns(self, columns: Array) -> "Operator":
        return Operator(
            (self.shape[0], len(columns)),
            self.dtype,
            lambda w: self._forward(_scatter(w, columns, self.shape[1])),
            lambda u: self._backward(u)[columns],
        )

    def shifted(self, shift: Array) -> Matrix:
        # Shifting after the product would leave rounding noise in place of a constant column.
        varies = np.ones(self.shape[1])
        for j in np.flatnonzero(shift)[: tuning.MEASURED_COLUMNS]:
            varies[j] = np.abs(self.column(j) - shift[j]).max() > 2 * ROUNDING * abs(shift[j])
        return self._less(shift).scaled(varies)

    def scaled(self, factors: Array) -> Matrix:
        return Operator(
            self.shape,
            self.dtype,
            lambda w: self._forward(w * factors),
            lambda u: self._backward(u) * factors,
        )

    def _less(self, shift: Array) -> "Operator":
        return Operator(
            self.shape,
            self.dtype,
            lambda w: self._forward(w) - shift @ w,
            lambda u: self._backward(u) - shift.conj() * u.sum(),
        )

    def column_squares(self, weights: Array, centre: Array, rows: Array | None = None) -> Array:
        n, d = self.shape
        weights = weights if rows is None else _scatter(weights, rows, n)
        if d <= tuning.MEASURED_COLUMNS:
            return self._exact_squares(weights, centre)
        # Hutchinson's estimator, for each entry of the Gram matrix's diagonal.
        rng, centred = np.random.default_rng(0), self._less(centre)
        probes = (np.sqrt(weights) * rng.choice([-1.0, 1.0], n) for _ in range(tuning.PROBES))
        squares = np.mean([np.abs(centred.adjoint(u)) ** 2 for u in probes], axis=0)
        # So few probes tell only the order of magnitude: columns near the median count as equal.
        typical = np.median(squares)
        low, high = tuning.PROBE_NOISE
        alike = (low * typical < squares) & (squares < high * typical)
        return np.asarray(np.where(alike, typical, squares))

    def measured_squares(
        self, weights: Array, centre: Array, most_products: float = math.inf
    ) -> Array | None:
        estimated = self.shape[1] > tuning.MEASURED_COLUMNS
        if estimated and min(self.shape) <= most_products:
            return self._exact_squares(weights, centre)
        return None

    def _exact_squares(self, weights: Array, centre: Array) -> Array:
        """Take a product for each row or for each column."""
        n, d = self.shape
        if d <= max(n, tuning.MEASURED_COLUMNS):
            return np.array([weights @ np.abs(self.column(j) - centre[j]) ** 2 for j in range(d)])
        rows = (self._transposed.column(i).conj() for i in range(n))
        return np.asarray(
            sum(w * np.abs(x - centre) ** 2 for w, x in zip(weights, rows, strict=True))
        )

    def row_squares(self, weights: Array) -> Array:
        return self._transposed.column_squares(weights, np.zeros(self.shape[0]))


def _by_column(multiply: Product, V: Array) -> Array:
    return multiply(V) if V.ndim == 1 else np.stack([multiply(v) for v in V.T], axis=1)


def _scatter(values: Array, places: Array, size: int) -> Array:
    full = np.zeros(size, values.dtype)
    full[places] = values
    return full
