"""Restarts, the balance between primal and dual steps, and the points that are proposed.

Each restart sets the balance by how far each side has moved (Applegate and others, "Practical
large-scale linear programming using primal-dual hybrid gradient", 2021). That favours the
objective, and leaves a dual point too far from feasible to prove it. So now and then the balance is
swept towards long primal steps, which removes that error within a few hundred iterations.
"""

import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins.steps.primal_dual import tuning
from optframe_plugins.steps.primal_dual.denoising import Accelerated, parabolas
from optframe_plugins.steps.primal_dual.iteration import Epoch, Iterate, Splitting


@dataclass(frozen=True, eq=False)
class _Outcome:
    """An iterate, with the two parts of its gap as shares of the objective."""

    iterate: Iterate
    point: of.Point
    primal_error: float
    """How far the blocks lie above the linear bounds that their duals define."""
    dual_error: float
    """What the imbalance of the subgradients can cost."""


def primal_dual(problem: of.Problem, start: of.Point) -> Iterator[of.Point]:
    """Yield feasible points of a convex problem, each with its dual estimates."""
    splitting = Splitting(start.on(problem))
    iterate, stiffness = _first_iterate(splitting, start), _first_stiffness(splitting, start)
    if (loss := parabolas(splitting)) is not None:
        iterate = yield from _denoised(splitting, Accelerated(splitting, loss, iterate))
    goals = _polishing_goals(splitting)
    polish_at, total = next(goals), 0
    while True:
        epoch = Epoch(splitting, iterate, stiffness)
        outcome = yield from _run(splitting, epoch, tuning.RESTART_SHARE * total)
        iterate = outcome.iterate
        total += epoch.count
        primal, duals = epoch.travelled()
        lost = of.EPS * splitting.size(iterate.theta)
        if not (primal > lost or (duals > lost * stiffness).any()):
            return
        wanted = _balanced(stiffness, primal, duals)
        stiffness = wanted if total <= tuning.EARLY else np.sqrt(stiffness * wanted)
        if outcome.primal_error < min(polish_at, outcome.dual_error):
            iterate = yield from _polished(splitting, outcome, stiffness, total)
            polish_at = next(goals)


def _denoised(splitting: Splitting, run: Accelerated) -> Generator[of.Point, None, Iterate]:
    """Keep to the accelerated schedule while it is quick, as it is unless flat regions are wide."""
    while True:
        early = run.count < tuning.DENOISING_EARLY
        for _ in range(tuning.DENOISING_STRIDE * (2 if early else 1)):
            run.advance()
        outcome = yield from _concluded(splitting, run)
        if not of.EPS < outcome.primal_error <= tuning.DENOISING_PACE / run.count**3:
            return outcome.iterate


def _polishing_goals(splitting: Splitting) -> Iterator[float]:
    """Yield the primal errors at which to polish. A smooth block's dual needs none."""
    if all(block.smooth for block in splitting.blocks):
        yield 0.0
    yield from tuning.POLISH_GOALS
    for turn in count(1):
        yield tuning.POLISH_GOALS[-1] * tuning.POLISH_SPACING**turn


def _run(splitting: Splitting, epoch: Epoch, longest: float) -> Generator[of.Point, None, _Outcome]:
    """Iterate until a restart is due."""
    epoch.advance()
    enough = tuning.RESTART_GAIN * epoch.residual()
    while True:
        epoch.advance()
        if epoch.count % tuning.CHECK_EVERY:
            continue
        if epoch.count >= longest or not epoch.residual() > enough:
            return (yield from _concluded(splitting, epoch))
        if epoch.count % tuning.PROPOSE_EVERY == 0:
            point = _outcome(splitting, epoch).point
            # Meeting a constraint on an operator is dear, and waits for the end of the epoch.
            if point.objective < math.inf:
                yield point


def _concluded(
    splitting: Splitting, epoch: Epoch | Accelerated
) -> Generator[of.Point, None, _Outcome]:
    outcome = _outcome(splitting, epoch)
    point = outcome.point
    if point.objective == math.inf:
        point = splitting.problem.feasible(point)
    yield point.with_estimates(outcome.point.dual, outcome.point.multipliers, outcome.point.promise)
    return outcome


