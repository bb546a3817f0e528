"""Making a guess at the dual point feasible. Nothing here is trusted: the kernel checks it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from optframe.linalg import Design, LeastSquares
from optframe.numerics.algebra import Array, per_row, row_dot, row_norm
from optframe.numerics.curvature import Curvature
from optframe.numerics.rounding import ROUNDING
from optframe.proof import tuning
from optframe.proof.free import Freedom
from optframe.proof.kernel import DualPoint
from optframe.proof.row_dual import RowDual
from optframe.proof.subspace import Subspace


def repaired(guess: DualPoint, freedom: Freedom, free: Subspace) -> Iterator[DualPoint]:
    """Yield versions of a guess in which the rows balance along `free`, and the terms elsewhere."""
    for metric in metrics(guess.rows):
        dual, solve = guess, None
        for turn in range(tuning.REPAIR_ROUNDS):
            r = dual.residual()
            balanced = _is_balanced(dual.rows, free, r, turn)
            if balanced and (turn or not freedom.operators):
                break
            if not balanced:
                solve = solve or _solver(dual.rows, free, metric())
                dual = DualPoint(solve(dual.rows, free.coordinates(r)), dual.parts, dual.values)
                r = dual.residual()
            if freedom.operators:
                dual = replace(dual, values=freedom.absorbed_by_operators(dual.values, r))
                r = dual.residual()
        yield from absorbed(dual, r, freedom, free)
        if solve is None:
            return


def absorbed(dual: DualPoint, r: Array, freedom: Freedom, free: Subspace) -> Iterator[DualPoint]:
    """Yield the dual point with each term that has no operator, in turn, taking r first."""
    excess = r[: len(freedom.loose)]
    for first in range(len(freedom.cones)):
        yield DualPoint(dual.rows, dual.parts, freedom.absorbed(dual.values, excess, free, first))
    if not freedom.cones:
        yield dual


def _is_balanced(rows: RowDual, free: Subspace, r: Array, turn: int) -> bool:
    """Say whether r is down to its own rounding error along the free directions."""
    if rows.compensated:
        return turn > 1 and free.dual_norm(r) <= ROUNDING * rows.size  # cramped rows may need more
    left = row_norm(free.coordinates(r))
    return bool((left <= ROUNDING * rows.size * (free.design.scale if free.size else 1)).all())


def metrics(rows: RowDual) -> Iterator[Callable[[], Curvature]]:
    """Yield ways to spread a correction over the rows that tend to keep u in its domain."""
    u, problem = rows.u, rows.point.problem
    if problem.loss.smooth:
        yield partial(problem.curvature, rows.prediction, rows.some)
    if rows.tangent is not None or problem.loss.quadratic:  # whose conjugate is finite everywhere
        return
    yield lambda: Curvature(row_dot(u, u))
    if u.ndim > 1 or u.dtype.kind == "c":
        yield lambda: Curvature(np.zeros(len(u)), ((np.ones(len(u)), u),))
    if not problem.loss.smooth:
        yield partial(_on_kinks, rows)
    if rows.compensated:
        # The last resort, where some direction has only rows on the edge of a flat part.
        yield lambda: Curvature(np.ones(len(u)))


def _on_kinks(rows: RowDual) -> Curvature:
    """Return a curvature for the rows on a kink alone: the others' u has no room to move."""
    problem, p = rows.point.problem, rows.prediction
    width = tuning.PROBE_LENGTHS[0] * (rows.design.rms(p) or 1) / (rows.size or 1)
    return problem.replace(loss=problem.loss.envelope(width)).curvature(p + width * rows.u)


def _solver(
    rows: RowDual, free: Subspace, metric: Curvature
) -> Callable[[RowDual, Array], RowDual]:
    """Return the Newton correction of the rows that cancels a gradient's free coordinates."""
    loss = rows.point.problem.loss
    if not free.size and metric.isotropic:
        total = rows.design.mean(metric.diagonal) or np.inf  # the intercept's system is one number
        return lambda dual, left: dual.corrected(np.full_like(dual.u, left[0] / total), metric)
    design: Design = free.design if rows.some is None else free.design.rows(rows.some)
    system = LeastSquares(design, free.coordinates(free.like), metric)

    def correct(dual: RowDual, left: Array) -> RowDual:
        step = system.solve(left, tuning.REPAIR_TOLERANCE)
        if loss.ignores_shift:
            step -= step.mean(axis=1, keepdims=True)  # a shift adds nothing but rounding
        return dual.corrected(design.apply(step), metric)

    return correct


def translated(guess: DualPoint, freedom: Freedom) -> Iterator[DualPoint]:
    """Move the rows along one direction until every feature presses on its one-sided bound.

    This is dual translation. It takes two products where a balance would take a solve, and works
    if the direction presses on all of them, as it does when X has no negative entry.
    """
    rows, design = guess.rows, guess.rows.point.problem.design
    sides = per_row(1.0 * freedom.up - freedom.down, rows.image)
    if design.intercept or freedom.operators or (freedom.up & freedom.down).any():
        return
    metric = next(metrics(rows))()
    change = rows.design.apply(sides / per_row(design.scale, rows.image) + 0 * rows.image)
    pressure = sides * rows.design.weighted_adjoint(metric.apply(change)).real
    others = guess.residual() - sum(guess.values[j] for j, c in freedom.cones.items() if np.any(c))
    shortfall = -sides * others.real + ROUNDING * rows.size * per_row(design.scale, rows.image)
    short = sides * sides * shortfall > 0
    if (pressure[short] <= 0).any():
        return
    length = (shortfall[short] / pressure[short]).max(initial=0)
    dual = replace(guess, rows=rows.corrected(-length * change, metric))
    yield from absorbed(dual, dual.residual(), freedom, freedom.subspace(np.zeros(design.d, bool)))
