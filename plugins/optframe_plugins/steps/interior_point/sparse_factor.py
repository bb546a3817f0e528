"""LU factors of quasi-definite sparse matrices that share one pattern."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.linalg import lapack
from scipy.sparse.csgraph import reverse_cuthill_mckee

from optframe import EPS, Array
from optframe_plugins.steps.interior_point import tuning

Inverse = Callable[[Array], Array]


class SparseFactoriser:
    """For COO matrices like `first`, whose diagonal is positive in the `leading` rows alone."""

    def __init__(self, first: Any, leading: int) -> None:
        self._order = reverse_cuthill_mckee(first.tocsr(), symmetric_mode=True).astype(np.intp)
        self._places, self._unit = np.argsort(self._order), _equilibrium(first)
        self._signs = np.where(self._order < leading, 1.0, -1.0)

    def inverse(self, matrix: Any) -> Inverse:
        """Factorise a matrix, once it is scaled, ordered and made regular."""
        unit, size = self._unit, len(self._unit)
        rows, columns = self._places[matrix.row], self._places[matrix.col]
        values = matrix.data * unit[matrix.row] * unit[matrix.col]
        diagonal = np.bincount(rows, values * (rows == columns), size)
        lift = tuning.LIFT * diagonal + EPS**2 * self._signs
        if (width := int(np.abs(rows - columns).max(initial=0))) <= tuning.WIDEST_BAND:
            solve = _banded(values, rows, columns, lift, width)
        else:
            ordered = sparse.csc_array((values, (rows, columns)), matrix.shape)
            solve = _general(ordered + sparse.diags_array(lift))
        return lambda rhs: solve((rhs * unit)[self._order])[self._places] * unit


def _equilibrium(matrix: Any) -> Array:
    """Return units in which each row's largest entry is about one (Ruiz, 2001)."""
    unit = np.ones(matrix.shape[0])
    for _ in range(tuning.SCALING_ROUNDS):
        largest = np.zeros_like(unit)
        np.maximum.at(
            largest, matrix.row, np.abs(matrix.data) * unit[matrix.row] * unit[matrix.col]
        )
        unit /= np.sqrt(largest + (largest == 0))
    return unit


def _banded(values: Array, rows: Array, columns: Array, lift: Array, width: int) -> Inverse:
    height = 3 * width + 1  # LAPACK keeps room above the band for pivoting
    places = columns * height + (2 * width + rows - columns)
    band = np.bincount(places, values, height * len(lift)).reshape(-1, height).T
    band[2 * width] += lift
    band, pivots, _ = lapack.dgbtrf(band, width, width, overwrite_ab=True)
    return lambda rhs: lapack.dgbtrs(band, width, width, rhs, pivots)[0]


def _general(matrix: Any) -> Inverse:
    from scipy.sparse.linalg import splu

    if matrix.nnz >= tuning.DENSE_SHARE * matrix.shape[0] ** 2:
        factor = lapack.dgetrf(matrix.toarray(order="F"), overwrite_a=True)[:2]
        return partial(linalg.lu_solve, factor, check_finite=False)
    try:
        factor = splu(matrix.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
    except RuntimeError as error:
        raise np.linalg.LinAlgError(str(error)) from error
    return factor.solve  # type: ignore[no-any-return]
