"""The exact minimiser of a quadratic plus an elastic net within bounds.

This is the primal active-set method (Nocedal and Wright, Numerical Optimization, 16.5), as Osborne,
Presnell and Turlach (2000) apply it to the lasso. An active entry lies between two of the penalty's
kinks, where the objective is quadratic. Newton's step on those entries either reaches that face's
minimum, and then entries that want to leave their kinks join, or it is cut short where one meets a
kink and leaves. The objective falls each time, so no face recurs, whatever the conditioning.
"""

from typing import NamedTuple

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins.steps.active_set import cholesky
from optframe_plugins.steps.compiled import callee, compiled

# Rounds that only refine a face's minimum. More would be chasing rounding errors.
_REFINEMENTS = 3
# Rounds for each entry, as a guard against cycles that rounding errors might cause.
_ROUNDS_EACH = 10


class Face(NamedTuple):
    """The first `size[0]` of `active`, with the factor of their block of the Hessian."""

    active: Array
    sides: Array
    """For each entry: zero if it is not active, else its sign, or one if it has no kink at zero."""
    factor: Array
    size: Array


class Net(NamedTuple):
    """For each entry, `strength * (norm |w| + ridge w^2)` within bounds."""

    norms: Array
    ridge: Array
    lower: Array
    upper: Array


class EntrySolver:
    """Minimises models with one Hessian, carrying its factor from each to the next."""

    def __init__(self, hessian: Array, penalty: of.Separable) -> None:
        k, self._hessian, self._ridged = len(hessian), hessian, penalty.ridged
        lower, upper = penalty.lower, penalty.upper
        if lower is None or upper is None:
            lower, upper = np.full(k, -np.inf), np.full(k, np.inf)
        self._net = Net(penalty.norms, penalty.ridge, lower, upper)
        self._face = Face(np.zeros(k, np.intp), np.zeros(k), np.empty((k, k)), np.zeros(1, np.intp))
        self._strength = np.nan

    def minimize(self, strengths: Array, w: Array, slope: Array, slack: float) -> Array:
        """Return the minimiser at each strength. `w` and the gradient there move to the last.

        A gradient may exceed its kink by the share `slack`.
        """
        fits = np.empty((len(strengths), *w.shape))
        if self._ridged and strengths[0] != self._strength:
            self._face.size[0] = 0
        self._strength = strengths[-1]
        # Numba tells the types of plain tuples much sooner than those of named ones.
        model = self._hessian, tuple(self._net), tuple(self._face), w[0], slope[0]
        _follow(*model, strengths, self._ridged, slack, fits.reshape(len(fits), -1))
        return fits


@compiled
def _follow(
    H: Array,
    penalty: tuple[Array, ...],
    arrays: tuple[Array, ...],
    w: Array,
    slope: Array,
    strengths: Array,
    ridged: bool,
    slack: float,
    fits: Array,
) -> None:
    net, face, room = Net(*penalty), Face(*arrays), np.empty((5, len(w)))
    for b in range(len(strengths)):
        if ridged and b:
            face.size[0] = 0
        _match(H, net, face, w, strengths[b], room)
        wanted, idle = 1, 0
        for _ in range(_ROUNDS_EACH * len(w)):
            before = face.size[0]
            _descend(H, net, face, w, slope, strengths[b], room)
            # Entries join in growing numbers for as long as few of them have to leave again.
            wanted = 2 * wanted if 4 * (before - face.size[0]) < wanted else (wanted + 1) // 2
            before = face.size[0]
            settled = _price(net, face, w, slope, strengths[b], slack, room[0])
            _admit(H, net, face, w, strengths[b], room[0], wanted)
            wanted = max(face.size[0] - before, 1)
            idle += face.size[0] == before
            if face.size[0] == before and (settled or idle > _REFINEMENTS):
                break
        for j in range(len(w)):
            fits[b, j] = w[j]


@callee
def _load(H: Array, net: Net, face: Face, strength: float, i: int) -> None:
    """Put the Hessian's row for the active entry at place i where its factor will be."""
    j = face.active[i]
    for a in range(i + 1):
        face.factor[i, a] = H[j, face.active[a]]
    face.factor[i, i] += 2 * strength * net.ridge[j]


@callee
def _remove(face: Face, i: int, room: Array) -> None:
    m = face.size[0]
    cholesky.delete(face.factor, m, i, room[3], room[4])
    face.sides[face.active[i]] = 0
    for a in range(i, m - 1):
        face.active[a] = face.active[a + 1]
    face.size[0] = m - 1


