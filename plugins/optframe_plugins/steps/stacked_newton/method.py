"""Newton's method on all members of a batch at once, each with its own step length."""

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins.steps.stacked_newton import tuning


def newton_together(batch: of.Batch) -> Array:
    """Return each member's theta, iterated until its gradient is lost in rounding or nearly so.

    A Hessian is kept for as long as it works (the chord method). For complex rows it has their mean
    curvature in both directions, so that it stays Hermitian.
    """
    thetas, p = batch.zeros(), np.zeros(batch.y.shape, batch.A.dtype)
    gradients, inverses = batch.gradients(thetas, batch.derivatives(p)), batch.even
    if batch.template.loss.quadratic:
        return -inverses.solve(gradients)
    found, members, objectives = thetas.copy(), np.arange(len(batch)), batch.mean(batch.losses(p))
    last = np.full(len(batch), np.inf)
    for count in range(tuning.STEPS):
        steps = -inverses.solve(gradients)
        gains = np.abs(np.vecdot(gradients, steps))
        if _worth_refreshing(count, gains, last, batch):
            inverses = _inverses(batch, p)
            steps = -inverses.solve(gradients)
            gains = np.abs(np.vecdot(gradients, steps))
        thetas, p, objectives = _searched(batch, thetas, steps, gains, objectives)
        found[members], last = thetas, gains
        going = gains > tuning.LAST_GAIN * np.abs(objectives)
        if not going.any():
            break
        if 2 * going.sum() <= len(going):
            batch, inverses, members = batch.take(going), inverses.take(going), members[going]
            thetas, p, objectives, last = thetas[going], p[going], objectives[going], last[going]
        gradients = batch.gradients(thetas, batch.derivatives(p))
    return found


def _worth_refreshing(count: int, gains: Array, last: Array, batch: of.Batch) -> bool:
    """Say whether the steps shrink too slowly. Only a real Hessian is exact, and always helps."""
    if batch.A.dtype.kind == "c":
        return count in tuning.COMPLEX_REFRESH
    return bool(count and np.median(gains / last) > tuning.CONTRACTION)


def _inverses(batch: of.Batch, p: Array) -> of.Inverses:
    """Invert the Hessians, with a trace of curvature in every row so that flat ones stay finite."""
    curvatures = batch.curvatures(p)
    trace = tuning.DAMPING * curvatures.mean(axis=1, keepdims=True)
    return of.Inverses.of(
        batch.hessians(curvatures + np.where(trace > 0, trace, batch.even_curvature))
    )


def _searched(
    batch: of.Batch, start: Array, steps: Array, gains: Array, before: Array
) -> tuple[Array, Array, Array]:
    """Return thetas, predictions and objectives, after shortening each step that rises."""
    thetas = start + steps
    p = batch.predictions(thetas)
    if (gains < tuning.UNSEEN_GAIN * np.abs(before)).all():
        return thetas, p, before  # the objective's digits could not judge such steps
    objectives = batch.mean(batch.losses(p)) + batch.penalties(thetas)
    for _ in range(tuning.HALVINGS):
        high = np.flatnonzero(~(objectives <= before + of.ROUNDING * np.abs(before)))
        if not len(high):
            break
        thetas[high] = (start[high] + thetas[high]) / 2
        some = batch.take(high)
        p[high] = some.predictions(thetas[high])
        objectives[high] = some.mean(some.losses(p[high])) + some.penalties(thetas[high])
    return thetas, p, objectives
