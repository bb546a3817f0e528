"""The exact minimiser of a quadratic plus an elastic net within bounds.

This is the primal active-set method (Nocedal and Wright, Numerical Optimization, 16.5), as Osborne,
Presnell and Turlach (2000) apply it to the lasso. An active entry lies between two of the penalty's
kinks, where the objective is quadratic. Newton's step on those entries either reaches that face's
minimum, and then entries that want to leave their kinks join, or it is cut short where one meets a
kink and leaves. The objective falls each time, so no face recurs, whatever the conditioning.
"""

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins.steps.active_set import cholesky
from optframe_plugins.steps.compiled import callee, compiled

# Rounds that only refine a face's minimum. More would be chasing rounding errors.
_REFINEMENTS = 3
# Rounds for each entry, as a guard against cycles that rounding errors might cause.
_ROUNDS_EACH = 10


# The rows of a table with a column for each entry. One array is cheaper than many, whose references
# Numba would count in each call. The penalty is `strength * (NORM |w| + RIDGE w^2)` within bounds.
# SIDE is zero if the entry is not active, else its sign, or one if it has no kink at zero. The last
# four are scratch.
_ROWS = NORM, RIDGE, LOWER, UPPER, W, SLOPE, SIDE, START, PULL, STEP, URGE = range(11)


class EntrySolver:
    """Minimises models with one Hessian, carrying its factor from each to the next.

    The face is the first `size` entries of `active`, and `factor` is of their Hessian.
    """

    def __init__(self, hessian: Array, penalty: of.Separable) -> None:
        k, self._hessian, self._ridged = len(hessian), hessian, penalty.ridged
        self._table = table = np.zeros((len(_ROWS), k))
        table[NORM], table[RIDGE] = penalty.norms, penalty.ridge
        table[LOWER] = -np.inf if penalty.lower is None else penalty.lower
        table[UPPER] = np.inf if penalty.upper is None else penalty.upper
        self._active, self._factor, self._size = np.empty(k, np.uintp), np.empty((k, k)), 0
        self._strength = np.nan

    def minimize(self, strengths: Array, w: Array, slope: Array, slack: float) -> Array:
        """Return the minimiser at each strength. `w` and the gradient there move to the last.

        A gradient may exceed its kink by the share `slack`.
        """
        fits = np.empty((len(strengths), *w.shape))
        size = 0 if self._ridged and strengths[0] != self._strength else self._size
        self._strength, model = strengths[-1], (self._hessian, self._table, self._active)
        self._size = _follow(
            *model, self._factor, size, w, slope, strengths, self._ridged, slack, fits
        )
        return fits


@compiled
def _follow(
    H: Array,
    T: Array,
    active: Array,
    L: Array,
    m: int,
    w: Array,
    slope: Array,
    strengths: Array,
    ridged: bool,
    slack: float,
    fits: Array,
) -> int:
    """Solve at each strength in turn, and return the size of the last face."""
    k = len(H)
    for j in range(k):
        T[W, j], T[SLOPE, j] = w[0, j], slope[0, j]
    for b in range(len(strengths)):
        m = _match(H, T, active, L, 0 if ridged and b else m, strengths[b])
        wanted, idle = 1, 0
        for _ in range(_ROUNDS_EACH * k):
            before, m = m, _descend(H, T, active, L, m, strengths[b])
            # Entries join in growing numbers for as long as few of them have to leave again.
            wanted = 2 * wanted if 4 * (before - m) < wanted else (wanted + 1) // 2
            settled, keen = _price(T, strengths[b], slack)
            before = m
            if keen:
                m = _admit(H, T, active, L, m, strengths[b], min(wanted, keen))
            wanted = max(m - before, 1)
            idle += m == before
            if m == before and (settled or idle > _REFINEMENTS):
                break
        for j in range(k):
            fits[b, 0, j] = T[W, j]
    for j in range(k):
        w[0, j], slope[0, j] = T[W, j], T[SLOPE, j]
    return m


@callee
def _load(H: Array, active: Array, L: Array, i: int, ridge: float) -> None:
    """Put the Hessian's row for the active entry at place i where its factor will be."""
    for a in range(i + 1):
        L[i, a] = H[active[i], active[a]]
    L[i, i] += 2 * ridge


@callee
def _remove(T: Array, active: Array, L: Array, m: int, i: int) -> int:
    cholesky.delete(L, m, i)
    T[SIDE, active[i]] = 0
    for a in range(i, m - 1):
        active[a] = active[a + 1]
    return m - 1


