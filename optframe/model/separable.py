"""`Separable`: a penalty of norms, ridges and bounds, as arrays that many fits can share."""

import math
from copy import copy
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from optframe.numerics.algebra import Array
from optframe.numerics.curvature import Curvature, GroupCurvature
from optframe.numerics.lazy import lazy
from optframe.numerics.rounding import SUM_ROUNDING
from optframe.parts.penalty import Penalty

if TYPE_CHECKING:
    from optframe.model.problem import Problem


@dataclass(frozen=True, eq=False)
class Separable:
    """The sum over blocks b of `norms[b] |W_b| + ridge[b] |W_b|^2`, within any bounds.

    A block is the rows of W in one of `groups`. Without `groups` it is one entry, numbered as in
    `W.T.ravel()`. The methods take stacks of `W.T`, shaped (fits, outputs, features).
    """

    norms: Array
    ridge: Array
    groups: Array | None
    lower: Array | None = None
    """With `upper`, the bounds of real entries that are blocks of their own. They include zero."""
    upper: Array | None = None

    @staticmethod
    def of(problem: "Problem") -> "Separable | None":
        """Return a problem's penalty in this form, or None if it has no kink or another form."""
        if not problem.kinked_terms:
            return None
        ones = np.ones((problem.design.d, *problem.y.shape[1:]))
        norms = [term for term in problem.kinked_terms if term.provides(Penalty.block_strengths)]
        boxes = [term for term in problem.kinked_terms if term.provides(Penalty.bounds)]
        if len(problem.kinked_terms) != len(norms + boxes) or len(norms) > 1 or not ones.size:
            return None
        found = _norms(norms[0], ones) if norms else _entrywise(0 * ones)
        for term in problem.smooth_terms:
            found = found and found._with_ridge(term, ones)
        for term in boxes:
            found = found and found._with_bounds(term, ones)
        return found if found and found.describes(problem) else None

    def _with_ridge(self, term: Penalty, ones: Array) -> "Separable | None":
        bend = term.curvature(ones) if term.quadratic else None
        if not isinstance(bend, Curvature) or bend.axes:
            return None
        entries = bend.apply(ones).T.reshape(-1, len(ones)) / 2
        if self.groups is None:
            return replace(self, ridge=self.ridge + entries.ravel())
        ridge = np.zeros(len(self.norms))
        ridge[self.groups] = entries[0]
        even = (entries == ridge[self.groups]).all()
        return replace(self, ridge=self.ridge + ridge) if even else None

    def _with_bounds(self, term: Penalty, ones: Array) -> "Separable | None":
        lower, upper = (bound.T.ravel() for bound in term.bounds(ones.shape))
        if self.groups is not None or self.lower is not None or not lower.max() <= 0 <= upper.min():
            return None
        return replace(self, lower=lower, upper=upper)

    def copy(self) -> "Separable":
        """Return the same penalty in arrays of its own."""
        bounds = copy(self.lower), copy(self.upper)
        return Separable(self.norms.copy(), self.ridge.copy(), copy(self.groups), *bounds)

    def describes(self, problem: "Problem", multiple: float = 1.0) -> bool:
        """Say whether a multiple of this has the value of a problem's penalty at a test point."""
        d, outputs = problem.design.d, problem.y.shape[1:]
        # The test point has entries of both signs and several sizes, and no zeros.
        entries = np.arange(d * math.prod(outputs)) % 7 - 2.5
        if self.lower is not None:
            entries = entries.clip(self.lower, self.upper)
        own = multiple * self.values(entries.reshape(1, -1, d))[0]
        value = problem.penalty_value(entries.reshape(*outputs, d).T)
        return math.isclose(own, value, rel_tol=SUM_ROUNDING * math.sqrt(d))

    @lazy
    def ridged(self) -> bool:
        """Whether any block has a ridge."""
        return bool(self.ridge.any())

    @lazy
    def _runs(self) -> tuple[Array, Array]:
        assert self.groups is not None
        return _runs(self.groups)

    def members(self, blocks: Array) -> tuple[Array, Array]:
        """Return the features of some groups, one group after another, and where each starts."""
        order, starts = self._runs
        counts = np.append(starts[1:], len(order))[blocks] - starts[blocks]
        edges = np.append(0, counts.cumsum())
        return order[np.arange(edges[-1]) + np.repeat(starts[blocks] - edges[:-1], counts)], edges

    def sizes(self, V: Array) -> Array:
        """Return each block's norm, as (fits, blocks)."""
        if self.groups is None:
            return np.abs(V).reshape(len(V), -1)
        squares = np.einsum("bkj,bkj->bj", V, V.conj()).real
        order, starts = self._runs
        sizes: Array = np.sqrt(np.add.reduceat(squares.take(order, axis=1), starts, axis=1))
        return sizes

    def pulls(self, gradients: Array) -> Array:
        """Return how hard each block is pulled from zero, in the directions that bounds allow."""
        if self.lower is None or self.upper is None:
            return self.sizes(gradients)
        slopes = gradients.reshape(len(gradients), -1)
        pulls: Array = np.maximum(slopes * (self.lower < 0), -slopes * (self.upper > 0))
        return pulls

    def values(self, W: Array) -> Array:
        """Return each fit's penalty."""
        sizes = self.sizes(W)
        values: Array = sizes @ self.norms
        if self.ridged:
            values += sizes**2 @ self.ridge
        if self.lower is not None:
            entries = W.reshape(len(W), -1)
            values[((entries < self.lower) | (entries > self.upper)).any(axis=1)] = np.inf
        return values

    def restricted(self, features: Array, d: int) -> "Separable":
        """Return the penalty on some of d features, when the others are zero."""
        if self.groups is not None:
            blocks, groups = np.unique(self.groups[features], return_inverse=True)
            return Separable(self.norms[blocks], self.ridge[blocks], groups)
        blocks = (np.arange(0, len(self.norms), d)[:, None] + features).ravel()
        bounds = (None if bound is None else bound[blocks] for bound in (self.lower, self.upper))
        return Separable(self.norms[blocks], self.ridge[blocks], None, *bounds)


def _entrywise(strengths: Array) -> Separable:
    return Separable(strengths.T.ravel(), np.zeros(strengths.size), None)


def _norms(term: Penalty, ones: Array) -> Separable | None:
    """Read a sum of norms. With several outputs, only its curvature tells entries from rows."""
    d = len(ones)
    if ones.ndim == 2:
        bend = term.curvature(ones) if term.provides(Penalty.curvature) else None
        if not isinstance(bend, GroupCurvature):
            return None
        if bend.groups is None:
            return _entrywise(term.gradient(ones))
    blocks, strengths = term.blocks(d), np.asarray(term.block_strengths(d), float)
    if blocks.shape != (d,) or strengths.shape != (blocks.max() + 1,):
        raise ValueError(f"{term.label} needs one of `block_strengths` for each of its `blocks`")
    used = np.bincount(blocks) > 0
    if ones.ndim == 1 and len(strengths) == d and used.all():
        return _entrywise(strengths[blocks])
    return Separable(strengths[used], np.zeros(used.sum()), (used.cumsum() - 1)[blocks])


def _runs(groups: Array) -> tuple[Array, Array]:
    """Return the features in the order of their groups, and where each group starts."""
    counts = np.bincount(groups)
    return np.argsort(groups, kind="stable"), counts.cumsum() - counts
