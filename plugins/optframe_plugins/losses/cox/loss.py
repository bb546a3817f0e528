"""The partial likelihood (Cox, 1972), with Efron's (1977) handling of tied times."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

import optframe as of
from optframe import Array
from optframe_plugins.losses._bound import EXP_BOUND, BoundedLoss
from optframe_plugins.losses.cox.risk_sets import Hazards, RiskSets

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
        return self._at(p, y, **data).value(data["event"]).astype(p.dtype, copy=False)

    def gradient(self, p: Array, y: Array, **data: Any) -> Array:
        gradient: Array = self._at(p, y, **data).expected() - data["event"]
        return gradient.astype(p.dtype, copy=False)

    def curvature(self, p: Array, y: Array, **data: Any) -> of.Curvature:
        efron = self._at(p, y, **data)
        expected = efron.expected().astype(p.dtype, copy=False)
        return of.CoupledCurvature(expected, relief=efron.relief, ignores_intercept=True)

    def bound_weight(self, p: Array, y: Array, **data: Any) -> Array:
        # The tangent to each logarithm leaves an exponential in each row, as for Poisson's loss.
        return self.curvature(p, y, **data).diagonal * EXP_BOUND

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
        leaders = np.empty(len(sets.ties), np.intp)
        leaders[sets.instant] = sets.events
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
        return self._at(p, y, **data).score_residuals(V)

    def log_likelihood(
        self, p: Array, y: Array, weights: Array, counts: Array, **data: Any
    ) -> float:
        values = self.value(p, y, weights=weights, **data) + data["event"] * np.log(weights.mean())
        return -float(weights @ values)


class _Efron:
    """The partial likelihood at some predictions.

    A time with d events has d denominators, `R - gone * D`. R sums the weighted hazards of those at
    risk, and D those of the events. Each denominator has the mean weight of those events.
    """

    def __init__(self, sets: RiskSets, p: Array, weights: Array) -> None:
        self._sets, self._p, self._hazards = sets, p, Hazards(sets, p)
        self._even = of.is_constant(weights)
        if self._even:
            self._weights = np.broadcast_to(1.0, len(p))
            self._event_weight = np.ones(len(sets.ties))
        else:
            self._weights = weights / weights.mean()
            self._event_weight = np.bincount(sets.instant, self._weights[sets.events]) / sets.ties
        at_risk, tied = self._hazards.apply(self._weights)
        self._denominators = at_risk.repeat(sets.ties) - sets.gone * tied.repeat(sets.ties)

    def _by_time(self, terms: Array) -> Array:
        """Return each time's sum of one term for each denominator."""
        return np.asarray(np.add.reduceat(terms, self._sets.firsts))

    def _moments(self, power: int) -> list[Array]:
        """Return each time's sums of `(-gone)^j / denominator^power`, for j up to that power."""
        terms, sums = 1 / self._denominators**power, []
        for j in range(power + 1):
            terms = terms * self._sets.gone if j else terms
            sums.append((-1) ** j * self._by_time(terms))
        return sums

    def _sums(self, V: Array) -> tuple[Array, Array]:
        return self._hazards.apply(V.T if self._even else V.T * self._weights)

    def _of_events(self, by_time: Array) -> Array:
        values = np.zeros(len(self._p))
        values[self._sets.events] = by_time[self._sets.instant]
        return values

    def value(self, event: Array) -> Array:
        logarithms = self._by_time(np.log(self._denominators)) / self._sets.ties
        gaps = self._of_events(self._hazards.peak) - self._p * event
        return np.asarray(self._of_events(logarithms) + gaps)

    def saturated(self) -> Array:
        """Return the values if the events at each time had all its hazard, in equal parts."""
        ties = self._sets.ties
        leaving = self._by_time(np.log1p(-self._sets.gone)) / ties
        return self._of_events(np.log(self._event_weight * ties) + leaving)

    def expected(self) -> Array:
        """Return each row's expected number of events."""
        return self._hazards.adjoint(*(self._event_weight * sums for sums in self._moments(1)))

    @cached_property
    def _spreads(self) -> list[Array]:
        return [self._event_weight * sums for sums in self._moments(2)]

    def relief(self, V: Array) -> Array:
        """Return what the Hessian's product with V lacks of `expected * V`."""
        at_risk, tied = self._sums(V)
        a, b, c = self._spreads
        return self._hazards.adjoint(a * at_risk + b * tied, b * at_risk + c * tied).T

    def score_residuals(self, V: Array) -> Array:
        sets = self._sets
        at_risk, tied = self._sums(V)
        a, b = self._moments(1)
        scores: Array = self.expected()[:, None] * V - self.relief(V)
        means = (a * at_risk + b * tied) / sets.ties
        scores[sets.events] += means.T[sets.instant] - V[sets.events]
        return scores
