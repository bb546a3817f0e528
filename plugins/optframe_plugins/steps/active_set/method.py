"""Single fits and whole paths: choose a working set, solve on it, and look at the full gradient."""

import math
from collections.abc import Generator, Iterator

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins.steps.active_set import tuning
from optframe_plugins.steps.active_set.quadratic import QuadraticFitter
from optframe_plugins.steps.active_set.smooth import SmoothFitter
from optframe_plugins.steps.active_set.trail import Trail
from optframe_plugins.steps.active_set.working_set import Screen, WorkingSet

Fitter = QuadraticFitter | SmoothFitter


class _Run:
    """A fitter, with the blocks that it works on and the fits that it has found."""

    def __init__(
        self, fitter: Fitter, start: of.Point, penalty: of.Separable, strengths: Array
    ) -> None:
        design = start.problem.design
        self._fitter, self._penalty, self._d = fitter, penalty, design.d
        self._trail, self._chosen = Trail(start, strengths), np.zeros(0, bool)
        column_cost = min(design.matrix.cost / design.d, design.n)  # in a sweep
        real_vector = start.coef.ndim == 1 and start.coef.dtype.kind == "f"
        swept = real_vector and penalty.groups is not None and start.problem.loss.quadratic
        self._most: float = tuning.MOST_COORDINATES
        if swept and design.d > self._most:
            self._most = min(max(tuning.GROUPED_COORDINATES, column_cost), self._most)
        elif len(strengths) == 1 and start.coef.ndim > 1 and isinstance(fitter, SmoothFitter):
            self._most = np.clip(start.coef.size / 2, *tuning.COUPLED_COORDINATES)

    def fit(self, chosen: Array, numbers: Array, aim: float, duals: bool) -> of.Proposal | None:
        """Return fits on the chosen blocks, or None if another method would do better."""
        if not np.array_equal(chosen, self._chosen):
            working = WorkingSet.of(self._penalty, chosen, self._d)
            if self._fitter.coordinates(working) > self._most:
                return None
            self._fitter.use(working)
            self._chosen = chosen
        fits = self._fitter.fit(numbers, self._trail, aim, duals)
        # A face of many dependent columns can overflow its factor.
        return fits if fits is not None and np.isfinite(fits.thetas[-1]).all() else None


def _fitter(
    start: of.Point, penalty: of.Separable, gram: Array | None = None, leeway: bool = False
) -> Fitter | None:
    problem, outputs = start.problem, math.prod(start.theta.shape[1:])
    if problem.loss.quadratic and problem.design.at_mean:
        curvature = problem.curvature(start.prediction)
        if curvature.isotropic and of.is_constant(curvature.diagonal) and curvature.diagonal[0] > 0:
            return QuadraticFitter(start, penalty, float(curvature.diagonal[0]), gram)
    if start.theta.dtype.kind == "f" and outputs <= tuning.MOST_OUTPUTS:
        return SmoothFitter(problem, penalty, leeway)
    return None


def _stacked(rows: Array) -> Array:
    """Return an array that is shaped like W as a stack of one fit."""
    return rows.T.reshape(1, -1, len(rows))


def _first_pulls(fitter: Fitter, start: of.Point, penalty: of.Separable) -> Array:
    if isinstance(fitter, QuadraticFitter) and fitter.slope is not None:
        return penalty.pulls(fitter.slope[None]).ravel()
    return penalty.pulls(_stacked(start.loss_gradient[: len(start.coef)])).ravel()


def _too_large(problem: of.Problem, candidates: Array) -> bool:
    """Say whether a single fit would be sooner found by sampled Hessians, or by sweeps."""
    design, outputs = problem.design, math.prod(problem.y.shape[1:])
    if design.n > tuning.SAMPLED_ROWS_EACH * design.size and not problem.loss.quadratic:
        return design.matrix.cost * outputs**2 > tuning.SAMPLED_COST
    # A fit seldom uses more blocks than X has rows.
    blocks = min(int(np.count_nonzero(candidates)), design.n)
    # Sweeps over sparse columns cost far less than the factor of their Gram matrix.
    if design.d <= min(design.matrix.cost / design.d, design.n, tuning.MOST_COORDINATES):
        return False
    return bool(blocks * max(design.d / len(candidates), 1) > tuning.SINGLE_COORDINATES)


def _point_of(fit: of.Proposal, problem: of.Problem) -> of.Point:
    """Return a fit in the whole problem, predicted from its own columns if they are few."""
    theta, design = problem.zeros(), problem.design
    own = fit.thetas[0].T.reshape(-1, *theta.shape[1:])
    if design.matrix.cost > tuning.LIFTED_COST and 2 * len(fit.features) < design.d:
        few = problem.replace(penalty=None).restrict(fit.features)
        return of.Point(few, own).lifted(problem, fit.features)
    theta[design.parameters(fit.features)] = own
    return of.Point(problem, theta)


