"""Single fits and whole paths: choose a working set, solve on it, and look at the full gradient."""

import math
from collections.abc import Iterator

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins.steps.active_set import tuning
from optframe_plugins.steps.active_set.quadratic import QuadraticFitter
from optframe_plugins.steps.active_set.smooth import SmoothFitter
from optframe_plugins.steps.active_set.trail import Trail
from optframe_plugins.steps.active_set.working_set import Screen, WorkingSet


class _Run:
    """A fitter, with the blocks that it works on and the fits that it has found."""

    def __init__(
        self,
        fitter: QuadraticFitter | SmoothFitter,
        start: of.Point,
        penalty: of.Separable,
        strengths: Array,
    ) -> None:
        self._fitter, self._penalty, self._d = fitter, penalty, start.problem.design.d
        self._trail, self._chosen = Trail(start, strengths), np.zeros(0, bool)
        design = start.problem.design
        tall = 0 if design.matrix.is_sparse else design.n
        self._most = min(max(tuning.CACHED_COORDINATES, tall), tuning.MOST_COORDINATES)

    def fit(self, chosen: Array, numbers: Array, aim: float, duals: bool) -> of.Proposal | None:
        """Return fits on the chosen blocks, or None if another method would do better."""
        if not np.array_equal(chosen, self._chosen):
            working = WorkingSet.of(self._penalty, chosen, self._d)
            if self._fitter.coordinates(working) > self._most:
                return None
            self._fitter.use(working)
            self._chosen = chosen
        return self._fitter.fit(numbers, self._trail, aim, duals)


def _fitter(
    start: of.Point, penalty: of.Separable, gram: Array | None = None
) -> QuadraticFitter | SmoothFitter | None:
    problem, outputs = start.problem, math.prod(start.theta.shape[1:])
    shared_gram = problem.loss.quadratic and problem.design.at_mean
    if shared_gram and (outputs == 1 or penalty.groups is not None):
        curvature = problem.curvature(start.prediction)
        if curvature.isotropic and of.is_constant(curvature.diagonal) and curvature.diagonal[0] > 0:
            return QuadraticFitter(start, penalty, float(curvature.diagonal[0]), gram)
    if start.theta.dtype.kind == "f" and outputs <= tuning.MOST_OUTPUTS:
        return SmoothFitter(problem, penalty)
    return None


def _stacked(rows: Array) -> Array:
    """Return an array that is shaped like W as a stack of one fit."""
    return rows.T.reshape(1, -1, len(rows))


def _first_pulls(
    fitter: QuadraticFitter | SmoothFitter, start: of.Point, penalty: of.Separable
) -> Array:
    if isinstance(fitter, QuadraticFitter) and not start.coef.any():
        return penalty.pulls(fitter.slope[None]).ravel()
    return penalty.pulls(_stacked(start.loss_gradient[: len(start.coef)])).ravel()


def _may_be_large(problem: of.Problem, candidates: Array) -> bool:
    """Say whether a fit may use many coordinates. It seldom uses more blocks than X has rows."""
    design = problem.design
    if design.d <= design.n and design.affords_gram and problem.loss.quadratic:
        return False
    blocks = min(int(np.count_nonzero(candidates)), design.n)
    return bool(blocks * max(design.d / len(candidates), 1) > tuning.SINGLE_COORDINATES)


