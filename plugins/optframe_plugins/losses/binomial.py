"""Proportions of successes, with the logit, probit or complementary log-log link."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import sparse, special

import optframe as of
from optframe import Array
from optframe_plugins.losses._bound import EXP_BOUND, BoundedLoss
from optframe_plugins.losses._conjugates import where_allowed, x_log_x
from optframe_plugins.losses.margin import Logistic

Function = Callable[[Array], Array]

# Further left the normal distribution function loses digits, and slower functions take over.
_TAIL = 4
# Where a formula that cancels and the series that replaces it are about equally good.
_FAR_TAIL = 1e3
# From here a success is certain to every digit under each link, and `exp` does not yet overflow.
_CERTAIN = 100


class _Outcome(NamedTuple):
    """Minus the log of an outcome's probability, with its two derivatives in p."""

    value: Function
    slope: Function
    bend: Function
    bound: Function
    """The weight of a quadratic bound that holds within a distance of 1."""

    def mirrored(self) -> "_Outcome":
        """Return the other outcome of a symmetric link."""
        value, slope, bend, bound = self
        return _Outcome(lambda p: value(-p), lambda p: -slope(-p), lambda p: bend(-p), bound)


def _mills(p: Array) -> Array:
    """Return the inverse Mills ratio: the normal density over its distribution function."""
    body, tail = np.maximum(p, -_TAIL), p < -_TAIL
    ratio: Array = np.exp(body * body / -2) / (math.sqrt(2 * math.pi) * special.ndtr(body))
    ratio[tail] = math.sqrt(2 / math.pi) / special.erfcx(p[tail] / -math.sqrt(2))
    return ratio


def _probit_value(p: Array) -> Array:
    """Return minus the log of the normal distribution function."""
    body, tail = np.maximum(p, -_TAIL), p < -_TAIL
    less = special.ndtr(-np.abs(body))
    value = -np.where(body > 0, np.log1p(-less), np.log(less + (body > 0)))
    value[tail] = -special.log_ndtr(p[tail])
    return np.asarray(value)


def _probit_bend(p: Array) -> Array:
    ratio = _mills(p)
    near = ratio * (ratio + p)
    # Far to the left the sum cancels, and the bend is `1 - 1 / p^2` to rounding.
    return np.asarray(np.where(p < -_FAR_TAIL, 1 - 1 / np.minimum(p, -_FAR_TAIL) ** 2, near))


def _hazard(p: Array) -> Array:
    """Return `exp(p)`, held where an event is already certain to every digit."""
    return np.asarray(np.exp(np.minimum(p, math.log(_FAR_TAIL))))


def _cloglog_value(p: Array) -> Array:
    rare, common = np.exp(np.minimum(p, 0)), _hazard(np.maximum(p, 0))
    return np.where(p < 0, -p - np.log(special.exprel(-rare)), -np.log1p(-np.exp(-common)))


def _cloglog_slope(p: Array) -> Array:
    return np.asarray(-1 / special.exprel(_hazard(p)))


def _cloglog_bend(p: Array) -> Array:
    hazard, pull = _hazard(p), -_cloglog_slope(p)
    # For a small hazard the sum cancels, and is the start of its series to rounding.
    rest = np.where(hazard < 1 / _FAR_TAIL, hazard / 2 * (1 + hazard / 6), pull + hazard - 1)
    return np.asarray(pull * rest)


_LOGISTIC = Logistic()
_LOGIT = _Outcome(
    _LOGISTIC.profile,
    lambda p: -_LOGISTIC.descent(p),
    _LOGISTIC.bend,
    lambda p: _LOGISTIC.bound_weight(p, p),
)
# A success bends by less than 1 under the probit link, and by less than 1/2 under cloglog.
_PROBIT = _Outcome(_probit_value, lambda p: -_mills(p), _probit_bend, lambda p: 0 * p + 1 / 2)
_LINKS = {
    "logit": (_LOGIT, _LOGIT.mirrored()),
    "probit": (_PROBIT, _PROBIT.mirrored()),
    "cloglog": (
        _Outcome(_cloglog_value, _cloglog_slope, _cloglog_bend, lambda p: 0 * p + 1 / 4),
        _Outcome(np.exp, np.exp, np.exp, lambda p: np.exp(p) * EXP_BOUND),
    ),
}