def _polished(
    splitting: Splitting, outcome: _Outcome, stiffness: Array, total: int
) -> Generator[of.Point, None, Iterate]:
    """Lengthen the primal steps until the dual point is as good as the primal one."""
    bearable = tuning.POLISH_HARM * outcome.primal_error
    for turn in range(tuning.POLISH_EPOCHS):
        # While the primal side suffers, every other epoch lets it catch up.
        if outcome.primal_error <= bearable or turn % 2:
            stiffness = stiffness / tuning.POLISH_FACTOR
        epoch = Epoch(splitting, outcome.iterate, stiffness)
        while epoch.count < max(tuning.POLISH_EPOCH, tuning.POLISH_SHARE * total):
            epoch.advance()
        outcome = yield from _concluded(splitting, epoch)
        if not outcome.dual_error > tuning.HOPE * outcome.primal_error:
            break
    return outcome.iterate


def _balanced(stiffness: Array, primal: float, duals: Array) -> Array:
    """Return the stiffness at which both sides have equally far to go."""
    if not (primal and duals.any()):
        # One side is held by a kink, and only larger steps on the other will free it.
        return stiffness * (1 / tuning.HELD_FACTOR if primal else tuning.HELD_FACTOR)
    return np.asarray(np.maximum(duals, tuning.LEAST_SHARE * duals.max()) / primal)


def _first_iterate(splitting: Splitting, start: of.Point) -> Iterate:
    duals = [np.zeros_like(block.forward(start.theta)) for block in splitting.blocks]
    if start.dual is not None:
        duals[0] = start.dual
    kinked, multipliers = splitting.problem.kinked_terms, start.multipliers or ()
    if len(multipliers) == len(kinked):
        given = dict(zip(map(id, kinked), multipliers, strict=True))
        duals[1:] = (given.get(id(t), z) for t, z in zip(splitting.terms, duals[1:], strict=True))
    return Iterate(start.theta, duals)


def _first_stiffness(splitting: Splitting, start: of.Point) -> Array:
    """Return a share of the curvature of a parabola with the loss's value and slope."""
    bend = float(of.ratio(start.force**2, 2 * abs(start.mean_loss)))
    bend = bend if 0 < bend < math.inf else 1.0
    return np.full(len(splitting.blocks), tuning.FIRST_STIFFNESS * bend * splitting.norms[0])


def _outcome(splitting: Splitting, epoch: Epoch | Accelerated) -> _Outcome:
    iterate, nearest, direct = epoch.outcome()
    problem, theta = splitting.problem, iterate.theta
    imbalance, excess, size = direct.copy(), 0.0, 0.0
    for block, dual, near in zip(splitting.blocks, iterate.duals, nearest, strict=True):
        inside, imbalance = block.forward(theta), imbalance + block.adjoint(dual)
        if (value := block.value(inside)) < math.inf:
            excess += value - block.value(near) - block.dot(dual, inside - near)
        else:
            value, miss = block.value(near), inside - near
            excess += math.sqrt(block.dot(dual, dual) * block.dot(miss, miss))
        size += abs(value)
    if splitting.direct is not None:
        size += abs(splitting.direct.value(theta[: problem.design.d]))
    pull = splitting.size(imbalance * of.per_row(splitting.steps, theta))
    primal_error = max(excess, 0.0) / (size or 1)
    dual_error = pull * splitting.size(theta) / (size or 1)
    found = dict(zip(map(id, splitting.terms), iterate.duals[1:], strict=True))
    multipliers = tuple(found.get(id(t), direct[: problem.design.d]) for t in problem.kinked_terms)
    promise = size * max(primal_error, tuning.HOPE * dual_error)
    point = of.Point(
        problem, theta, dual=iterate.duals[0], multipliers=multipliers, promise=promise
    )
    return _Outcome(iterate, point, primal_error, dual_error)
