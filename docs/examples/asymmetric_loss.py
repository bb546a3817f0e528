"""A loss of your own: stock a shop where running short costs nine times as much as a surplus.

A value and a gradient are all that a loss needs. It works at once with any penalty.
"""

from dataclasses import dataclass

import numpy as np

import optframe as of


@dataclass(frozen=True)
class Asymmetric(of.Loss):
    """`shortage * r^2` when under-predicting, and `r^2` otherwise."""

    shortage: float

    def _price(self, p: of.Array, y: of.Array) -> of.Array:
        return np.where(p < y, self.shortage, 1.0)

    def value(self, p: of.Array, y: of.Array) -> of.Array:
        return self._price(p, y) * (p - y) ** 2

    def gradient(self, p: of.Array, y: of.Array) -> of.Array:
        return 2 * self._price(p, y) * (p - y)


rng = np.random.default_rng(0)
temperature, weekend = rng.uniform(10, 35, 2000), rng.random(2000) < 2 / 7
X = np.c_[temperature, weekend]
demand = 20 + 4 * temperature + 30 * weekend + rng.normal(size=2000) * temperature / 2
past, future = slice(1000), slice(1000, None)

cost, bills = Asymmetric(shortage=9), {}
print(f"{'fitted with':<13}{'days short':>11}{'mean cost':>11}")
for name, loss in (("squared", of.loss("squared")), ("asymmetric", cost)):
    stock = of.solve(of.Problem(X[past], demand[past], loss)).predict(X[future])
    bills[name] = cost.value(stock, demand[future]).mean()
    print(f"{name:<13}{np.mean(stock < demand[future]):>11.0%}{bills[name]:>11.0f}")

assert bills["asymmetric"] < 0.7 * bills["squared"]
