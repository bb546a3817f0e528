"""The null space of a penalty's operator D, and the least multipliers z that give `D^H z`."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from optframe.numerics.algebra import Array
from optframe.numerics.rounding import EPS, SUM_ROUNDING
from optframe.proof import tuning

# Added to a matrix, relative to its largest entry, so that it can be factorised. It is well above
# that matrix's rounding error, and a singular value within a few times it cannot be told from zero.
_SHIFT, _NULL_SHIFTS = 512 * EPS, 30

Solve = Callable[[Array], tuple[Array, Array]]
"""From b to `w = (D^H D + a shift)^-1 b` and `D w`."""


class Factored(NamedTuple):
    """An orthonormal basis of the null space, and the pseudo-inverse of `D^H`."""

    null: Array
    multipliers: Callable[[Array], Array]


def factored(D: sparse.csr_array) -> Factored | None:
    """Factorise an operator with no zero column, unless it is large and so is its null space."""
    rows, columns = D.shape
    if columns <= tuning.DENSE_COLUMNS:
        return _by_svd(D)
    return _by_inverse_iteration(D) if rows + tuning.MOST_NULL > columns else None


def _by_svd(D: sparse.csr_array) -> Factored:
    left, values, right = np.linalg.svd(D.toarray(), full_matrices=D.shape[0] < D.shape[1])
    rank = np.count_nonzero(values > SUM_ROUNDING * len(values) * values.max(initial=0))
    inverse = left[:, :rank] / values[:rank] @ right[:rank]
    return Factored(right[rank:].conj().T, lambda excess: inverse @ excess)


def _by_inverse_iteration(D: sparse.csr_array) -> Factored | None:
    adjoint = D.conj().T.tocsr()
    # A chain of higher differences is too ill conditioned to square. A graph's has too much fill.
    solve, faintest = (_augmented if D.shape[0] <= D.shape[1] else _normal)(D, adjoint)
    basis = np.random.default_rng(0).normal(size=(D.shape[1], tuning.MOST_NULL)).astype(D.dtype)
    for _ in range(tuning.INVERSE_ROUNDS):
        basis = np.linalg.qr(solve(basis)[0])[0]
    _, values, right = np.linalg.svd(np.linalg.qr(D @ basis)[1])
    null = basis @ right[np.count_nonzero(values >= faintest) :].conj().T
    if null.shape[1] == tuning.MOST_NULL:
        return None

    def multipliers(excess: Array) -> Array:
        if excess.dtype.kind == "c" and D.dtype.kind != "c":
            return multipliers(excess.real) + 1j * multipliers(excess.imag)
        z = np.zeros((D.shape[0], *excess.shape[1:]), D.dtype)
        for _ in range(tuning.INVERSE_ROUNDS):
            rest = excess - adjoint @ z
            z += solve(rest - null @ (null.conj().T @ rest))[1]
        return z

    return Factored(null, multipliers)


def _normal(D: sparse.csr_array, adjoint: sparse.csr_array) -> tuple[Solve, float]:
    """Factorise the normal equations. Also return the least singular value that they resolve."""
    from scipy.sparse.linalg import splu

    gram = sparse.csc_array(adjoint @ D)
    shift = _SHIFT * gram.diagonal().real.max()
    factor = splu(gram + shift * sparse.eye_array(D.shape[1], format="csc"), "MMD_AT_PLUS_A")

    def solve(b: Array) -> tuple[Array, Array]:
        w = factor.solve(b)
        return w, D @ w

    return solve, np.sqrt(_NULL_SHIFTS * shift)


def _augmented(D: sparse.csr_array, adjoint: sparse.csr_array) -> tuple[Solve, float]:
    """Do the same for the augmented system, whose condition number is only that of D."""
    from scipy.sparse.linalg import splu

    rows, columns = D.shape
    shift = _SHIFT * abs(D).max()
    corners = shift * sparse.eye_array(rows), -shift * sparse.eye_array(columns)
    system = sparse.block_array([[corners[0], D], [adjoint, corners[1]]], format="csc")
    factor = splu(system, panel_size=1)  # a chain has no supernodes to look for

    def solve(b: Array) -> tuple[Array, Array]:
        both = factor.solve(np.concatenate([np.zeros((rows, *b.shape[1:]), b.dtype), b]))
        return both[rows:] / -shift, both[:rows]

    return solve, _NULL_SHIFTS * shift
