"""The weighted least-squares engine under Newton, MM and the certificates."""

import numpy as np

from optframe.linalg import cholesky_route, output_blocks, preconditioners, tuning
from optframe.linalg.cholesky_route import Inverse
from optframe.linalg.conjugate_gradients import conjugate_gradients
from optframe.linalg.factor import Cholesky, Map
from optframe.linalg.gram import real_matrix
from optframe.linalg.normal_equations import NormalEquations
from optframe.numerics.algebra import Array, flat_real, per_row, ratio
from optframe.numerics.curvature import SecondDerivative
from optframe.numerics.lazy import lazy
from optframe.numerics.rounding import SUM_ROUNDING

# By default, conjugate gradients keep about as many digits as a Cholesky solve would.
_TOLERANCE = 1e-10


class LeastSquares(NormalEquations):
    """Normal equations, and the choice of a way to solve them.

    `solve` uses a Cholesky factor where H is affordable, and preconditioned conjugate gradients
    where it would dwarf the data. Their preconditioner is nearly exact for a wide X (`woodbury`)
    and for one large factor beside a few other columns (`schur`).
    """

    @lazy
    def _inverse(self) -> Inverse:
        """H's inverse on the direct route, and a preconditioner on the iterative one."""
        if not self.design.affords_gram:
            return Inverse(preconditioners.preconditioner(self))
        if not self.direct and output_blocks.suits(self):
            return Inverse(output_blocks.inverse(self))
        return cholesky_route.inverse(self)

    @lazy
    def _sparse_factor(self) -> Map:
        return preconditioners.sparse_factor(self)

    @property
    def condition(self) -> float:
        """An estimate of H's condition number once scaled, apart from its null space."""
        return self._inverse.condition

    def solve(self, rhs: Array, tolerance: float = _TOLERANCE) -> Array:
        """Return theta with `H @ theta = rhs`. Only an iterative route uses `tolerance`."""
        solved = self._inverse.solve(rhs) if self.direct else self._iterate(rhs, tolerance)
        if self.curvature.ignores_shift and self.design.intercept:
            solved[-1] -= solved[-1].mean()  # only rounding errors pull on the intercepts' shift
        return solved

    def _iterate(self, rhs: Array, tolerance: float) -> Array:
        workspace, fallback = self.design.workspace, self.design.sparsity.factorisable
        if not workspace.needs_factor:
            hasty = fallback and not preconditioners.banded(self)
            limit = tuning.CG_STEPS_BEFORE_FACTOR if hasty else tuning.CG_STEPS
            solved, converged = conjugate_gradients(
                self.apply, self._inverse.solve, rhs, tolerance, limit
            )
            if converged or not fallback:
                return solved
            workspace.needs_factor = True
        limit = tuning.CG_STEPS_WITH_FACTOR
        return conjugate_gradients(self.apply, self._sparse_factor, rhs, tolerance, limit)[0]

    def solve_on(
        self, free: Array, rhs: Array, extra: SecondDerivative, tolerance: float = _TOLERANCE
    ) -> Array:
        """Solve for the `free` entries of theta alone, with `extra` added to the curvature of W."""
        if not self.direct:
            return self._iterate_on(free, rhs, extra, tolerance)
        if self.isotropic and extra.isotropic and rhs.size == len(rhs):
            vector, chosen = rhs.reshape(-1), np.flatnonzero(free)
            block = self.shared.take(chosen, 0).take(chosen, 1)
            block.flat[:: len(block) + 1] += np.append(extra.level(self.W), 0)[chosen]
        else:
            vector, size = flat_real(rhs), flat_real(self.W).size
            matrix = real_matrix(self.shared, rhs) if self.isotropic else self.coupled.copy()
            matrix[:size, :size] += extra.real_matrix(self.W)
            chosen = np.flatnonzero(np.repeat(free.ravel(), vector.size // free.size))
            block = matrix.take(chosen, 0).take(chosen, 1)
        solution = np.zeros_like(vector)
        if len(chosen):
            solution[chosen] = Cholesky.jittered(block, SUM_ROUNDING).solve(vector[chosen])
        return solution.view(rhs.dtype).reshape(rhs.shape)

    def _iterate_on(
        self, free: Array, rhs: Array, extra: SecondDerivative, tolerance: float
    ) -> Array:
        d = self.design.d

        def apply(V: Array) -> Array:
            product = self.apply(V)
            product[:d] += extra.apply(V[:d])
            return product * free

        diagonal = self.diagonal.copy()
        diagonal[:d] += extra.level(self.W)
        inverse = per_row(ratio(1, diagonal), rhs) * free
        limit = tuning.CG_STEPS_ON_FACE
        return conjugate_gradients(apply, lambda V: V * inverse, rhs * free, tolerance, limit)[0]
