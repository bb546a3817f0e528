"""The fits found so far along a path, from which later ones start."""

import math

import numpy as np

import optframe as of
from optframe import Array


class Trail:
    """The latest theta at each strength, as (outputs, its features and then any intercept)."""

    def __init__(self, start: of.Point, strengths: Array) -> None:
        self.strengths, self._design = strengths, start.problem.design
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
        """Return `nearest`, or better, continue the last two fits in the strength's logarithm."""
        last = self.nearest(number, features)
        if number in self._fits or number < 2:
            return last
        earlier, latest, wanted = self.strengths[number - 2 : number + 1].tolist()
        if earlier == latest:
            return last
        ahead = min(math.log(latest / wanted) / math.log(earlier / latest), 1)
        guess: Array = last + ahead * (last - self.nearest(number - 2, features))
        guess *= guess * last > 0
        return guess