def steps(point: of.Point, penalty: of.Separable) -> Iterator[of.Point]:
    """Yield the fit on each of a sequence of working sets, and then more exact ones on the last."""
    problem, design = point.problem, point.problem.design
    if (fitter := _fitter(point, penalty)) is None:
        return
    run = _Run(fitter, point, penalty, np.ones(1))
    screen = Screen(problem, penalty, tuning.SINGLE_PACE, fits=1)
    pulls = _first_pulls(fitter, point, penalty)
    support = screen.support(np.arange(design.d), _stacked(point.coef))
    if _too_large(problem, support | (pulls > penalty.norms)):
        return
    chosen = screen.widened(support, pulls, tuning.NEARLY)
    if isinstance(fitter, QuadraticFitter) and design.n * design.d**2 <= tuning.CHEAP_GRAM:
        chosen[:] = True
    fine, lowest = list(tuning.FINE), np.inf
    exact = problem.loss.quadratic or chosen.all() or point.coef.any()
    while fine:
        aim = fine[0] if exact else tuning.ROUGH
        if (fit := run.fit(chosen, np.zeros(1, np.intp), aim, duals=False)) is None:
            return
        point = _point_of(fit, problem)
        if not chosen.all():
            pulls = penalty.pulls(_stacked(point.loss_gradient[: design.d]))[0]
        missing = np.count_nonzero((pulls > (1 + aim) * penalty.norms) & ~chosen)
        yield point.with_estimates(promise=0.0 if exact and not missing else np.inf)
        if missing:
            # Blocks leave the set only while that gains something, which rules out cycles.
            kept = screen.support(fit.features, fit.thetas) if point.objective < lowest else chosen
            chosen = screen.widened(kept, pulls, tuning.NEARLY)
            lowest = min(lowest, point.objective)
        elif exact:
            del fine[0]
        exact = problem.loss.quadratic or missing <= tuning.FEW_MISSING


def follow(course: of.Course) -> of.Proposals:
    """Propose batches of fits that share a working set."""
    leeway = not course.start.problem.loss.provides(of.Loss.conjugate)
    if (fitter := _fitter(course.start, course.penalty, course.gram, leeway)) is None:
        return
    path = _Path(course, fitter)
    while path.end < len(course.strengths):
        if not (yield from path.next_batch()):
            return


class _Path:
    """How far a path has come, and what that tells of the next batch."""

    def __init__(self, course: of.Course, fitter: Fitter) -> None:
        start, penalty, problem = course.start, course.penalty, course.start.problem
        # With no pass over the rows in a fit, a larger set costs less than a further proof.
        self._quick = isinstance(fitter, QuadraticFitter) and penalty.groups is None
        self._length = tuning.QUADRATIC_BATCH if self._quick else tuning.BATCH
        pace = tuning.QUADRATIC_PACE if self._quick else 1
        self._screen = Screen(problem, penalty, pace, self._length)
        self._course, self.end = course, 0
        self._run = _Run(fitter, start, penalty, course.strengths)
        self._duals = problem.loss.provides(of.Loss.conjugate)
        self._pulls = _first_pulls(fitter, start, penalty)
        self._trend = np.zeros(len(self._pulls))
        """The derivative of the pulls in the strength."""
        self._kept = self._screen.support(np.arange(problem.design.d), _stacked(start.coef))
        """The blocks that the next working set starts from."""
        tall = problem.design.d <= min(problem.design.n, tuning.WHOLE_GRAM)
        if tall and isinstance(fitter, QuadraticFitter):
            self._kept[:] = True

    def next_batch(self) -> Generator[of.Proposal, of.Appraisal, bool]:
        """Propose the next fits, and again those that are not proven. Say whether to go on."""
        course, first, chosen = self._course, self.end, self._kept
        strengths = course.strengths
        length = course.batch if chosen.all() else min(self._length, course.batch)
        self.end = min(first + length, len(strengths))
        if not chosen.all():
            now, last = strengths[first - 1], strengths[self.end - 1]
            expected = self._pulls + self._trend * (last - now)
            if self._quick and first:
                # The trend bends in a long batch, so a block that is near its kink now is kept too.
                expected = np.maximum(expected, self._pulls * math.sqrt(last / now))
            chosen = self._screen.widened(chosen, expected, tuning.NEARLY * last)
        numbers, retries = np.arange(first, self.end), 0
        while retries <= tuning.RETRIES:
            aim = tuning.MARGIN * course.tolerance * tuning.TIGHTER**retries
            fits = self._run.fit(chosen, numbers, aim, self._duals and retries < tuning.RETRIES)
            if fits is None:
                return False
            appraisal = yield fits
            self._learn(fits, appraisal, chosen)
            if appraisal.proven.all():
                break
            numbers = numbers[~appraisal.proven]
            urges = appraisal.pulls[~appraisal.proven].max(axis=0)
            if ((urges > (1 + course.tolerance / 2) * course.penalty.norms) & ~chosen).any():
                chosen = self._screen.widened(chosen, urges, tuning.NEARLY)
                if not appraisal.proven.any():
                    # The set is far too small for the batch's end, so that has to wait.
                    numbers = numbers[: (len(numbers) + 1) // 2]
                    self.end = int(numbers[-1]) + 1
            else:
                retries += 1
                # Where the curvature jumps, as Huber's does, the dual points mostly fail.
                self._duals &= retries < tuning.RETRIES or 2 * len(numbers) < self.end - first
        return True

    def _learn(self, fits: of.Proposal, appraisal: of.Appraisal, chosen: Array) -> None:
        """Note where the batch's last fit stands."""
        strengths, middle = self._course.strengths[fits.numbers], (len(fits.numbers) - 1) // 2
        if chosen.all():
            self._kept = chosen
        elif fits.numbers[-1] == self.end - 1:
            self._kept = self._screen.support(fits.features, fits.thetas[-1:])
            self._pulls = appraisal.pulls[-1] * strengths[-1]
            if span := strengths[-1] - strengths[middle]:
                self._trend = (self._pulls - appraisal.pulls[middle] * strengths[middle]) / span
