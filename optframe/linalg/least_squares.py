"""The weighted least-squares engine under Newton, MM and the certificates."""

from functools import partial

import numpy as np
from scipy import sparse

from optframe.linalg.conjugate_gradients import Map, conjugate_gradients
from optframe.linalg.design import Design
from optframe.linalg.factor import Cholesky, whiten
from optframe.linalg.gram import real_form
from optframe.linalg.normal_equations import NormalEquations
from optframe.linalg.pullback import Pullback
from optframe.numerics.algebra import Array, flat_real, from_real, per_row, ratio, row_sum
from optframe.numerics.curvature import Curvature, SecondDerivative
from optframe.numerics.lazy import lazy
from optframe.storage.dense import Dense

# Past these condition numbers a Gram matrix is recomputed in a basis that whitens it.
_WORST_ISOTROPIC, _WORST_COUPLED, _WORST_SINGLE = 1e11, 1e8, 1e5
# Coupled curvature is often singular by nature: softmax ignores a shift, and Re p ignores Im p.
_JITTER = 1e-11
_MOST_FACTORISED = 8000


class LeastSquares(NormalEquations):
    """Normal equations, and the ways to solve them.

    `solve` picks its route from the sizes: a Cholesky factor, shared by all outputs if the
    curvature is isotropic; a whitened basis that drops null directions if that is ill conditioned;
    or preconditioned conjugate gradients when a d x d matrix would dwarf the data.
    """

    _condition = 1.0

    @property
    def condition(self) -> float:
        """An estimate of H's condition number once scaled, apart from its null space."""
        _ = self._inverse
        return self._condition

    @lazy
    def _banded(self) -> list[Pullback]:
        return [penalty for penalty in self._coupling if penalty.operator.is_sparse]

    def solve(self, rhs: Array, tolerance: float = 1e-10) -> Array:
        """Return theta with `H @ theta = rhs`. Only an iterative route uses `tolerance`."""
        if self.direct:
            return self._inverse(rhs)
        cache, patient = self.design.cache, not self._factorisable
        if "stubborn" not in cache:
            limit = 1000 if patient or self._banded else 150
            solution, converged = conjugate_gradients(
                self.apply, self._inverse, rhs, tolerance, limit
            )
            if converged or patient:
                return solution
            cache["stubborn"] = True
        return conjugate_gradients(self.apply, self._sparse_inverse, rhs, tolerance, 200)[0]

    @property
    def _factorisable(self) -> bool:
        """Whether a sparse factor of H is affordable, should a cheap preconditioner not do."""
        design = self.design
        if not design.matrix.is_sparse or design.affords_gram or design.d > _MOST_FACTORISED:
            return False
        return bool((np.diff(design.matrix.as_sparse().indptr).astype(float) ** 2).sum() <= 3e7)

    def solve_on(
        self, free: Array, rhs: Array, extra: SecondDerivative, tolerance: float = 1e-10
    ) -> Array:
        """Solve for the `free` entries of theta alone, with `extra` added to the curvature of W."""
        d = self.design.d
        if not self.direct:

            def apply(V: Array) -> Array:
                product = self.apply(V)
                product[:d] += extra.apply(V[:d])
                return product * free

            diagonal = self.diagonal.copy()
            diagonal[:d] += extra.level(self._W)
            inverse = per_row(ratio(1, diagonal), rhs) * free
            return conjugate_gradients(apply, lambda V: V * inverse, rhs * free, tolerance, 100)[0]
        if self.isotropic and extra.isotropic and rhs.size == len(rhs):
            matrix, vector, chosen = self._shared, rhs.reshape(-1), np.flatnonzero(free)
            block = matrix.take(chosen, 0).take(chosen, 1)
            block.flat[:: len(block) + 1] += np.append(extra.level(self._W), 0)[chosen]
        else:
            vector, size = flat_real(rhs), flat_real(self._W).size
            matrix = real_form(self._shared, rhs) if self.isotropic else self._coupled.copy()
            matrix[:size, :size] += extra.real_matrix(self._W)
            chosen = np.flatnonzero(np.repeat(free.ravel(), vector.size // free.size))
            block = matrix.take(chosen, 0).take(chosen, 1)
        solution = np.zeros_like(vector)
        if len(chosen):
            solution[chosen] = Cholesky.jittered(block, 1e-14).solve(vector[chosen])
        return solution.view(rhs.dtype).reshape(rhs.shape)

    @lazy
    def _inverse(self) -> Map:
        """H's inverse on the direct route, and a preconditioner on the iterative one."""
        if self.direct and not self.isotropic:
            return self._coupled_inverse()
        if self.design.affords_gram:
            return self._shared_inverse()
        if self._banded:
            # Such a factor has too little fill for SuperLU's dense panels to pay.
            return self._factorised(self._data_diagonal, relax=1, panel_size=1)
        design = self.design
        wide = design.n <= min(design.d, 4000) and design.n**2 <= design.matrix.cost
        if wide and design.matrix.in_memory and self._rows is None:
            return self._wide_inverse()
        # Without a penalty, the design's own scales keep the solution at the least scaled norm.
        inverse = ratio(1, self.diagonal if self._penalised else design.exact_scale**2)
        return lambda V: V * per_row(inverse, V)

    def _whitened_basis(self) -> Array:
        rank = self.design.rank
        # A penalty is exact, so a column's noise shrinks with the data's share of its curvature.
        share = 1 - ratio(self._penalty_level(), self._shared.diagonal().real)
        noise = rank.noise(np.float64) * np.sqrt(np.maximum(share, 0))
        # If no direction of X is noise, a faint one is due to the curvature and must be kept.
        sound = self._constant is None and rank.full
        # Without a penalty the rank is decided once, to the precision that X is stored in.
        space = None if self._penalised or rank.full else rank.row_space
        inside: Map = space[1] if space else np.asarray
        exact = self._shared_in(np.eye(self.design.size)) if self._single else self._shared
        whitening = whiten(exact, lambda B: self._shared_in(inside(B)), None if sound else noise)
        self._condition = whitening.condition
        return inside(whitening.basis)

    def _shared_inverse(self) -> Map:
        worst = _WORST_SINGLE if self._single else _WORST_ISOTROPIC
        if factor := Cholesky.attempt(self._shared, worst):
            self._condition = factor.condition
            return factor.solve
        if not self._penalised and (null := self.design.rank.null_stiffness) is not None:
            # Nothing pulls along X's null space, so stiffening it changes no solution.
            factor = Cholesky.attempt(self._shared + self._level.sum() * null, worst)
            if factor is not None:
                self._condition = factor.condition
                return factor.solve
        basis = self._whitened_basis()
        return lambda V: basis @ (basis.conj().T @ V)

    def _coupled_inverse(self) -> Map:
        m, width = self.design.size, flat_real(self._like[:1]).size
        blocks = self._coupled.reshape(m, width, m, width)
        shared = np.einsum("ikjk->ij", blocks)
        if self._like.dtype.kind == "c":
            twist = np.einsum("ikjk->ij", blocks[:, 1::2, :, ::2])
            shared = shared + 1j * (twist - twist.T)
        # With a diagonal for each output, one huge row can stiffen some and not the others. That
        # needs digits to spare, and jitter only where a softmax is singular.
        uneven = self._unweighted.diagonal.ndim == 2 and self._like.dtype.kind != "c"
        worst = _WORST_SINGLE if self._single or uneven else _WORST_COUPLED
        if check := Cholesky.attempt(shared, worst):
            self._condition = check.condition
            factor = Cholesky.jittered(
                self._coupled, 1e-6 if self._single else _JITTER, np.repeat(self.diagonal, width)
            )
            return lambda V: from_real(factor.solve(flat_real(V)), V)
        return self._whitened_coupled_inverse(width, uneven)

    def _whitened_coupled_inverse(self, width: int, uneven: bool) -> Map:
        basis = self._whitened_basis()
        if not basis.size:
            return np.zeros_like
        matrix = self._real(basis)
        if uneven:
            # Where nothing resists a shift of all outputs, only rounding errors would make one.
            idle = not self._penalised and np.abs(row_sum(matrix.reshape(-1, width))).max() < 1e-9
            shift = np.full((width, width), (1 if idle else _JITTER) / width)
            matrix += np.kron(np.eye(basis.shape[1]), shift)
        factor = Cholesky.jittered(matrix, 1e-15 if uneven else _JITTER, np.ones(len(matrix)))

        def inverse(V: Array) -> Array:
            coordinates = basis.conj().T @ V
            theta: Array = basis @ from_real(factor.solve(flat_real(coordinates)), coordinates)
            return theta

        return inverse

    def _factorised(self, level: Array | float, *data: sparse.sparray, **tuning: int) -> Map:
        """Return the inverse of the penalties plus a stand-in for the data: a diagonal, or more."""
        from scipy.sparse.linalg import splu

        level = level + self._penalty_level(self._banded) + 1e-12 * self.diagonal
        places = np.arange(len(level) + 1)
        matrix = sparse.csc_array(
            (level + (level == 0), places[:-1], places), dtype=self._like.dtype
        )
        for part in (*data, *(penalty.as_sparse(self._W) for penalty in self._banded)):
            part.resize(matrix.shape)
            matrix = matrix + part
        factor = splu(matrix, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True}, **tuning)
        return partial(factor.solve, trans="H")  # the same matrix, by a faster kernel

    @lazy
    def _sparse_inverse(self) -> Map:
        """Factorise the sparse Gram matrix of the uncentred X, and centre on either side of it."""
        design, level, d = self.design, self._level, self.design.d
        used = np.flatnonzero(level)
        X = design.matrix.as_sparse()[used if self._rows is None else self._rows[used]]
        X = sparse.hstack([X, np.ones((len(used), int(design.intercept)))], format="csr")
        solve = self._factorised(0, X.conj().T @ sparse.diags_array(level[used]) @ X)
        if not design.intercept:
            return solve

        def inverse(V: Array) -> Array:
            solved = solve(V + np.multiply.outer(np.append(design.centre.conj(), 0), V[d]))
            solved[d] += design.centre @ solved[:d]
            return solved

        return inverse

    def _wide_inverse(self) -> Map:
        """Solve in the span of the n rows, where the problem is n x n, and diagonally outside."""
        design, d = self.design, self.design.d
        squares = design.exact_scale[:d] ** 2
        if self._penalised:
            level = self._penalty_level()[:d] - self._damping[:d]
            metric = np.where(level > 0, level, 1e-6 * self.diagonal[:d])
        else:
            metric = squares
        size = float(metric.max()) or 1.0
        compliance = ratio(size, metric)
        key, factor, reduced = design.cache.get("wide", (None, None, None))
        if key is None or not np.allclose(key, compliance, rtol=1e-9, atol=0):
            factor = Cholesky.jittered(design.matrix.outer_gram(compliance, design.centre), 1e-13)
            zero = np.zeros(design.n, design.centre.dtype)
            reduced = Design(Dense(factor.lower()), design.weights, design.intercept, zero, zero)
            design.cache["wide"] = compliance, factor, reduced
        stiffness = size * (1 if self._penalised else ratio(self._damping[:d], squares).max())
        like = np.zeros((reduced.size, *self._like.shape[1:]), self._like.dtype)
        ridge = [Curvature(np.full(design.n, stiffness))]
        inner = LeastSquares(reduced, like, self._unweighted, ridge)

        def inverse(V: Array) -> Array:
            yielding = np.concatenate([V[:d] * per_row(compliance, V), 0 * V[d:]])
            coordinates = factor.forward(design.apply(yielding))
            solved = inner._inverse(np.concatenate([coordinates, V[d:]]))
            inside, outside = solved[: design.n], 0
            if self._penalised:
                inside, outside = inside - coordinates / size, yielding[:d] / size
            W = design.adjoint(factor.backward(inside))[:d] * per_row(compliance, V) + outside
            return np.concatenate([W, solved[design.n :]])

        return inverse
