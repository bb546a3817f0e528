"""Rounding a fit to single precision without spoiling it, where its coefficients cancel."""

from typing import Any

import numpy as np

from optframe._algebra import Array, row_norm, spread_rows
from optframe._state import State

_MOST_FEATURES = 1000


def rounded(state: State) -> tuple[Array, Any, float]:
    """Return the coefficients and intercept that the caller gets, with their own objective."""
    exact, problem = state.reported, state.point.problem
    design, plain = problem.design, problem.point(state.coef, state.intercept).objective
    if not np.isfinite(plain):
        return state.coef, state.intercept, state.objective
    harmful = plain - state.objective > state.default_tolerance * state.scale / 4
    at_hand = design.matrix.in_memory and design.matrix.has_entries
    features = np.flatnonzero(row_norm(exact.coef))
    if not (harmful and at_hand and 0 < len(features) <= _MOST_FEATURES):
        return state.coef, state.intercept, plain
    some = design.columns(features)
    columns = some.block(spread_rows(design.n, 4 * some.size + 100))
    columns[:, : some.d] += some.origin
    rows, values = design.parameters(features), np.concatenate([exact.coef, [exact.intercept]])
    values[rows] = _compensated(values[rows], columns, problem.dtype)
    if not (objective := problem.point(values[:-1], values[-1]).objective) < plain:
        return state.coef, state.intercept, plain
    values = values.astype(problem.dtype).reshape(-1, *problem.coef_shape[1:])
    return values[:-1], values[-1], objective


def _compensated(values: Array, columns: Array, dtype: np.dtype[Any]) -> Array:
    """Round the coarsest row first, and let the others make up for it (Babai's nearest plane)."""
    norms = np.linalg.norm(columns, axis=0)
    norms[norms == 0] = 1
    order = np.argsort(norms * row_norm(values))
    # The extra rows keep collinear columns from making up for each other at any price.
    R = np.asarray(np.linalg.qr(np.vstack([columns, np.diag(1e-6 * norms)])[:, order], "r"))
    exact, result = values[order], values[order]
    for j in reversed(range(len(order))):
        wanted = exact[j] - R[j, j + 1 :] @ (result - exact)[j + 1 :] / R[j, j]
        result[j] = np.asarray(wanted * (exact[j] != 0), dtype)
    return result[np.argsort(order)]
