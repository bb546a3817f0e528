"""A quick test, on a few rows, of the two things about a loss that every proof takes on trust."""

import numpy as np

from optframe.model.point import Point
from optframe.numerics.algebra import Array, per_row, ratio, row_dot, row_norm, spread_rows, typical
from optframe.numerics.rounding import EPS, SUM_ROUNDING
from optframe.proof import thresholds, tuning
from optframe.proof.tolerance import Yardstick

# The probes' lengths, as shares of the distance in which a row's loss changes by its own size.
# Curvature and kinks fade from view under magnification, but a wrong slope does not.
_MAGNIFICATIONS = 1e-2, 1e-4, 1e-6
_ADVICE = "; optframe.testing.check_loss shows a small example"


def spot_check(point: Point) -> None:
    """Refuse a loss whose gradient is not its value's, or that couples rows without saying so."""
    loss = point.problem.loss
    if loss.tested:
        return
    rows = None if loss.couples_rows else spread_rows(point.problem.design.n, tuning.SPOT_ROWS)
    p = point.prediction if rows is None else point.prediction_of(rows)
    if rows is not None and len(rows) > 1:
        _check_rowwise(point, p, rows)
    _check_slopes(point, p, rows)


def _check_rowwise(point: Point, p: Array, rows: Array) -> None:
    problem, half = point.problem, slice(1, None, 2)
    for method, evaluate in (("value", problem.losses), ("gradient", problem.derivative)):
        together, alone = evaluate(p, rows), evaluate(p[half], rows[half])
        # A formula may pick a more careful branch from all its rows, which moves the last digits.
        if (np.abs(together[half] - alone) > np.sqrt(EPS) * np.abs(together).max()).any():
            raise ValueError(
                f"{problem.loss.label}.{method} gives a row another result among other rows. A loss"
                " sees samples and blocks of rows unless it declares `couples_rows = True`"
            )


def _check_slopes(point: Point, p: Array, rows: Array | None) -> None:
    """Require each secant to lie between the slopes at its two ends and its middle."""
    problem, rng = point.problem, np.random.default_rng(0)
    values, gradient = problem.losses(p, rows), problem.derivative(p, rows)
    direction = rng.normal(size=p.shape) + (
        1j * rng.normal(size=p.shape) if p.dtype.kind == "c" else 0
    )
    direction /= per_row(row_norm(direction), p)
    slopes = row_norm(gradient)
    if rows is None:
        direction += gradient / (slopes.max() or 1)  # random signs alone would cancel in the mean
    reach = typical(ratio(np.abs(values), slopes)) or typical(row_norm(p)) or 1.0
    # The formula may round as its largest terms do, which are unseen where they cancel.
    noise = SUM_ROUNDING * (np.abs(values) + slopes * row_norm(p) + Yardstick(point).blank_loss)

    def total(terms: Array) -> Array:
        return terms if rows is not None else np.array([problem.design.mean(terms)])

    wrong = np.ones(len(total(values)), bool)
    for share in _MAGNIFICATIONS:
        behind, ahead = p - share * reach * direction, p + share * reach * direction
        rise = total(problem.losses(ahead, rows) - problem.losses(behind, rows))
        ends = problem.derivative(behind, rows), gradient, problem.derivative(ahead, rows)
        rises = np.array([total(row_dot(end, ahead - behind)) for end in ends])
        allowed = thresholds.WRONG_SLOPE * (
            np.abs(rises).max(axis=0) + share * reach * typical(slopes)
        )
        miss = np.maximum(rises.min(axis=0) - rise, rise - rises.max(axis=0))
        wrong &= np.isfinite(miss) & (miss > allowed + total(noise))
        if not wrong.any():
            return
    label, i = problem.loss.label, int(wrong.argmax())
    place = "" if rows is None else f" at p = {p[i]}, y = {problem.y[rows[i]]}"
    found, claimed = (change[i] / (2 * share * reach) for change in (rise, rises[1]))
    raise ValueError(
        f"{label}.gradient is not the gradient of {label}.value:{place} the value's slope is"
        f" {found:.6g} in a direction in which the gradient's is {claimed:.6g}{_ADVICE}"
    )
