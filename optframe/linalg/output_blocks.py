"""A block Jacobi preconditioner for many outputs: each output's own Gram matrix.

With many classes, each has its curvature in a few rows, so no one matrix suits them all.
"""

import numpy as np

from optframe.linalg import cholesky_route, precision, tuning
from optframe.linalg.factor import Map
from optframe.linalg.gram import GramKernels
from optframe.linalg.normal_equations import NormalEquations
from optframe.numerics.algebra import Array


def suits(H: NormalEquations) -> bool:
    """Say whether the outputs' curvatures differ, and their matrices are cheap beside the data."""
    design, diagonal = H.design, H.curvature.diagonal
    if diagonal.ndim == 1 or design.real_linear or design.size > tuning.OUTPUT_BLOCK:
        return False
    outputs = diagonal.shape[1]
    return bool(outputs * design.size**2 <= design.matrix.cost + design.n * outputs)


def inverse(H: NormalEquations) -> Map:
    """Return the inverse of H without its coupling of the outputs."""
    design = H.design
    basis, _ = cholesky_route.whitened_basis(H)
    kernel = GramKernels(design.centre, design.intercept, basis).by_output
    blocks = design.matrix.reduce(kernel, np.sqrt(H.weighted.diagonal), rows=H.rows)
    penalties = basis.conj().T @ H.with_penalties(np.zeros((design.size,) * 2)) @ basis
    inverses = np.linalg.inv(blocks + penalties + precision.GRAM_JITTER * np.eye(len(penalties)))

    def solve(V: Array) -> Array:
        coordinates = basis.conj().T @ V
        # A shift of all outputs is kept apart, since no output's own matrix knows that it is flat.
        shift = coordinates.mean(axis=1, keepdims=True) * H.curvature.ignores_shift
        solved = (inverses @ (coordinates - shift).T[..., None])[..., 0].T
        solved -= solved.mean(axis=1, keepdims=True) * H.curvature.ignores_shift
        return np.asarray(basis @ (solved + shift))

    return solve
