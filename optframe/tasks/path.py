"""`path`: one problem solved at many strengths of its penalty."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, overload

import numpy as np

from optframe import registry
from optframe.driver.criteria import MaxIterations
from optframe.driver.loop import drive
from optframe.driver.progress import Bar, progress_bar
from optframe.driver.result import Result
from optframe.driver.settling import calibrated
from optframe.driver.start import starting_point
from optframe.driver.state import State
from optframe.model.point import Point
from optframe.model.problem import Problem
from optframe.model.separable import Separable
from optframe.numerics.algebra import Array, row_norm
from optframe.parts.criterion import StoppingCriterion
from optframe.parts.loss import Loss
from optframe.parts.step import StepRule
from optframe.tasks.emptying import at_strength
from optframe.tasks.one_run import Fit, OneRun, batch_tolerance
from optframe.tasks.solve import begin
from optframe.tasks.strengths import choose_strengths


@dataclass(frozen=True, eq=False, repr=False)
class Path(Sequence[Result]):
    """A sequence of results, one for each of `strengths`, strongest first."""

    strengths: Array
    fits: tuple[Result | Fit, ...]
    """Each is a result, or builds one when it is read."""

    def __len__(self) -> int:
        return len(self.fits)

    @overload
    def __getitem__(self, index: int) -> Result: ...

    @overload
    def __getitem__(self, index: slice) -> "Path": ...

    def __getitem__(self, index: int | slice) -> "Result | Path":
        if isinstance(index, slice):
            return Path(self.strengths[index], self.fits[index])
        fit = self.fits[index]
        return fit.result if isinstance(fit, Fit) else fit

    @property
    def results(self) -> tuple[Result, ...]:
        """Every result."""
        return tuple(self)

    @property
    def coefs(self) -> Array:
        """Every result's `coef`, stacked along a new first axis."""
        return np.array([fit.coef for fit in self.fits])

    @property
    def intercepts(self) -> Array:
        """Every result's `intercept`, stacked along a new first axis."""
        absorbed = any(fit.loss.provides(Loss.absorb) for fit in self.fits[:1])
        return np.array([fit.intercept for fit in (self if absorbed else self.fits)])

    def __repr__(self) -> str:
        lines = [
            f"{strength:<12.4g}{np.count_nonzero(row_norm(result.coef)):<10}"
            f"{result.objective:<14.7g}{result.status}"
            for strength, result in zip(self.strengths, self, strict=True)
        ]
        lines = lines if len(lines) <= 11 else [*lines[:5], "...", *lines[-5:]]
        return "\n".join([f"{'strength':<12}{'features':<10}{'objective':<14}status", *lines])


def path(
    problem: Problem,
    strengths: Any = None,
    *,
    count: int | None = None,
    ratio: float | None = None,
    step: str | StepRule = registry.DEFAULT_STEP,
    stop: str | StoppingCriterion | None = None,
    progress: bool = False,
) -> Path:
    """Solve a problem at each strength of its penalty, strongest first, with warm starts.

    In a sum of penalties a strength is the first term's, and the others keep their ratio to it.
    By default there are `count` (50) strengths, evenly spaced in the logarithm, from the one at
    which the model becomes empty down to `ratio` times that. `step` and `stop` apply to each fit.
    """
    problem = calibrated(at_strength(problem, 1.0))
    strengths, empty = choose_strengths(problem, strengths, count, ratio)
    with progress_bar(progress, "path", len(strengths), "fit") as bar:
        return fit_path(problem, strengths, step, stop, bar, empty)


def fit_path(
    problem: Problem,
    strengths: Array,
    step: str | StepRule,
    stop: str | StoppingCriterion | None,
    bar: Bar,
    empty: Point | None = None,
    gram: Array | None = None,
) -> Path:
    """Return the path of a problem whose penalty has a strength of one.

    `empty` is a point thought to be optimal at the first strength, and `gram` is as in `Course`.
    """
    problem, rule = begin(problem, step)
    criterion = None if stop is None else registry.criterion(stop)
    one_by_one = _OneByOne(problem, rule, criterion, empty, bar)
    run = _one_run(problem, strengths, rule, criterion, empty, gram)
    fits: list[Result | Fit] = []
    if run is not None and run.prover.has_free_features and not problem.loss.quadratic:
        # A gap does not show that unpenalised features separate the rows, but one solve does.
        first = one_by_one.solve(strengths[0], None, None)
        fits.append(first)
        run = run if first.converged else None
    if run is not None:
        run.follow(rule, bar, first=len(fits))
    for number in range(len(fits), len(strengths)):
        if run is not None and number in run.proven:
            fits.append(run.proven[number])
        else:
            proposed = None if run is None else run.start(number)
            fits.append(one_by_one.solve(strengths[number], fits[-1] if fits else None, proposed))
    return Path(strengths, tuple(fits))


@dataclass
class _OneByOne:
    """Gives single strengths to the driver."""

    problem: Problem
    rule: StepRule
    stop: StoppingCriterion | None
    empty: Point | None
    bar: Bar
    state: State | None = None

    def solve(self, strength: float, before: Result | Fit | None, proposed: Point | None) -> Result:
        """Solve from the fit at the strength before, or from a proposal if that is lower."""
        problem, rule = at_strength(self.problem, strength), self.rule
        if before is None and self.empty is not None:
            result, self.state = _on_the_brink(problem, rule, self.stop, self.empty)
        else:
            warm = before.result if isinstance(before, Fit) else self.state
            # A loss that names its own start has local minima, in which a warm start would stay.
            warm = None if problem.loss.provides(Loss.start) else warm
            start = starting_point(problem, warm, rule)
            if proposed is not None:
                with np.errstate(all="ignore"):
                    start = min(start, proposed.on(problem), key=attrgetter("objective"))
            result, self.state = drive(start, rule, self.stop)
        self.bar.advance(self.state)
        return result


def _one_run(
    problem: Problem,
    strengths: Array,
    rule: StepRule,
    stop: StoppingCriterion | None,
    empty: Point | None,
    gram: Array | None,
) -> OneRun | None:
    """Return a run for the positive strengths, if the rule and the batch proofs can make one."""
    loss, tolerance = problem.loss, batch_tolerance(problem, stop)
    suited = rule.provides(StepRule.follow) and problem.convex and loss.smooth and not loss.unknown
    if not (suited and tolerance and strengths[0] and (penalty := Separable.of(problem))):
        return None
    if not penalty.describes(at_strength(problem, 2.0), 2.0):
        return None  # its strength is no multiplier
    start = starting_point(problem, None) if empty is None else empty.on(problem)
    run = OneRun(start, penalty, strengths[strengths > 0], tolerance, gram)
    return run if run.prover.available else None


def _on_the_brink(
    problem: Problem, rule: StepRule, stop: StoppingCriterion | None, empty: Point
) -> tuple[Result, State]:
    """Prove the empty model optimal where it stands, since a step's rounding would spoil its zeros.

    If its own multipliers are no proof, those of a run from it may be.
    """
    problem = problem.replace(loss=empty.problem.loss)
    at_once = MaxIterations(0) if stop is None else MaxIterations(0) | stop
    empty = starting_point(problem, empty, rule)
    judged = drive(empty, rule, at_once)
    if judged[0].converged:
        return judged
    solved = drive(empty, rule, stop)
    reached = solved[1].point
    judged = drive(empty.with_estimates(reached.dual, reached.multipliers), rule, at_once)
    return judged if judged[0].converged else solved
