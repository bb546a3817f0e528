"""Curvature from differences of a gradient, for losses that supply none."""

from collections.abc import Callable

import numpy as np

from optframe._algebra import Array, spread_rows
from optframe._curvature import Curvature

Gradient = Callable[[Array, Array], Array]


def differenced_curvature(gradient: Gradient, p: Array, y: Array, stretch: float = 1) -> Curvature:
    """Return forward differences of `gradient`, over `stretch` times a step that suits the data."""
    rows = spread_rows(len(p), 128)
    step = stretch * _step(gradient, p[rows], y[rows])
    here = gradient(p, y)
    return Curvature.measured(lambda v: (gradient(p + step * v, y) - here) / step, p)


def _step(gradient: Gradient, p: Array, y: Array) -> float:
    """Find a step that changes the gradient by about a millionth, whatever the units."""
    here = gradient(p, y)
    size, reach = np.abs(here).sum(), float(np.abs(p).max())
    longest = max(reach, float(np.abs(y).max())) or 1.0
    shortest, step = 1e-12 * reach, 1e-6 * (reach or longest)
    direction = 1 / np.arange(1, 1 + p.size // len(p))  # not all ones, which softmax ignores
    for _ in range(6):
        change = np.abs(gradient(p + step * direction, y) - here).sum()
        if size == 0 or 1e-8 * size <= change <= 1e-5 * size:
            break
        factor = np.clip(1e-6 * size / change, 1e-4, 1e4) if change > 0 else 1e4
        step = min(max(step * (factor if np.isfinite(change) else 1e-4), shortest), 1e-2 * longest)
    return step
