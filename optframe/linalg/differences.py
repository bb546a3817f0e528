"""Forward differences on a grid: the operator of total variation."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import sparse

from optframe.numerics.algebra import Array
from optframe.storage.sparse import Sparse


class Differences(Sparse):
    """The forward differences of an array of shape `grid`, flattened in C order.

    There is one block of rows for each axis, with a row for each entry; it is zero at the far edge.
    Products take slices, which is several times faster than the sparse matrix that solvers factor.
    """

    def __init__(self, grid: tuple[int, ...]) -> None:
        super().__init__(sparse.vstack([_along(grid, axis) for axis in range(len(grid))], "csr"))
        self.grid = grid

    def _axes(self, width: int) -> Iterator[tuple[int, int]]:
        """Yield each axis's length, and the distance between neighbours along it in a flat W."""
        for axis, length in enumerate(self.grid):
            yield length, width * math.prod(self.grid[axis + 1 :])

    # Subtracting flat arrays is quickest. It wraps round at the edges, which are then put right.

    def apply(self, W: Array) -> Array:
        image = W.ravel()
        steps = np.empty((len(self.grid), W.size), np.result_type(W, float))
        for block, (length, stride) in zip(steps, self._axes(W.size // len(W)), strict=True):
            np.subtract(image[stride:], image[:-stride], out=block[:-stride])
            block.reshape(-1, length, stride)[:, -1] = 0
        return steps.reshape(-1, *W.shape[1:])

    def adjoint(self, U: Array) -> Array:
        steps, total = U.reshape(len(self.grid), -1), None
        for block, (length, stride) in zip(steps, self._axes(U.size // len(U)), strict=True):
            image = np.empty(len(block), np.result_type(U, float))
            np.subtract(block[:-stride], block[stride:], out=image[stride:])
            source, target = (each.reshape(-1, length, stride) for each in (block, image))
            target[:, 0] = -source[:, 0]
            target[:, -1] = source[:, -2] if length > 1 else 0
            total = image if total is None else np.add(total, image, out=total)
        return np.asarray(total).reshape(-1, *U.shape[1:])

    def solve_normal(self, rhs: Array) -> Array:
        """Return `pinv(D^H D) @ rhs`. The null space of D holds the constants.

        The cosine transform diagonalises this Laplacian (Strang, SIAM Review 41, 1999).
        """
        from scipy import fft

        axes = range(len(self.grid))
        modes = np.ix_(*(4 * np.sin(np.pi * np.arange(n) / (2 * n)) ** 2 for n in self.grid))
        eigenvalues = np.array(sum(modes))
        eigenvalues.flat[0] = np.inf
        spectrum = fft.dctn(rhs.reshape(*self.grid, -1), axes=axes) / eigenvalues[..., None]
        return np.asarray(fft.idctn(spectrum, axes=axes)).reshape(rhs.shape)


def _along(grid: tuple[int, ...], axis: int) -> sparse.csr_array:
    size, stride = math.prod(grid), math.prod(grid[axis + 1 :])
    inner = np.flatnonzero(np.arange(size) // stride % grid[axis] < grid[axis] - 1)
    places = np.tile(inner, 2), np.r_[inner, inner + stride]
    return sparse.csr_array((np.repeat([-1.0, 1.0], len(inner)), places), shape=(size, size))
