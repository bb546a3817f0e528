"""Hypothesis strategies for arrays and problems. They shrink towards small, round, real cases."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from hypothesis import strategies as st

from optframe import registry
from optframe.model.point import Point
from optframe.model.problem import Problem
from optframe.numerics.algebra import Array
from optframe.parts.domain import Domain
from optframe.parts.function import Function
from optframe.parts.loss import Loss
from optframe.parts.penalty import Penalty

__all__ = [
    "arrays",
    "coefficient_shapes",
    "data",
    "dtypes",
    "points",
    "problems",
    "rows",
    "targets",
]

# Round numbers land on kinks; the others are in general position.
_SIZES = (1.0, 2.0, 0.5, 3.0, 0.25, 1.5, 0.13, 0.37, 0.71, 0.93, 1.19, 1.83, 2.57, 3.41)
_ENTRIES = np.resize([0.0, *(sign * size for size in _SIZES for sign in (1, -1)), 0, 0, 0], 256)
_SCALES = st.sampled_from([1.0] * 6 + [3.0, 0.1, 1e-3, 1e-8, 1e2, 1e3, 1e3, 1e6])
_MOST_ENTRIES = 47  # a longer array repeats them, out of step with its rows
_MOST_FEATURES = 1024

_EVERYTHING = Domain(complex=True, vector=True)


def dtypes(
    domain: Domain = _EVERYTHING, *, bits: tuple[int, ...] = (64, 32)
) -> st.SearchStrategy[Any]:
    """Draw one of the four floating types that the domain allows, of a precision in `bits`."""
    names = [f"float{size}" for size in bits]
    names += [f"complex{2 * size}" for size in bits if domain.complex]
    return st.sampled_from([np.dtype(name) for name in names])


@st.composite
def arrays(
    draw: st.DrawFn, shape: int | tuple[int, ...], dtype: Any = None, *, extreme: bool = False
) -> Array:
    """Draw an array with entries of size up to 4, or if `extreme` from 1e-9 to 1e6 as well."""
    dtype = draw(dtypes()) if dtype is None else np.dtype(dtype)
    count = int(np.prod(shape)) * (2 if dtype.kind == "c" else 1)
    size = min(count, _MOST_ENTRIES)
    picks = np.frombuffer(draw(st.binary(min_size=size, max_size=size)), np.uint8)
    entries = np.resize(_ENTRIES[picks], count)
    entries = entries * (draw(_SCALES) if extreme else 1.0)
    return np.asarray(entries.view(complex) if dtype.kind == "c" else entries, dtype).reshape(shape)


@st.composite
def targets(
    draw: st.DrawFn, loss: str | Loss, n: int, dtype: Any, *, extreme: bool = False
) -> Array:
    """Draw n targets as the loss receives them, with class labels replaced by its real codes."""
    loss = registry.loss(loss)
    if loss.domain.labelled:
        count = draw(st.sampled_from(class_counts(loss)))
        labels = [draw(st.integers(0, count - 1)) for _ in range(n)]
        return np.asarray(loss.codes(count), np.finfo(dtype).dtype)[labels]
    columns = draw(st.sampled_from(_column_shapes(loss.domain.vector)))
    y = draw(arrays((n, *columns), dtype, extreme=extreme))
    return _of_kind(y, loss.domain.target)


@st.composite
def data(draw: st.DrawFn, loss: str | Loss, y: Array) -> dict[str, Array]:
    """Draw the further arrays that a loss declares beside y, with or without optional ones."""
    kinds = draw(_kinds(registry.loss(loss).domain))
    return {name: _beside(y, draw(arrays(len(y), float)), kind) for name, kind in kinds.items()}


@st.composite
def _kinds(draw: st.DrawFn, domain: Domain) -> dict[str, str]:
    absent = [name for name in domain.optional if not draw(st.booleans())]
    return {name: kind for name, kind in domain.data.items() if name not in absent}


@st.composite
def rows(
    draw: st.DrawFn, loss: str | Loss, dtype: Any = None, *, extreme: bool = False
) -> tuple[Array, Array]:
    """Draw predictions and targets `(p, y)` of one to four rows, within the loss's domain."""
    loss = registry.loss(loss)
    dtype = draw(dtypes(loss.domain)) if dtype is None else dtype
    y = draw(targets(loss, draw(st.integers(1, 4)), dtype, extreme=extreme))
    p = draw(arrays(y.shape, dtype, extreme=extreme))
    return (p + y if draw(st.booleans()) else p), y


