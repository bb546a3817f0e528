"""Working sets: solve in the few features that matter, and check the rest."""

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
        and term is not None
        and term.provides(of.Penalty.blocks)
        and all(part.provides(of.Penalty.restrict) for part in problem.terms)
    )


def working_sets(problem: of.Problem, point: of.Point, inner: Steps) -> Iterator[of.Point]:
    """Run `inner` on a growing set of features, until no feature outside it wants to move."""
    (term,), design = problem.kinked_terms, problem.design
    blocks = term.blocks(design.d)
    run: Iterator[of.Point] = iter(())
    chosen, finished = np.zeros(design.d, bool), False
    features = np.arange(0)
    while True:
        wanted, nearly = _scores(point, term, blocks)
        support = np.bincount(blocks, of.row_norm(point.coef))[blocks] > 0
        if wanted[~chosen].any() or not chosen.any():
            # A loss with kinks has many dual points, so its set only grows; that rules out cycles.
            kept = support if problem.loss.smooth else support | chosen
            size = max(_SMALLEST, int(kept.sum()) + max(int(support.sum()), _SMALLEST // 2))
            chosen = _choose(
                kept, np.where(wanted > 0, wanted + nearly.max(), nearly), blocks, size
            )
            if chosen.sum() > 0.6 * design.d:
                yield from inner(problem, point)
                return
            features = np.flatnonzero(chosen)
            run = inner(*_restricted(point, features))
        elif finished:
            return
        reached, finished = None, True
        for reached in run:
            if reached.promise is not None and reached.promise <= _goal(point, wanted):
                finished = False
                break
        if reached is not None:
            point = _lifted(reached, problem, features)
            yield point
        elif not wanted[~chosen].any():
            return


def _goal(point: of.Point, wanted: Array) -> float:
    if point.problem.loss.smooth:
        return 1e-3 * min(float(wanted.sum()), abs(point.objective))
    return 1e-7 * abs(point.objective)


def _scores(point: of.Point, term: of.Penalty, blocks: Array) -> tuple[Array, Array]:
    """Return what each feature's block would gain by moving, and what under twice the pull."""
    problem, d = point.problem, point.problem.design.d
    gradient = point.subgradient_image + problem.penalty_gradient(point.theta)
    u = point.subgradient
    bend = problem.design.mean(of.row_dot(u, u)) / (abs(point.mean_loss) or 1) / 2 or 1.0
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
    vars(start).update(derivative=point.derivative)
    return problem, start.with_estimates(point.dual)


def _lifted(point: of.Point, problem: of.Problem, features: Array) -> of.Point:
    theta = problem.zeros()
    theta[problem.design.parameters(features)] = point.theta
    return of.Point(problem, theta, point.prediction).with_estimates(
        point.dual, None, point.promise
    )
