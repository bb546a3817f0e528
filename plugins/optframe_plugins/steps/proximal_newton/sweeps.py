"""The inner loop of coordinate descent. Importing this loads Numba, which caches what it compiles.

A symmetric matrix H is known through a `state` that follows a vector v: `Z @ v`, then `less @ v`
and `more @ v`, with the fields of `Columns`. Unsigned indices spare the test for negative ones, and
a test for None is decided when compiling.
"""

import math
from typing import TYPE_CHECKING

from numpy import uintp

from optframe import Array
from optframe_plugins.steps.compiled import callee, compiled

if TYPE_CHECKING:
    from optframe_plugins.steps.proximal_newton.coordinates import Blocks, Columns


@callee
def _push(
    entries: Array, rows: Array | None, first: int, last: int, change: float, state: Array
) -> None:
    """Add a multiple of one column to the state."""
    if rows is not None:
        for k in range(uintp(first), uintp(last)):
            state[uintp(rows[k])] += change * entries[k]
    else:
        for k in range(uintp(last - first)):
            state[k] += change * entries[uintp(first) + k]


@callee
def _pull(entries: Array, rows: Array | None, first: int, last: int, state: Array) -> float:
    """Return the product of one column with the state."""
    total = 0.0
    if rows is not None:
        for k in range(uintp(first), uintp(last)):
            total += state[uintp(rows[k])] * entries[k]
    else:
        for k in range(uintp(last - first)):
            total += state[k] * entries[uintp(first) + k]
    return total


@compiled
def fill_bends(H: "Columns", blocks: "Blocks", state: Array) -> None:
    """Set the entries of H that join two members of a block. `state` must be zero."""
    entries, rows, starts = H.entries, H.rows, H.starts
    for b in range(len(blocks.strengths)):
        first, size = blocks.starts[b], blocks.starts[b + 1] - blocks.starts[b]
        for a in range(1, size):
            j = blocks.members[first + a]
            _push(entries, rows, starts[j], starts[j + 1], 1.0, state)
            for c in range(a):
                i = blocks.members[first + c]
                bend = (
                    state[i]
                    if H.is_whole
                    else _pull(entries, rows, starts[i], starts[i + 1], state)
                )
                bend = H.factor * bend - H.less[i] * H.less[j] + H.more[i] * H.more[j]
                blocks.bends[first + a, c] = blocks.bends[first + c, a] = bend
            _push(entries, rows, starts[j], starts[j + 1], -1.0, state)
        for a in range(size):
            blocks.bends[first + a, a] = H.diagonal[blocks.members[first + a]]


@callee
def _minimize_block(bends: Array, pull: Array, strength: float, x: Array, size: int) -> None:
    """Lower `x' bends x / 2 - x' pull + strength |x|`. The result is exact if it is zero."""
    force = along = 0.0
    for a in range(size):
        force, along = force + pull[a] ** 2, along + x[a] * pull[a]
    squared = 0.0
    for a in range(size):
        squared += x[a] ** 2
    if along <= strength * math.sqrt(squared):
        for a in range(size):
            x[a] = pull[a]
    for turn in range(1 if force <= strength**2 else 2):
        # Each turn bounds the norm by a quadratic for one sweep, and then finds the best length.
        for a in range(size if turn else 0):
            rest = pull[a] + bends[a, a] * x[a]
            for c in range(size):
                rest -= bends[a, c] * x[c]
            x[a] = rest / (bends[a, a] + strength / math.sqrt(squared))
        squared = along = bend = 0.0
        for a in range(size):
            squared, along = squared + x[a] ** 2, along + x[a] * pull[a]
            for c in range(size):
                bend += x[a] * bends[a, c] * x[c]
        gain = along - strength * math.sqrt(squared)
        length = gain / bend if gain > 0 and bend > 0 else 0.0
        for a in range(size):
            x[a] *= length
        squared *= length**2
        if squared == 0:
            break


@compiled
def sweep(
    H: "Columns", blocks: "Blocks", order: Array, start: Array, slope: Array, path: Array
) -> float:
    """Fill each later row of `path` by one sweep, and return the squared size of the last.

    A row holds x and then the state of `x - start`. `slope` is the gradient at `start`.
    """
    entries, rows, starts, is_whole, factor, less, more, own, _ = H
    members, edges, strengths, bends = blocks
    pull, new, moved = bends[-2], bends[-1], 0.0
    for row in range(1, len(path)):
        for k in range(path.shape[1]):
            path[row, k] = path[row - 1, k]
        x, state, moved = path[row, : len(start)], path[row, len(start) :], 0.0
        for b in order:
            first, size = edges[b], edges[b + 1] - edges[b]
            for a in range(size):
                new[a] = x[members[first + a]]
            for a in range(size):
                j = members[first + a]
                bend = (
                    state[j] if is_whole else _pull(entries, rows, starts[j], starts[j + 1], state)
                )
                bend = factor * bend - less[j] * state[-2] + more[j] * state[-1]
                pull[a] = -slope[j] - bend - own[j] * (x[j] - start[j])
                for c in range(size):
                    pull[a] += bends[first + a, c] * new[c]
            if size > 1:
                _minimize_block(bends[first : first + size], pull, strengths[b], new, size)
            else:
                gain = abs(pull[0]) - strengths[b]
                moves = gain > 0 and bends[first, 0] > 0
                new[0] = math.copysign(gain, pull[0]) / bends[first, 0] if moves else 0.0
            for a in range(size):
                j = members[first + a]
                change = new[a] - x[j]
                if change != 0:
                    _push(entries, rows, starts[j], starts[j + 1], change, state)
                    state[-2] += change * less[j]
                    state[-1] += change * more[j]
                    x[j], moved = new[a], moved + bends[first + a, a] * change**2
    return moved
