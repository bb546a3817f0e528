"""Norms as second-order cones, under the scaling of Nesterov and Todd (1997).

The algebra is that of Vandenberghe, "The CVXOPT linear and quadratic cone program solvers" (2010).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from optframe import Array
from optframe_plugins.steps.interior_point import tuning
from optframe_plugins.steps.interior_point.blocks import FAINT, Axes, Block, Stiffness


@dataclass(frozen=True, eq=False)
class _Vector:
    """A vector for each cone: one `head`, and the entries of `tail` in that group."""

    head: Array
    tail: Array
    groups: Array

    def tail_dot(self, other: Array) -> Array:
        return np.bincount(self.groups, self.tail * other, len(self.head))

    def size(self) -> Array:
        """Return `sqrt(head^2 - |tail|^2)`."""
        length = np.sqrt(self.tail_dot(self.tail))
        return np.asarray(np.sqrt((self.head - length) * (self.head + length)))

    def times(self, factors: Array) -> "_Vector":
        return _Vector(self.head * factors, self.tail * factors[self.groups], self.groups)

    def plus(self, other: "_Vector", length: float = 1.0) -> "_Vector":
        return _Vector(
            self.head + length * other.head, self.tail + length * other.tail, self.groups
        )

    def mirrored(self) -> "_Vector":
        return _Vector(self.head, -self.tail, self.groups)

    def rotate(self, x: "_Vector") -> "_Vector":
        """Apply the hyperbolic rotation that takes (1, 0) to this vector, whose size is one."""
        head = self.head * x.head + self.tail_dot(x.tail)
        turn = (head + x.head) / (1 + self.head)
        return _Vector(head, x.tail + turn[self.groups] * self.tail, self.groups)


class _SecondOrderCones(Block):
    """The slack `(height, v - centre - softness u)` and the dual `(z, -u)` each lie in a cone.

    Subclasses say what the height is, and what it costs.
    """

    _slack: _Vector
    _dual: _Vector

    def __init__(self, centre: Array, groups: Array, softness: Array, shares: Any) -> None:
        self._centre, self._groups, self._softness = centre, groups, softness
        self.degree, self._shares, self.linear = len(softness), shares, not softness.any()
        self.dual = np.zeros_like(centre)

    def _norms(self, a: Array) -> Array:
        return np.sqrt(np.bincount(self._groups, a * a, len(self._softness)))

    def _scale(self, v: Array, give: Array | float) -> None:
        """Find the scaling, and the stiffness if each height yields `give` per unit of its z."""
        s, z, groups = self._slack, self._dual, self._groups
        self._v, self._residual = v, v - self._centre - self._softness[groups] * self.dual
        s_size, z_size = s.size(), z.size()
        unit_s, unit_z = s.times(1 / s_size), z.times(1 / z_size)
        twice = np.sqrt(2 + 2 * (unit_s.head * unit_z.head + unit_s.tail_dot(unit_z.tail)))
        self._scaling = w = unit_s.plus(unit_z.mirrored()).times(1 / twice)
        squared = s_size / z_size
        self._stretch, self._size = np.sqrt(squared), np.sqrt(s_size * z_size)
        self._scaled = w.rotate(unit_z)
        length = self._norms(w.tail)
        tilt = 1 + 2 * length**2
        self._pivot = give + squared * tilt
        self._coupling = w.times(2 * squared * w.head / self._pivot).tail
        self._across = self._softness + squared
        self._along = self._softness + squared * ((give * tilt + squared) / self._pivot)
        self._axis = w.tail / (length + (length == 0))[groups]
        self.stiffness = self._radial(1 / self._across, 1 / self._along)

    def _radial(self, across: Array, along: Array) -> Stiffness:
        return Stiffness(across[self._groups], (Axes(along - across, self._axis, self._groups),))

    def _wanted(self, mu: float | None, trust: float) -> _Vector:
        """Return where the slack should end if the dual does not move."""
        if mu is None:
            return self._slack.times(np.zeros(len(self._size)))
        a, b, scaled, groups = self._scaled_slack, self._scaled_dual, self._scaled, self._groups
        head = mu * self._shares - trust * (a.head * b.head + a.tail_dot(b.tail))
        tail = -trust * (a.head[groups] * b.tail + b.head[groups] * a.tail)
        head = scaled.head * head - scaled.tail_dot(tail)
        tail = (tail - head[groups] * scaled.tail) / scaled.head[groups]
        return self._scaling.rotate(_Vector(head, tail, groups)).times(self._stretch / self._size)

    def _force(self, wanted: _Vector, height: Array) -> Array:
        """Return the change in u if v stays put and the cones have this height."""
        self._end, self._excess = wanted, wanted.head - height
        return self._radial(1 / self._across, 1 / self._along).apply(
            self._residual - wanted.tail + self._coupling * self._excess[self._groups]
        )

    def _lift(self, step: Array) -> Array:
        """Return the change in z that goes with this change in u."""
        coupled = np.bincount(self._groups, self._coupling * step, len(self._pivot))
        return np.asarray(self._excess / self._pivot + coupled)

    def _rise(self, change: Array, step: Array, lift: Array) -> Array:
        """Return the change in the heights, from the scaling's smallest eigenvalue."""
        w, axis = self._scaling, _Vector(lift, self._axis, self._groups)
        least = (self._stretch / (w.head + self._norms(w.tail))) ** 2
        beyond = self._residual + change - self._softness[self._groups] * step - self._end.tail
        height = self._end.head + axis.tail_dot(beyond) - least * (lift + axis.tail_dot(step))
        return np.asarray(height - self._slack.head)

    def _follow(self, change: Array, step: Array, rise: Array, lift: Array) -> tuple[float, float]:
        """Complete a step in which v, u, the heights and z change by these amounts."""
        groups, back = self._groups, self._scaled.mirrored()
        tail = self._residual + change - self._softness[groups] * step - self._slack.tail
        self._change, self._slack_step = change, _Vector(rise, tail, groups)
        self._dual_step = _Vector(lift, -step, groups)
        self._scaled_slack = (
            self._scaling.mirrored().rotate(self._slack_step).times(1 / self._stretch)
        )
        self._scaled_dual = self._scaling.rotate(self._dual_step).times(self._stretch)
        primal, dual = (
            float(((self._norms(x.tail) - x.head) / self._size).max())
            for x in map(back.rotate, (self._scaled_slack, self._scaled_dual))
        )
        return primal, dual

    def gap(self, primal: float = 0.0, dual: float = 0.0) -> float:
        s, z = self._slack, self._dual
        if primal or dual:
            s, z = s.plus(self._slack_step, primal), z.plus(self._dual_step, dual)
        return float(s.head @ z.head + s.tail @ z.tail)

    def advance(self, primal: float, dual: float) -> None:
        self._slack = self._slack.plus(self._slack_step, primal)
        self._dual = self._dual.plus(self._dual_step, dual)
        self.dual = -self._dual.tail

    def estimate(self, length: float) -> Array:
        return np.asarray(self.dual - length * self._dual_step.tail)


