"""The centred Gram matrix of sparse columns with a dense border.

Centring a finished Gram matrix cancels digits unless the columns are mostly zero. So the others,
with a column of ones, form a border that is centred first.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from optframe.numerics.algebra import Array


@dataclass(frozen=True, eq=False)
class Border:
    """The weighted products of `[numbers - centre, 1]` with itself and with sparse columns."""

    corner: Array
    side: Array

    @classmethod
    def of(cls, numbers: Array, centre: Array, weights: Array, adjoint: Any) -> "Border":
        """Multiply, given the conjugate transpose of the sparse columns."""
        # By columns, since NumPy is slow along short rows.
        columns = np.ones((len(centre) + 1, len(weights)), numbers.dtype)
        np.subtract(numbers.T, centre[:, None], out=columns[:-1])
        weighted = np.ascontiguousarray((columns * weights).T)
        return cls(columns.conj() @ weighted, adjoint @ weighted)

    def __add__(self, other: "Border") -> "Border":
        return Border(self.corner + other.corner, self.side + other.side)

    def around(self, uncentred: Array, places: Array, centre: Array) -> Array:
        """Return the Gram matrix of `[X - centre, 1]`, whose border is at `places` and the end.

        `uncentred` is that of the sparse columns. It and `side` have a row for each column of X.
        """
        d, last = len(centre), self.corner[-1]
        border = np.append(places, d)
        mean = centre.copy()
        mean[places] = 0  # the border is centred already
        lean = np.outer(self.side[:, -1] - last[-1].real * mean.conj() / 2, mean)
        gram = np.empty((d + 1, d + 1), self.corner.dtype)
        np.subtract(uncentred, lean, out=gram[:d, :d])
        gram[:d, :d] -= lean.conj().T
        gram[:d, border] = self.side - np.outer(mean.conj(), last)
        gram[border, :d] = gram[:d, border].conj().T
        gram[np.ix_(border, border)] = (self.corner + self.corner.conj().T) / 2
        return gram
