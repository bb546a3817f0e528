"""Sums over risk sets, with no subtraction and no overflow.

Number the times of the events, stratum by stratum. A row is at risk over a run of those numbers.
Runs that share an end lie in one lane, along which their sums accumulate towards that end. Without
start times each stratum is one lane. A run that starts late is cut in two at its roundest number,
as in a disjoint sparse table, so that such runs share their ends too.
"""

from typing import Any

import numpy as np
from scipy.linalg import lapack

from optframe import Array

# Within this range of predictions, one shift keeps the exponentials and their squares normal.
_ONE_SHIFT = 200.0


class RiskSets:
    """Who is at risk when. It depends on neither the predictions nor the weights."""

    def __init__(
        self, y: Array, event: Array, strata: Array | None = None, start: Array | None = None
    ) -> None:
        times, ranks = np.unique(y, return_inverse=True)
        floors = np.zeros_like(ranks) if strata is None else strata.astype(np.int64) * len(times)
        keys, events = floors + ranks, np.flatnonzero(event)
        instants, instant, ties = np.unique(keys[events], return_inverse=True, return_counts=True)
        self.events: Array = events
        """The rows that end in an event."""
        self.instant: Array = instant
        """The number of each event's time."""
        self.ties: Array = ties
        """How many events there are at each time."""
        self.firsts: Array = np.cumsum(ties) - ties
        self.gone: Array = (np.arange(len(events)) - self.firsts.repeat(ties)) / ties.repeat(ties)
        """Time by time from `firsts`, the shares of the ties that Efron counts as having left."""
        origin = 0 * ranks if strata is None else np.searchsorted(instants, floors)
        self.end: Array = (
            np.searchsorted(instants, np.arange(len(times)), "right")[ranks]
            if strata is None
            else np.searchsorted(instants, keys, "right")
        )
        self.begin: Array = origin
        """A row is at risk from this number until before `end`."""
        if start is not None:
            entered = np.minimum(np.searchsorted(times, start, "right"), ranks)
            self.begin = np.searchsorted(instants, floors + entered)
        self._lay_lanes(origin)

    def _lay_lanes(self, origin: Array) -> None:
        rows = np.flatnonzero(self.end > self.begin)
        begin, last = self.begin[rows], self.end[rows] - 1
        cut, late = begin.copy(), np.flatnonzero(begin > origin[rows])
        bit = np.maximum(np.frexp(begin[late] ^ last[late])[1] - 1, 0)
        cut[late] = last[late] >> bit << bit
        left = np.flatnonzero(cut > begin)
        # A lane is named by twice its shared end, plus one if its runs lie to the left of that.
        lane = np.concatenate([2 * cut, 2 * cut[left] - 1])
        reach = np.concatenate([last - cut, cut[left] - 1 - begin[left]])
        lengths = np.zeros(2 * len(self.ties), np.intp)
        np.maximum.at(lengths, lane, reach + 1)
        ends = np.cumsum(lengths) - 1
        self.lane: Array = np.repeat(np.arange(len(lengths)), lengths)
        """Each slot's lane. A lane's slots run towards its shared end."""
        slots = len(self.lane)
        away = ends[self.lane] - np.arange(slots)
        self.slot_instant: Array = self.lane // 2 + np.where(self.lane % 2, -away, away)
        entries = ends[lane] - reach
        self.entry: Array = np.full(len(origin), 2 * slots)
        """The slot at which each row's run ends, counted among those of censored rows, then again
        among those of events. One more slot holds the rows that are never at risk."""
        self.entry[rows] = entries[: len(rows)]
        self.entry[self.events] += slots
        self.split: Array = rows[left]
        """The rows whose run was cut, with the slots at which it begins."""
        self.split_entry: Array = entries[len(rows) :]


class Hazards:
    """The map from values of the rows to each time's sums of `exp(p - peak)` times those values.

    One sum is over those at risk, and one over the events. `peak` is near the largest prediction
    at risk. Rows and times lie along the last axis.
    """

    def __init__(self, sets: RiskSets, p: Array) -> None:
        self._sets = sets
        slots, joined = len(sets.lane), sets.lane[1:] == sets.lane[:-1]
        top = p.max()
        span = top - p.min()
        self.peak = np.full(len(sets.ties), top)
        self._band = np.zeros((2, slots), order="F")
        if span < _ONE_SHIFT:
            self._entry = np.exp(p - top)
            self._split, self._exit = self._entry[sets.split], np.ones(slots)
            self._band[1, :-1] -= joined
            return
        highest = np.full(2 * slots + 1, -np.inf)
        np.maximum.at(highest, sets.entry, p)
        np.maximum.at(highest, sets.split_entry, p[sets.split])
        # Lifting each lane above the one before restarts the running maximum.
        lift = sets.lane * span
        highest = np.maximum.accumulate(np.maximum(*np.split(highest[:-1], 2)) + lift) - lift
        self.peak[:] = -np.inf
        np.maximum.at(self.peak, sets.slot_instant, highest)
        self._entry = np.exp(p - np.concatenate([highest, highest, [top]])[sets.entry])
        self._split = np.exp(p[sets.split] - highest[sets.split_entry])
        self._exit = np.exp(highest - self.peak[sets.slot_instant])
        self._band[1, :-1] = -np.exp(np.where(joined, -np.diff(highest), -np.inf))

    def apply(self, values: Array) -> tuple[Array, Array]:
        """Return the two sums."""
        sets, slots, times = self._sets, len(self._exit), len(self.peak)
        entering = sums_by(sets.entry, values, self._entry, 2 * slots + 1)
        tied = entering[..., slots:-1]
        everyone = entering[..., :slots] + tied
        if len(sets.split):
            everyone += sums_by(sets.split_entry, values[..., sets.split], self._split, slots)
        at_risk = sums_by(sets.slot_instant, self._scan(everyone, "N"), self._exit, times)
        return at_risk, sums_by(sets.slot_instant, tied, self._exit, times)

    def adjoint(self, at_risk: Array, tied: Array) -> Array:
        """Return each row's sum of `at_risk` while it is so, plus `tied` at its own event."""
        sets = self._sets
        everyone = self._scan(at_risk.take(sets.slot_instant, -1) * self._exit, "T")
        events = everyone + tied.take(sets.slot_instant, -1) * self._exit
        never = np.zeros((*at_risk.shape[:-1], 1))
        sums = np.concatenate([everyone, events, never], -1).take(sets.entry, -1)
        sums *= self._entry
        sums[..., sets.split] += everyone.take(sets.split_entry, -1) * self._split
        return sums

    def _scan(self, slots: Array, transposed: str) -> Any:
        """Accumulate along the lanes, which is to solve a bidiagonal system."""
        if not slots.size:
            return slots
        return lapack.dtbtrs(self._band, slots.T, uplo="L", trans=transposed, diag="U")[0].T


def sums_by(groups: Array, values: Array, factors: Array, count: int) -> Array:
    """Return each group's sum of `values * factors`, along the last axis."""
    if values.ndim == 1:
        return np.bincount(groups, values * factors, count).astype(float, copy=False)
    return np.array([sums_by(groups, line, factors, count) for line in values])
