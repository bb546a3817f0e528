"""The fits found so far along a path, from which later ones start."""

import math

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins.steps.active_set import tuning


class Trail:
    """The latest theta at each strength, as (outputs, its features and then any intercept)."""

    def __init__(self, start: of.Point, strengths: Array) -> None:
        self.strengths, self._design = strengths, start.problem.design
        self._logarithms: list[float] = np.log(strengths).tolist()
        theta = start.theta.T.reshape(-1, self._design.size)
        self._fits = {-1: (np.arange(self._design.d), theta)}

    def record(self, numbers: Array, features: Array, thetas: Array) -> None:
        """Keep fits at some strengths."""
        self._fits.update(
            zip(numbers.tolist(), [(features, theta) for theta in thetas], strict=True)
        )

    def nearest(self, number: int, features: Array) -> Array:
        """Return the fit at a strength, or else at the one before, on some features."""
        own, theta = self._fits.get(number) or self._fits[number - 1]
        if own is features:
            return theta
        whole = np.zeros((len(theta), self._design.size), theta.dtype)
        whole[:, self._design.parameters(own)] = theta
        return whole[:, self._design.parameters(features)]

    def guess(self, number: int, features: Array) -> Array:
        """Return `nearest`, or better, continue the last few fits in the strength's logarithm."""
        last = self.nearest(number, features)
        if number in self._fits or number < 2:
            return last
        # A path is smooth only between the places where a coefficient leaves zero or returns.
        earlier, used = list[Array](), np.count_nonzero(last)
        for before in range(number - 1, max(number - 1 - tuning.DEGREE, 0), -1):
            theta = self.nearest(before - 1, features)
            if earlier and np.count_nonzero(theta) != used:
                break
            earlier.append(theta)
        places = self._logarithms[number - 1 - len(earlier) : number + 1][::-1]
        guess = _continued([last, *earlier], places[1:], places[0])
        guess *= guess * last > 0
        return guess


def _continued(values: list[Array], places: list[float], wanted: float) -> Array:
    """Return the polynomial through values at rising places, at most one step below the first."""
    if len(set(places)) < len(places):
        return values[0].copy()
    wanted = max(wanted, 2 * places[0] - places[1])
    weights = [math.prod([(wanted - b) / (a - b) for b in places if b != a]) for a in places]
    mixed: Array = np.dot(weights, np.reshape(values, (len(values), -1)))
    return mixed.reshape(values[0].shape)
