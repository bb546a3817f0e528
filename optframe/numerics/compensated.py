"""Products to about twice double precision, from error-free transformations.

They use only IEEE double arithmetic, so they give the same digits on every platform. The result is
that of Ogita, Rump and Oishi's Dot2 (Accurate sum and dot product, 2005), by whole-array steps.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from optframe.numerics.algebra import Array

# Multiplying by this splits a double's 53 bits into two halves whose products are exact.
_VELTKAMP = 2.0**27 + 1


@dataclass(frozen=True, eq=False)
class Twofold:
    """The unevaluated sum `high + low`, where `high` is that sum rounded to double precision."""

    high: Array
    low: Array

    def __add__(self, other: "Twofold") -> "Twofold":
        leading = two_sum(self.high, other.high)
        return two_sum(leading.high, leading.low + self.low + other.low)

    def __neg__(self) -> "Twofold":
        return Twofold(-self.high, -self.low)

    def plus(self, array: Array) -> "Twofold":
        """Return the sum with an ordinary array."""
        leading = two_sum(self.high, array)
        return two_sum(leading.high, leading.low + self.low)


def two_sum(a: Array, b: Array) -> Twofold:
    """Return `a + b` exactly (Knuth)."""
    total = a + b
    part = total - a
    return Twofold(total, (a - (total - part)) + (b - part))


def two_product(a: Array, b: Array) -> Twofold:
    """Return `a * b` exactly, barring overflow and underflow (Dekker). One may be complex."""
    a_high, a_low = _halves(a)
    b_high, b_low = _halves(b)
    high = a * b
    low = a_high * b_high - high + a_high * b_low + a_low * b_high + a_low * b_low
    return Twofold(high, low)


def _halves(a: Array) -> tuple[Array, Array]:
    stretched = _VELTKAMP * a
    high = stretched - (stretched - a)
    return high, a - high


def product(matrix: Any, V: Array) -> Twofold:
    """Return `matrix @ V`, for a dense or a CSR array. It takes some 20 passes over the matrix.

    With m terms in a row, the error is at most about `(m EPS)^2` times the sum of their sizes.
    """
    if V.ndim == 2:
        columns = [product(matrix, column) for column in V.T]
        return Twofold(np.array([c.high for c in columns]).T, np.array([c.low for c in columns]).T)
    if matrix.dtype.kind == "c":
        return product(matrix.real, V) + product(matrix.imag, 1j * V)
    if V.dtype.kind == "c":
        real, imaginary = product(matrix, V.real), product(matrix, V.imag)
        return Twofold(real.high + 1j * imaginary.high, real.low + 1j * imaginary.low)
    if not sparse.issparse(matrix):
        return _sums(two_product(matrix, V), partial(np.sum, axis=1), np.s_[:, None])
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    by_row = partial(np.bincount, rows, minlength=matrix.shape[0])
    return _sums(two_product(matrix.data, V[matrix.indices]), by_row, rows)


def _sums(terms: Twofold, by_row: Callable[[Array], Array], row_of_term: Any) -> Twofold:
    """Round a row's terms to a grid so coarse that they add exactly, and add the rest apart.

    This is Rump, Ogita and Oishi's ExtractVector (Accurate floating-point summation, 2008).
    """
    _, exponents = np.frexp(by_row(np.abs(terms.high)))
    anchor = np.ldexp(2.0, exponents)[row_of_term]
    coarse = (anchor + terms.high) - anchor
    return two_sum(by_row(coarse), by_row(terms.high - coarse + terms.low))
