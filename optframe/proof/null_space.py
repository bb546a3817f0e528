"""The null space of a penalty's operator D, and the least multipliers z that give `D^H z`."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from optframe.numerics.algebra import Array
from optframe.numerics.rounding import EPS, SUM_ROUNDING
from optframe.proof import tuning

# Added to `D^H D`, relative to its largest entry, so that it can be factorised. It is well above
# that matrix's rounding error, and an eigenvalue within a few times it cannot be told from zero.
_SHIFT, _NULL_SHIFTS = 512 * EPS, 30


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
    from scipy.sparse.linalg import splu

    adjoint = D.conj().T.tocsr()
    gram = sparse.csc_array(adjoint @ D)
    shift = _SHIFT * gram.diagonal().real.max()
    factor = splu(gram + shift * sparse.eye_array(D.shape[1], format="csc"), "MMD_AT_PLUS_A")

    def solve(rhs: Array) -> Array:
        if rhs.dtype.kind == "c" and D.dtype.kind != "c":
            return solve(rhs.real) + 1j * solve(rhs.imag)
        return np.asarray(factor.solve(rhs))

    basis = np.random.default_rng(0).normal(size=(D.shape[1], tuning.MOST_NULL)).astype(D.dtype)
    for _ in range(tuning.INVERSE_ROUNDS):
        basis = np.linalg.qr(solve(basis))[0]
    _, values, right = np.linalg.svd(np.linalg.qr(D @ basis)[1])
    null = basis @ right[np.count_nonzero(values**2 >= _NULL_SHIFTS * shift) :].conj().T
    if null.shape[1] == tuning.MOST_NULL:
        return None

    def multipliers(excess: Array) -> Array:
        z = np.zeros((D.shape[0], *excess.shape[1:]), np.result_type(excess, D.dtype))
        for _ in range(tuning.INVERSE_ROUNDS):
            rest = excess - adjoint @ z
            z += D @ solve(rest - null @ (null.conj().T @ rest))
        return z

    return Factored(null, multipliers)
