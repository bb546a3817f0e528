"""The inner loop of coordinate descent. Importing this loads Numba, which caches what it compiles.

A symmetric matrix H is known through a `state` that follows a vector v: `_push` changes one entry
of v, and `_pull` reads one entry of `H @ v`. The fields of `H` are those of `Columns`.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numba

from optframe import Array

if TYPE_CHECKING:
    from optframe_plugins.steps.proximal_newton.coordinates import Blocks, Columns

F = TypeVar("F", bound=Callable[..., Any])

# Reordering sums lets them be vectorised. Nothing here allocates, so references are not counted,
# which would cost more than a short column does.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract"}, "_nrt": False}


def _compiled(function: F) -> F:
    compiled = numba.njit(nogil=True, forceinline=True, error_model="numpy", **_OPTIONS)(function)
    with suppress(RuntimeError):  # with no folder to write to, each process compiles for itself
        compiled.enable_caching()
    return cast(F, compiled)


@_compiled
def _push(H: "Columns", j: int, change: float, state: Array) -> None:
    entries = H.entries[H.starts[j] : H.starts[j + 1]]
    if len(H.rows):
        rows = H.rows[H.starts[j] : H.starts[j + 1]]
        for k in range(len(entries)):
            state[rows[k]] += change * entries[k]
    else:
        for k in range(len(entries)):
            state[k] += change * entries[k]
    state[-2] += change * H.less[j]
    state[-1] += change * H.more[j]


@_compiled
def _pull(H: "Columns", j: int, state: Array) -> float:
    if H.is_whole:
        return float(state[j])
    entries, total = H.entries[H.starts[j] : H.starts[j + 1]], 0.0
    if len(H.rows):
        rows = H.rows[H.starts[j] : H.starts[j + 1]]
        for k in range(len(entries)):
            total += state[rows[k]] * entries[k]
    else:
        for k in range(len(entries)):
            total += state[k] * entries[k]
    return float(H.factor * total - H.less[j] * state[-2] + H.more[j] * state[-1])


@_compiled
def fill_bends(H: "Columns", blocks: "Blocks", state: Array) -> None:
    """Set the entries of H that join two members of a block. `state` must be zero."""
    for b in range(len(blocks.strengths)):
        first, size = blocks.starts[b], blocks.starts[b + 1] - blocks.starts[b]
        for a in range(1, size):
            _push(H, blocks.members[first + a], 1.0, state)
            for c in range(a):
                bend = _pull(H, blocks.members[first + c], state)
                blocks.bends[first + a, c] = blocks.bends[first + c, a] = bend
            _push(H, blocks.members[first + a], -1.0, state)
        for a in range(size):
            blocks.bends[first + a, a] = H.diagonal[blocks.members[first + a]]


@_compiled
def _minimize_block(bends: Array, pull: Array, strength: float, x: Array, size: int) -> None:
    """Lower `x' bends x / 2 - x' pull + strength |x|`. The result is exact if zero or scalar."""
    force = along = 0.0
    for a in range(size):
        force, along = force + pull[a] ** 2, along + x[a] * pull[a]
    squared = 0.0
    for a in range(size):
        squared += x[a] ** 2
    if size == 1 or along <= strength * math.sqrt(squared):
        for a in range(size):
            x[a] = pull[a]
    for turn in range(1 if size == 1 or force <= strength**2 else 2):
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


@_compiled
def sweep(
    H: "Columns", blocks: "Blocks", order: Array, start: Array, slope: Array, path: Array
) -> float:
    """Fill each later row of `path` by one sweep, and return the squared size of the last.

    A row holds x and then the state of `x - start`. `slope` is the gradient at `start`.
    """
    pull, new, moved = blocks.bends[-2], blocks.bends[-1], 0.0
    for row in range(1, len(path)):
        for k in range(path.shape[1]):
            path[row, k] = path[row - 1, k]
        x, state, moved = path[row, : len(start)], path[row, len(start) :], 0.0
        for b in order:
            first, size = blocks.starts[b], blocks.starts[b + 1] - blocks.starts[b]
            bends = blocks.bends[first : first + size]
            for a in range(size):
                new[a] = x[blocks.members[first + a]]
            for a in range(size):
                j = blocks.members[first + a]
                pull[a] = -slope[j] - _pull(H, j, state) - H.own[j] * (x[j] - start[j])
                for c in range(size):
                    pull[a] += bends[a, c] * new[c]
            _minimize_block(bends, pull, blocks.strengths[b], new, size)
            for a in range(size):
                j = blocks.members[first + a]
                change = new[a] - x[j]
                if change != 0:
                    _push(H, j, change, state)
                    x[j], moved = new[a], moved + bends[a, a] * change**2
    return moved
