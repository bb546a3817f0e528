"""`Problem(..., real=True)`: real coefficients for complex data."""

from dataclasses import replace

import numpy as np

from optframe.inputs.layout import Layout
from optframe.inputs.rows import Rows
from optframe.linalg import Matrix
from optframe.linalg.real_linear import on_reals
from optframe.parts.loss import Loss
from optframe.parts.penalty import Penalty, split


def with_real_coefficients(
    matrix: Matrix, rows: Rows, layout: Layout, loss: Loss
) -> tuple[Matrix, Rows, Layout]:
    """Return the data of a problem whose theta is real, and whose predictions stay as they are."""
    if layout.dtype.kind != "c" and not matrix.real_linear:
        return matrix, rows, layout
    if not loss.domain.complex:
        raise TypeError(f"{loss.label} is real only, but the predictions are complex")
    if loss.domain.target == "numbers":
        rows = replace(rows, y=rows.y.astype(complex, copy=False))
        rows.y.flags.writeable = False
    return on_reals(matrix), rows, replace(layout, dtype=np.empty(0, layout.dtype).real.dtype)


def refuse_real_linear(matrix: Matrix, penalty: Penalty | None, layout: Layout) -> None:
    """Without `real=True`, refuse operators that take only real coefficients."""
    terms = penalty.terms() if layout.dtype.kind == "c" and penalty is not None else ()
    named = [("X", matrix), *[("the penalty's operator", split(term).operator) for term in terms]]
    for name, operator in named:
        if operator is not None and operator.real_linear:
            raise ValueError(
                f"{name} is linear only over the reals, as a real FFT is: its rmatvec is the real"
                " part of the adjoint. Pass real=True to Problem for real coefficients"
            )
