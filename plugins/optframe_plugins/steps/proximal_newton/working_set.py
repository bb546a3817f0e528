"""Working sets: solve in the few features that matter, and check the rest."""

import math
from collections.abc import Iterator

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins.steps.common import (
    Steps,
    forward_backward,
    proximal_steps,
    proximal_term,
    stiffness,
)
from optframe_plugins.steps.proximal_newton import tuning


def suits_working_sets(problem: of.Problem) -> bool:
    """Say whether there are enough features to leave out, and a penalty that allows it."""
    design, term = problem.design, proximal_term(problem)
    return (
        design.d > tuning.MANY_SETS * tuning.SMALLEST_SET
        and design.matrix.in_memory
        and term is not None
        and term.provides(of.Penalty.blocks)
        and all(part.provides(of.Penalty.restrict) for part in problem.terms)
    )


def working_sets(problem: of.Problem, point: of.Point, inner: Steps) -> Iterator[of.Point]:
    """Run `inner` on a growing set of features, until no feature outside it wants to move."""
    scores, chosen = _Scores(point), np.zeros(problem.design.d, bool)
    wanted, warm = scores.gains(point), bool(point.coef.any())
    run: Iterator[of.Point] | None = None
    while True:
        if run is None or wanted[~chosen].any():
            chosen = _next_set(point, chosen, wanted, scores)
            features = np.flatnonzero(chosen)
            if len(features) > tuning.MOST_OF_ALL * len(chosen):
                yield from inner(problem, point)
                return
            start = point.restricted(features)
            run = inner(start.problem, start)
        reached = _advance(run, patient=warm or not problem.loss.smooth)
        warm = False
        if reached is None:
            if not wanted[~chosen].any():
                return
            continue
        point = reached.lifted(problem, features)
        wanted = scores.gains(point)
        if reached.promise is not None:
            missed = float(wanted[~chosen].sum())
            outside = tuning.GAP_PER_ROOT * math.sqrt(missed * abs(point.objective))
            point = point.with_estimates(point.dual, promise=reached.promise + outside)
        yield point


def _advance(run: Iterator[of.Point], patient: bool) -> of.Point | None:
    """Take one step, or if `patient` as many as nearly solve the problem.

    That pays if the set is likely to be right, and a loss with kinks needs it for its dual point.
    """
    point = None
    for point in run:
        if not patient or (
            point.promise is not None
            and point.promise <= tuning.NEARLY_SOLVED * abs(point.objective)
        ):
            break
    return point


class _Scores:
    """How much each feature's block would gain by a proximal gradient step."""

    def __init__(self, start: of.Point) -> None:
        problem, d = start.problem, start.problem.design.d
        (self._term,) = problem.kinked_terms
        self.blocks = self._term.blocks(d)
        self.block_size = d / np.count_nonzero(np.bincount(self.blocks))
        bend = start.subgradient_force**2 / (abs(start.mean_loss) or 1) / 2 or 1.0
        self._steps = proximal_steps(self._term, stiffness(problem, start.theta, bend), d)

    def gains(self, point: of.Point, boost: float = 1.0) -> Array:
        """Return the gains if the loss pulled `boost` times as hard."""
        problem, d = point.problem, len(self.blocks)
        pull = point.subgradient_image
        pull = pull + point.penalty_gradient if problem.smooth_terms else pull
        moved = forward_backward(problem, self._term, point.theta, pull * boost, self._steps)
        move = moved[:d] - point.coef
        return self.by_block(of.row_dot(move, move) / self._steps[:d])

    def by_block(self, values: Array) -> Array:
        """Give each feature the sum over its block."""
        return values if self.block_size == 1 else np.bincount(self.blocks, values)[self.blocks]


def _next_set(point: of.Point, chosen: Array, wanted: Array, scores: _Scores) -> Array:
    """Return the features in use, and those that most want to be."""
    problem, design = point.problem, point.problem.design
    support = scores.by_block(of.row_norm(point.coef)) > 0
    used = int(np.count_nonzero(support))
    # A loss with kinks has many dual points, so its set only grows; that rules out cycles.
    kept = support if problem.loss.smooth else support | chosen
    keen = int(np.count_nonzero(wanted[~kept]))
    affordable = tuning.DENSE_ROOTS * math.isqrt(design.d)
    if design.matrix.is_sparse:
        affordable = int(tuning.SPARSE_SHARE * design.d)
    extra = min(max(used, affordable), keen + int(tuning.SPARE_SHARE * used), design.n)
    if not problem.smooth_terms:
        most = int(tuning.BLOCKS_PER_TARGET * problem.y.size * scores.block_size)
        extra = min(extra, most - used)
    extra = max(extra, tuning.SMALLEST_SET // 2)
    if keen < extra:
        nearly = scores.gains(point, boost=tuning.NEARLY)
        wanted = np.where(wanted > 0, wanted + nearly.max(), nearly)
    return _choose(kept, wanted, scores, int(np.count_nonzero(kept)) + extra)


def _choose(kept: Array, merits: Array, scores: _Scores, size: int) -> Array:
    """Return the kept features and the best of the others, in whole blocks."""
    merits = np.where(kept, np.inf, merits)
    best = np.flatnonzero(merits)
    if len(best) > size:
        best = best[np.argpartition(-merits[best], size)[:size]]
    taken = np.zeros(len(merits))
    taken[best] = taken[merits.argmax()] = 1
    return scores.by_block(taken) > 0
