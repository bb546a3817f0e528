"""Fitting a likelihood's own parameters, by Newton's method on the profile likelihood.

The profile is the objective with the coefficients at their optimum for the parameters. Its Hessian
is the Schur complement of the joint one (Richards, 1961), so the steps converge quadratically.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from optframe.driver.diagnosis import Ending
from optframe.driver.state import Status
from optframe.linalg import LeastSquares
from optframe.model.point import Point
from optframe.model.subsolve import subsolve
from optframe.numerics.algebra import Array, dot, ratio, row_norm
from optframe.numerics.rounding import SUM_ROUNDING
from optframe.parts.likelihood import Likelihood
from optframe.parts.loss import Loss
from optframe.parts.parameters import Parameters
from optframe.parts.penalty import Penalty
from optframe.proof.free import Freedom

# Thresholds, as shares of the objective's size. The parameters have converged once a step
# would gain less than the first, or less than the second if rounding allows no step.
_CONVERGED, _CONVERGED_AT_WORST = 1e-13, 1e-9
# They run off with the coefficients if, step after step, the gain is below the first share although
# the coefficients' move alone would cost more than the second.
_IDLE_GAIN, _BUSY_MOVE, _IDLE_STEPS = 1e-7, 1e-4, 3
# A likelihood this small gives every row a probability of one, which no finite fit does.
_CERTAIN = 1e-9
_MOST_STEPS = 200

# Tuning. A fit on the way is solved to this share of what the step before it is expected to leave.
_FORCING = 1e-4
# The first is solved to this share of the objective's size, and none to less than the second.
_FIRST_ACCURACY, _FINEST = 1e-3, 1e-12
# The most that a logarithm changes in one step, and the change from which longer steps are tried.
_LONGEST, _FAR = 3.0, 0.3
_MOST_HALVINGS = 12


class _Step(NamedTuple):
    """A joint Newton step."""

    free: Array
    """In the parameters' free coordinates."""
    theta: Array
    gain: float
    move: float
    """What the step in theta would cost if the parameters stayed."""
    reach: float
    """The largest change in a logarithm."""
    gradient: Array
    """The profile's, where the step begins."""


def maximum_likelihood(start: Point, fields: tuple[str, ...]) -> tuple[Point, Ending | None]:
    """Minimise over the coefficients and these fields of the loss.

    Return the fit, on the problem with the fitted loss, and the reason if it did not converge.
    """
    problem, names = start.problem, " and ".join(fields)
    may_run_off = not problem.convex or Freedom(problem).any_loose
    inexact = bool(problem.kinked_terms) or not (problem.loss.smooth and problem.convex)
    trail: list[tuple[Array, Array]] = []
    idle = 0
    accuracy = _FIRST_ACCURACY * _size(start)
    point = subsolve(start, accuracy)
    for _ in range(_MOST_STEPS):
        size, parameters = _size(point) or 1.0, Parameters(point.problem.loss, fields)
        step = _newton_step(point, parameters, trail)
        share = min(step.gain / size, 1)
        wanted = size * max(_FORCING * share**2, _FINEST)
        if accuracy > size * max(share, 2 * _FINEST):
            # The coefficients are too rough for this step to be believed.
            accuracy, trail = wanted, []
            point = subsolve(point, accuracy)
            continue
        idle = idle + 1 if step.gain < _IDLE_GAIN * size and step.move > _BUSY_MOVE * size else 0
        certain = isinstance(problem.loss, Likelihood) and size < _CERTAIN
        if may_run_off and (certain or idle == _IDLE_STEPS):
            return point, Ending(
                Status.NO_MINIMIZER,
                "no minimiser exists: the targets are separated, so the loss falls for ever as the"
                f" coefficients and {names} grow together. Add a penalty",
            )
        if step.gain <= _CONVERGED * size and not idle:
            return point, None
        if step.gain == np.inf or not (lower := _search(point, parameters, step, wanted, size)):
            if step.gain <= _CONVERGED_AT_WORST * size and not (idle and may_run_off):
                return point, None
            break
        point, length = lower
        accuracy = wanted
        near = inexact and length * step.reach <= _FAR
        trail = [*trail[-len(step.free) :], (length * step.free, step.gradient)] if near else []
    return point, Ending(Status.STALLED, f"the estimate of {names} did not converge")


def _size(point: Point) -> float:
    """Return the size of the objective's terms, since a likelihood's mean can cancel to zero."""
    problem = point.problem
    losses = problem.design.mean(np.abs(problem.losses(point.prediction)))
    return losses + abs(problem.penalty_value(point.coef))