def coefficient_shapes(penalty: str | Penalty) -> list[tuple[int, ...]]:
    """Return some small shapes of W that the penalty's `check` and `value` accept."""
    penalty = registry.penalty(penalty)
    columns = _column_shapes(penalty.domain.vector)
    for d in (4, 3, 2, *range(5, _MOST_FEATURES + 1), 1):
        shapes = [(d, *k) for k in columns]
        if not all(_objection(penalty, shape) for shape in shapes):
            # Every declared form that `check` does not refuse is expected of it.
            return [shape for shape in shapes if not _objection(penalty, shape, tried=False)]
    raise ValueError(
        f"{penalty.label} takes no coefficients of up to {_MOST_FEATURES} features; give `shape=`"
    ) from _objection(penalty, (4,))


def _objection(penalty: Penalty, shape: tuple[int, ...], tried: bool = True) -> Exception | None:
    try:
        penalty.check(shape)
        if tried:
            with np.errstate(all="ignore"):
                penalty.value(np.ones(shape))
    except (ValueError, IndexError) as error:
        return error
    return None


@st.composite
def problems(
    draw: st.DrawFn,
    loss: str | Loss = "squared",
    penalty: str | Penalty | None = None,
    dtype: Any = None,
    *,
    shape: tuple[int, ...] | None = None,
) -> Problem:
    """Draw a small, well-conditioned problem whose classes, if it has any, are not separable.

    The type, the `shape` of W, the intercept, the weights and the offset all vary, within the
    domains of the parts. X is positive for a loss that is finite only at positive predictions.
    """
    loss = registry.loss(loss)
    penalty = None if penalty is None else registry.penalty(penalty)
    shared = _EVERYTHING if penalty is None else penalty.domain
    if dtype is None:
        dtype = draw(dtypes(Domain(complex=loss.domain.complex and shared.complex)))
    forms = _forms(loss)
    if shape is not None:
        shapes = [shape]
    elif penalty is None:
        shapes = [(d, *k) for d in (1, 2, 3) for k in forms]
    else:
        shapes = [shape for shape in coefficient_shapes(penalty) if shape[1:] in forms]
        if not shapes:
            raise ValueError(f"{penalty.label} takes no coefficients that suit {loss.label}")
    shape = draw(st.sampled_from(shapes))
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    n = 2 * shape[0] + 2

    def normal(*size: int) -> Array:
        values = rng.normal(size=size)
        if np.dtype(dtype).kind == "c":
            values = (values + 1j * rng.normal(size=size)) / math.sqrt(2)
        return values

    # Orthogonal columns, moved off centre, keep the curvature near 1 in every direction.
    basis = np.linalg.qr(np.c_[np.ones(n), normal(n, shape[0])])[0][:, 1:]
    X = (0.7 * math.sqrt(n) * basis + 0.25 / math.sqrt(shape[0])).round(2).astype(dtype)
    positive = _wants_positive(loss, shape[1:])
    X = np.abs(X).astype(dtype) if positive else X
    if loss.domain.labelled:
        count = forms[shape[1:]]
        y = np.r_[np.repeat(np.arange(count), n), rng.integers(count, size=n)]
        X = np.tile(X, (count + 1, 1))
    else:
        y = (X @ normal(*shape) + normal(n, *shape[1:])).round(3).astype(dtype)
        y = _of_kind(y, loss.domain.target)
        if loss.couples_rows:
            # Each row returns with another's target, so that no coefficients rank them perfectly.
            X, y = np.tile(X, (2, 1)), np.concatenate([y, rng.permutation(y)])
    intercept, weighted, shifted = (draw(st.booleans()) for _ in range(3))
    weights = rng.integers(1, 4, len(X)) if weighted else None
    offset = (
        rng.uniform(0 if positive else -0.5, 0.5, (len(X), *shape[1:])).round(2)
        if shifted
        else None
    )
    kinds = draw(_kinds(loss.domain)).items()
    extra = {name: _beside(y, rng.normal(size=len(X)).round(2), kind) for name, kind in kinds}
    return Problem(
        X, y, loss, penalty, intercept=intercept, weights=weights, offset=offset, data=extra
    )


