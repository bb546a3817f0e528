"""What a curvature that couples rows takes off the Gram matrix of its diagonal."""

import numpy as np

from optframe.linalg import precision
from optframe.linalg.design import Design
from optframe.numerics.algebra import Array
from optframe.numerics.coupled import CoupledCurvature
from optframe.storage import tuning


def relief_gram(design: Design, curvature: CoupledCurvature, basis: Array | None) -> Array:
    """Return `B' diag(weights) relief(B)`, with `B = A @ basis`, a few columns at a time."""
    basis = np.eye(design.size) if basis is None else basis
    width = max(tuning.SMALL_ENTRIES // design.n, 1)
    blocks = np.split(basis, range(width, basis.shape[1], width), axis=1)
    images = np.hstack([design.weighted_adjoint(curvature.relief(design.apply(B))) for B in blocks])
    if design.intercept and curvature.ignores_intercept:
        # Nothing pulls on the intercept, so leaving it its stiffness changes no solution.
        images[-1] -= design.mean(curvature.diagonal) * basis[-1]
    # Where the difference cancels, a trace of the diagonal keeps it positive.
    gram = (1 - precision.GRAM_JITTER) * basis.T @ images
    return np.asarray((gram + gram.T) / 2)
