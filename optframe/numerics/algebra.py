"""The inner product, and helpers that treat real, complex and vector rows alike."""

from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[Any]


def _inexact(a: ArrayLike) -> Array:
    array = np.asarray(a)
    return array if array.dtype.kind in "fc" else array.astype(np.float64)


def inner(a: ArrayLike, b: ArrayLike) -> Any:
    """Return `b^H a`: linear in `a`, conjugate-linear in `b`."""
    a, b = _inexact(a), _inexact(b)
    if a.shape != b.shape:
        raise ValueError(f"inner needs arrays of one shape, not {a.shape} and {b.shape}")
    return np.vdot(b, a)


def norm(a: ArrayLike) -> Any:
    """Return `sqrt(inner(a, a))` as a real number, without overflow or underflow on the way."""
    size = np.abs(_inexact(a))
    largest = size.max(initial=0)
    if not 0 < largest < np.inf:
        return largest
    return largest * np.linalg.norm(size.ravel() / largest)


def dot(a: Array, b: Array) -> float:
    """Return `Re inner(a, b)`, the inner product of the real forms."""
    if a.ndim == 2 and a.flags.f_contiguous and b.flags.f_contiguous:
        a, b = a.T, b.T  # NumPy would copy both into row order
    return float(np.vdot(b, a).real)


def per_row(values: Any, like: Array) -> Any:
    """Shape one value per row so that it broadcasts against `like`."""
    return values[:, None] if like.ndim == 2 and getattr(values, "ndim", 0) == 1 else values


def row_sum(a: Array) -> Array:
    """Return each row's sum. For short rows, a product is several times faster than `sum`."""
    return a @ np.ones(a.shape[1], a.dtype)


def row_dot(a: Array, b: Array) -> Array:
    """Return `Re inner(a_i, b_i)` for each row."""
    product: Array = a * b.conj() if a.ndim == 1 else np.einsum("ij,ij->i", a, b.conj())
    return product.real


def row_norm(a: Array) -> Array:
    """Return each row's modulus or Euclidean norm."""
    size: Array = np.abs(a) if a.ndim == 1 else np.sqrt(row_dot(a, a))
    return size


def ratio(top: Any, bottom: Any, otherwise: float = 0.0) -> Array:
    """Return `top / bottom`, and `otherwise` where `bottom` is zero."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.where(bottom == 0, otherwise, np.divide(top, bottom))


def repeated(value: float, n: int) -> Array:
    """Return a read-only vector of n equal numbers, in the memory of one."""
    return np.ndarray(n, np.float64, np.float64(value).tobytes(), strides=(0,))


def is_constant(values: Array) -> bool:
    """Say whether a vector repeats one number."""
    if values[0] != values[-1]:
        return False
    return not values.strides[0] or bool(values.min() == values.max())


def typical(values: Array) -> float:
    """Return the lower median of the positive values, or zero if there are none."""
    positive = np.sort(values[values > 0])
    return float(positive[(len(positive) - 1) // 2]) if len(positive) else 0.0


def flat_real(a: Array) -> Array:
    """Return the real form of `a`: flat, with real and imaginary parts interleaved."""
    return np.ascontiguousarray(a).reshape(-1).view(a.real.dtype)


def from_real(flat: Array, like: Array) -> Array:
    """Undo `flat_real`."""
    return np.ascontiguousarray(flat).view(like.dtype).reshape(like.shape)


def real_entries(values: Any, like: Array) -> Array:
    """Repeat a value per row or per entry so that it lines up with `flat_real(like)`."""
    entries = np.empty((*like.shape, 2 if like.dtype.kind == "c" else 1))
    entries[...] = np.asarray(per_row(values, like))[..., None]
    return entries.ravel()


@lru_cache(maxsize=16)
def spread_rows(n: int, count: int) -> Array:
    """Return at most `count` sorted row numbers, spread evenly but without a period."""
    count = min(count, n)
    edges = np.arange(count + 1) * n // count
    offsets = np.random.default_rng(0).random(count) * np.diff(edges) if count < n else 0
    rows: Array = edges[:-1] + np.asarray(offsets, np.intp)
    rows.flags.writeable = False
    return rows
