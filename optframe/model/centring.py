"""From a matrix and its rows to the design that the solvers see: centred, and perhaps scaled."""

from dataclasses import replace

import numpy as np

from optframe.inputs.layout import Layout
from optframe.inputs.rows import Rows
from optframe.linalg import Design, Matrix
from optframe.model.validation import non_finite_entry
from optframe.numerics.algebra import is_constant


@np.errstate(all="ignore")
def centred(
    matrix: Matrix, rows: Rows, layout: Layout, intercept: bool
) -> tuple[Design, Rows, Layout]:
    """Return the design, the rows with weights that sum to one, and the layout with any units."""
    n, weights = len(rows), rows.weights
    # Equal weights take no memory.
    weights = np.broadcast_to(1 / n, n) if is_constant(weights) else weights / weights.sum()
    try:
        design = Design.of(matrix, weights, intercept or layout.standardize)
    except FloatingPointError:
        raise non_finite_entry(matrix, layout.kept, layout.feature_names) from None
    if layout.standardize:
        deviations = design.exact_scale[:-1]
        units = np.where(deviations > 0, deviations, 1)
        design = Design.of(matrix.scaled(1 / units), weights, intercept)
        layout = replace(layout, units=units)
    return design, Rows(rows.y, weights, rows.offset, rows.labels, rows.data), layout
