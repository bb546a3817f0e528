"""The directions of W that no penalty term resists. Along them the rows must balance alone."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from optframe.linalg import Differences
from optframe.model.problem import Problem
from optframe.numerics.algebra import Array, per_row
from optframe.numerics.lazy import lazy
from optframe.parts.penalty import split
from optframe.proof import tuning
from optframe.proof.null_space import Factored, factored
from optframe.proof.subspace import Subspace, visible


class Freedom:
    """Which term can answer for a gradient along each feature.

    A feature is `loose` if the terms without an operator let it run off in some direction, which
    is their recession cone. The `released` features are left to the rows, whatever holds them.
    """

    def __init__(self, problem: Problem, released: Array | None = None) -> None:
        self._problem, d = problem, problem.design.d
        self.parts = [split(term) for term in problem.terms]
        self.cones = {j: p.outer.recession(d) for j, p in enumerate(self.parts) if not p.operator}
        self.down, self.up, self.loose = np.ones((3, d), bool)
        for down, up in self.cones.values():
            self.down, self.up = self.down & down, self.up & up
            self.loose = self.loose & (down | up)
        self.any_loose = bool(self.loose.any())
        self._released = np.zeros(d, bool) if released is None else released
        composed = [j for j in range(len(self.parts)) if j not in self.cones]
        self.operators = composed if self.any_loose else []
        """The terms with an operator, if any feature is left to them."""
        self._latest: Subspace | None = None

    def subspace(self, features: Array, combinations: Array | None = None) -> Subspace:
        """Return the span of a mask of features. The last is kept, with its factorisations."""
        (chosen,) = features.nonzero()
        latest = self._latest
        if (
            latest is None
            or combinations is not None
            or not np.array_equal(chosen, latest.features)
        ):
            latest = Subspace(self._problem.design, self._problem.zeros(), chosen, combinations)
        if combinations is None:
            self._latest = latest
        return latest

    def unheld(self, values: Sequence[Array]) -> Subspace | None:
        """Return the free directions under these multipliers, or None if they cannot be found."""
        if self.operators:
            return self.null_space
        free = self.loose
        for j, (down, up) in self.cones.items() if self.any_loose else ():
            # A one-sided bound holds the features that press on it.
            free = free & ((down & up) | (values[j] == 0).reshape(len(free), -1).any(axis=1))
        return self.subspace(free | self._released)

    # The operators

    @lazy
    def _penalised_rows(self) -> list[Array]:
        operators = [(self.parts[j].outer, self.parts[j].operator) for j in self.operators]
        return [~np.logical_and(*outer.recession(D.shape[0])) for outer, D in operators if D]

    @lazy
    def one_sided(self) -> bool:
        """Whether some row of an operator is bounded on one side alone."""
        operators = [(self.parts[j].outer, self.parts[j].operator) for j in self.operators]
        return any(np.not_equal(*outer.recession(D.shape[0])).any() for outer, D in operators if D)

    @lazy
    def _factored(self) -> tuple[Array, Factored] | None:
        """The loose features that the operators touch, and their stack's factors on those."""
        features, stack = np.flatnonzero(self.loose & ~self._released), []
        grid, *others = (self.parts[j].operator for j in self.operators)
        whole = len(features) == len(self.loose) and self._penalised_rows[0].all()
        if isinstance(grid, Differences) and whole and not others:
            constant = np.full((len(features), 1), len(features) ** -0.5)
            return features, Factored(constant, lambda r: grid.apply(grid.solve_normal(r)))
        for j, rows in zip(self.operators, self._penalised_rows, strict=True):
            operator = self.parts[j].operator
            assert operator is not None
            if (D := operator.as_sparse()) is not None:
                stack.append(sparse.csr_array(D[:, features])[rows])
            elif len(features) <= tuning.DENSE_COLUMNS:
                stack.append(sparse.csr_array(operator.block(slice(None))[rows][:, features]))
            else:
                return None
        D = sparse.vstack(stack, format="csr")
        touched = np.flatnonzero(abs(D).sum(axis=0))
        factors = factored(D[:, touched])
        return None if factors is None else (features[touched], factors)

    @lazy
    def null_space(self) -> Subspace | None:
        """What the operators leave free, or None if that cannot be found."""
        if self._factored is None:
            return None
        touched, factors = self._factored
        free = self.loose | self._released
        free[touched] = False
        combinations = np.zeros((len(free), factors.null.shape[1]), factors.null.dtype)
        combinations[touched] = factors.null
        return self.subspace(free, visible(self._problem.design, combinations))

    # Cancelling a gradient

    def absorbed_by_operators(self, values: Sequence[Array], excess: Array) -> list[Array]:
        """Return multipliers whose operators cancel `excess` as far as they can."""
        assert self._factored is not None
        touched, factors = self._factored
        values = list(values)
        change = factors.multipliers(excess[touched])
        for j, rows in zip(self.operators, self._penalised_rows, strict=True):
            values[j] = values[j].copy()
            values[j][rows] -= change[: rows.sum()]
            change = change[rows.sum() :]
        return values

    def absorbed(
        self, values: Sequence[Array], excess: Array, free: Subspace, first: int
    ) -> list[Array]:
        """Return multipliers that cancel `excess` on the held features, the `first` term first."""
        plain, values = list(self.cones), list(values)
        if not (self.any_loose or free.size or len(plain) > 1):
            values[plain[0]] = values[plain[0]] - excess
            return values
        left = ~self.loose if self.operators else np.ones(len(excess), bool)
        left[free.features] = False
        for resists in (np.logical_or, np.logical_and):  # both ways, and then one way
            for j in plain[first:] + plain[:first]:
                claim = left & ~resists(*self.cones[j])
                values[j] = values[j] - excess * per_row(claim, excess)
                left &= ~claim
        return values
