"""The minimiser of a quadratic plus a sum of groups' norms.

Each iteration is a sweep of block coordinate descent, which finds the groups that are zero, then a
Newton step on the others, and then Anderson's extrapolation. The Newton system is factorised only
once the sweeps have cost as much as that would, and it then serves later models as it is. So easy
problems never pay for it, and ill-conditioned ones do not crawl.

Coefficients are shaped (outputs, coordinates), and one Hessian acts on every output. A `state` is
the coefficients above the quadratic's gradient, so that a combination of states is a state.
"""

import math
from typing import NamedTuple

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins.steps.active_set import cholesky, tuning
from optframe_plugins.steps.compiled import callee, compiled

# Added to the diagonals of Newton's system, relative to them, so that twin groups do not break it.
_DAMPING = 1e-11
# Halvings of a line search's bracket, and the longest step that it tries.
_HALVINGS, _LONGEST = 12, 2.0
# A line search ends once it knows its length to this share.
_BRACKET = 1 / 8
# Iterates that the extrapolation combines.
_MEMORY = 6


class Groups(NamedTuple):
    """Runs of coordinates, each with `strength * (norm |w| + ridge |w|^2)`."""

    starts: Array
    norms: Array
    ridge: Array
    bends: Array
    """At least the largest eigenvalue of each group's block of the Hessian."""


class Newton(NamedTuple):
    """The Hessian on some coordinates, to which each norm adds `a I - axis axis'`.

    With one output, `factor` is the Cholesky factor of all that. With several, it leaves out the
    axes so that the outputs can share it, and Woodbury's formula puts them back.
    """

    coordinates: Array
    factor: Array
    places: Array
    """Each coordinate's group, as a row of `capacitance`."""
    axes: Array
    capacitance: Array
    """The Cholesky factor of Woodbury's small matrix. It is empty for one output."""


class GroupSolver:
    """Minimises models with one Hessian."""

    def __init__(self, hessian: Array, penalty: of.Separable) -> None:
        assert penalty.groups is not None
        self._hessian, self._member = hessian, penalty.groups
        starts = np.append(0, np.bincount(penalty.groups).cumsum())
        self._groups = Groups(starts, penalty.norms, penalty.ridge, _bends(hessian, starts))
        nothing = np.zeros(0, np.intp)
        self._newton = Newton(
            nothing, np.zeros((0, 0)), nothing, np.zeros((0, 0)), np.zeros((0, 0))
        )
        self._waste = 0

    def minimize(self, strengths: Array, w: Array, slope: Array, slack: float) -> Array:
        """Return the minimiser at each strength. `w` and the gradient there move to the last.

        A gradient may miss its norm's by the share `slack`.
        """
        states = np.empty((len(strengths), 2, *w.shape))
        states[0] = w, slope
        for b, strength in enumerate(strengths):
            if b:
                last = states[b - 1, 0]
                if b > 1 and (span := strengths[b - 1] - strengths[b - 2]):
                    last = last + (strength - strengths[b - 1]) / span * (last - states[b - 2, 0])
                # Extrapolating the gradient as well would let its rounding errors grow.
                states[b] = last, slope + (last - w) @ self._hessian
            self._solve(states[b], strength, slack)
        w[:], slope[:] = states[-1]
        return states[:, 0]

    def _solve(self, state: Array, strength: float, slack: float) -> None:
        used = np.count_nonzero(state[0, 0])
        price = tuning.SWEEPS_PER_FACTOR + int(tuning.SWEEPS_PER_COORDINATE * used)
        for _ in range(tuning.MOST_FACTORS):
            allowed = tuning.USUAL_SWEEPS + max(price - self._waste, 0)
            model = self._hessian, tuple(self._groups), tuple(self._newton)
            taken = _iterate(*model, state, strength, slack, allowed)
            self._waste += max(taken - tuning.USUAL_SWEEPS, 0)
            if taken <= allowed:
                return
            self._newton, self._waste = self._factorised(state[0], strength), price // 2

    def _factorised(self, w: Array, strength: float) -> Newton:
        groups, member = self._groups, self._member
        sizes = np.sqrt(np.add.reduceat((w * w).sum(axis=0), groups.starts[:-1]))
        active = (sizes > 0) & (groups.bends > 0)
        coordinates = np.flatnonzero(active[member])
        owner, places = member[coordinates], (active.cumsum() - 1)[member[coordinates]]
        across = strength * groups.norms[active] / sizes[active]
        axes = np.ascontiguousarray(w[:, coordinates] / sizes[owner] * np.sqrt(across[places]))
        diagonal = across[places] + 2 * strength * groups.ridge[owner]
        matrix, capacitance = np.empty((len(owner), len(owner))), np.zeros((0, 0))
        _face_hessian(self._hessian, coordinates, places, diagonal, axes[0] * (len(w) == 1), matrix)
        if len(w) > 1:
            overlap = np.linalg.inv(np.tril(matrix) + np.tril(matrix, -1).T) * (axes.T @ axes)
            if len(across) < len(owner):
                firsts = np.searchsorted(places, np.arange(len(across)))
                overlap = np.add.reduceat(np.add.reduceat(overlap, firsts), firsts, 1)
            capacitance = (1 + _DAMPING) * np.eye(len(across)) - overlap
        for square in (matrix, capacitance):
            cholesky.extend(square, 0, len(square))
        return Newton(coordinates, matrix, places, axes, capacitance)


