"""The product of two matrices, however they are stored."""

import numpy as np

from optframe.storage.dense import dense
from optframe.storage.matrix import Matrix
from optframe.storage.operator import Operator
from optframe.storage.sparse import Sparse
from optframe.storage.tuning import SMALL_ENTRIES


def product(left: Matrix | None, right: Matrix) -> Matrix:
    """Return `left @ right`, where None is the identity."""
    if left is None:
        return right
    if left.is_sparse and right.is_sparse:
        return Sparse(left.as_sparse() @ right.as_sparse())
    if left.has_entries and right.has_entries and left.shape[0] * right.shape[1] <= SMALL_ENTRIES:
        return dense(left.apply(right.block(slice(None))))
    return Operator(
        (left.shape[0], right.shape[1]),
        np.result_type(left.dtype, right.dtype),
        lambda w: left.apply(right.apply(w)),
        lambda u: right.adjoint(left.adjoint(u)),
    )
