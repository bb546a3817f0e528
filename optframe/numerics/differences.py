"""Curvature from finite differences of a gradient, for losses that supply none."""

from collections.abc import Callable, Mapping

import numpy as np

from optframe.numerics.algebra import Array, row_dot, spread_rows
from optframe.numerics.curvature import Curvature

Gradient = Callable[..., Array]

# The step is found on this many rows, in at most this many trials.
_ROWS, _TRIALS = 128, 6
# It should change the gradient by about the middle share: far above rounding, yet nearly linearly.
_LEAST_CHANGE, _WANTED_CHANGE, _MOST_CHANGE = 1e-8, 1e-6, 1e-5
# It stays between these shares of the data's size, and a trial alters it by at most this factor.
_SHORTEST, _LONGEST, _JUMP = 1e-12, 1e-2, 1e4


def differenced_curvature(
    gradient: Gradient,
    p: Array,
    y: Array,
    data: Mapping[str, Array],
    *,
    whole: bool = False,
    stretch: float = 1,
) -> Curvature:
    """Return forward differences of `gradient`, over `stretch` times a step that suits the data.

    A gradient that needs the `whole` of the rows gets their mean curvature in every row.
    """
    here = gradient(p, y, **data)
    if whole:
        signs = np.random.default_rng(0).choice([-1.0, 1.0], p.shape)
        step = stretch * _step(lambda q: gradient(q, y, **data), p, y, signs)
        bends = row_dot(gradient(p + step * signs, y, **data) - here, signs) / step
        return Curvature(np.full(len(p), abs(bends.sum()) / p.size))
    rows = spread_rows(len(p), _ROWS)
    some = {name: values[rows] for name, values in data.items()}
    direction = 1 / np.arange(1, 1 + p.size // len(p))  # not all ones, which softmax ignores
    step = stretch * _step(lambda q: gradient(q, y[rows], **some), p[rows], y[rows], direction)
    return Curvature.measured(lambda v: (gradient(p + step * v, y, **data) - here) / step, p)


def _step(gradient: Callable[[Array], Array], p: Array, y: Array, direction: Array) -> float:
    """Find a step that changes the gradient by about a millionth, whatever the units."""
    here = gradient(p)
    size, reach = np.abs(here).sum(), float(np.abs(p).max())
    extent = max(reach, float(np.abs(y).max())) or 1.0
    step = _WANTED_CHANGE * (reach or extent)
    for _ in range(_TRIALS):
        change = np.abs(gradient(p + step * direction) - here).sum()
        if size == 0 or _LEAST_CHANGE * size <= change <= _MOST_CHANGE * size:
            break
        factor = np.clip(_WANTED_CHANGE * size / change, 1 / _JUMP, _JUMP) if change > 0 else _JUMP
        step *= factor if np.isfinite(change) else 1 / _JUMP
        step = min(max(step, _SHORTEST * reach), _LONGEST * extent)
    return step
