"""From what users hold to a `Matrix`."""

import math
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from optframe.inputs.arrays import as_numbers
from optframe.inputs.columns import Column, Columns
from optframe.inputs.frames import Frame, is_frame
from optframe.linalg.real_linear import Extension, RealLinear
from optframe.numerics.algebra import Array
from optframe.storage import tuning
from optframe.storage.chunked import Chunked, as_dask_array, is_dask, measured
from optframe.storage.dense import Dense, dense
from optframe.storage.matrix import Matrix, double
from optframe.storage.operator import Operator
from optframe.storage.sparse import Sparse

T = TypeVar("T")


def is_operator(X: Any) -> bool:
    """Say whether X is known only through its products."""
    return (hasattr(X, "matvec") or hasattr(X, "ishape")) and not is_frame(X)


def as_matrix(X: Any, name: str = "X") -> Matrix:
    """Wrap an array, a frame, a sparse matrix, a Dask array or an operator, checking its shape."""
    if type(X) is np.ndarray and X.dtype.kind in "biufc":
        return dense(check_shape(X, name))
    if isinstance(X, Matrix):
        return X
    if is_operator(X):
        return _from_products(X if hasattr(X, "matvec") else _Linop(X), name)
    if is_dask(X):
        return Chunked.of(check_shape(measured(as_dask_array(X, name)), name))
    if is_frame(X):
        return check_shape(Frame(X, name).fitted(None, "none")[0], name)
    if sparse.issparse(X):
        return Sparse(check_shape(X, name))
    return dense(check_shape(as_numbers(X, name), name))


def _from_products(X: Any, name: str) -> Matrix:
    if not all(hasattr(X, needed) for needed in ("shape", "dtype", "rmatvec")):
        raise TypeError(f"as an operator, {name} needs shape, dtype, matvec and rmatvec")
    try:
        return _tabulated(Operator.checked(X, name))
    except (ValueError, TypeError) as fault:
        # Its rmatvec may yet be the adjoint on real vectors, as a real FFT's is.
        try:
            extension = Extension(X)
            whole = _tabulated(Operator.checked(extension, name))
        except (ValueError, TypeError):
            raise fault from None
    return RealLinear(whole, None if whole.has_entries else extension.real_adjoint)


def _tabulated(operator: Operator) -> Matrix:
    """Find a small operator's entries: that takes fewer products than solving would."""
    n, d = operator.shape
    if min(n, d) <= tuning.MEASURED_COLUMNS and n * d <= tuning.SMALL_ENTRIES:
        return Dense(operator.block(slice(None)), operator.dtype)
    return operator


class _Linop:
    """One of SigPy's operators, between its arrays flattened in C order."""

    def __init__(self, linop: Any) -> None:
        self._forward, self._backward = linop, linop.H
        self.shape = math.prod(linop.oshape), math.prod(linop.ishape)
        self.dtype = double(self.matvec(np.ones(self.shape[1])).dtype)

    def matvec(self, w: Array) -> Any:
        return self._forward(w.reshape(self._forward.ishape))

    def rmatvec(self, u: Array) -> Any:
        return self._backward(u.reshape(self._forward.oshape))


def dask_columns(X: Any) -> Columns:
    """Return the columns of a Dask frame, which hold numbers, and none for anything else."""
    return Columns(tuple(Column(str(name)) for name in X.columns) if is_frame(X) else ())


def as_new_rows(X: Any, fitted: Columns) -> Any:
    """Return rows to predict as a `Matrix`, or as a Dask array if they are lazy.

    A frame's columns are matched by name to those of a fitted frame, and coded as they were.
    """
    if is_dask(X):
        if fitted and (given := dask_columns(X)):
            X = X.iloc[:, fitted.order(given.names)]
        X = check_shape(as_dask_array(X, "X"), "X")
        return measured(X) if np.isnan(X.shape[1]) else X
    if not is_frame(X):
        return as_matrix(X)
    frame = Frame(X)
    numeric = Columns(tuple(map(Column, frame.names)))
    return check_shape(frame.like(fitted or numeric), "X")


def check_shape(values: T, name: str) -> T:
    """Return `values` if it is 2-D and has rows."""
    shape = values.shape  # type: ignore[attr-defined]
    if len(shape) != 2:
        hint = f"; for one feature, pass {name}.reshape(-1, 1)" if len(shape) == 1 else ""
        raise ValueError(f"{name} must be 2-D, not of shape {shape}{hint}")
    if not shape[0]:
        raise ValueError(f"{name} is empty: its shape is {shape}")
    return values


def as_operator(D: Any) -> Matrix:
    """Wrap the operator of a penalty, as a sparse matrix if it is one in disguise."""
    if isinstance(D, Matrix):
        return D
    matrix = as_matrix(D, "operator")
    if not np.isfinite(matrix.adjoint(np.ones(matrix.shape[0]))).all():
        raise ValueError("operator contains NaN or infinity")
    if not isinstance(matrix, Operator) or math.prod(matrix.shape) > tuning.SEARCHED_ENTRIES:
        return matrix
    # The entries of a difference operator give a preconditioner and a certificate.
    quick = math.prod(matrix.shape) <= tuning.QUICK_SEARCH
    most = tuning.SPARSE_COLUMN if quick else tuning.STENCIL
    places, entries = [], []
    for j in range(matrix.shape[1]):
        column = matrix.column(j)
        places.append(np.flatnonzero(column != 0))
        entries.append(column[places[-1]])
        if len(places[-1]) > most:
            return matrix
    starts = np.cumsum([0, *map(len, places)])
    parts = np.concatenate(entries), np.concatenate(places), starts
    return Sparse(sparse.csc_array(parts, shape=matrix.shape), matrix.dtype)
