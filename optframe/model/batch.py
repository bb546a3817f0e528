"""`Batch`: independent small problems of one shape, evaluated together along a leading axis."""

from dataclasses import dataclass, replace

import numpy as np

from optframe.inputs.rows import Rows
from optframe.model import tuning
from optframe.model.problem import Problem
from optframe.numerics.algebra import Array
from optframe.numerics.lazy import lazy
from optframe.numerics.rounding import EPS


@dataclass(frozen=True, eq=False)
class Batch:
    """The members share a smooth, convex loss of one number per row, and any ridge.

    Predictions are (members, n), and thetas (members, size). A loss works row by row, so it takes
    the members' rows as one long vector.
    """

    template: Problem
    """A problem with the members' loss."""
    A: Array
    """Each member's design, as (members, n, size), or (1, n, size) if they share one."""
    y: Array
    weights: Array
    """Each member's sum to one, and may include zeros. One row of them is shared by all."""
    ridge: Array
    """The penalty is `ridge @ |theta|^2`."""

    def __len__(self) -> int:
        return len(self.y)

    def take(self, members: Array) -> "Batch":
        """Return the batch of some members."""
        A, weights = (a if len(a) == 1 else a[members] for a in (self.A, self.weights))
        return replace(self, A=A, y=self.y[members], weights=weights)

    def zeros(self) -> Array:
        """Return zero thetas."""
        return np.zeros((len(self), self.A.shape[2]), self.A.dtype)

    def predictions(self, thetas: Array) -> Array:
        if len(self.A) == 1:
            return np.asarray(thetas @ self.A[0].T)
        return np.asarray((self.A @ thetas[:, :, None])[:, :, 0])

    def mean(self, values: Array) -> Array:
        """Return each member's weighted mean of one number per row."""
        return np.asarray(np.vecdot(values, self.weights))

    @lazy
    def _flat(self) -> Problem:
        template, y = self.template, self.y.reshape(-1)
        rows = Rows(y, np.broadcast_to(1.0, len(y)), None, None, {})
        return template.assembled(template.design, rows, template.layout, template.loss, None)

    def losses(self, p: Array) -> Array:
        return self._flat.losses(p.reshape(-1)).reshape(p.shape)

    def derivatives(self, p: Array) -> Array:
        return self._flat.derivative(p.reshape(-1)).reshape(p.shape)

    def curvatures(self, p: Array) -> Array:
        """Return each row's curvature, or for a complex row the mean of its two."""
        flat = p.reshape(-1)
        return self._flat.curvature(flat).level(flat).reshape(p.shape)

    def penalties(self, thetas: Array) -> Array:
        return np.asarray(np.abs(thetas) ** 2 @ self.ridge)

    def gradients(self, thetas: Array, derivatives: Array) -> Array:
        """Return the gradient of each member's objective, given its rows' derivatives."""
        u = derivatives.conj() * self.weights
        images = u @ self.A[0] if len(self.A) == 1 else (u[:, None] @ self.A)[:, 0]
        return np.asarray(images.conj() + 2 * self.ridge * thetas)

    def hessians(self, curvatures: Array) -> Array:
        """Return `A^H diag(weights * curvatures) A` plus the ridge's, for each member or all."""
        weights = self.weights * curvatures
        real = self.A.view(self.A.real.dtype)
        if weights.shape == (1, real.shape[1]) and np.ptp(weights) == 0:
            S = weights[0, 0] * (real.swapaxes(1, 2) @ real)
        else:
            count = max(len(real), len(weights))
            size = tuning.BATCH_ENTRIES // real[0].size + 1
            real = np.broadcast_to(real, (count, *real.shape[1:]))
            roots = np.broadcast_to(np.sqrt(weights)[:, :, None], (*real.shape[:2], 1))
            blocks = (real[i : i + size] * roots[i : i + size] for i in range(0, count, size))
            S = np.concatenate([block.swapaxes(1, 2) @ block for block in blocks])
        if self.A.dtype.kind == "c":
            S = S[:, ::2, ::2] + S[:, 1::2, 1::2] + 1j * (S[:, ::2, 1::2] - S[:, 1::2, ::2])
        return np.asarray(S + np.diag(2 * self.ridge))

    @lazy
    def even_curvature(self) -> float:
        """A curvature for every row: exact for a quadratic loss, and else that of a typical one."""
        first = self.take(np.zeros(1, int))
        mean = float(first.mean(first.curvatures(np.zeros(first.y.shape, self.A.dtype)))[0])
        return mean if 0 < mean < np.inf else 1.0

    @lazy
    def even(self) -> "Inverses":
        """The Hessians under that curvature, inverted."""
        return Inverses.of(self.hessians(np.array(self.even_curvature)))


@dataclass(frozen=True, eq=False)
class Inverses:
    """Of a stack of positive semidefinite matrices. A singular one has a huge condition number."""

    matrices: Array
    diagonals: Array
    """Of the matrices that were inverted."""

    @classmethod
    def of(cls, matrices: Array) -> "Inverses":
        """Invert a stack, which is written to."""
        diagonals = np.einsum("bii->bi", matrices)
        sizes = diagonals.real.copy()
        # NumPy refuses the whole stack if one matrix is exactly singular, or is not finite.
        matrices[~np.isfinite(sizes).all(axis=1)] = 0
        diagonals += np.where(diagonals.real > 0, sizes.shape[1] * EPS * sizes, 1)
        return cls(np.linalg.inv(matrices), sizes)

    def solve(self, gradients: Array) -> Array:
        if len(self.matrices) == 1:
            return np.asarray(gradients @ self.matrices[0].T)
        return np.asarray((self.matrices @ gradients[:, :, None])[:, :, 0])

    def take(self, members: Array) -> "Inverses":
        shared = len(self.matrices) == 1
        return self if shared else Inverses(self.matrices[members], self.diagonals[members])

    def conditions(self, diagonals: Array) -> Array:
        """Return about each condition number, once scaled by these diagonals."""
        scaled = np.abs(np.einsum("bii->bi", self.matrices)) * diagonals
        return np.where((self.diagonals > 0).all(axis=1), scaled.max(axis=1), np.inf)