@compiled
def _face_hessian(
    H: Array, coordinates: Array, places: Array, diagonal: Array, axis: Array, matrix: Array
) -> None:
    """Set the lower triangle to H's block plus the diagonal, less each group's `axis axis'`."""
    for i in range(len(coordinates)):
        for j in range(i + 1):
            matrix[i, j] = H[coordinates[i], coordinates[j]]
            if places[i] == places[j]:
                matrix[i, j] -= axis[i] * axis[j]
        whole = H[coordinates[i], coordinates[i]] + diagonal[i]
        matrix[i, i] += diagonal[i] + _DAMPING * whole if whole > 0 else 1.0


@compiled
def _bends(H: Array, starts: Array) -> Array:
    """Bound each diagonal block's eigenvalues by Gershgorin's discs or by its trace."""
    bends = np.zeros(len(starts) - 1)
    for g in range(len(bends)):
        trace = 0.0
        for i in range(starts[g], starts[g + 1]):
            disc, trace = 0.0, trace + H[i, i]
            for j in range(starts[g], starts[g + 1]):
                disc += abs(H[i, j])
            bends[g] = max(bends[g], disc)
        bends[g] = min(bends[g], trace)
    return bends


@callee
def _push(H: Array, state: Array, output: int, j: int, change: float) -> None:
    """Change one coefficient, and the gradient with it."""
    state[0, output, j] += change
    for a in range(len(H)):
        state[1, output, a] += change * H[j, a]


@callee
def _sweep(
    H: Array, groups: Groups, state: Array, strength: float, slack: float, room: Array
) -> None:
    """Take a proximal gradient step in each group in turn."""
    for g in range(len(groups.norms)):
        bend, size = groups.bends[g], 0.0
        for c in range(state.shape[1]):
            for j in range(groups.starts[g], groups.starts[g + 1]):
                room[c, j] = bend * state[0, c, j] - state[1, c, j]
                size += room[c, j] ** 2
        size, bend = math.sqrt(size), bend + 2 * strength * groups.ridge[g]
        kept = size - strength * groups.norms[g]
        factor = kept / (size * bend) if kept > slack * size / 2 and bend > 0 else 0.0
        for j in range(groups.starts[g], groups.starts[g + 1]):
            for c in range(state.shape[1]):
                change = factor * room[c, j] - state[0, c, j]
                if change:
                    _push(H, state, c, j, change)


@callee
def _residual(groups: Groups, state: Array, strength: float, slack: float, rest: Array) -> bool:
    """Set `rest` to the objective's gradient off the kinks. Say if the state is near enough."""
    settled = True
    for g in range(len(groups.norms)):
        first, last, kink = groups.starts[g], groups.starts[g + 1], strength * groups.norms[g]
        size = miss = pull = 0.0
        for c in range(state.shape[1]):
            for j in range(first, last):
                size, pull = size + state[0, c, j] ** 2, pull + state[1, c, j] ** 2
        size, pull = math.sqrt(size), math.sqrt(pull)
        bend = kink / size + 2 * strength * groups.ridge[g] if size else 0.0
        for c in range(state.shape[1]):
            for j in range(first, last):
                rest[c, j] = state[1, c, j] + bend * state[0, c, j] if size else 0.0
                miss += rest[c, j] ** 2
        # A group with no kink is judged by how far it would move.
        allowed = slack * (pull if kink else groups.bends[g] * size)
        settled &= (math.sqrt(miss) if size else pull - kink) <= allowed
    return settled


