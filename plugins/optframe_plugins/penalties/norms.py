"""Penalties that make exact zeros: sums of moduli, or of groups' norms."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins.penalties._composable import Composable
from optframe_plugins.penalties._groups import bound_groups
from optframe_plugins.penalties._weighted import OperatorPenalty, WeightedPenalty


class _SumOfNorms(WeightedPenalty):
    """The calculus of a norm, given each entry's group norm by `_norms`."""

    def _norms(self, W: Array) -> Array:
        return np.abs(W)

    def _entry_groups(self, W: Array) -> Array:
        return np.arange(W.size).reshape(W.shape)

    def _direction(self, W: Array, norms: Array) -> Array:
        return np.asarray(W * (1 / (norms + (norms == 0))))

    def gradient(self, W: Array) -> Array:
        return np.asarray(self._strengths(W) * self._direction(W, self._norms(W)))

    def curvature(self, W: Array) -> of.GroupCurvature:
        norms, strengths = self._norms(W), self._strengths(W)
        across = np.where(strengths > 0, of.ratio(strengths, norms, np.inf), 0) + np.zeros(W.shape)
        groups = self._entry_groups(W)
        if W.dtype.kind != "c" and groups.max() + 1 == W.size:
            return of.GroupCurvature(np.where(norms == 0, across, 0))
        return of.GroupCurvature(across, groups, self._direction(W, norms))

    def prox(self, W: Array, step: Any) -> Array:
        return self._shrunk(W, step)

    def _shrunk(self, W: Array, step: Any) -> Array:
        """Soft-threshold. A quicker form of the same map overrides this; see `provides`."""
        norms = self._norms(W)
        shrunk = np.maximum(norms - of.per_row(step, W) * self._strengths(W), 0)
        return np.asarray(self._direction(W, norms) * shrunk)

    def conjugate(self, Z: Array) -> float:
        return 0.0 if (self._norms(Z) <= self._strengths(Z)).all() else np.inf

    def conic(self, W: Array) -> of.Conic:
        groups = self._entry_groups(W)
        slopes = np.zeros(groups.max() + 1)
        slopes[groups] = self._strengths(W)
        return (of.Cone(slope=slopes, groups=groups),)

    def provides(self, capability: Callable[..., Any]) -> bool:
        # A subclass with a proximal map of its own is no longer this function.
        describes = capability in (of.Penalty.block_strengths, of.Penalty.conic)
        altered = describes and type(self).prox is not _SumOfNorms.prox
        return not altered and super().provides(capability)

    def block_strengths(self, d: int) -> Array:
        blocks = self.blocks(d)
        strengths = np.zeros(blocks.max() + 1)
        strengths[blocks] = np.ravel(self._strengths(np.zeros(d)))
        return strengths


class L1(OperatorPenalty, _SumOfNorms):
    """`strength * sum |W|`, by modulus."""

    def _sizes(self, W: Array) -> Array:
        return np.abs(W)

    def _direction(self, W: Array, norms: Array) -> Array:
        return super()._direction(W, norms) if W.dtype.kind == "c" else np.sign(W)


@dataclass(frozen=True, eq=False)
class Group(Composable, _SumOfNorms):
    """`strength *` the sum of the groups' Euclidean norms.

    `groups` has one label per feature; by default each column of X is a group, with all its levels
    if it is a factor. `factors` has one number per group, in the sorted order of the labels. With
    an `operator`, its rows take the place of the features.
    """

    groups: Any = None
    _: KW_ONLY
    operator: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._read_operator()
        if self.groups is None or of.has_names(self.groups) or of.has_names(self.factors):
            return  # `bind` puts names in order
        try:
            labels = np.array(self.groups)
        except ValueError:
            labels = np.empty((0, 0))
        if labels.ndim != 1 or not labels.size or (labels != labels).any():
            raise ValueError("groups must have one label per feature, such as [0, 0, 1, 1, 1]")
        object.__setattr__(self, "groups", np.unique(labels, return_inverse=True)[1])

    def bind(self, columns: of.Columns) -> of.Penalty:
        columns = columns if self.operator is None else of.Columns()
        groups, factors = bound_groups(columns, self.groups, self.factors)
        same = groups is self.groups and factors is self.factors
        return self if same else replace(self, groups=groups, factors=factors)

    def blocks(self, d: int) -> Array:
        return np.arange(d) if self.groups is None else self.groups

    def _group_norms(self, W: Array) -> Array:
        if self.groups is None:
            return of.row_norm(W)
        return np.sqrt(np.bincount(self.groups, of.row_dot(W, W))).astype(W.real.dtype, copy=False)

    def _norms(self, W: Array) -> Array:
        norms = self._group_norms(W)
        return np.asarray(of.per_row(norms if self.groups is None else norms[self.groups], W))

    def _entry_groups(self, W: Array) -> Array:
        return np.broadcast_to(of.per_row(self.blocks(len(W)), W), W.shape)

    def _strengths(self, W: Array) -> Any:
        self._refuse_operator()
        strengths = super()._strengths(W)
        return strengths if self.factors is None else strengths[self.blocks(len(W))]

    def _value(self, W: Array) -> float:
        norms = self._group_norms(W)
        return float((super()._strengths(norms) * norms).sum())

    def _check(self, shape: tuple[int, ...]) -> None:
        if self.groups is not None and len(self.groups) != shape[0]:
            raise ValueError(f"groups has {len(self.groups)} labels, but X has {shape[0]} columns")
        WeightedPenalty.check(self, (int(self.blocks(shape[0]).max()) + 1,))

    def restrict(self, features: Array) -> of.Penalty:
        if self.groups is None:
            return super().restrict(features)
        groups = self.groups[features]
        factors = None if self.factors is None else self.factors[np.unique(groups)]
        return replace(self, groups=groups, factors=factors)

    def recession(self, d: int) -> tuple[Array, Array]:
        blocks = self.blocks(d)
        free = super().recession(blocks.max() + 1)[0][blocks]
        return free, free
