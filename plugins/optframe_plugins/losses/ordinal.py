"""Ordered classes: the proportional odds model (McCullagh, 1980)."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy import sparse, special

import optframe as of
from optframe import Array
from optframe_plugins.losses._bound import BoundedLoss
from optframe_plugins.losses._conjugates import where_allowed
from optframe_plugins.losses.margin import Logistic

_LOGISTIC = Logistic()
# Each threshold has a derivative in every row, so many more would dwarf the data.
_MOST_CLASSES = 200


@dataclass(frozen=True)
class Ordinal(BoundedLoss, of.Likelihood):
    """Minus the log-probability of y's class, with `P(y <= j) = logistic(thresholds[j] - p)`.

    By default the `thresholds` are found by maximum likelihood. They take the intercept's place.
    """

    thresholds: tuple[float, ...] | None = None

    domain = of.Domain(target="ordered")
    fitted: ClassVar = {"thresholds": "increasing"}

    def __post_init__(self) -> None:
        if self.thresholds is None:
            return
        cuts = np.asarray(self.thresholds)
        numbers = cuts.dtype.kind in "iuf" and cuts.ndim == 1 and cuts.size
        if not (numbers and np.isfinite(cuts).all() and (np.diff(cuts) >= 0).all()):
            raise ValueError(f"thresholds must be finite and increase, not {self.thresholds!r}")
        object.__setattr__(self, "thresholds", tuple(cuts.astype(float).tolist()))

    def codes(self, count: int) -> Array:
        if count > _MOST_CLASSES:
            raise ValueError(
                f"{self.label} takes at most {_MOST_CLASSES} classes, but y has {count}; if y is a"
                " measurement, use a regression loss"
            )
        if self.thresholds is not None and len(self.thresholds) != count - 1:
            raise ValueError(
                f"y has {count} classes, which need {count - 1} thresholds, not"
                f" {len(self.thresholds)}"
            )
        return super().codes(count)

    def guess(self, problem: of.Problem) -> dict[str, Array]:
        assert problem.layout.classes is not None
        weights, count = problem.design.weights, len(problem.layout.classes)
        shares = np.bincount(problem.y.astype(np.intp), weights, count)
        shares = np.maximum(shares, weights.min())  # a training fold may lack a class
        below, above = np.cumsum(shares)[:-1], np.cumsum(shares[::-1])[-2::-1]
        return {"thresholds": np.log(below / above)}

    def absorb(self, intercept: float) -> of.Loss:
        return replace(self, thresholds=tuple(self._edges[1:-1] - intercept))

    @property
    def _edges(self) -> Array:
        if self.thresholds is None:
            raise ValueError(f"{self.label} has no thresholds yet; give some, or use result.loss")
        return np.array([-np.inf, *self.thresholds, np.inf])

    def _margins(self, p: Array, y: Array) -> tuple[Array, Array]:
        """Return how far p is above its class's lower edge, and below its upper one."""
        edges, classes = self._edges.astype(p.dtype), y.astype(np.intp)
        return p - edges.take(classes), edges[1:].take(classes) - p

    def _narrowness(self, y: Array) -> Array:
        """Return the part of the value that does not depend on p."""
        with np.errstate(divide="ignore"):
            costs: Array = -np.log(-np.expm1(-np.diff(self._edges)))
        return costs.astype(y.dtype).take(y.astype(np.intp))

    def value(self, p: Array, y: Array) -> Array:
        low, high = map(_LOGISTIC.profile, self._margins(p, y))
        return np.asarray(low + high + self._narrowness(y))

    def gradient(self, p: Array, y: Array) -> Array:
        low, high = map(_LOGISTIC.descent, self._margins(p, y))
        return np.asarray(high - low)

    def curvature(self, p: Array, y: Array) -> of.Curvature:
        low, high = map(_LOGISTIC.bend, self._margins(p, y))
        return of.Curvature(low + high)

    def bound_weight(self, p: Array, y: Array) -> Array:
        low, high = (_LOGISTIC.bound_weight(margin, y) for margin in self._margins(p, y))
        return np.asarray(low + high)

    def conjugate(self, u: Array, y: Array) -> Array:
        # The slope is u where the odds of passing the edge that u points to solve a quadratic.
        low, high = self._margins(np.zeros_like(u), y)
        size, narrow = np.minimum(np.abs(u), 1), np.exp(-(low + high))
        half, rest = size * (1 + narrow) / 2, 1 - size
        root = half + np.hypot(half, np.sqrt(rest * (1 + size) * narrow))
        value = size * np.where(u > 0, high, np.where(u < 0, low, 0))
        value += special.xlogy(size, root) + special.xlog1py(rest, -size) - np.log1p(root - size)
        value -= np.log1p(of.ratio(narrow * rest, root)) + self._narrowness(y)
        return where_allowed(np.abs(u) <= 1, value)

    def sensitivities(
        self, p: Array, y: Array, *_: Any, weights: Array, **rest: Any
    ) -> of.Sensitivities:
        # Rows are edges, the two infinite ones included.
        edges, rows, lower = len(self._edges), np.arange(len(p)), y.astype(np.intp)
        scores, mixed = np.zeros((2, edges, len(p)))
        low, high = self._margins(p, y)
        squeeze = np.expm1(self._narrowness(y))
        scores[lower, rows] = _LOGISTIC.descent(low) + squeeze
        scores[lower + 1, rows] = -_LOGISTIC.descent(high) - squeeze
        mixed[lower, rows], mixed[lower + 1, rows] = -_LOGISTIC.bend(low), -_LOGISTIC.bend(high)
        stiffness = np.bincount(lower, weights * squeeze * (1 + squeeze), edges - 1)
        gaps = np.diff(np.eye(edges), axis=0)
        hessian = gaps.T * stiffness @ gaps - np.diag(mixed @ weights)
        return of.Sensitivities(scores[1:-1], mixed[1:-1], hessian[1:-1, 1:-1])

    def probabilities(self, p: Array) -> Array:
        classes = np.arange(len(self._edges) - 1, dtype=p.dtype)
        return np.exp(-self.value(p[:, None], classes))

    def classify(self, p: Array, count: int) -> Array:
        return np.asarray(self.probabilities(p).argmax(axis=1))

    def recession(self, y: Array) -> Any:
        # Only the first class may fall for ever, and only the last rise.
        identity, last = sparse.eye_array(len(y), format="csr"), len(self._edges) - 2
        return sparse.vstack([identity[y > 0], -identity[y < last]], format="csr")
