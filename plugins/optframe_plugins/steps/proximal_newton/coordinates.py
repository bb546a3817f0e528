"""Block coordinate descent on a quadratic plus a sum of norms, with Anderson's extrapolation."""

from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

import optframe as of
from optframe import Array
from optframe.linalg import LeastSquares
from optframe_plugins.steps.proximal_newton import tuning

# Added to the diagonal of the extrapolation's system, relative to it, as the steps become parallel.
_DAMPING = 1e-12


class Columns(NamedTuple):
    """`H = factor Z' Z - less less' + more more' + diag(own)`, or `H = Z` if it `is_whole`.

    Z is held by columns as in SciPy's CSC format, with no `rows` if it is dense.
    """

    entries: Array
    rows: Array | None
    starts: Array
    is_whole: bool
    factor: float
    less: Array
    more: Array
    own: Array
    diagonal: Array


class Blocks(NamedTuple):
    """The rows of theta in the order of their blocks, each with its row of that block of H.

    `bends` has two more rows, as room to work in.
    """

    members: Array
    starts: Array
    strengths: Array
    bends: Array


class CoordinateDescent:
    """Sweeps over the blocks of one model."""

    def __init__(self, system: LeastSquares, term: of.Penalty) -> None:
        from optframe_plugins.steps.proximal_newton import sweeps

        self._sweep, self._term, self._system = sweeps.sweep, term, system
        self._H, self._height = _columns(system, system.by_matrix)
        self._blocks = _blocks(term, system.design)
        sweeps.fill_bends(self._H, self._blocks, np.zeros(self._height + 2))

    @staticmethod
    def suits(system: LeastSquares, term: of.Penalty, theta: Array) -> bool:
        """Say whether the model is of the kind that the compiled loop takes, and worth it."""
        return (
            theta.ndim == 1
            and theta.dtype.kind == "f"
            and len(theta) >= tuning.SWEEP_UNKNOWNS
            and system.design.matrix.cost >= tuning.SWEEP_COST
            and term.provides(of.Penalty.block_strengths)
            and system.has_columns
            and np.bincount(term.blocks(system.design.d)).max() <= tuning.WIDEST_BLOCK
        )

    def expect(self, sweeps: float) -> None:
        """Go over to the matrix itself, if so many sweeps would repay forming it."""
        system, design = self._system, self._system.design
        most = min(tuning.UNKNOWNS_PER_SWEEP * sweeps, tuning.UNKNOWNS_PER_ROW * design.n)
        if system.direct and not self._H.is_whole and design.size < most:
            self._H, self._height = _columns(system, whole=True)

    def descend(self, start: Array, slope: Array, count: int, enough: float) -> tuple[Array, bool]:
        """Make up to `count` sweeps, and say whether the last moved by no more than `enough`."""
        size, order = len(start), np.arange(len(self._blocks.strengths))
        path = np.zeros((tuning.SWEEPS_PER_EXTRAPOLATION + 1, size + self._height + 2))
        path[0, :size] = start
        shuffled = _permutation(len(order))
        for _ in range(count // tuning.SWEEPS_PER_EXTRAPOLATION):
            settled = self._sweep(self._H, self._blocks, order, start, slope, path) <= enough
            if settled:
                break
            ends = path[-1], _extrapolated(path, size)
            path[0] = min(ends, key=partial(self._value, start, slope))
            order = order[shuffled]  # in one order, sweeps crawl if all columns share a factor
        return path[-1, :size].copy(), settled

    def _value(self, start: Array, slope: Array, row: Array) -> float:
        H, x, state = self._H, row[: len(start)], row[len(start) : -2]
        step = x - start
        bend = state @ step if H.is_whole else H.factor * (state @ state) + H.own @ step**2
        bend += row[-1] ** 2 - row[-2] ** 2
        return float(slope @ step + bend / 2) + self._term.value(x[: self._system.design.d])


@lru_cache(maxsize=16)
def _permutation(size: int) -> Array:
    return np.random.default_rng(0).permutation(size)


def _extrapolated(path: Array, size: int) -> Array:
    """Return the mean of the iterates whose weights come nearest to cancelling their steps."""
    steps = path[1:, :size] - path[:-1, :size]
    products = steps @ steps.T
    products += np.diag(_DAMPING * products.diagonal() + (products.diagonal() == 0))
    weights = np.linalg.solve(products, np.ones(len(products)))
    return np.asarray(weights / weights.sum() @ path[1:])


def _columns(system: LeastSquares, whole: bool) -> tuple[Columns, int]:
    size = system.design.size
    Z: Any
    if whole:
        Z, factor = system.matrix.T, 1.0
        less, more, own = np.zeros((3, size))
    else:
        Z, factor, less, more, own = system.columns()
    if sparse.issparse(Z):
        entries, rows, starts = Z.data, Z.indices.astype(np.uint32), Z.indptr.astype(np.intp)
    else:
        entries, rows, starts = Z.ravel("F"), None, np.arange(Z.shape[1] + 1) * len(Z)
    # Numba compiles anew for each type of array, and counts one that is read-only as another.
    entries = entries.view()
    entries.flags.writeable = False
    starts = np.append(starts, starts[-1])  # the intercept's column is empty
    # Unsigned indices spare the compiled loop a test for negative ones.
    unsigned = starts.astype(np.uint64)
    H = Columns(entries, rows, unsigned, whole, factor, less, more, own, system.diagonal.copy())
    return H, Z.shape[0]


def _blocks(term: of.Penalty, design: of.linalg.Design) -> Blocks:
    blocks, strengths = term.blocks(design.d), np.asarray(term.block_strengths(design.d), float)
    # The compiled loop checks no index.
    if blocks.shape != (design.d,) or strengths.shape != (blocks.max() + 1,):
        raise ValueError(f"{term.label} needs one of `block_strengths` for each of its `blocks`")
    if design.intercept:
        blocks, strengths = np.append(blocks, len(strengths)), np.append(strengths, 0)
    sizes = np.bincount(blocks)
    starts = np.append(0, np.cumsum(sizes))
    return Blocks(
        np.argsort(blocks, kind="stable"),
        starts,
        strengths,
        np.zeros((design.size + 2, sizes.max())),
    )
