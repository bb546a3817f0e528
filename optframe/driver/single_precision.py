"""Rounding a fit to single precision without spoiling it, where its coefficients cancel."""

from typing import Any

import numpy as np

from optframe.driver.state import State
from optframe.numerics.algebra import Array, row_norm, spread_rows

# Compensation costs a QR factorisation of the features in use, on a few rows for each.
_MOST_FEATURES, _ROWS_EACH, _SPARE_ROWS = 1000, 4, 100
# It is tried once plain rounding takes this share of the tolerance.
_HARMFUL = 0.25
# About single precision: collinear columns may make up for each other only down to this.
_FAINTEST = 1e-6


def rounded(state: State) -> tuple[Array, Any, float]:
    """Return the coefficients and intercept that the caller gets, with their own objective."""
    exact, problem = state.reported, state.point.problem
    design = problem.design
    plain = problem.point(problem.layout.model_coef(state.coef), state.intercept).objective
    if not np.isfinite(plain):
        return state.coef, state.intercept, state.objective
    harmful = plain - state.objective > _HARMFUL * state.default_tolerance * state.scale
    at_hand = design.matrix.in_memory and not problem.layout.standardize
    features = np.flatnonzero(row_norm(exact.coef))
    if not (harmful and at_hand and 0 < len(features) <= _MOST_FEATURES):
        return state.coef, state.intercept, plain
    some = design.columns(features)
    columns = some.block(spread_rows(design.n, _ROWS_EACH * some.size + _SPARE_ROWS))
    columns[:, : some.d] += some.origin
    rows, values = design.parameters(features), np.concatenate([exact.coef, [exact.intercept]])
    values[rows] = _compensated(values[rows], columns, problem.dtype)
    objective = problem.point(values[:-1], values[-1]).objective
    if not objective < plain:
        return state.coef, state.intercept, plain
    values = values.astype(problem.dtype).reshape(-1, *problem.coef_shape[1:])
    return values[:-1], values[-1], objective


def _compensated(values: Array, columns: Array, dtype: np.dtype[Any]) -> Array:
    """Round the coarsest row first, and let the others make up for it (Babai's nearest plane)."""
    norms = np.linalg.norm(columns, axis=0)
    norms[norms == 0] = 1
    order = np.argsort(norms * row_norm(values))
    R = np.asarray(np.linalg.qr(np.vstack([columns, np.diag(_FAINTEST * norms)])[:, order], "r"))
    exact, result = values[order], values[order]
    for j in reversed(range(len(order))):
        wanted = exact[j] - R[j, j + 1 :] @ (result - exact)[j + 1 :] / R[j, j]
        result[j] = np.asarray(wanted * (exact[j] != 0), dtype)
    return result[np.argsort(order)]
