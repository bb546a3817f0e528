"""Linear algebra on a design: its rank, and weighted least-squares systems."""

from optframe.linalg.compensated import compensated_apply, compensated_weighted_adjoint
from optframe.linalg.design import Design
from optframe.linalg.differences import Differences
from optframe.linalg.factor import Cholesky, upper_factor
from optframe.linalg.gram import real_matrix
from optframe.linalg.least_squares import LeastSquares
from optframe.linalg.pullback import Pullback
from optframe.storage.matrix import Matrix

__all__ = [
    "Cholesky",
    "Design",
    "Differences",
    "LeastSquares",
    "Matrix",
    "Pullback",
    "compensated_apply",
    "compensated_weighted_adjoint",
    "real_matrix",
    "upper_factor",
]
