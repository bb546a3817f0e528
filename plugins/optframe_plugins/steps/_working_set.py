"""Working sets: solve in the few features that matter, and check the rest."""

import math
from collections.abc import Iterator

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins.steps._common import (
    Steps,
    forward_backward,
    proximal_steps,
    proximal_term,
    stiffness,
)

_SMALLEST = 64


def suits_working_sets(problem: of.Problem) -> bool:
    """Say whether there are enough features to leave out, and a penalty that allows it."""
    design, term = problem.design, proximal_term(problem)
    return (
        design.d > 3 * _SMALLEST
        and design.matrix.in_memory
        and (design.d > 6 * _SMALLEST or design.matrix.cost > 1e5)
        and term is not None
        and term.provides(of.Penalty.blocks)
        and all(part.provides(of.Penalty.restrict) for part in problem.terms)
    )


def working_sets(problem: of.Problem, point: of.Point, inner: Steps) -> Iterator[of.Point]:
    """Run `inner` on a growing set of features, until no feature outside it wants to move."""
    (term,), design = problem.kinked_terms, problem.design
    blocks, chosen = term.blocks(design.d), np.zeros(design.d, bool)
    wanted, nearly = _scores(point, term, blocks)
    run: Iterator[of.Point] | None = None
    while True:
        if run is None or wanted[~chosen].any():
            chosen = _next_set(point, chosen, wanted, nearly, blocks)
            if chosen.sum() > 0.8 * design.d:
                yield from inner(problem, point)
                return
            run = inner(*_restricted(point, np.flatnonzero(chosen)))
        reached = _advance(run, problem.loss.smooth)
        if reached is None:
            if not wanted[~chosen].any():
                return
            continue
        point = _lifted(reached, problem, np.flatnonzero(chosen))
        wanted, nearly = _scores(point, term, blocks)
        if (missed := float(wanted[~chosen].sum())) and point.promise is not None:
            point.promise += math.sqrt(missed * abs(point.objective)) / 30
        yield point


def _advance(run: Iterator[of.Point], smooth: bool) -> of.Point | None:
    """Take one step; on a loss with kinks, as many as make the dual point worth trusting."""
    point = None
    for point in run:
        if smooth or (point.promise is not None and point.promise <= 1e-6 * abs(point.objective)):
            break
    return point


def _next_set(point: of.Point, chosen: Array, wanted: Array, nearly: Array, blocks: Array) -> Array:
    """Return the features in use, and those that most want to be."""
    problem = point.problem
    support = np.bincount(blocks, of.row_norm(point.coef))[blocks] > 0
    used, cache = int(support.sum()), problem.design.cache
    earlier: Array | None = cache.get("working set")
    if used and not chosen.any() and earlier is not None:
        # Along a path the last fit's set often serves again, with its Gram matrix.
        covers = not (support | (wanted > 0))[~earlier].any()
        if covers and earlier.sum() <= 3 * used + _SMALLEST:
            return earlier
    # A loss with kinks has many dual points, so its set only grows; that rules out cycles.
    kept = support if problem.loss.smooth else support | chosen
    keen = int(np.count_nonzero(wanted[~kept]))
    extra = max(min(max(used, 2 * _SMALLEST), keen + used // 4, problem.design.n), _SMALLEST // 2)
    scores = np.where(wanted > 0, wanted + nearly.max(), nearly)
    cache["working set"] = chosen = _choose(kept, scores, blocks, int(kept.sum()) + extra)
    return chosen


def _scores(point: of.Point, term: of.Penalty, blocks: Array) -> tuple[Array, Array]:
    """Return what each feature's block would gain by moving, and what under twice the pull."""
    problem, d = point.problem, point.problem.design.d
    gradient = point.subgradient_image + point.penalty_gradient
    u = point.subgradient
    bend = problem.design.mean_dot(u, u) / (abs(point.mean_loss) or 1) / 2 or 1.0
    steps = proximal_steps(term, stiffness(problem, point.theta, bend), d)

    def gain(pull: Array) -> Array:
        move = (forward_backward(problem, term, point.theta, pull, steps) - point.theta)[:d]
        return np.bincount(blocks, of.row_dot(move, move) / steps[:d])[blocks]

    return gain(gradient), gain(2 * gradient)


def _choose(kept: Array, scores: Array, blocks: Array, size: int) -> Array:
    """Return the kept features and the best of the others, in whole blocks."""
    scores = np.where(kept, np.inf, scores)
    best = np.argpartition(-scores, min(size, len(scores) - 1))[:size]
    taken = np.zeros(blocks.max() + 1, bool)
    taken[blocks[best[scores[best] > 0]]] = True
    taken[blocks[scores.argmax()]] = True
    return taken[blocks]


def _restricted(point: of.Point, features: Array) -> tuple[of.Problem, of.Point]:
    problem = point.problem.restrict(features)
    rows = point.problem.design.parameters(features)
    start = of.Point(problem, point.theta[rows], point.prediction)
    if problem.loss.smooth:
        vars(start).update(derivative=point.derivative, loss_gradient=point.loss_gradient[rows])
    return problem, start.with_estimates(point.dual)


def _lifted(point: of.Point, problem: of.Problem, features: Array) -> of.Point:
    theta = problem.zeros()
    theta[problem.design.parameters(features)] = point.theta
    return of.Point(problem, theta, point.prediction).with_estimates(
        point.dual, None, point.promise
    )
