"""The blocks of coefficients that a model is solved for, and how they are chosen."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins.steps.active_set import tuning


@dataclass(frozen=True, eq=False)
class WorkingSet:
    """Some blocks of a penalty. Their thetas are (outputs, features and then any intercept)."""

    blocks: Array
    features: Array
    """In increasing order."""
    columns: Array
    """Each entry's place among `features`, or for groups each member's, group by group."""
    owners: Array
    """The place among `blocks` of each of those."""

    @staticmethod
    def of(penalty: of.Separable, chosen: Array, d: int) -> "WorkingSet":
        """Return the set of the blocks that a mask has chosen."""
        blocks = np.flatnonzero(chosen)
        if penalty.groups is not None:
            members, edges = penalty.members(blocks)
            features, owners = np.sort(members), np.repeat(np.arange(len(blocks)), np.diff(edges))
            return WorkingSet(blocks, features, features.searchsorted(members), owners)
        owners = np.arange(len(blocks))
        if len(chosen) == d:
            return WorkingSet(blocks, blocks, owners, owners)
        return WorkingSet(blocks, *np.unique(blocks % d, return_inverse=True), owners)


def independent_parts(
    working: WorkingSet, penalty: of.Separable, d: int
) -> list[tuple[slice, WorkingSet]]:
    """Return the outputs that the penalty ties together, each with their part of a set."""
    if penalty.groups is not None or len(penalty.norms) == d:
        return [(slice(None), working)]
    outputs, firsts = np.unique(working.blocks // d, return_index=True)
    parts = zip(
        np.split(working.blocks, firsts[1:]), np.split(working.columns, firsts[1:]), strict=True
    )
    return [
        (slice(c, c + 1), WorkingSet(blocks, working.features, columns, np.arange(len(blocks))))
        for c, (blocks, columns) in zip(outputs.tolist(), parts, strict=True)
    ]


def on_coordinates(
    penalty: of.Separable, blocks: Array, owners: Array, grouped: bool, free: int = 0
) -> of.Separable:
    """Return the penalty of some blocks, followed by so many `free` coordinates."""

    def taken(values: Array, filler: float) -> Array:
        return np.concatenate([values[blocks], [filler] * free])

    norms, ridge = taken(penalty.norms, 0), taken(penalty.ridge, 0)
    if grouped:
        return of.Separable(norms, ridge, np.append(owners, len(blocks) + np.arange(free)))
    if penalty.lower is None or penalty.upper is None:
        return of.Separable(norms, ridge, None)
    bounds = taken(penalty.lower, -np.inf), taken(penalty.upper, np.inf)
    return of.Separable(norms, ridge, None, *bounds)


class Screen:
    """Chooses blocks by how hard they are pulled, as the strong rules do (Tibshirani et al., 2012).

    A wrong choice costs only time, since the full gradient then shows what is missing.
    """

    def __init__(self, problem: of.Problem, penalty: of.Separable, pace: float, fits: int) -> None:
        self._pace, self._penalty, self._d = pace, penalty, problem.design.d
        self._outputs, kinked = math.prod(problem.y.shape[1:]), penalty.norms > 0
        self._needed = ~kinked
        """The blocks that have no kink at zero."""
        if penalty.lower is not None and penalty.upper is not None:
            self._needed &= (penalty.lower < 0) & (penalty.upper > 0)
        self._scales = problem.design.scale[: self._d]
        few = max(tuning.FEW_BLOCKS, math.sqrt(tuning.GRAM_SHARE * fits * self._d))
        self._least_room = math.ceil(few * min(math.sqrt(len(kinked) / self._d), 1))

    def support(self, features: Array, thetas: Array) -> Array:
        """Return a mask of the blocks that are not zero in some fit, or never rest there."""
        used = np.zeros((self._outputs, self._d), bool)
        used[:, features] = thetas[..., : len(features)].any(axis=0)
        support = self._needed.copy()
        if (groups := self._penalty.groups) is None:
            return support | used.ravel()
        support[groups[used.any(axis=0)]] = True
        return support

    def widened(self, chosen: Array, pulls: Array, strength: float) -> Array:
        """Return the chosen blocks, with the keenest of those that a strength would not hold."""
        kinks = strength * self._penalty.norms
        keen = np.flatnonzero((pulls > kinks) & ~chosen)
        room = int(self._pace * max(self._least_room, tuning.GROWTH * np.count_nonzero(chosen)))
        if len(keen) > room:
            keen = _keenest(keen, (pulls[keen] - kinks[keen]) / self._heights[keen], room)
        chosen = chosen.copy()
        chosen[keen] = True
        chosen[0] |= not chosen.any()  # so that no model is without coordinates
        if np.count_nonzero(chosen) > len(chosen) - room:
            chosen[:] = True
        return chosen

    @cached_property
    def _heights(self) -> Array:
        """The size of each block's columns, by which its pull is compared with others'."""
        return self._penalty.sizes(np.tile(self._scales, (1, self._outputs, 1))).ravel()


def _keenest(blocks: Array, urges: Array, room: int) -> Array:
    """Return the blocks with the highest urges.

    Equal urges are mostly those of duplicate columns, of which one will do, so repeats may take
    only part of the room.
    """
    if len(blocks) > (looked_at := tuning.LOOK_AHEAD * room):
        top = np.argpartition(-urges, looked_at)[:looked_at]
        blocks, urges = blocks[top], urges[top]
    order = np.argsort(-urges)
    rounded = urges[order].astype(np.float32)
    repeats = np.append(False, rounded[1:] == rounded[:-1])
    keenest: Array = blocks[order[~repeats | (repeats.cumsum() <= tuning.REPEATS * room)]]
    return keenest[:room]