@callee
def _match(H: Array, net: Net, face: Face, w: Array, strength: float, room: Array) -> None:
    """Make the face that of w: the entries that are on no kink."""
    sides, listed = face.sides, room[0]
    for j in range(len(w)):
        inside = net.lower[j] < w[j] < net.upper[j] and H[j, j] + net.ridge[j] > 0
        sides[j], listed[j] = inside * (np.sign(w[j]) if net.norms[j] else 1.0), 0
    for i in range(face.size[0] - 1, -1, -1):
        listed[face.active[i]] = 1
        if not sides[face.active[i]]:
            _remove(face, i, room)
    first = m = face.size[0]
    for j in range(len(w)):
        if sides[j] and not listed[j]:
            face.active[m] = j
            _load(H, net, face, strength, m)
            m += 1
    cholesky.extend(face.factor, first, m)
    face.size[0] = m


@callee
def _descend(
    H: Array, net: Net, face: Face, w: Array, slope: Array, strength: float, room: Array
) -> None:
    """Move to the minimum of the face, or of the smaller one that is left by kinks on the way."""
    active, sides = face.active, face.sides
    start, pull, step = room[0], room[1], room[2]
    for j in range(len(w)):
        start[j] = w[j]
        pull[j] = -slope[j] - strength * (net.norms[j] * sides[j] + 2 * net.ridge[j] * w[j])
    blocked = True
    while blocked:
        m = face.size[0]
        for i in range(m):
            step[i] = pull[active[i]]
        cholesky.solve(face.factor, m, step)
        length = 1.0
        for i in range(m):
            if step[i]:
                length = min(
                    length, (_kink(net, sides, active[i], step[i]) - w[active[i]]) / step[i]
                )
        blocked = False
        for i in range(m - 1, -1, -1):
            j, kink = active[i], _kink(net, sides, active[i], step[i])
            pull[j] *= 1 - length
            if step[i] and (kink - w[j]) / step[i] <= length:
                w[j], blocked = kink, True
                _remove(face, i, room)
            else:
                w[j] += length * step[i]
    for j in range(len(w)):
        change = w[j] - start[j]
        if change:
            for a in range(len(w)):
                slope[a] += change * H[j, a]


@callee
def _kink(net: Net, sides: Array, j: int, direction: float) -> float:
    """Return the first kink that an active entry meets in a direction."""
    if net.norms[j] and sides[j] * direction < 0:
        return 0.0
    return float(net.upper[j] if direction > 0 else net.lower[j])


@callee
def _price(
    net: Net, face: Face, w: Array, slope: Array, strength: float, slack: float, urges: Array
) -> bool:
    """Set the slope at which each entry would leave its kink. Say if the others are at rest."""
    settled = True
    for j in range(len(w)):
        smooth, kink = slope[j] + 2 * strength * net.ridge[j] * w[j], strength * net.norms[j]
        allowed, urges[j] = slack * (kink + abs(smooth)), 0
        up, down = -smooth - (kink if w[j] >= 0 else -kink), smooth - (kink if w[j] <= 0 else -kink)
        if face.sides[j]:
            settled &= not kink or abs(smooth + face.sides[j] * kink) <= allowed
        elif up > allowed and w[j] < net.upper[j]:
            urges[j] = up
        elif down > allowed and w[j] > net.lower[j]:
            urges[j] = -down
    return settled


@callee
def _admit(
    H: Array, net: Net, face: Face, w: Array, strength: float, urges: Array, wanted: int
) -> None:
    """Make the keenest entries active. Only the first may depend on the others, to replace one."""
    for turn in range(wanted):
        keenest, j = 0.0, -1
        for a in range(len(w)):
            bend = H[a, a] + 2 * strength * net.ridge[a]
            if bend > 0 and urges[a] ** 2 > keenest * bend:
                keenest, j = urges[a] ** 2 / bend, a
        if j < 0:
            return
        m = face.size[0]
        face.active[m] = j
        _load(H, net, face, strength, m)
        independent = cholesky.append(face.factor, 0, m)
        if independent or not turn:
            face.sides[j] = np.sign(w[j] or urges[j]) if net.norms[j] else 1.0
            face.size[0] = m + 1
        if not independent and not turn:
            return
        urges[j] = 0