def _minus_entropy(share: Array, rest: Array) -> Array:
    """Return `share log share + rest log rest`, for two numbers that sum to one."""
    less = np.clip(np.minimum(share, rest), 0, None)
    return np.asarray(x_log_x(less) + (1 - less) * np.log1p(-less))


@dataclass(frozen=True)
class Binomial(BoundedLoss, of.Likelihood):
    """`y log(y / mu) + (1 - y) log((1 - y) / (1 - mu))`, where p is the `link` of mu.

    y is a proportion, and a row's weight is its number of trials.
    """

    link: Literal["logit", "probit", "cloglog"] = "logit"

    domain = of.Domain(target="proportions")
    radius = 1.0

    def __post_init__(self) -> None:
        if self.link not in tuple(_LINKS):
            raise ValueError(f"link must be one of {tuple(_LINKS)}, not {self.link!r}")

    def _expected(
        self, part: Callable[[_Outcome], Function], p: Array, y: Array, odd: bool = False
    ) -> Array:
        """Mix the outcomes. One that did not occur is left out, since it may be infinite."""
        if self.link != "cloglog" and not ((y > 0) & (y < 1)).any():
            # A failure is a success at -p, which turns the sign of an `odd` part.
            side = (2 * y - 1).astype(p.dtype, copy=False)
            own = part(_LINKS[self.link][0])(side * p)
            return side * own if odd else own
        total = np.zeros_like(p)
        for outcome, share in zip(_LINKS[self.link], (y, 1 - y), strict=True):
            rows = np.flatnonzero(share != 0)
            total[rows] += share[rows] * part(outcome)(p[rows])
        return total

    def value(self, p: Array, y: Array) -> Array:
        value = self._expected(lambda outcome: outcome.value, p, y)
        mixed = np.flatnonzero((y > 0) & (y < 1))
        value[mixed] += _minus_entropy(y[mixed], 1 - y[mixed])
        return value

    def gradient(self, p: Array, y: Array) -> Array:
        return self._expected(lambda outcome: outcome.slope, p, y, odd=True)

    def curvature(self, p: Array, y: Array) -> of.Curvature:
        return of.Curvature(self._expected(lambda outcome: outcome.bend, p, y))

    def bound_weight(self, p: Array, y: Array) -> Array:
        return self._expected(lambda outcome: outcome.bound, p, y)

    def provides(self, capability: Any) -> bool:
        if capability is of.Loss.conjugate:
            return self.link == "logit"
        return super().provides(capability)

    def conjugate(self, u: Array, y: Array) -> Array:
        if self.link != "logit":
            return super().conjugate(u, y)
        share, rest = y + u, (1 - y) - u
        value = _minus_entropy(share, rest) - _minus_entropy(y, 1 - y)
        return where_allowed((share >= 0) & (rest >= 0), value)

    def infimum(self, y: Array) -> Array:
        return np.zeros_like(y)

    def recession(self, y: Array) -> Any:
        # A row with no failure may rise for ever, one with no success fall, and the rest stay.
        identity = sparse.eye_array(len(y), format="csr")
        return sparse.vstack([identity[y > 0], -identity[y < 1]], format="csr")

    def mean(self, p: Array) -> Array:
        return np.exp(-_LINKS[self.link][0].value(p))

    def probabilities(self, p: Array) -> Array:
        return np.stack([np.exp(-outcome.value(p)) for outcome in _LINKS[self.link][::-1]], axis=1)

    def information(self, p: Array, y: Array) -> of.Curvature:
        if self.link == "logit":
            return self.curvature(p, y)
        # The slopes are `-mu' / mu` and `mu' / (1 - mu)`.
        success, failure = _LINKS[self.link]
        return of.Curvature(-success.slope(p) * failure.slope(np.minimum(p, _CERTAIN)))

    def log_likelihood(self, p: Array, y: Array, weights: Array, counts: Array) -> float:
        mixed = (y > 0) & (y < 1)
        trials, share = weights[mixed], y[mixed]
        choices = -np.log1p(trials) - special.betaln(1 + trials * share, 1 + trials * (1 - share))
        return float(choices.sum() - weights @ self._expected(lambda outcome: outcome.value, p, y))
