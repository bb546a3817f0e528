"""The directions of W that no penalty term resists. A dual point must be orthogonal to them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from optframe.inputs.matrices import as_matrix
from optframe.linalg import Design
from optframe.model.problem import Problem
from optframe.numerics.algebra import Array
from optframe.numerics.lazy import lazy
from optframe.parts.penalty import split

_DENSE_COLUMNS = 600
_MOST_NULL = 12


@dataclass(frozen=True, eq=False)
class Subspace:
    """The intercept with some features, or with some combinations (`basis`) of those features."""

    whole: Design
    features: Array
    basis: Array | None = None

    @lazy
    def design(self) -> Design:
        """The design whose parameters are coordinates in this subspace."""
        design = self.whole.columns(self.features)
        if self.basis is None:
            return design
        if not self.basis.size:
            return self.whole.columns(self.features[:0])
        columns = design.apply(np.pad(self.basis, ((0, int(design.intercept)), (0, 0))))
        zero = np.zeros(columns.shape[1], columns.dtype)
        return Design(as_matrix(columns), design.weights, design.intercept, zero, zero)

    def seen(self) -> "Subspace":
        """Drop the combinations that predict only rounding, as a sum of B-splines does centred."""
        if self.basis is None or not self.basis.size:
            return self
        sizes = (self.whole.scale[: self.whole.d] + np.abs(self.whole.centre))[self.features]
        unit = np.linalg.pinv(np.linalg.qr(sizes[:, None] * self.basis)[1], 0)
        columns = self.design.matrix.block(slice(None)) @ unit
        _, values, right = np.linalg.svd(np.linalg.qr(columns)[1] / len(columns) ** 0.5, False)
        if len(kept := right[values > 1e-13]) == len(unit):
            return self
        return Subspace(self.whole, self.features, self.basis @ unit @ kept.conj().T)

    def coordinates(self, gradient: Array) -> Array:
        """Return the part of a gradient in theta that lies in this subspace."""
        W = gradient[self.features]
        W = W if self.basis is None else self.basis.conj().T @ W
        return np.concatenate([W, gradient[self.whole.d :]])

    def coef(self, coordinates: Array) -> Array:
        """Return the W at these coordinates."""
        W = np.zeros((self.whole.d, *coordinates.shape[1:]), coordinates.dtype)
        inside = coordinates[: self.design.d]
        W[self.features] = inside if self.basis is None else self.basis @ inside
        return W


class Freedom:
    """Which features the terms without an operator leave loose, and what operators do with them."""

    def __init__(self, problem: Problem) -> None:
        self._design, d = problem.design, problem.design.d
        self.parts = [split(term) for term in problem.terms]
        self.cones = {j: p.outer.recession(d) for j, p in enumerate(self.parts) if not p.operator}
        self.down, self.up, self.loose = np.ones((3, d), bool)
        for down, up in self.cones.values():
            self.down, self.up = self.down & down, self.up & up
            self.loose = self.loose & (down | up)
        self.operators = [j for j in range(len(self.parts)) if j not in self.cones]
        if not self.loose.any():
            self.operators = []

    @lazy
    def _penalised_rows(self) -> list[Array]:
        operators = [(self.parts[j].outer, self.parts[j].operator) for j in self.operators]
        return [~np.logical_or(*outer.recession(D.shape[0])) for outer, D in operators if D]

    @lazy
    def factorised(self) -> tuple[Array, Callable[[Array], Array]] | None:
        """For the operators' stack D on loose features: its null space and `D^H`'s pseudo-inverse.

        It is None if D is large and not sparse, or has a large null space.
        """
        features, stack = np.flatnonzero(self.loose), []
        for j, rows in zip(self.operators, self._penalised_rows, strict=True):
            operator = self.parts[j].operator
            assert operator is not None
            D = operator.as_sparse()
            if D is None and len(features) > _DENSE_COLUMNS:
                return None
            D = operator.columns(features).block(slice(None)) if D is None else D[:, features]
            stack.append(sparse.csr_array(D)[rows])
        D = sparse.vstack(stack, format="csr")
        return _factor_dense(D) if len(features) <= _DENSE_COLUMNS else _factor_sparse(D)

    @lazy
    def null_space(self) -> Subspace | None:
        """What the operators leave free, or None if that cannot be found."""
        if self.factorised is None:
            return None
        return Subspace(self._design, np.flatnonzero(self.loose), self.factorised[0]).seen()

    def absorb(self, values: list[Array], excess: Array) -> None:
        """Change the operators' multipliers in `values` so that they cancel `excess`."""
        assert self.factorised is not None
        change = self.factorised[1](excess[self.loose])
        for j, rows in zip(self.operators, self._penalised_rows, strict=True):
            values[j] = values[j].copy()
            values[j][rows] -= change[: rows.sum()]
            change = change[rows.sum() :]


def _factor_dense(D: sparse.csr_array) -> tuple[Array, Callable[[Array], Array]]:
    left, values, right = np.linalg.svd(D.toarray(), full_matrices=D.shape[0] < D.shape[1])
    rank = np.count_nonzero(values > 1e-12 * values.max(initial=0))
    inverse = left[:, :rank] / values[:rank] @ right[:rank]
    return right[rank:].conj().T, lambda excess: inverse @ excess


def _factor_sparse(D: sparse.csr_array) -> tuple[Array, Callable[[Array], Array]] | None:
    from scipy.sparse.linalg import splu

    gram = sparse.csc_array(D.conj().T @ D)
    shift = 1e-13 * gram.diagonal().real.max()
    factor = splu(gram + shift * sparse.eye_array(D.shape[1], format="csc"), "MMD_AT_PLUS_A")

    def solve(rhs: Array) -> Array:
        if rhs.dtype.kind == "c" and D.dtype.kind != "c":
            return solve(rhs.real) + 1j * solve(rhs.imag)
        return np.asarray(factor.solve(rhs))

    # Inverse iteration finds the directions that D all but ignores.
    basis = np.random.default_rng(0).normal(size=(D.shape[1], _MOST_NULL)).astype(D.dtype)
    for _ in range(4):
        basis = np.linalg.qr(solve(basis))[0]
    _, values, right = np.linalg.svd(D @ basis, full_matrices=False)
    null = basis @ right[values**2 < 30 * shift].conj().T
    if null.shape[1] == _MOST_NULL:
        return None

    def inverse(excess: Array) -> Array:
        change = np.zeros((D.shape[0], *excess.shape[1:]), excess.dtype)
        for _ in range(4):
            rest = excess - D.conj().T @ change
            change += D @ solve(rest - null @ (null.conj().T @ rest))
        return change

    return null, inverse
