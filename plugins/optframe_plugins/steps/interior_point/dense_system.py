"""Newton systems for dense matrices."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

import optframe as of
from optframe import Array
from optframe_plugins.steps.interior_point import tuning
from optframe_plugins.steps.interior_point.blocks import FAINT, Axes, Block, Stiffness
from optframe_plugins.steps.interior_point.system import Step, System


class DenseSystem(System):
    """Normal equations, in a basis that makes the first of them about the identity.

    The basis leaves out the directions that no block can tell from rounding; `noise` is each
    column's. Wherever a Cholesky factor would lose the soft directions, QR takes its place.
    """

    def __init__(self, matrices: list[Array], outputs: int, noise: Array) -> None:
        self._matrices, self._outputs, self._noise = matrices, outputs, noise
        self._columns: list[Array] = []
        """Each block's matrix in the basis, transposed."""
        self._uneven = False

    def _times(self, x: Array, matrix: Array) -> Array:
        if self._outputs == 1:
            return np.dot(x, matrix)  # type: ignore[no-any-return]
        return (x.reshape(self._outputs, -1) @ matrix).ravel()

    def images(self, x: Array) -> list[Array]:
        return [self._times(x, matrix.T) for matrix in self._matrices]

    def _whiten(self, blocks: Sequence[Block]) -> None:
        levels = (block.level().reshape(self._outputs, -1).max(axis=0) for block in blocks)
        stack = np.hstack([M.T * np.sqrt(w) for M, w in zip(self._matrices, levels, strict=True)]).T
        basis = _cholesky_basis(stack)
        self._basis = self._orthogonal_basis(stack) if basis is None else basis
        self._columns = [self._basis @ matrix.T for matrix in self._matrices]

    def _orthogonal_basis(self, stack: Array) -> Array:
        triangle = np.linalg.qr(stack, "r")
        unit = of.ratio(1, np.linalg.norm(triangle, axis=0))
        _, sizes, axes = np.linalg.svd(triangle * unit, full_matrices=False)
        own = of.ROUNDING * len(stack) ** 0.5  # the factorisation's rounding errors
        if not (seen := sizes > own + np.linalg.norm(axes * self._noise, axis=1)).any():
            raise np.linalg.LinAlgError("no unknown has any effect")
        return np.asarray(axes[seen] * unit / sizes[seen, None])

    def factorise(self, blocks: Sequence[Block]) -> None:
        self._stiffness = [block.stiffness for block in blocks]
        if not self._columns:
            self._whiten(blocks)
        pairs = list(zip(self._columns, self._stiffness, strict=True))
        if not self._uneven:
            matrix = self._gram(*pairs[0])
            for pair in pairs[1:]:
                matrix += self._gram(*pair)
            upper = _cholesky(matrix)
            if (
                upper is not None
                and upper.diagonal().min() ** 2 > tuning.LEAST_PIVOT * matrix.max()
            ):
                self._factor = upper
                return
        self._uneven, rows = True, [self._root(*pair) for pair in pairs]
        stack = np.vstack([*rows, tuning.DAMPING**0.5 * np.eye(rows[0].shape[1])])
        # Householder's method keeps small rows' digits if the large rows come first.
        self._factor = np.linalg.qr(stack[np.argsort(-of.row_dot(stack, stack))], "r")

    def _gram(self, columns: Array, stiffness: Stiffness) -> Array:
        size, roots = len(columns), np.sqrt(stiffness.diagonal)
        if self._outputs == 1:
            gram: Array = (rooted := columns * roots) @ rooted.T
        else:
            gram = np.zeros((size * self._outputs,) * 2)
            for j, root in enumerate(roots.reshape(self._outputs, -1)):
                rooted, span = columns * root, slice(j * size, (j + 1) * size)
                gram[span, span] = rooted @ rooted.T
        for axes in stiffness.axes:
            lengths = self._lengths(columns, axes)
            gram += (lengths.T * axes.along) @ lengths
        return gram

    def _root(self, columns: Array, stiffness: Stiffness) -> Array:
        """Return rows whose Gram matrix is `_gram`."""
        root = np.sqrt(stiffness.diagonal + FAINT**3)
        rows: Array = np.kron(np.eye(self._outputs), columns.T) * root[:, None]
        inverses: list[Axes] = []
        for axes in stiffness.axes:
            w = axes.axis / root
            for inverse in inverses:
                w += inverse.apply(w)
            # The square root of `1 + along * w w^T` is `1 + part * w w^T`.
            stretch = np.sqrt((1 + axes.along * np.bincount(axes.groups, w * w)).clip(0))
            part = axes.along / (1 + stretch)
            rows += (part[axes.groups] * w)[:, None] * self._lengths(columns, axes)[axes.groups]
            inverses.append(Axes(-of.ratio(part, stretch), w, axes.groups))
        return rows

    def _lengths(self, columns: Array, axes: Axes) -> Array:
        """Return the matrix that takes a change in the basis to its length along each axis."""
        k, rows, count = self._outputs, columns.shape[1], len(axes.along)
        places = axes.groups.reshape(k, rows) * k + np.arange(k)[:, None]
        entries = axes.axis.reshape(k, rows).T.ravel(), places.T.ravel(), np.arange(rows + 1) * k
        sums = sparse.csc_array(entries, (count * k, rows))
        return np.asarray(sums @ columns.T).reshape(count, -1)

    def solve(self, aims: list[Array]) -> Step:
        step = self._balance(aims)
        if not self._uneven:
            return step
        # A stiff entry magnifies the rounding of its change, which a second solve takes out.
        rest = self._balance(step.duals)
        changes = [a + b for a, b in zip(step.changes, rest.changes, strict=True)]
        return Step(step.x + rest.x, changes, rest.duals)

    def _balance(self, aims: list[Array]) -> Step:
        imbalance = sum(self._times(aim, c.T) for aim, c in zip(aims, self._columns, strict=True))
        step = -lapack.dpotrs(self._factor, imbalance)[0]
        changes = [self._times(step, columns) for columns in self._columns]
        duals = [a + s.apply(c) for a, s, c in zip(aims, self._stiffness, changes, strict=True)]
        return Step(self._times(step, self._basis), changes, duals)


def _cholesky(matrix: Array) -> Array | None:
    """Return the upper factor of a positive definite matrix."""
    if len(matrix) <= tuning.UNTHREADED:
        upper, failed = lapack.dpotrf(matrix)
        return None if failed else upper
    try:
        return np.linalg.cholesky(matrix).T
    except np.linalg.LinAlgError:
        return None


def _cholesky_basis(stack: Array) -> Array | None:
    """Return rows that whiten the stack's columns, if those are far from collinear."""
    if (upper := _cholesky(gram := stack.T @ stack)) is None:
        return None
    basis = np.linalg.inv(upper).T
    return basis if (basis**2 @ gram.diagonal()).sum() < tuning.WELL_CONDITIONED else None
