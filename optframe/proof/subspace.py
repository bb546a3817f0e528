"""A subspace of the parameters: the intercept, some features, and some combinations of others."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from optframe.linalg import Design, LeastSquares
from optframe.linalg.real_linear import RealLinear
from optframe.numerics.algebra import Array, dot
from optframe.numerics.curvature import Curvature
from optframe.numerics.lazy import lazy
from optframe.numerics.rounding import EPS, SUM_ROUNDING
from optframe.proof import tuning
from optframe.storage.dense import dense
from optframe.storage.operator import Operator


@dataclass(frozen=True, eq=False)
class Subspace:
    """Its coordinates are one for each of `features`, for each combination, and the intercept."""

    whole: Design
    like: Array
    """Shaped and typed as the whole theta."""
    features: Array
    combinations: Array | None = None
    """Columns of d numbers, which are zero on `features`."""

    @lazy
    def design(self) -> Design:
        """The design whose parameters are this subspace's coordinates."""
        whole, plain = self.whole, self.whole.columns(self.features)
        if self.combinations is None:
            return plain
        combined = whole.apply(np.pad(self.combinations, ((0, int(whole.intercept)), (0, 0))))
        centre = np.append(plain.centre, np.zeros_like(self.combinations[0]))
        if whole.n * plain.d <= max(
            tuning.EXPLICIT_ENTRIES, whole.matrix.cost * whole.matrix.in_memory
        ):
            columns = [plain.matrix.block(slice(None))] if plain.d else []
            matrix: Any = dense(np.hstack([*columns, combined]))
        else:
            matrix = Operator(
                (whole.n, len(centre)),
                combined.dtype,
                lambda w: plain.matrix.apply(w[: plain.d]) + combined @ w[plain.d :],
                lambda u: np.append(plain.matrix.adjoint(u), combined.conj().T @ u),
            )
        matrix = RealLinear(matrix) if whole.real_linear else matrix
        return Design(
            matrix, whole.weights, whole.intercept, centre, 0 * centre, None, whole.at_mean
        )

    @lazy
    def size(self) -> int:
        """The number of coordinates, apart from the intercept."""
        return len(self.features) + (0 if self.combinations is None else self.combinations.shape[1])

    def coordinates(self, gradient: Array) -> Array:
        """Return the part of a gradient in theta that lies in this subspace."""
        d = self.whole.d
        if not self.size:
            return gradient[d:]
        combined = [] if self.combinations is None else [self.combinations.conj().T @ gradient[:d]]
        return np.concatenate([gradient[self.features], *combined, gradient[d:]])

    def coef(self, coordinates: Array) -> Array:
        """Return the W at these coordinates."""
        W, count = np.zeros_like(self.like[: self.whole.d]), len(self.features)
        W[self.features] = coordinates[:count]
        if self.combinations is not None:
            W += self.combinations @ coordinates[count : self.size]
        return W

    # How well the rows can cancel a gradient here

    @lazy
    def _gram(self) -> LeastSquares | None:
        """The Gram matrix's factor, if there is more than an intercept and one is affordable."""
        if not (self.size and self.design.affords_gram):
            return None
        return LeastSquares(
            self.design, self.coordinates(self.like), Curvature(np.ones(self.whole.n))
        )

    def dual_norm(self, gradient: Array) -> float:
        """Return the root mean square of the least change of u that cancels a gradient here."""
        part = self.coordinates(gradient)
        if self._gram is None:
            return self.design.dual_norm(part) if self.size else math.sqrt(dot(part, part))
        return math.sqrt(abs(dot(part, self._gram.solve(part))))

    @lazy
    def amplification(self) -> float:
        """The `dual_norm` of errors that are each one unit of their column's size."""
        return 1.0 if self._gram is None else math.sqrt(self._gram.condition)

    @lazy
    def collinear(self) -> bool:
        """Whether some direction here predicts nothing but rounding errors."""
        return self._gram is not None and not self.design.rank.full

    @property
    def ambiguous(self) -> bool:
        """Whether such a direction may be real: the others fade into it, with no gap between."""
        single = self.whole.matrix.dtype in (np.float32, np.complex64)
        return not self.resolved(float(np.finfo(np.float32).eps) if single else EPS)

    def resolved(self, precision: float) -> bool:
        """Say whether this precision tells the directions that predict from those that do not."""
        return not (self.collinear and self.amplification**2 * precision > 1)

    @lazy
    def independent(self) -> Array:
        """The rows of theta for which `dual_norm` accounts in full."""
        return self.whole.parameters(self.features[:0] if self.collinear else self.features)


def visible(design: Design, combinations: Array) -> Array | None:
    """Drop the combinations that predict only rounding, as a sum of B-splines does when centred."""
    if not combinations.size:
        return None
    sizes = design.scale[: design.d] + np.abs(design.centre)
    basis = combinations @ np.linalg.pinv(np.linalg.qr(sizes[:, None] * combinations)[1], 0)
    columns = design.apply(np.pad(basis, ((0, int(design.intercept)), (0, 0))))
    _, values, right = np.linalg.svd(np.linalg.qr(columns)[1] / math.sqrt(design.n), False)
    kept = right[values > SUM_ROUNDING]
    if len(kept) == basis.shape[1]:
        return combinations
    return basis @ kept.conj().T if len(kept) else None
