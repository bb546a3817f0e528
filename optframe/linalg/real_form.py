"""Operators as real matrices on `flat_real` arrays, and the least-norm solutions of their rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from optframe.numerics.algebra import Array, flat_real, from_real
from optframe.numerics.rounding import SUM_ROUNDING
from optframe.storage.matrix import Matrix
from optframe.storage.tuning import SMALL_ENTRIES

_DAMPING = 1e-11
"""Singular values of unit rows below this count as zero in a sparse factor. Rounding errors grow by
its inverse where the equations contradict each other, so that leaves five digits."""
_MOST_PRODUCTS = 1000
"""For one solution, where a matrix has no entries. The caller's next round goes on from there."""


def real_operator(operator: Matrix | None, like: Array) -> Any:
    """Return the map from `flat_real(W)` to `flat_real(operator @ W)`, for a W like this one.

    It is an array, a sparse matrix or a SciPy operator, whichever is affordable.
    """
    from scipy.sparse.linalg import LinearOperator

    size = flat_real(like).size
    if operator is None:
        return sparse.eye_array(size, format="csr")
    image = operator.apply(like)
    shape, entries = (flat_real(image).size, size), operator.as_sparse()
    if entries is None and not (operator.has_entries and shape[0] * size <= SMALL_ENTRIES):
        return LinearOperator(
            shape,
            lambda w: flat_real(operator.apply(from_real(w, like))),
            lambda v: flat_real(operator.adjoint(from_real(v, image))),
            dtype=float,
        )
    kron: Any = np.kron if entries is None else sparse.kron
    entries = operator.block(slice(None)) if entries is None else entries
    # How an entry's real part, and its imaginary part, act on one row of W.
    height, width = (2 if a.dtype.kind == "c" else 1 for a in (image, like))
    same, turned = (
        np.kron(np.eye(like.size // len(like)), np.array(unit)[:height, :width])
        for unit in ([[1, 0], [0, 1]], [[0, -1], [1, 0]])
    )
    matrix = kron(entries.real, same)
    return matrix + kron(entries.imag, turned) if entries.dtype.kind == "c" else matrix


def least_norm(equations: Sequence[tuple[Any, Any, Array]], units: Array) -> Array:
    """Return the s of least `norm(s / units)` among those that best satisfy each `N @ M @ s = b`.

    Each N is sparse, with rows that make those of `N @ M * units` of about unit length, and each M
    is from `real_operator`.
    """
    from scipy.sparse import linalg

    wanted = np.concatenate([b for _, _, b in equations])
    shape = len(wanted), len(units)
    if any(isinstance(M, linalg.LinearOperator) for _, M, _ in equations):
        ends = np.cumsum([len(b) for _, _, b in equations])[:-1]

        def adjoint(v: Array) -> Array:
            pieces = zip(equations, np.split(v, ends), strict=True)
            return np.asarray(units * sum(M.T @ (N.T @ piece) for (N, M, _), piece in pieces))

        stack = linalg.LinearOperator(
            shape,
            lambda s: np.concatenate([N @ (M @ (units * s)) for N, M, _ in equations]),
            adjoint,
            dtype=float,
        )
        size = np.abs(wanted).max(initial=0) or 1
        tolerances = {"atol": SUM_ROUNDING, "btol": SUM_ROUNDING, "conlim": 0}
        found = linalg.lsqr(stack, wanted / size, iter_lim=_MOST_PRODUCTS, **tolerances)[0]
        return np.asarray(units * found * size)
    blocks = [N @ M for N, M, _ in equations]
    if not all(map(sparse.issparse, blocks)) and shape[0] * shape[1] <= SMALL_ENTRIES:
        rows = np.vstack([B.toarray() if sparse.issparse(B) else B for B in blocks]) * units
        return np.asarray(units * np.linalg.lstsq(rows, wanted)[0])
    # The augmented system has the condition number of the rows, and not its square.
    J = sparse.vstack([sparse.csr_array(B) for B in blocks]) @ sparse.diags_array(units)
    above, below = (_DAMPING * sparse.eye_array(size) for size in shape[::-1])
    factor = linalg.splu(sparse.block_array([[above, J.T], [J, -below]], format="csc"))
    return np.asarray(units * factor.solve(np.r_[0 * units, wanted])[: len(units)])