class Cones(_SecondOrderCones):
    """The sum over groups of `slope * t`, where t is not negative and the height is `radius + t`.

    `room` is `slope - z`, the multiplier of t. `natural` is a plausible dual for a constraint.
    """

    def __init__(
        self,
        centre: Array,
        groups: Array,
        slope: Array,
        radius: Array,
        softness: Array,
        natural: Array | None,
        shares: Any,
    ) -> None:
        super().__init__(centre, groups, softness, shares)
        self.degree *= 2
        self._radius, self._idle, self._open = radius, slope == 0, np.isinf(slope)
        self._pointed = (radius == 0) & (softness == 0) & ~self._idle
        slope = slope + FAINT
        z = slope / 2
        if natural is not None:
            reach = natural * np.where(radius > 0, tuning.REACH, tuning.EQUALITY_REACH)
            slope = np.where(self._open, reach, slope)
            z = np.where(self._open & (radius > 0), natural, slope / 2)
        self._dual, self._room = _Vector(z, self.dual, groups), slope - z

    def start(self, v: Array, mu: float) -> None:
        tail = (v - self._centre) * ~self._open[self._groups]
        self._t = mu * self._shares / self._room + np.maximum(self._norms(tail) - self._radius, 0)
        self._slack = _Vector(self._radius + self._t, tail, self._groups)

    def linearise(self, v: Array) -> None:
        self._give = self._t / self._room
        self._scale(v, self._give)

    def level(self) -> Array:
        return np.asarray(super().level() * ~self._idle[self._groups])

    def compliance(self) -> Stiffness:
        return self._radial(self._across, self._along)

    def kinks(self, v: Array) -> Array:
        return np.where((self._pointed | ~self._open)[self._groups], self._centre, v)

    def aim(self, mu: float | None, trust: float = 1.0) -> Array:
        self._base = -self._t
        if mu is not None:
            product = mu * self._shares + trust * self._t_step * self._dual_step.head
            self._base += product / self._room
        height = self._radius + (self._t + self._base)
        return np.asarray(self.dual + self._force(self._wanted(mu, trust), height))

    def follow(self, change: Array, dual: Array) -> tuple[float, float]:
        step = dual - self.dual
        lift = self._lift(step)
        # Where t yields easily, its own equation would magnify the rounding of the lift.
        stiff = self._give <= self._stretch**2
        self._t_step = np.where(
            stiff, self._base + self._give * lift, self._rise(change, step, lift)
        )
        primal_limit, dual_limit = self._follow(change, step, self._t_step, lift)
        primal_limit = max(primal_limit, -(self._t_step / self._t).min())
        dual_limit = max(dual_limit, (lift / self._room).max())
        return primal_limit, dual_limit

    def gap(self, primal: float = 0.0, dual: float = 0.0) -> float:
        t, room = self._t, self._room
        if primal or dual:
            t, room = t + primal * self._t_step, room - dual * self._dual_step.head
        return super().gap(primal, dual) + float(t @ room)

    def advance(self, primal: float, dual: float) -> None:
        super().advance(primal, dual)
        self._t = self._t + primal * self._t_step
        self._room = self._room - dual * self._dual_step.head

    def estimate(self, length: float) -> Array:
        return np.asarray(super().estimate(length) * ~self._idle[self._groups])

    def settle(self, v: Array, share: float) -> Array:
        before = self._v - self._centre
        vanishing = self._norms(before + self._change) <= share * self._norms(before)
        return np.where((vanishing & self._pointed)[self._groups], self._centre, v)


