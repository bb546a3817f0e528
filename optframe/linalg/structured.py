"""Gram matrices from a storage's own, which for factors takes far less than dense blocks do."""

from itertools import combinations_with_replacement
from typing import TYPE_CHECKING

import numpy as np

from optframe.linalg import precision, tuning
from optframe.numerics.algebra import Array
from optframe.numerics.curvature import Curvature
from optframe.storage.matrix import dense_gram_cost

if TYPE_CHECKING:
    from optframe.linalg.design import Design


def pays(design: "Design") -> bool:
    """Say whether the storage has a Gram matrix that costs less than dense blocks would."""
    return design.matrix.gram_cost < dense_gram_cost(design.n, design.d)


def gram(design: "Design", weights: Array, rows: Array | None, basis: Array | None) -> Array | None:
    """Return what `Design.gram` does, or None if the storage has no Gram matrix of its own."""
    whole = design.matrix.structured_gram(weights, design.centre, rows)
    if whole is None:
        return None
    whole = whole[: design.size, : design.size]
    if basis is None:
        return whole
    # Directions in which the columns cancel have lost their digits, and are found from the rows.
    result: Array = basis.conj().T @ whole @ basis
    uncancelled = (np.sqrt(np.abs(whole.diagonal())) @ np.abs(basis)) ** 2
    faint = np.flatnonzero(result.diagonal().real * precision.MILD_CONDITION < uncancelled)
    for first in range(0, len(faint), tuning.FAINT_COLUMNS):
        some = faint[first : first + tuning.FAINT_COLUMNS]
        part = design if rows is None else design.rows(rows)
        side = basis.conj().T @ part.adjoint(part.apply(basis[:, some]) * weights[:, None])
        result[:, some], result[some] = side, side.conj().T
    return result


def real_gram(
    design: "Design", curvature: Curvature, rows: Array | None, like: Array, basis: Array | None
) -> Array | None:
    """Return what `Design.real_gram` does, from one Gram matrix for each pair of real outputs."""
    if not pays(design) or basis is not None or like.ndim == 1 or like.dtype.kind == "c":
        return None
    m, k = like.shape
    n = design.n if rows is None else len(rows)
    matrix = np.empty((m, k, m, k))
    for a, b in combinations_with_replacement(range(k), 2):
        if a == b:  # a's first pair: column a of the curvature serves the rest too
            weights = curvature.apply(np.broadcast_to(np.eye(k)[a], (n, k)))
        if (block := gram(design, weights[:, b], rows, None)) is None:
            return None
        matrix[:, a, :, b] = matrix[:, b, :, a] = block
    return matrix.reshape(m * k, -1)
