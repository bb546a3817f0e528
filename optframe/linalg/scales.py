"""The sizes of a design's columns, which are the units of its parameters."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from optframe.linalg import precision, tuning
from optframe.linalg.gram import GramKernels
from optframe.numerics.algebra import Array, spread_rows

if TYPE_CHECKING:
    from optframe.linalg.design import Design


class Scales(NamedTuple):
    """About the weighted root mean square of each column of A."""

    rough: Array
    """It is zero only for a column that is."""
    unit: Array
    """The same, with a typical value for zero columns."""
    exact: bool
    """Whether `rough` is no estimate."""

    @classmethod
    def of(cls, rough: Array, exact: bool) -> "Scales":
        """Return the scales of columns with these sizes."""
        if (alive := rough > 0).all():
            return cls(rough, rough, exact)
        typical = np.median(rough[alive]) if alive.any() else 1
        return cls(rough, np.where(alive, rough, typical), exact)


def measured(design: "Design") -> Scales:
    """Return a design's scales: from a sample of its rows, unless some column is rare there."""
    matrix = design.matrix
    if design.n > tuning.SCALED_BY_SAMPLE and matrix.has_entries and not matrix.is_sparse:
        rows = spread_rows(design.n, tuning.SCALE_ROWS)
        weights = design.weights[rows] / design.weights[rows].sum()
        kernel = GramKernels(design.centre, design.intercept).spread
        squares, varied = matrix.reduce(kernel, weights, rows=rows)
        varied = np.minimum(varied, len(rows) - varied) if design.intercept else varied
        if (varied[: design.d] >= tuning.VARIED_ROWS).all():
            return Scales.of(np.sqrt(squares), exact=False)
    return Scales.of(np.sqrt(design.squares(design.weights)), exact=True)


def outlying_means(design: "Design") -> Array | None:
    """Mark the columns whose mean dwarfs many of their nonzero entries; None if there are none."""
    matrix, small = design.matrix, np.abs(design.centre) / precision.OUTLYING_MEAN
    readable = matrix.in_memory and (design.affords_gram or not matrix.is_sparse)
    if not (design.intercept and readable):
        return None
    # A few rows settle it for nearly every column, even a sorted one.
    stride = (design.n - 1) // tuning.GLANCE or 1
    if not (np.abs(matrix.block(slice(None, None, stride))) < small).any():
        return None
    sizes = np.abs(matrix.block(spread_rows(design.n, tuning.SCALE_ROWS)))
    dwarfed = ((sizes > 0) & (sizes < small)).sum(axis=0)
    outlying: Array = dwarfed > precision.DWARFED * (sizes >= small).sum(axis=0)
    for j in np.flatnonzero(outlying):
        # The small entries of a Gaussian bump have no common size, and no digits worth keeping.
        entries = sizes[sizes[:, j] > 0, j]
        quartile, median, top_decile = np.quantile(entries, [0.25, 0.5, 0.9], method="lower")
        outlying[j] = median < precision.COMMON_SIZE * quartile or top_decile < small[j]
    return outlying if outlying.any() else None
