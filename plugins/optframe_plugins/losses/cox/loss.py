"""The partial likelihood (Cox, 1972), with Efron's (1977) handling of tied times."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

import optframe as of
from optframe import Array
from optframe_plugins.losses._bound import BoundedLoss
from optframe_plugins.losses.cox.risk_sets import Hazards, RiskSets, scatter

# With start times, saying who must be above whom can take a pair for each row and each event. Past
# this many pairs a row, and this many in all, no direction of monotone likelihood is looked for.
_PAIRS_EACH, _PAIRS = 20, 10**6


@dataclass(frozen=True)
class Cox(BoundedLoss, of.Likelihood):
    """Minus the log partial likelihood, where y is the time of an event or of censoring.

    `data` holds `"event"`, and may hold `"strata"` and the `"start"` of each row's time at risk.
    p is the log of the relative hazard. There is no intercept.
    """

    domain = of.Domain(
        data={"event": "flag", "strata": "label", "start": "earlier"}, optional=("strata", "start")
    )
    couples_rows = True
    radius = 1.0

    def arrange(self, y: Array, **data: Array) -> RiskSets:
        if not data["event"].any():
            raise ValueError(
                f"{self.label} needs an event, but data['event'] is false in every row"
            )
        return RiskSets(y, **data)

    def _at(
        self, p: Array, y: Array, weights: Array, arranged: RiskSets | None = None, **data: Array
    ) -> "_Efron":
        return _Efron(arranged or RiskSets(y, **data), p.astype(float, copy=False), weights)

    def value(self, p: Array, y: Array, **data: Any) -> Array:
        return self._at(p, y, **data).value().astype(p.dtype, copy=False)

    def gradient(self, p: Array, y: Array, **data: Any) -> Array:
        gradient: Array = self._at(p, y, **data).expected() - data["event"]
        return gradient.astype(p.dtype, copy=False)

    def curvature(self, p: Array, y: Array, **data: Any) -> of.Curvature:
        efron = self._at(p, y, **data)
        expected = efron.expected().astype(p.dtype, copy=False)
        return of.CoupledCurvature(expected, relief=efron.relief, ignores_intercept=True)

    def bound_weight(self, p: Array, y: Array, **data: Any) -> Array:
        # The tangent to each logarithm leaves an exponential in each row, as for Poisson's loss.
        return self.curvature(p, y, **data).diagonal * (math.e - 2)

    def infimum(self, y: Array, **data: Any) -> Array:
        return self._at(np.zeros(len(y)), y, **data).saturated()

    def absorb(self, intercept: float) -> of.Loss:
        return self

    def mean(self, p: Array) -> Array:
        return np.exp(p)

    def recession(
        self, y: Array, weights: Array, arranged: RiskSets | None = None, **data: Array
    ) -> Any:
        # No row may rise above an event at whose time it is at risk. Where an event is at risk at
        # the time before its own, it stands for that earlier one too.
        sets = arranged or RiskSets(y, **data)
        leaders = sets.events[np.cumsum(sets.ties) - 1]
        breaks = np.flatnonzero(sets.begin[leaders[1:]] > np.arange(len(leaders) - 1))
        rows = np.flatnonzero(sets.end > sets.begin)
        first = np.searchsorted(breaks, sets.begin[rows])
        counts = np.searchsorted(breaks, sets.end[rows] - 1) - first
        if not len(rows) or counts.sum() > max(_PAIRS_EACH * len(y), _PAIRS):
            return None
        passed = np.arange(counts.sum()) + np.repeat(first + counts - np.cumsum(counts), counts)
        linked = np.delete(np.arange(len(leaders) - 1), breaks)
        pairs = (
            (leaders[sets.end[rows] - 1], rows),
            (leaders[breaks[passed]], np.repeat(rows, counts)),
            (leaders[linked], leaders[linked + 1]),
            (sets.events, leaders[sets.instant]),
        )
        above, below = np.hstack(pairs)
        if not (distinct := above != below).any():
            return None
        identity = sparse.eye_array(len(y), format="csr")
        return identity[above[distinct]] - identity[below[distinct]]

    def score_residuals(self, p: Array, y: Array, V: Array, **data: Any) -> Array:
        """Return the derivative of `V.T @ (weights * gradient)` in each row's weight."""
        efron = self._at(p, y, **data)
        scores, events = efron.expected()[:, None] * V - efron.relief(V), efron.sets.events
        scores[events] += efron.over_ties(efron.means(V)) - V[events]
        return np.asarray(scores)

    def log_likelihood(
        self, p: Array, y: Array, weights: Array, counts: Array, **data: Any
    ) -> float:
        values = self.value(p, y, weights=weights, **data) + data["event"] * np.log(weights.mean())
        return -float(weights @ values)


class _Efron:
    """Each event's risk set at some predictions, as a distribution over the rows."""

    def __init__(self, sets: RiskSets, p: Array, weights: Array) -> None:
        self.sets, self._p, self._hazards = sets, p, Hazards(sets, p)
        self._weights = weights * (len(p) / weights.sum())
        self._peaks = self._hazards.peak[sets.instant]
        self._own = np.exp(p[sets.events] - self._peaks)
        self._totals = self._sums(self._weights)

    def _by_time(self, values: Array) -> Array:
        sets = self.sets
        return scatter(values, None, np.ones(len(values)), sets.instant, len(sets.ties))

    def over_ties(self, values: Array) -> Array:
        """Replace each event's value by the mean of those at its time."""
        return np.asarray((self._by_time(values).T / self.sets.ties).T[self.sets.instant])

    def _sums(self, values: Array) -> Array:
        """Return each event's sum of the relative hazards times these values."""
        sets = self.sets
        sums: Array = self._hazards.apply(values)[sets.instant]
        if sets.gone.any():
            tied = scatter(values, sets.events, self._own, sets.instant, len(sets.ties))
            sums -= (tied[sets.instant].T * sets.gone).T
        return sums

    def _spread(self, values: Array) -> Array:
        """Share each event's value among its risk set, per unit of weight."""
        sets = self.sets
        rates = (values.T * (self.over_ties(self._weights[sets.events]) / self._totals)).T
        shares = self._hazards.adjoint(self._by_time(rates))
        if sets.gone.any():
            left = scatter(rates, None, sets.gone, sets.instant, len(sets.ties))
            shares[sets.events] -= (left[sets.instant].T * self._own).T
        return shares

    def means(self, V: Array) -> Array:
        """Return the mean of V over each event's risk set."""
        return np.asarray((self._sums((V.T * self._weights).T).T / self._totals).T)

    def value(self) -> Array:
        value, events = np.zeros(len(self._p)), self.sets.events
        value[events] = self.over_ties(np.log(self._totals)) + (self._peaks - self._p[events])
        return value

    def saturated(self) -> Array:
        """Return the values if the events at each time had all its hazard, in equal parts."""
        value, sets = np.zeros(len(self._p)), self.sets
        tied = self._by_time(self._weights[sets.events])[sets.instant]
        value[sets.events] = self.over_ties(np.log(tied * (1 - sets.gone)))
        return value

    def expected(self) -> Array:
        """Return each row's expected number of events."""
        return self._spread(np.ones(len(self.sets.events)))

    def relief(self, V: Array) -> Array:
        """Return what the Hessian's product with V lacks of `expected * V`."""
        return self._spread(self.means(V))
