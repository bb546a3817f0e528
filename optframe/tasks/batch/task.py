"""`solve_batch`: the rule proposes fits for many members at once, and the core proves each."""

import warnings
from typing import Any

import numpy as np

from optframe import registry
from optframe.driver.criteria import MaxIterations, Optimal
from optframe.driver.loop import ConvergenceWarning, drive
from optframe.driver.result import Result
from optframe.driver.start import starting_point
from optframe.model import tuning
from optframe.model.batch import Batch
from optframe.model.validation import check_flag
from optframe.numerics.algebra import Array
from optframe.parts.criterion import StoppingCriterion
from optframe.parts.loss import Loss
from optframe.parts.penalty import Penalty
from optframe.parts.step import StepRule
from optframe.proof.members import member_bounds
from optframe.tasks.batch.members import Members
from optframe.tasks.batch.results import BatchResults
from optframe.tasks.one_run import batch_tolerance
from optframe.tasks.solve import begin


def solve_batch(
    X: Any,
    y: Any,
    loss: str | Loss,
    penalty: str | Penalty | None = None,
    *,
    weights: Any = None,
    intercept: bool = True,
    stop: str | StoppingCriterion | None = None,
    step: str | StepRule = registry.DEFAULT_STEP,
) -> BatchResults:
    """Solve independent problems along a leading axis, each to its own status and gap.

    X is (members, n, d) or a shared (n, d). y and `weights` are (members, n), or a shared (n,).
    A member that does not converge leaves the others alone, and one warning counts them all.
    """
    penalty = None if penalty is None else registry.penalty(penalty)
    criterion = None if stop is None else registry.criterion(stop)
    members = Members(
        X, y, registry.loss(loss), penalty, weights, check_flag("intercept", intercept)
    )
    first, rule = begin(members.first, step)
    count, tolerance = members.count, batch_tolerance(first, criterion)
    coefs = np.zeros((count, *first.coef_shape), first.dtype)
    intercepts = np.zeros((count, *first.coef_shape[1:]), first.dtype)
    objectives, errors = np.full((2, count), np.inf)

    # A count of steps is a limit that the members' own runs have to keep.
    only_optimal = criterion is None or all(type(leaf) is Optimal for leaf in criterion.leaves())
    ridge = members.ridge() if only_optimal and rule.provides(StepRule.together) else None
    if ridge is not None and tolerance and not rule.textbook:
        size = tuning.BATCH_ENTRIES // members.entries_each() + 1
        for span in (slice(i, min(i + size, count)) for i in range(0, count, size)):
            with np.errstate(all="ignore"):
                W, b, objectives[span], errors[span] = _together(
                    *members.batch(span, ridge), rule, tolerance
                )
            coefs[span] = W.reshape(coefs[span].shape)
            intercepts[span] = b.reshape(intercepts[span].shape)

    converged = errors < np.inf
    alone = {int(i): _alone(members, int(i), rule, criterion) for i in np.flatnonzero(~converged)}
    for i, result in alone.items():
        coefs[i], intercepts[i] = result.coef, result.intercept
        objectives[i], converged[i] = result.objective, result.converged
    template = alone.get(0) or _template(members, rule, coefs[0], intercepts[0])
    results = BatchResults(
        coefs, intercepts, objectives, converged, errors, alone, template, tolerance or 0
    )
    failed = [
        i for i, r in alone.items() if not r.converged and (stop is None or r.status != "stopped")
    ]
    if failed:
        example = f"member {failed[0]} is {alone[failed[0]].status}: {alone[failed[0]].message}"
        warnings.warn(
            f"{len(failed)} of {count} fits did not converge; {example}", ConvergenceWarning, 2
        )
    return results


def _together(
    batch: Batch, origins: Array, rule: StepRule, tolerance: float
) -> tuple[Array, Array, Array, Array]:
    """Return coefficients, intercepts, objectives, and errors that are infinite where unproven."""
    thetas, like, first = np.array(rule.together(batch)), batch.zeros(), batch.template
    if (thetas.shape, thetas.dtype) != (like.shape, like.dtype):
        raise ValueError(f"{rule.label}.together must return an array like batch.zeros()")
    objectives, errors, scales = member_bounds(batch, thetas)
    W = thetas[:, : first.design.d].astype(first.dtype)
    shift = (W * origins).sum(axis=1)
    b = (thetas[:, -1] - shift if first.design.intercept else 0 * shift).astype(first.dtype)
    if first.dtype != thetas.dtype:
        # The objective is that of the rounded values, and the bound stays where it is.
        returned = np.column_stack([W, b + shift])[:, : thetas.shape[1]].astype(thetas.dtype)
        rounded = batch.mean(batch.losses(batch.predictions(returned))) + batch.penalties(returned)
        objectives, errors = rounded, errors + np.maximum(rounded - objectives, 0)
    return W, b, objectives, np.where(errors <= tolerance * scales, errors, np.inf)


def _alone(members: Members, member: int, rule: StepRule, stop: StoppingCriterion | None) -> Result:
    problem = members.problem(member).for_run(rule)
    return drive(starting_point(problem, None, rule), rule, stop, warn=False)[0]


def _template(members: Members, rule: StepRule, coef: Array, intercept: Any) -> Result:
    """Have the driver report the first member's fit, which also spot-checks the loss."""
    problem = members.first.for_run(rule)
    point = problem.point(problem.layout.model_coef(coef), np.squeeze(intercept))
    return drive(point, rule, MaxIterations(0), warn=False)[0]
