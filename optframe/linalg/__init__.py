"""Linear algebra: the only layer that knows how X is stored."""

from optframe.linalg._convert import as_matrix, as_penalty_operator
from optframe.linalg._design import Design
from optframe.linalg._least_squares import LeastSquares
from optframe.linalg._matrix import Matrix
from optframe.linalg._pullback import Pullback

__all__ = ["Design", "LeastSquares", "Matrix", "Pullback", "as_matrix", "as_penalty_operator"]
