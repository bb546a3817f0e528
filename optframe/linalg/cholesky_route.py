"""The direct route: a Cholesky factor of H, or a whitening basis if H is too ill conditioned."""

from typing import NamedTuple

import numpy as np

from optframe.linalg import precision
from optframe.linalg.factor import Cholesky, Map, whiten
from optframe.linalg.normal_equations import NormalEquations
from optframe.numerics.algebra import Array, flat_real, from_real, ratio


class Inverse(NamedTuple):
    """A matrix's inverse, and an estimate of its scaled condition number off its null space."""

    solve: Map
    condition: float = 1.0


def inverse(H: NormalEquations) -> Inverse:
    """Invert H if it is `direct`, and else the matrix that gives all outputs the mean curvature."""
    if H.direct and not H.isotropic:
        return _coupled(H)
    worst = precision.WORST_SINGLE_CONDITION if H.single else precision.WORST_CONDITION
    factor = Cholesky.attempt(H.shared, worst)
    if not (factor or H.penalised) and (null := H.design.rank.null_stiffness) is not None:
        # Nothing pulls along X's null space, so stiffening it changes no solution.
        factor = Cholesky.attempt(H.shared + H.level.sum() * null, worst)
    if factor:
        return Inverse(factor.solve, factor.condition)
    basis, condition = whitened_basis(H)
    return Inverse(lambda V: basis @ (basis.conj().T @ V), condition)


def whitened_basis(H: NormalEquations) -> tuple[Array, float]:
    """Return a basis in which `H.shared` is the identity, and that matrix's condition number."""
    rank = H.design.rank
    # A penalty is exact, so a column's noise shrinks with the data's share of its curvature.
    share = 1 - ratio(H.penalty_level(), H.shared.diagonal().real)
    noise = rank.noise(np.float64) * np.sqrt(np.maximum(share, 0))
    # If no direction of X is noise, a faint one is due to the curvature and must be kept.
    sound = H.constant is None and rank.full
    # Without a penalty the rank is decided once, to the precision that X is stored in.
    space = None if H.penalised or rank.full else rank.row_space
    inside: Map = space[1] if space else np.asarray
    exact = H.shared_in(np.eye(H.design.size)) if H.single else H.shared
    whitening = whiten(exact, lambda B: H.shared_in(inside(B)), None if sound else noise)
    return inside(whitening.basis), whitening.condition


def _coupled(H: NormalEquations) -> Inverse:
    """Invert H on theta's real form. It may be singular by nature, as `Re p` ignores `Im p`."""
    m = H.design.size
    width = len(H.coupled) // m
    blocks = H.coupled.reshape(m, width, m, width)
    shared = np.einsum("ikjk->ij", blocks)
    if H.like.dtype.kind == "c":
        twist = np.einsum("ikjk->ij", blocks[:, 1::2, :, ::2])
        shared = shared + 1j * (twist - twist.T)
    # One huge row can stiffen some of a softmax's outputs alone, which needs digits to spare.
    spare = H.single or H.curvature.ignores_shift
    worst = precision.WORST_SINGLE_CONDITION if spare else precision.MILD_CONDITION
    if not (check := Cholesky.attempt(shared, worst)):
        return _whitened_coupled(H, width)
    jitter = precision.SINGLE_JITTER if H.single else precision.GRAM_JITTER
    factor = Cholesky.jittered(H.coupled, jitter, np.repeat(shared.diagonal().real / width, width))
    return Inverse(lambda V: from_real(factor.solve(flat_real(V)), V), check.condition)


def _whitened_coupled(H: NormalEquations, width: int) -> Inverse:
    basis, condition = whitened_basis(H)
    if not basis.size:
        return Inverse(np.zeros_like)
    matrix, jitter = H.coupled_in(basis), precision.GRAM_JITTER
    if H.curvature.ignores_shift:
        # Only the shift is singular. Where no penalty sets it, only rounding would pull on it.
        stiffness = precision.GRAM_JITTER if H.penalised else 1
        matrix += np.kron(np.eye(basis.shape[1]), np.full((width, width), stiffness / width))
        jitter = precision.LEAST_JITTER
    factor = Cholesky.jittered(matrix, jitter, np.ones(len(matrix)))

    def solve(V: Array) -> Array:
        coordinates = basis.conj().T @ V
        theta: Array = basis @ from_real(factor.solve(flat_real(coordinates)), coordinates)
        return theta

    return Inverse(solve, condition)