@callee
def _newton_step(H: Array, newton: Newton, rest: Array, move: Array) -> None:
    """Set `move` to Newton's step for the gradient `rest`, and leave zero groups where they are."""
    outputs, m, count = len(rest), len(newton.coordinates), len(newton.capacitance)
    step, along = np.zeros((outputs + 1, m)), np.zeros(count)
    for c in range(outputs):
        for i in range(m):
            step[c, i] = -rest[c, newton.coordinates[i]]
        cholesky.solve(newton.factor, m, step[c])
        for i in range(m if count else 0):
            along[newton.places[i]] += newton.axes[c, i] * step[c, i]
    cholesky.solve(newton.capacitance, count, along)
    for c in range(outputs if count else 0):
        for i in range(m):
            step[outputs, i] = newton.axes[c, i] * along[newton.places[i]]
        cholesky.solve(newton.factor, m, step[outputs])
        for i in range(m):
            step[c, i] += step[outputs, i]
    move.fill(0)
    for i in range(m):
        for c in range(outputs):
            if rest[c, newton.coordinates[i]]:
                _push(H, move, c, newton.coordinates[i], step[c, i])


@callee
def _search(groups: Groups, state: Array, move: Array, strength: float) -> None:
    """Move the state to about the lowest point along a line, by bisection on the slope."""
    products, slope, bend = np.zeros((len(groups.norms), 3)), 0.0, 0.0
    for g in range(len(groups.norms)):
        ww = wd = dd = 0.0
        for c in range(state.shape[1]):
            for j in range(groups.starts[g], groups.starts[g + 1]):
                w, d = state[0, c, j], move[0, c, j]
                ww, wd, dd = ww + w * w, wd + w * d, dd + d * d
                slope, bend = slope + d * state[1, c, j], bend + d * move[1, c, j]
        products[g, 0], products[g, 1], products[g, 2] = ww, wd, dd
        ridge = 2 * strength * groups.ridge[g]
        slope, bend = slope + ridge * wd, bend + ridge * dd
    low, high = 0.0, _LONGEST
    for _ in range(_HALVINGS):
        t = (low + high) / 2
        kinks = 0.0
        for g in range(len(groups.norms)):
            ww, wd, dd = products[g, 0], products[g, 1], products[g, 2]
            size = ww + t * (2 * wd + t * dd)
            kinks += groups.norms[g] * (wd + t * dd) / math.sqrt(size) if size > 0 else 0.0
        low, high = (t, high) if slope + t * bend + strength * kinks < 0 else (low, t)
        if high - low <= _BRACKET * low:
            break
    flat, change = state.reshape(-1), move.reshape(-1)
    for a in range(len(flat)):
        flat[a] += low * change[a]


@callee
def _extrapolate(ends: Array, steps: Array, count: int, state: Array, move: Array) -> None:
    """Set `move` towards the mean of `ends` whose weights best cancel their `steps`."""
    factor, weights = np.zeros((count, count)), np.zeros(count)
    for i in range(count):
        for j in range(i + 1):
            product = 0.0
            for a in range(steps.shape[1]):
                product += steps[i, a] * steps[j, a]
            factor[i, j] = product
        factor[i, i], weights[i] = factor[i, i] * (1 + _DAMPING), 1
        cholesky.append(factor, 0, i)
    cholesky.solve(factor, count, weights)
    total = 0.0
    for i in range(count):
        total += weights[i]
    move.fill(0)
    for i in range(count if 0 < total < np.inf else 0):
        for a in range(len(move)):
            move[a] += weights[i] / total * (ends[i, a] - state[a])


@compiled
def _iterate(
    H: Array,
    penalty: tuple[Array, ...],
    system: tuple[Array, ...],
    state: Array,
    strength: float,
    slack: float,
    allowed: int,
) -> int:
    """Return how many iterations solved the model, or one more than is `allowed`."""
    groups, newton = Groups(*penalty), Newton(*system)
    rest, move, flat = np.zeros(state.shape[1:]), np.zeros(state.shape), state.reshape(-1)
    ends, steps = np.zeros((_MEMORY, state.size)), np.zeros((_MEMORY, rest.size))
    for taken in range(allowed + 1):
        slot = taken % _MEMORY
        for a in range(rest.size):
            steps[slot, a] = flat[a]
        _sweep(H, groups, state, strength, slack, rest)
        if _residual(groups, state, strength, slack, rest):
            return taken
        if taken == allowed:
            break
        if len(newton.coordinates):
            _newton_step(H, newton, rest, move)
            _search(groups, state, move, strength)
        for c in range(len(rest)):
            for j in range(len(H)):
                a = c * len(H) + j
                steps[slot, a] = (flat[a] - steps[slot, a]) * math.sqrt(H[j, j])
        for a in range(len(flat)):
            ends[slot, a] = flat[a]
        if taken:
            _extrapolate(ends, steps, min(taken + 1, _MEMORY), flat, move.reshape(-1))
            _search(groups, state, move, strength)
    return allowed + 1