def steps(point: of.Point, penalty: of.Separable) -> Iterator[of.Point]:
    """Yield the fit on each of a sequence of working sets, and then more exact ones on the last."""
    problem, design = point.problem, point.problem.design
    if (fitter := _fitter(point, penalty)) is None:
        return
    run, screen = (
        _Run(fitter, point, penalty, np.ones(1)),
        Screen(problem, penalty, tuning.SINGLE_ROOM),
    )
    pulls, fine = _first_pulls(fitter, point, penalty), list(tuning.FINE)
    support = screen.support(np.arange(design.d), _stacked(point.coef))
    if _may_be_large(problem, support | (pulls > penalty.norms)):
        return
    chosen, lowest = screen.widened(support, pulls, tuning.NEARLY), np.inf
    exact = problem.loss.quadratic or chosen.all() or point.coef.any()
    while fine:
        aim = fine[0] if exact else tuning.ROUGH
        if (fit := run.fit(chosen, np.zeros(1, np.intp), aim, duals=False)) is None:
            return
        theta = problem.zeros()
        theta[design.parameters(fit.features)] = fit.thetas[0].T.reshape(-1, *theta.shape[1:])
        point = of.Point(problem, theta)
        if not chosen.all():
            pulls = penalty.pulls(_stacked(point.loss_gradient[: design.d]))[0]
        missing = np.count_nonzero((pulls > (1 + aim) * penalty.norms) & ~chosen)
        yield point.with_estimates(promise=0.0 if exact and not missing else np.inf)
        if missing:
            # Blocks leave the set only while that gains something, which rules out cycles.
            kept = screen.support(fit.features, fit.thetas) if point.objective < lowest else chosen
            chosen, lowest = (
                screen.widened(kept, pulls, tuning.NEARLY),
                min(lowest, point.objective),
            )
        elif exact:
            del fine[0]
        exact = problem.loss.quadratic or missing <= tuning.FEW_MISSING


def follow(course: of.Course) -> of.Proposals:
    """Propose batches of fits that share a working set, and mend those that are not proven."""
    start, penalty, strengths = course.start, course.penalty, course.strengths
    problem, design = start.problem, start.problem.design
    if (fitter := _fitter(start, penalty, course.gram)) is None:
        return
    run, screen = _Run(fitter, start, penalty, strengths), Screen(problem, penalty)
    duals = problem.loss.provides(of.Loss.conjugate)
    chosen = screen.support(np.arange(design.d), _stacked(start.coef))
    if isinstance(fitter, QuadraticFitter) and design.d <= min(design.n, tuning.WHOLE_GRAM):
        chosen[:] = True
    pulls, trend = _first_pulls(fitter, start, penalty), np.zeros(len(chosen))
    end, length = 0, tuning.FIRST_BATCH
    while end < len(strengths):
        whole, first = chosen.all(), end
        end = min(first + course.batch, len(strengths), len(strengths) if whole else first + length)
        if not whole:
            expected = pulls + trend * (strengths[end - 1] - strengths[first - 1])
            chosen = screen.widened(chosen, expected, tuning.NEARLY * strengths[end - 1])
        numbers, aim = np.arange(first, end), tuning.MARGIN * course.tolerance
        retries = misses = 0
        while len(numbers) and retries <= tuning.RETRIES:
            if (fits := run.fit(chosen, numbers, aim, duals and retries < tuning.RETRIES)) is None:
                return
            appraisal = yield fits
            if numbers[-1] == end - 1 and not whole:
                support = screen.support(fits.features, fits.thetas[-1:])
                pulls, middle = appraisal.pulls[-1], (len(numbers) - 1) // 2
                if span := strengths[end - 1] - strengths[numbers[middle]]:
                    trend = (pulls - appraisal.pulls[middle]) / span
            if not len(numbers := numbers[~appraisal.proven]):
                break
            urges = (appraisal.pulls[~appraisal.proven] / strengths[numbers, None]).max(axis=0)
            if ((urges > (1 + course.tolerance / 2) * penalty.norms) & ~chosen).any():
                chosen, misses = screen.widened(chosen, urges, tuning.NEARLY), misses + 1
                if not appraisal.proven.any():
                    # The set is far too small for the batch's end, so that has to wait.
                    numbers = numbers[: (len(numbers) + 1) // 2]
                    end = numbers[-1] + 1
            else:
                aim, retries = tuning.TIGHTER * aim, retries + 1
                # Where the curvature jumps, as Huber's does, the dual points mostly fail.
                duals &= retries < tuning.RETRIES or 2 * len(numbers) < end - first
        if misses != 1:
            length = max(length // 2, 1) if misses else length + (length + 1) // 2
        chosen = chosen if chosen.all() else support