@st.composite
def points(draw: st.DrawFn, problem: Problem) -> Point:
    """Draw a point that meets a problem's constraints, and if possible has a finite objective."""
    zeros, design = problem.zeros(), problem.design
    theta = draw(arrays(zeros.shape, zeros.dtype)) / 4
    if isinstance(problem.loss, Function):
        return _near_start(problem, theta)
    if _wants_positive(problem.loss, zeros.shape[1:]):
        theta = np.abs(theta) + 1 / 8
    W = (theta[: design.d].T / np.maximum(design.scale[: design.d].round(), 1)).T
    return problem.feasible(problem.point(W, theta[-1] if design.intercept else None))


def _near_start(problem: Problem, shares: Array) -> Point:
    """Return a function's start with each entry changed by a share, or by less if it must be."""
    start = problem.y  # its problem has that for a target
    move = shares * np.where(start, np.abs(start), np.abs(start).max() or 1)
    with np.errstate(all="ignore"):
        trials = (problem.point(start + length * move) for length in (1, 1 / 4, 1 / 16))
        return next((point for point in trials if point.objective < np.inf), problem.point(start))


def _wants_positive(loss: Loss, columns: tuple[int, ...]) -> bool:
    """Say whether a loss is finite at predictions of 1, but not at -1."""
    if loss.domain.labelled or loss.couples_rows or loss.unknown:
        return False
    y = np.ones((2, *columns))
    extra = {name: _beside(np.ones(2), np.ones(2), kind) for name, kind in loss.domain.data.items()}
    # A loss that raises here will do so in a law, which reports it.
    with suppress(Exception), np.errstate(all="ignore"):
        return bool(
            np.isfinite(loss.value((y.T * [1, -1]).T, y, **extra)).tolist() == [True, False]
        )
    return False


def _column_shapes(vector: bool) -> Sequence[tuple[int, ...]]:
    return [(), (2,), (1,), (3,)] if vector else [()]


def class_counts(loss: Loss) -> Sequence[int]:
    """Return the numbers of classes to try. Given thresholds between ordered ones fix it."""
    if loss.domain.target == "ordered":
        for field, kind in loss.fitted.items():
            if kind == "increasing" and field not in loss.unknown:
                return [len(getattr(loss, field)) + 1]
    return [2] if loss.domain.target == "binary" else [2, 3, 4]


def _forms(loss: Loss) -> dict[tuple[int, ...], int]:
    """Return the shapes of one row's prediction, each with its number of classes."""
    if loss.domain.labelled:
        return {np.shape(loss.codes(count))[1:]: count for count in class_counts(loss)}
    return dict.fromkeys(_column_shapes(loss.domain.vector), 0)


def _beside(y: Array, values: Array, kind: str) -> Array:
    """Turn any numbers into further data of a kind."""
    if kind == "earlier":
        return np.asarray(y - (np.abs(values) + 0.25) * np.maximum(np.abs(y) / 4, 1))
    return _of_kind(values, kind)


def _of_kind(values: Array, kind: str) -> Array:
    """Turn any numbers into those of a kind, on its edges too. Only "numbers" can be complex."""
    size: Array = np.abs(values)
    match kind:
        case "nonnegative":
            return size
        case "positive":
            return np.where(size == 0, 1, size)
        case "proportions":
            return np.minimum(size / 2, 1)
        case "flag":
            return np.asarray((values > -0.3) | ((values == values.max()) & (len(values) > 1)))
        case "label":
            return (values > 0).astype(np.intp)
    return values
