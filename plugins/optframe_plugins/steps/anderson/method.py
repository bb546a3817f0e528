"""Anderson acceleration of a map that descends, guarded by the objective.

The map's next argument combines its last few results so as to cancel their moves (Anderson, J. ACM
12, 1965; Walker and Ni, SIAM J. Numer. Anal. 49, 2011). Only the map's own results are proposed, so
they keep whatever it guarantees: exact zeros, a constraint, a positive definite matrix.
"""

import itertools
from collections import deque
from collections.abc import Callable, Iterator

import numpy as np

import optframe as of
from optframe import Array, no_higher
from optframe_plugins.steps.anderson import tuning
from optframe_plugins.steps.common import negligible

Update = Callable[[of.Point], of.Point | None]


def anderson(point: of.Point, descend: Update, leap: Update) -> Iterator[of.Point]:
    """Yield ever lower results of a map, until `descend` gives None.

    `descend` applies the map at its own last result. `leap` applies it elsewhere, and may fail.
    """
    history, ahead = _History(point), point
    for count in itertools.count(1):
        new = descend(point) if ahead is point else leap(ahead)
        if new is None or not no_higher(new.objective, point.objective):
            if ahead is point:
                return
            history, ahead = _History(point), point
            continue
        history.add(ahead, new)
        advance, was_plain = new.theta - point.theta, ahead is point
        # Where the map is far from linear, momentum still helps.
        ahead = _first_lower(new, history.correction(), advance)
        # A run that has been long so far is likely to have as many such gains still to come.
        promise = count * abs(point.objective - ahead.objective)
        yield new.with_estimates(new.dual, new.multipliers, promise)
        if negligible(advance, new):
            if was_plain:
                return
            ahead = new
        point = new


def _first_lower(point: of.Point, *moves: Array | None) -> of.Point:
    """Return the result of the first move that does not climb, or else the point."""
    for move in moves:
        if move is not None and np.isfinite(move).all():
            # The predictions are recomputed: extrapolating them would amplify their rounding error.
            trial = point.problem.feasible(point.moved(move))
            if no_higher(trial.objective, point.objective):
                return trial
    return point


class _History:
    """The map's last results, and its moves in the units of the predictions."""

    def __init__(self, like: of.Point) -> None:
        theta = like.theta
        self._scale = of.per_row(like.problem.design.scale, theta)
        length = min(tuning.MEMORY, theta.size * (2 if theta.dtype.kind == "c" else 1)) + 1
        self._results: deque[Array] = deque(maxlen=length)
        self._moves: deque[Array] = deque(maxlen=length)

    def add(self, argument: of.Point, result: of.Point) -> None:
        self._results.append(result.theta)
        self._moves.append((self._scale * (result.theta - argument.theta)).ravel())

    def correction(self) -> Array | None:
        """Return the way from the last result to the fixed point of a linear fit to the map."""
        if len(self._moves) < 2:
            return None
        changes = np.diff(self._moves, axis=0)
        units = of.ratio(1, np.linalg.norm(changes, axis=1))
        changes *= units[:, None]
        # The shares are real, since a map of complex numbers need not be holomorphic.
        correlations = (changes.conj() @ changes.T).real + tuning.RIDGE * np.eye(len(changes))
        shares = units * np.linalg.solve(correlations, (changes.conj() @ self._moves[-1]).real)
        return -np.tensordot(shares, np.diff(self._results, axis=0), 1)
