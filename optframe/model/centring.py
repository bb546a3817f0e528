"""From a matrix and its rows to the design that the solvers see: centred, and perhaps scaled."""

from dataclasses import replace

import numpy as np

from optframe.inputs.arrays import name_column
from optframe.inputs.layout import Layout
from optframe.inputs.rows import Rows
from optframe.linalg import Design, Matrix
from optframe.model.validation import non_finite_entry
from optframe.numerics.algebra import Array, is_constant, repeated
from optframe.numerics.rounding import HUGE
from optframe.parts.penalty import Penalty

# Between these sizes, a number's square is a normal one.
_SMALLEST, _LARGEST = np.sqrt([np.finfo(float).tiny, np.finfo(float).max])


@np.errstate(all="ignore")
def centred(
    matrix: Matrix,
    rows: Rows,
    layout: Layout,
    intercept: bool,
    penalty: Penalty | None = None,
    at_mean: bool = True,
) -> tuple[Design, Rows, Layout]:
    """Return the design, the rows with weights that sum to one, and the layout with any units.

    With `at_mean`, which suits least squares, every column is centred. Otherwise those whose mean
    a few huge entries own are not.
    """
    n, weights = len(rows), rows.weights
    if not (matrix.shape[1] or intercept):
        raise ValueError("X has no columns and there is no intercept, which leaves nothing to fit")
    # Equal weights take no memory.
    weights = repeated(1 / n, n) if is_constant(weights) else weights / weights.sum()
    try:
        design = Design.of(matrix, weights, intercept or layout.standardize)
    except FloatingPointError:
        raise non_finite_entry(matrix, layout.kept, layout.feature_names) from None
    units = _extreme_sizes(design)
    if units is not None:
        if penalty is not None and not layout.standardize:
            penalty.check((design.d, *rows.y.shape[1:]))
            units = _where_unpenalised(units, penalty, layout)
        design = Design.of(matrix.scaled(1 / units), weights, design.intercept)
    if layout.standardize:
        deviations = _deviations(design)
        units = deviations if units is None else units * deviations
        # Columns far from zero were shifted, which must come first to keep their digits.
        design = (
            _divided(design, deviations)
            if intercept
            else Design.of(matrix.scaled(1 / units), weights, False)
        )
    elif not at_mean:
        design = design.without_outlying_centres()
    if units is not layout.units:
        layout = replace(layout, units=units)
    return design, Rows(rows.y, weights, rows.offset, rows.labels, rows.data), layout


def _deviations(design: Design) -> Array:
    """Return each column's weighted standard deviation, and one if it is constant."""
    squares = design.matrix.measured_squares(design.weights, design.centre)
    deviations = design.exact_scale[: design.d] if squares is None else np.sqrt(squares)
    return np.where(deviations > 0, deviations, 1)


def _divided(design: Design, units: Array) -> Design:
    matrix = design.matrix.scaled(1 / units)
    return Design(matrix, design.weights, True, design.centre / units, design.shift / units)


def _extreme_sizes(design: Design) -> Array | None:
    """Return a power of two near the size of each vast or minute column, and one for the others.

    None means that there are no such columns.
    """
    scale = design.rough_scale[: design.d]
    doubtful = ~((scale > 1 / HUGE) & (scale < HUGE))
    if not doubtful.any():
        return None
    # A product with random numbers tells such a column from a zero one, and squares nothing.
    probe = np.sqrt(design.weights) * np.random.default_rng(0).standard_normal(design.n)
    sizes = np.abs(design.matrix.adjoint(probe))
    extreme = doubtful & (sizes >= _SMALLEST**2) & ((sizes < 1 / HUGE) | (sizes > HUGE))
    if not extreme.any():
        return None
    return np.where(extreme, np.exp2(np.floor(np.log2(sizes.clip(max=_LARGEST**2 / 2)))), 1)


def _where_unpenalised(units: Array, penalty: Penalty, layout: Layout) -> Array:
    """Keep the units of the columns that the penalty ignores, and refuse what cannot be fitted."""
    sides = np.array([term.recession(len(units)) for term in penalty.terms()], bool)
    falls, rises = np.logical_and.reduce(sides.reshape(-1, 2, len(units)))
    # A penalty that ignores every column has no strength yet, but a path will give it one.
    free = falls & rises & ~(falls & rises).all()
    # A minute column counts as zero where the penalty keeps its coefficient from being vast.
    hopeless = ~free & ((units > _LARGEST) | ((units < _SMALLEST) & (falls | rises)))
    if hopeless.any():
        j = int(hopeless.argmax())
        raise ValueError(
            f"column {name_column(j, layout.feature_names)} of X has entries of about"
            f" {units[j]:.0e}, too large or small to square; rescale it, or use standardize"
        )
    return np.where(free, units, 1)
