"""Sums over risk sets, with no subtraction and no overflow.

Number the times of the events, stratum by stratum. A row is at risk over a run of those numbers.
Runs that share an end lie in one lane, along which their sums accumulate towards that end. Without
start times each stratum is one lane. A run that starts late is cut in two at its roundest number,
as in a disjoint sparse table, so that such runs share their ends too.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from optframe import Array

# Within this range of predictions, one shift keeps all the exponentials and their sums normal.
_ONE_SHIFT = 200.0


class RiskSets:
    """Who is at risk when. It depends on neither the predictions nor the weights."""

    def __init__(
        self, y: Array, event: Array, strata: Array | None = None, start: Array | None = None
    ) -> None:
        times, ranks = np.unique(y, return_inverse=True)
        floors = np.zeros(len(y), np.int64) + (0 if strata is None else strata.astype(np.int64))
        floors *= len(times) + 1
        keys = floors + ranks
        events = np.flatnonzero(event)
        self.events: Array = events[np.argsort(keys[events], kind="stable")]
        """The rows that end in an event, in order."""
        instants, firsts, self.ties = np.unique(keys[self.events], True, return_counts=True)
        self.instant: Array = np.repeat(np.arange(len(instants)), self.ties)
        """The number of each event's time."""
        self.gone: Array = (np.arange(len(events)) - firsts[self.instant]) / self.ties[self.instant]
        """For each event, the share of its ties that Efron counts as having left."""
        origin = np.searchsorted(instants, floors)
        self.end: Array = np.searchsorted(instants, keys, "right")
        self.begin: Array = origin
        """A row is at risk from this number until before `end`."""
        if start is not None:
            entered = np.minimum(np.searchsorted(times, start, "right"), ranks)
            self.begin = np.searchsorted(instants, floors + entered)
        self._lay_lanes(origin)

    def _lay_lanes(self, origin: Array) -> None:
        rows = np.flatnonzero(self.end > self.begin)
        begin, last = self.begin[rows], self.end[rows] - 1
        bit = np.maximum(np.frexp(begin ^ last)[1] - 1, 0)
        cut = np.where(begin == origin[rows], begin, last >> bit << bit)
        left = cut > begin
        # A lane is named by twice its shared end, plus one if its runs lie to the left of that.
        names = np.concatenate([2 * cut, 2 * cut[left] - 1])
        reach = np.concatenate([last - cut, (cut - 1 - begin)[left]])
        names, lane = np.unique(names, return_inverse=True)
        lengths = np.zeros(len(names), np.intp)
        np.maximum.at(lengths, lane, reach + 1)
        ends = np.cumsum(lengths) - 1
        self.lane: Array = np.repeat(np.arange(len(names)), lengths)
        """Each slot's lane. A lane's slots run towards its shared end."""
        away = (ends[self.lane] - np.arange(len(self.lane))) * (1 - 2 * (names[self.lane] % 2))
        self.slot_instant: Array = names[self.lane] // 2 + away
        self.piece_row: Array = np.concatenate([rows, rows[left]])
        self.piece_slot: Array = ends[lane] - reach
        """Where each piece of a row's run joins its lane."""


class Hazards:
    """The map from one value per row to each time's sum of `exp(p - peak)` times those values.

    `peak` is near the largest prediction among those at risk at that time.
    """

    def __init__(self, sets: RiskSets, p: Array) -> None:
        self._sets, self._n, slots = sets, len(p), len(sets.lane)
        pieces, joined = p[sets.piece_row], sets.lane[1:] == sets.lane[:-1]
        self.peak = np.full(len(sets.ties), top := p.max())
        self._band = np.zeros((2, slots), order="F")
        if (span := top - p.min()) < _ONE_SHIFT:
            self._entry, self._exit = np.exp(pieces - top), np.ones(slots)
            self._band[1, :-1] -= joined
            return
        # Lifting each lane above the one before restarts the running maximum.
        highest, lift = np.full(slots, -np.inf), sets.lane * span
        np.maximum.at(highest, sets.piece_slot, pieces)
        highest = np.maximum.accumulate(highest + lift) - lift
        self.peak[:] = -np.inf
        np.maximum.at(self.peak, sets.slot_instant, highest)
        self._entry = np.exp(pieces - highest[sets.piece_slot])
        self._exit = np.exp(highest - self.peak[sets.slot_instant])
        self._band[1, :-1] = -np.exp(np.where(joined, -np.diff(highest), -np.inf))

    def apply(self, values: Array) -> Array:
        """Return the sum at each time, of each column."""
        sets = self._sets
        slots = scatter(values, sets.piece_row, self._entry, sets.piece_slot, len(sets.lane))
        return scatter(self._scan(slots, "N"), None, self._exit, sets.slot_instant, len(sets.ties))

    def adjoint(self, values: Array) -> Array:
        """Return each row's sum over the times at which it is at risk."""
        sets = self._sets
        slots = self._scan((values[sets.slot_instant].T * self._exit).T, "T")
        return scatter(slots, sets.piece_slot, self._entry, sets.piece_row, self._n)

    def _scan(self, slots: Array, transposed: str) -> Any:
        """Accumulate along the lanes, which is to solve a bidiagonal system."""
        if not slots.size:
            return slots
        return lapack.dtbtrs(self._band, slots, uplo="L", trans=transposed, diag="U")[0]


def scatter(values: Array, source: Array | None, factors: Array, target: Array, size: int) -> Array:
    """Return the sums of `factors * values[source]` over each number in `target`."""
    if values.ndim == 1:
        terms = factors * (values if source is None else values[source])
        return np.bincount(target, terms, size).astype(float, copy=False)
    source = np.arange(len(target)) if source is None else source
    return np.asarray(sparse.coo_array((factors, (target, source)), (size, len(values))) @ values)
