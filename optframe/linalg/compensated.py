"""A design's products to about twice double precision, for columns whose terms cancel.

They cost some 20 ordinary products, and read X's entries where the caller runs.
"""

from typing import Any

import numpy as np

from optframe.linalg import precision
from optframe.linalg.design import Design
from optframe.numerics.algebra import Array, per_row
from optframe.numerics.compensated import Twofold, product, two_product


def compensated_apply(design: Design, theta: Array) -> Twofold:
    """Return `A @ theta`."""
    W, stored = theta[: design.d], design.matrix.as_sparse()
    blocks = (block for _, block in design.matrix.blocks()) if stored is None else [stored]
    p = _stacked([product(block, W) for block in blocks])
    if not design.intercept:
        return p
    return p + (-product(design.centre[None], W)).plus(theta[-1])


def intercept_of(design: Design, theta: Array) -> Any:
    """Return the prediction where X is zero. If its terms are huge, it is rounded only once."""
    W, at_mean = theta[:-1], theta[-1]
    if not (np.abs(design.origin) @ np.abs(W) / precision.MILD_CONDITION > np.abs(at_mean)).any():
        return at_mean - design.origin @ W
    terms = product(design.centre[None], W) + product(design.shift[None], W)
    precise = (-terms).plus(at_mean).high[0]
    return precise if np.isfinite(precise).all() else at_mean - design.origin @ W


def compensated_weighted_adjoint(design: Design, U: Array) -> Array:
    """Return `A^H @ (weights * U)`, rounded only at the end."""
    if design.uniform:
        return _adjoint(design, U) * float(design.weights[0])
    weighted = two_product(U, per_row(design.weights, U))
    return np.asarray(_adjoint(design, weighted.high) + design.adjoint(weighted.low))


def _adjoint(design: Design, U: Array) -> Array:
    if (stored := design.matrix.as_sparse()) is None:
        parts = (product(block.conj().T, U[span]) for span, block in design.matrix.blocks())
        G = sum(parts, next(parts))
    else:
        G = product(stored.conj().T.tocsr(), U)
    if not design.intercept:
        return G.high
    total = product(np.ones((1, design.n)), U)
    minus_centre = -design.centre.conj()[:, None]
    G = (G + product(minus_centre, total.high)).plus(minus_centre @ total.low)
    return np.concatenate([G.high, total.high])


def _stacked(parts: list[Twofold]) -> Twofold:
    return Twofold(np.concatenate([p.high for p in parts]), np.concatenate([p.low for p in parts]))
