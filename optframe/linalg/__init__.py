"""Linear algebra on a design: its rank, and weighted least-squares systems."""

from optframe.linalg.design import Design
from optframe.linalg.differences import Differences
from optframe.linalg.least_squares import LeastSquares
from optframe.linalg.pullback import Pullback
from optframe.storage.matrix import Matrix

__all__ = ["Design", "Differences", "LeastSquares", "Matrix", "Pullback"]
