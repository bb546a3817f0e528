"""Piecewise linear-quadratic functions (Aravkin, Burke and Pillonetto, 2013)."""

from typing import Any

import numpy as np

from optframe import Array
from optframe_plugins.steps.interior_point import tuning
from optframe_plugins.steps.interior_point.blocks import FAINT, Block, Stiffness

_INWARD = np.array([[1.0], [-1.0]])


class Ramps(Block):
    """The sum over entries of the largest `u (v - centre) - softness u^2 / 2` with u in `bounds`.

    `room` is u's distance from its two bounds, and `slack` their multipliers: the negative and the
    positive part of `v - centre - softness u`. `natural` is a plausible dual for a constraint.
    """

    _slack_step: Array
    _room_step: Array

    def __init__(
        self,
        centre: Array,
        bounds: Array,
        softness: Array | None,
        natural: Array | None,
        shares: Any,
    ) -> None:
        self._centre, self._bounds, self._softness = centre, bounds, softness
        self._idle, self._open = bounds[0] == bounds[1], np.isinf(bounds)
        self.degree, self._shares, self.linear = bounds.size, shares, softness is None
        low, high = bounds - FAINT * _INWARD
        margin = (high - low) / 2
        if natural is not None:
            reach = natural * np.where(self._open.all(axis=0), tuning.EQUALITY_REACH, tuning.REACH)
            low, high = np.where(self._open, -_INWARD * reach, [low, high])
            margin = np.where(np.isinf(margin), natural, margin)
        inside = (bounds[0] < 0) & (bounds[1] > 0)
        self.dual = np.where(inside, 0, np.minimum(np.maximum(low + margin, 0), high - margin))
        # The barrier of a lone bound falls for ever, so it would drive v off where it is free.
        # A faint slope holds v back (Waechter and Biegler, 2006, section 3.7), unless the ramp is
        # soft. That is a loss's, whose rows may have to go far.
        self._tilt: Array | None = None
        if natural is not None and softness is None:
            self._tilt = tuning.TILT * natural * (self._open[1] * -1.0 + self._open[0])
        self._room = np.array([self.dual - low, high - self.dual])

    def _residual_at(self, v: Array) -> Array:
        r: Array = v - self._centre
        return r if self._softness is None else r - self._softness * self.dual

    def start(self, v: Array, mu: float) -> None:
        parts = np.maximum(-_INWARD * self._residual_at(v), 0)
        self._first_mu = mu
        self._slack = mu * self._shares / self._room + parts * ~self._open

    def linearise(self, v: Array) -> None:
        self._v, self._residual = v, self._residual_at(v)
        self._give = give = self._slack / self._room
        self._compliance = give[0] + give[1]
        if self._softness is not None:
            self._compliance += self._softness
        self.stiffness = Stiffness(1 / self._compliance)

    def level(self) -> Array:
        return np.asarray(self.stiffness.diagonal * ~self._idle)

    def compliance(self) -> Stiffness:
        return Stiffness(self._compliance)

    def kinks(self, v: Array) -> Array:
        return np.where(self._open[0] == self._open[1], self._centre, v)

    def aim(self, mu: float | None, trust: float = 1.0) -> Array:
        residual, self._base = self._residual, -self._slack
        if mu is not None:
            wanted = (mu * self._shares - trust * self._slack_step * self._room_step) / self._room
            residual = residual + (wanted[0] - wanted[1])
            self._base += wanted
        self._extra = (
            None if mu is None or self._tilt is None else self._tilt * (mu / self._first_mu)
        )
        aim: Array = self.dual + self.stiffness.diagonal * residual
        return aim if self._extra is None else aim + self._extra

    def follow(self, change: Array, dual: Array) -> tuple[float, float]:
        dual = dual if self._extra is None else dual - self._extra
        self._change, self._room_step = change, _INWARD * (dual - self.dual)
        self._slack_step = self._base - self._give * self._room_step
        of_slack = (self._slack_step / self._slack).ravel()
        of_room = (self._room_step / self._room).ravel()
        return -float(of_slack[of_slack.argmin()]), -float(of_room[of_room.argmin()])

    def gap(self, primal: float = 0.0, dual: float = 0.0) -> float:
        if not (primal or dual):
            return float(np.vdot(self._slack, self._room))
        slack = self._slack + primal * self._slack_step
        return float(np.vdot(slack, self._room + dual * self._room_step))

    def advance(self, primal: float, dual: float) -> None:
        step = dual * self._room_step
        self._slack += primal * self._slack_step
        self._room += step
        self.dual = self.dual + step[0]

    def estimate(self, length: float) -> Array:
        return np.asarray((self.dual + length * self._room_step[0]).clip(*self._bounds))

    def settle(self, v: Array, share: float) -> Array:
        if self._softness is not None:
            return v
        before = self._v - self._centre
        vanishing = np.abs(before + self._change) <= share * np.abs(before)
        return np.where(vanishing & ~self._idle, self._centre, v)