def _newton_step(point: Point, parameters: Parameters, trail: list[tuple[Array, Array]]) -> _Step:
    """Return the step, given the latest steps that were taken and the gradient before each."""
    problem, loss, weights = point.problem, parameters.loss, point.problem.design.weights
    data = {**problem.loss_data, "weights": weights}
    found = loss.sensitivities(point.prediction, problem.y, fields=parameters.fields, **data)
    jacobian, logarithms = parameters.jacobian()
    gradient = jacobian.T @ (found.scores @ weights)
    hessian = jacobian.T @ found.hessian @ jacobian + np.diag(gradient * logarithms)
    pulls = np.array([problem.design.weighted_adjoint(mixed) for mixed in found.mixed])
    pulls = np.tensordot(jacobian.T, pulls, 1)
    if not (np.isfinite(hessian).all() and np.isfinite(pulls).all()):
        return _Step(gradient, point.theta, np.inf, np.inf, np.inf, gradient)

    # What is left of the coefficients' own gradient is known only where the objective is smooth.
    left = 0 * point.theta if problem.kinked_terms or not loss.smooth else point.gradient
    *responses, correction = _responses(point, [*pulls, left])
    flat_pulls = pulls.reshape(len(pulls), -1).conj()
    relief = (flat_pulls @ np.reshape(responses, flat_pulls.shape).T).real
    gradient = gradient - (flat_pulls @ correction.ravel()).real

    units = ratio(1, np.sqrt(np.abs(hessian.diagonal())))
    profile = hessian - relief
    if problem.design.intercept and loss.provides(Loss.absorb):
        # The intercept undoes a shift of the parameters, so ask for the step that leaves it be.
        shifted = Parameters(loss.absorb(1.0), parameters.fields).values
        shift = np.linalg.lstsq(jacobian, shifted - parameters.values)[0]
        profile += ratio(np.outer(relief @ shift, relief @ shift), shift @ relief @ shift)
    # Across kinks, or without convexity, the responses are inexact. BFGS updates make up for that.
    for (taken, before), (_, after) in pairwise([*trail, (gradient, gradient)]):
        change, expected = after - before, profile @ taken
        if change @ taken > 0 and expected @ taken:
            profile += np.outer(change, change) / (change @ taken)
            profile -= np.outer(expected, expected) / (expected @ taken)
    # Where the profile is not convex, the sizes of its eigenvalues still give a way down.
    values, vectors = np.linalg.eigh(profile * np.outer(units, units))
    values = np.maximum(np.abs(values), SUM_ROUNDING)
    free = -units * (vectors @ (vectors.T @ (units * gradient) / values))
    return _Step(
        free,
        -np.tensordot(free, responses, 1) - correction,
        (dot(left, correction) - float(gradient @ free)) / 2,
        float(free @ relief @ free) / 2,
        float(np.abs(free * logarithms).max()),
        gradient,
    )


def _responses(point: Point, pulls: list[Array]) -> list[Array]:
    """Return how far the coefficients would give way to each pull. Those held at zero stay."""
    problem = point.problem.convex_at(point)
    features, at = np.arange(problem.design.d), point.on(problem)
    if not problem.loss.smooth:
        return [0 * pull for pull in pulls]
    if problem.kinked_terms and all(term.provides(Penalty.blocks) for term in problem.terms):
        features = np.flatnonzero(row_norm(point.coef))
    design, rows = problem.design.columns(features), problem.design.parameters(features)
    responses = [np.zeros_like(pull) for pull in pulls]
    if not len(rows):
        return responses
    bends = [
        (term if design.d == problem.design.d else term.restrict(features)).curvature(
            at.coef[features]
        )
        for term in problem.smooth_terms
        if design.d
    ]
    system = LeastSquares(design, at.theta[rows], problem.curvature(at.prediction), bends)
    for response, pull in zip(responses, pulls, strict=True):
        response[rows] = system.solve(pull[rows])
    return responses


def _search(
    point: Point, parameters: Parameters, step: _Step, accuracy: float, size: float
) -> tuple[Point, float] | None:
    """Return a lower point of the profile along the step, and its length, if there is one."""
    problem, line = point.problem, point.line(step.theta)

    def predicted(length: float) -> Point:
        moved = problem.replace(loss=parameters.moved(length * step.free).loss)
        # Across a kink of the penalty, the coefficients may be better off where they are.
        trials = [line.at(length), point] if problem.kinked_terms else [line.at(length)]
        return min((trial.on(moved) for trial in trials), key=lambda trial: trial.objective)

    length = _LONGEST / max(step.reach, _LONGEST)
    trial = predicted(length)
    while _FAR < length * step.reach <= _LONGEST / 2:
        further = predicted(2 * length)
        if not further.objective < trial.objective:
            break
        length, trial = 2 * length, further
    for _ in range(_MOST_HALVINGS):
        if np.isfinite(trial.objective):
            trial = subsolve(trial, accuracy)
            if trial.objective < point.objective:
                return trial, length
        if length * step.gain <= SUM_ROUNDING * size:
            break
        length /= 2
        trial = predicted(length)
    return None
