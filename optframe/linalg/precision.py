"""How much ill conditioning each factorisation can bear. These follow from the arithmetic."""

import math

from optframe.numerics.rounding import EPS, SINGLE_EPS

WORST_CONDITION = 1e-5 / EPS
"""A Cholesky solve keeps five digits up to here, which refinement or a Newton step can build on."""
WORST_SINGLE_CONDITION = 1e-2 / SINGLE_EPS
"""A Gram matrix that was formed in single precision still gives two digits."""
MILD_CONDITION = 1 / math.sqrt(EPS)
"""Half the digits are left, for a curvature that is ill conditioned itself to use up."""

LEAST_JITTER = 4 * EPS
"""What makes a singular matrix of unit diagonal factorisable, if its entries are accurate."""
GRAM_JITTER = 1 / WORST_CONDITION
"""The same for a matrix of long sums that cancel. It is below any eigenvalue that is relied on."""
SINGLE_JITTER = 8 * SINGLE_EPS
"""The same for one that was formed in single precision."""
OUTER_JITTER = 2**9 * EPS
"""The same for the n x n matrix of centred rows, which is singular but does not cancel."""
SPARSE_JITTER = 2**12 * EPS
"""The same for a sparse factor, which is made once, without pivoting or a second try."""

SINGLE_RANGE = 1e12
"""Columns within this factor of 1 have squares, and sums of them, that single precision holds."""

FAR_OFF_CENTRE = 1e3
"""Centring inside a product loses a factor of mean / spread. Past this, entries are shifted."""
OUTLYING_MEAN, DWARFED = 1e3, 0.3
"""Centring loses a factor of mean / entry too. An entry is dwarfed if that exceeds the first
number. A column is left uncentred if it has more than the second number of those for each other."""
COMMON_SIZE = 1e5
"""That is done only for entries of a common size: a median within this factor of the quartile."""

NEAR_CENTRE = 4
"""Centring a finished Gram matrix loses `(mean / spread)^2`, so it is done up to this ratio."""
LEAST_NOISE = 2**8 * EPS
"""A combination of columns that is below this share of their size counts as zero. The coefficients
that used it would cancel so much that their rounding left the predictions under three digits."""
MOST_NOISE = 1e-5
"""However far off centre a column is, no more of its spread than this is taken for rounding."""