class SharedCones(_SecondOrderCones):
    """The least t for which each group's height is `t / slope`. The `z / slope` sum to one."""

    def __init__(self, centre: Array, groups: Array, slope: Array) -> None:
        super().__init__(centre, groups, np.zeros(len(slope)), 1.0)
        self._heights = 1 / slope
        self._dual = _Vector(slope / len(slope), self.dual, groups)

    def start(self, v: Array, mu: float) -> None:
        tail = v - self._centre
        t = (self._norms(tail) / self._heights).max() + mu * self.degree
        self._slack = _Vector(t * self._heights, tail, self._groups)

    def linearise(self, v: Array) -> None:
        self._scale(v, 0.0)
        # Eliminating t takes one axis, through all the groups, from the stiffness.
        coupling = self._coupling * self._heights[self._groups]
        self._border = self.stiffness.apply(coupling)
        self._corner = self._heights**2 @ (1 / self._pivot) + coupling @ self._border
        shared = Axes(np.array([-1 / self._corner]), self._border, np.zeros_like(self._groups))
        self.stiffness = Stiffness(self.stiffness.diagonal, (*self.stiffness.axes, shared))

    def kinks(self, v: Array) -> Array:
        return self._centre

    def aim(self, mu: float | None, trust: float = 1.0) -> Array:
        force = self._force(self._wanted(mu, trust), self._slack.head)
        self._surplus = self._heights @ (self._dual.head + self._lift(force)) - 1
        return np.asarray(self.dual + force - self._border * (self._surplus / self._corner))

    def follow(self, change: Array, dual: Array) -> tuple[float, float]:
        rise = self._heights * ((self._surplus + self._border @ change) / self._corner)
        step = dual - self.dual
        return self._follow(change, step, rise, self._lift(step) - rise / self._pivot)
