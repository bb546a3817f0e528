"""Arrays of any shape and type as flat real vectors, and matrices to match.

A vector holds each output in turn: its real parts, then any imaginary ones.
"""

from typing import Any

import numpy as np
from scipy import sparse

import optframe as of
from optframe import Array


def flat(a: Array) -> Array:
    """Return the real form of an array."""
    return (np.concatenate([a.real, a.imag]) if a.dtype.kind == "c" else a).T.ravel()


def shaped(x: Array, like: Array) -> Array:
    """Undo `flat`."""
    a = x if like.ndim == 1 else x.reshape(like.shape[1], -1).T
    return a[: len(like)] + 1j * a[len(like) :] if like.dtype.kind == "c" else a


def filled(values: Any, like: Array) -> Array:
    """Return the real form of an array shaped and typed as `like`, with these values."""
    a = np.empty_like(like)
    a[...] = of.per_row(values, like)
    return flat(a)


def repeated(values: Any, like: Array) -> Array:
    """Line a real value for each row or entry up with `flat(like)`, in both parts alike."""
    a = np.empty(like.shape, np.result_type(values))
    a[...] = of.per_row(values, like)
    return flat(np.concatenate([a, a]) if like.dtype.kind == "c" else a)


def real_matrix(matrix: Any, source: Array, image: Array) -> Any:
    """Return the dense or sparse matrix that acts on one output's real form."""
    if image.dtype.kind != "c":
        return matrix
    a, b = matrix.real, matrix.imag
    grid = [[a, -b], [b, a]] if source.dtype.kind == "c" else [[a], [b]]
    return sparse.block_array(grid, format="csr") if sparse.issparse(matrix) else np.block(grid)
