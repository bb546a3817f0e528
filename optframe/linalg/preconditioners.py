"""Approximate inverses of H for conjugate gradients, where a d x d matrix is too large."""

import numpy as np
from scipy import sparse

from optframe.linalg import cholesky_route, precision, woodbury
from optframe.linalg.factor import Map, block_jacobi, diagonal_inverse, sparse_lu
from optframe.linalg.normal_equations import NormalEquations
from optframe.linalg.pullback import Pullback
from optframe.linalg.schur import Elimination
from optframe.linalg.sparsity import Partition
from optframe.numerics.curvature import Curvature


def preconditioner(H: NormalEquations) -> Map:
    """Return one that costs no more than a few products to make, or else is nearly exact."""
    design = H.design
    if banded(H):
        return _banded_factor(H)
    if woodbury.suits(H):
        return woodbury.inverse(H)
    if parts := design.sparsity.factor:
        return _elimination(H, parts)
    # Without a penalty, the design's own scales keep the solution at the least scaled norm.
    return _jacobi(H) if H.penalised else design.rank.jacobi


def sparse_factor(H: NormalEquations) -> Map:
    """Return the inverse by a factor of X's sparse Gram matrix, for when the others fail."""
    sparsity = H.design.sparsity
    return _elimination(H, sparsity.partition(np.arange(0) if banded(H) else sparsity.dense))


def banded(H: NormalEquations) -> list[Pullback]:
    """Return the penalties on sparse operators."""
    return [penalty for penalty in H.operators if penalty.operator.is_sparse]


def _elimination(H: NormalEquations, parts: Partition) -> Map:
    design, weights, operators = H.design, H.level, banded(H)
    if H.rows is not None:
        weights = np.bincount(H.rows, weights, design.n)
    coupling = sum(penalty.as_sparse(H.W) for penalty in operators) if operators else None
    noise = design.rank.noise(np.float64 if H.penalised else design.matrix.dtype)
    return Elimination(design, parts, weights, H.penalty_level(operators), noise, coupling).solve


def _banded_factor(H: NormalEquations) -> Map:
    """Factorise the penalties, with only the diagonal of the data's part."""
    level = H.data_diagonal + H.penalty_level(banded(H)) + precision.SPARSE_JITTER * H.diagonal
    places = np.arange(len(level) + 1)
    matrix = sparse.csc_array((level + (level == 0), places[:-1], places), dtype=H.like.dtype)
    for part in (penalty.as_sparse(H.W) for penalty in banded(H)):
        part.resize(matrix.shape)
        matrix = matrix + part
    # Such a factor has too little fill for SuperLU's dense panels to pay.
    return sparse_lu(matrix, relax=1, panel_size=1)


def _jacobi(H: NormalEquations) -> Map:
    """Invert H's diagonal, and its block of any dense columns that are nearly collinear."""
    design, inverse = H.design, diagonal_inverse(H.diagonal)
    if (dense := design.sparsity.collinear) is None:
        return inverse
    places, ridge = design.parameters(dense), [Curvature(H.penalty_level()[dense])]
    curvature = Curvature(H.curvature.level(H.like))
    block = NormalEquations(design.columns(dense), H.like[places], curvature, ridge, rows=H.rows)
    return block_jacobi(inverse, places, cholesky_route.inverse(block).solve)
