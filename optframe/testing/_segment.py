"""Segments to test a function along, and the search for its kinks."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st

from optframe.numerics.algebra import Array
from optframe.numerics.lazy import lazy
from optframe.numerics.rounding import TINY_STEP
from optframe.parts.loss import Loss
from optframe.testing import strategies
from optframe.testing._function import CoupledFunction, Function, LossFunction, along, norms
from optframe.testing._law import show
from optframe.testing._limits import AGREEMENT, ORDINARY, SATURATED
from optframe.testing._runs import Problems, loss_rows

# Uneven cells, so that no periodic function looks constant.
GRID = (np.arange(17) + 0.3 * np.sin(np.arange(17) ** 2) * (np.arange(17) < 16)) / 16
ZOOMS = 14
"""This many sixteenfold magnifications exhaust double precision."""

# Their square roots are exact, so that a point on a kink stays there in a `CoupledFunction`.
_WEIGHTS = [np.ones(1), np.full(4, 1 / 4), np.array([4, 1, 1, 4, 1, 4, 1]) / 16]
# Proximal steps from short to long, the plainest first.
_STEPS = [1.0, 0.3, 2.5, 0.01, 40.0]
# Points this close, relative to their size, are some hundred roundings apart.
_UNRESOLVED = 1e-13
# At a kink, the gradient's jump keeps this share of its size through two magnifications.
_LASTING = 0.8
# Where a point's rivals lie: as shares of the way to a proximal point, and along any direction.
_SHARES = np.array([1, 0.1, 0.01])
_DISTANCES = np.outer(3.0 ** -np.arange(-1, 10), [1, -1]).ravel()


@dataclass
class Segment:
    """Two points of a function, and a proximal step."""

    function: Function
    start: Array
    end: Array
    step: float
    seek_kink: bool

    @lazy
    def a(self) -> Array:
        """The point under test: `start`, or a kink near it."""
        f = self.function
        if self.seek_kink and f.provides("prox"):
            landed = np.asarray(f.at("prox", self.start, self.step), self.start.dtype)
            return landed if np.isfinite(landed).all() else self.start
        if self.seek_kink and f.provides("gradient") and (sides := self.kink()) is not None:
            return np.asarray(sides[0])
        return self._feasible(self.start)

    @lazy
    def b(self) -> Array:
        """The other end."""
        return self._feasible(self.end)

    def _feasible(self, x: Array) -> Array:
        f = self.function
        if f.provides("prox") and f.at("value", x) == np.inf:
            return np.asarray(f.at("prox", x, TINY_STEP), x.dtype)
        return x

    @property
    def row(self) -> LossFunction:
        """The function, for a law that applies only to a loss of independent rows."""
        assert isinstance(self.function, LossFunction)
        return self.function

    @property
    def size(self) -> float:
        """The largest entry involved."""
        return float(np.abs([self.start, self.end, self.function.centre]).max())

    @property
    def extreme(self) -> bool:
        """Whether a formula may overflow here without being wrong."""
        return self.size > ORDINARY

    def saturated(self) -> bool:
        """Say whether the values nearby are infinite, or large enough to have been capped."""
        return not np.abs(self.function.each("value", self.around(self.a))).max() < SATURATED

    def __str__(self) -> str:
        try:
            a, b = self.a, self.b
        except Exception:  # the part fails while they are sought, which is then the complaint
            a, b = self.start, self.end
        return f"{self.function.describe(a)}, towards {show(b)}, in {a.dtype}"

    def kink(self) -> Array | None:
        """Return two neighbouring points between which the gradient jumps, if there are any."""
        f, ends = self.function, np.array([self.start, self.end])
        jumps: list[float] = []
        while len(jumps) < ZOOMS and not self.unresolved(ends):
            points = along(ends[0], ends[1] - ends[0], GRID)
            gradients = f.each("gradient", points)
            changes = norms(np.diff(gradients, axis=0))
            cell = int(changes.argmax())
            if not AGREEMENT * (f.unit + norms(gradients)[cell]) < changes[cell] < np.inf:
                return None
            ends = points[cell : cell + 2]
            jumps.append(changes[cell])
        # A steep but continuous gradient changes less as the cell shrinks.
        return ends if len(jumps) > 3 and jumps[-1] > _LASTING * jumps[-3] else None

    def unresolved(self, ends: Array) -> bool:
        """Say whether two points are nearly as close as rounding allows."""
        return bool(np.abs(ends[1] - ends[0]).max() <= _UNRESOLVED * max(self.size, 1))

    def directions(self, x: Array) -> Iterator[Array]:
        """Yield the ways from x to the segment's ends, then some real and imaginary axes."""
        yield from (self.end - x, self.start - x)
        for axis in np.eye(min(x.size, 3), x.size):
            for phase in (1, 1j) if x.dtype.kind == "c" else (1,):
                yield (phase * axis).reshape(x.shape)

    def around(self, x: Array) -> Array:
        """Return points near to x and far from it, on both sides in several directions."""
        points = np.concatenate([along(x, way, _DISTANCES) for way in self.directions(x)])
        reach = np.inf if self.extreme else max(ORDINARY, np.abs(x).max() + 1)
        near: Array = points[~(np.abs(points).reshape(len(points), -1).max(axis=1) > reach)]
        return near

    def within_domain(self, x: Array) -> Array:
        """Return points on the way from x to several proximal points.

        On the edge of a thin constraint, such as a simplex, no point `around` x is inside it.
        """
        f, away = self.function, self.start - x
        probes = [x + share * way for way in (away, *self.directions(x)) for share in _SHARES[:2]]
        probes += [x - way for way in self.directions(x)]
        ends = f.each("prox", np.array(probes, x.dtype), self.step)
        return np.concatenate([along(x, end - x, _SHARES) for end in ends])


@st.composite
def segments(draw: st.DrawFn, function: Function, extreme: bool = True) -> Segment:
    """Draw a segment that may start at the function's centre, cross it, or start on a kink."""
    centre = function.centre
    offsets = strategies.arrays(centre.shape, centre.dtype, extreme=extreme)
    origin = centre if draw(st.booleans()) else 0
    out = draw(offsets)
    back = -0.75 * out if draw(st.integers(0, 4)) == 4 else draw(offsets)
    step = draw(st.sampled_from(_STEPS))
    seek_kink = draw(st.integers(0, 3)) == 3
    return Segment(function, np.asarray(origin + out), np.asarray(origin + back), step, seek_kink)


@st.composite
def loss_segments(
    draw: st.DrawFn,
    loss: Loss,
    problems: Problems | None,
    extreme: bool = True,
    scalar: bool = False,
) -> Segment:
    """Draw a target and a segment of one row's predictions, or of all if the loss couples rows."""
    weights = draw(st.sampled_from(_WEIGHTS)) if loss.couples_rows else _WEIGHTS[0]
    dtype, y, data = draw(loss_rows(loss, len(weights), (64,), problems, extreme))
    y = y[:, 0] if scalar and y.ndim > 1 else y
    if loss.couples_rows:
        centre = (y.T * np.sqrt(weights)).T.astype(dtype)
        return draw(
            segments(CoupledFunction(loss, y, centre, data | {"weights": weights}), extreme)
        )
    return draw(segments(LossFunction(loss, y[0, ...], y[0, ...].astype(dtype), data), extreme))