@callee
def _match(H: Array, T: Array, active: Array, L: Array, m: int, strength: float) -> int:
    """Make the face that of w, which is the entries that are on no kink, and return its size."""
    for j in range(len(H)):
        w = T[W, j]
        inside = (T[LOWER, j] < w) & (w < T[UPPER, j]) & (H[j, j] + T[RIDGE, j] > 0)
        T[SIDE, j] = T[URGE, j] = inside * (np.sign(w) if T[NORM, j] else 1.0)
    for i in range(m - 1, -1, -1):
        T[URGE, active[i]] = 0
        if not T[SIDE, active[i]]:
            m = _remove(T, active, L, m, i)
    first = m
    for j in range(len(H)):
        if T[URGE, j]:
            active[m] = j
            _load(H, active, L, m, strength * T[RIDGE, j])
            m += 1
    if first < m:
        cholesky.extend(L, first, m)
    return m


@callee
def _descend(H: Array, T: Array, active: Array, L: Array, m: int, strength: float) -> int:
    """Move to the minimum of the face, or of the smaller one that is left by kinks on the way."""
    for j in range(len(H)):
        w = T[START, j] = T[W, j]
        T[PULL, j] = -T[SLOPE, j] - strength * (T[NORM, j] * T[SIDE, j] + 2 * T[RIDGE, j] * w)
    step, before = T[STEP], -1
    while m != before:
        for i in range(m):
            step[i] = T[PULL, active[i]]
        cholesky.solve(L, m, step)
        length, before = 1.0, m
        for i in range(m):
            j = active[i]
            kink = _kink(T[NORM, j] * T[SIDE, j], T[LOWER, j], T[UPPER, j], step[i])
            if step[i]:
                length = min(length, (kink - T[W, j]) / step[i])
        for i in range(before - 1, -1, -1):
            j = active[i]
            kink = _kink(T[NORM, j] * T[SIDE, j], T[LOWER, j], T[UPPER, j], step[i])
            T[PULL, j] *= 1 - length
            if step[i] and (kink - T[W, j]) / step[i] <= length:
                T[W, j], m = kink, _remove(T, active, L, m, i)
            else:
                T[W, j] += length * step[i]
    for j in range(len(H)):
        change = T[W, j] - T[START, j]
        if change:
            for a in range(len(H)):
                T[SLOPE, a] += change * H[j, a]
    return m


@callee
def _kink(slope: float, lower: float, upper: float, direction: float) -> float:
    """Return the first kink that an active entry meets in a direction, given its norm's slope."""
    if slope and (slope < 0) == (direction > 0):
        return 0.0
    return upper if direction > 0 else lower


@callee
def _price(T: Array, strength: float, slack: float) -> tuple[bool, int]:
    """Set the slope at which each entry would leave its kink.

    Return whether the active entries are at rest, and how many others would leave.
    """
    restless = keen = 0
    for j in range(T.shape[1]):
        w, side, kink = T[W, j], T[SIDE, j], strength * T[NORM, j]
        smooth = T[SLOPE, j] + 2 * strength * T[RIDGE, j] * w
        allowed = slack * (kink + abs(smooth))
        up, down = -smooth - (kink if w >= 0 else -kink), smooth - (kink if w <= 0 else -kink)
        rises = (side == 0) & (up > allowed) & (w < T[UPPER, j])
        falls = (side == 0) & (down > allowed) & (w > T[LOWER, j])
        T[URGE, j] = up if rises else -down if falls else 0.0
        restless += (side != 0) & (kink != 0) & (not abs(smooth + side * kink) <= allowed)
        keen += rises | falls
    return not restless, keen


@callee
def _admit(
    H: Array, T: Array, active: Array, L: Array, m: int, strength: float, wanted: int
) -> int:
    """Make the keenest entries active. Only the first may depend on the others, to replace one."""
    for turn in range(wanted):
        keenest, j = 0.0, -1
        for a in range(len(H)):
            if T[URGE, a]:
                bend = H[a, a] + 2 * strength * T[RIDGE, a]
                if bend > 0 and T[URGE, a] ** 2 > keenest * bend:
                    keenest, j = T[URGE, a] ** 2 / bend, a
        if j < 0:
            break
        active[m] = j
        _load(H, active, L, m, strength * T[RIDGE, j])
        independent = cholesky.append(L, 0, m)
        if independent or not turn:
            T[SIDE, j] = np.sign(T[W, j] or T[URGE, j]) if T[NORM, j] else 1.0
            m += 1
        if not independent and not turn:
            break
        T[URGE, j] = 0
    return m
