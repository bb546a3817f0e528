"""`fit_within`: the least penalty for a bound on the mean loss.

Each fit of `loss + t * penalty` is a point of the Pareto curve, on which a root is sought (van den
Berg and Friedlander, SIAM J. Sci. Comput. 31, 2008). If that fit's optimum is proven to be at least
B, no W within the bound has a penalty below `(B - bound) / t`. That gives the gap.
"""

import math
import warnings
from dataclasses import dataclass, replace
from itertools import islice, product
from time import perf_counter

import numpy as np

from optframe import registry
from optframe.driver import thresholds
from optframe.driver.criteria import Optimal
from optframe.driver.diagnosis import Ending
from optframe.driver.judge import Judge
from optframe.driver.loop import ConvergenceWarning, states
from optframe.driver.report import report
from optframe.driver.result import History, Result
from optframe.driver.start import starting_point
from optframe.driver.state import State, Status, default_tolerance
from optframe.model.point import Point
from optframe.model.problem import Problem
from optframe.numerics.checks import check_number
from optframe.numerics.lazy import lazy
from optframe.numerics.rounding import EPS, ROUNDING, SUM_ROUNDING
from optframe.parts.multiple import multiple
from optframe.parts.penalty import Penalty, Sum, split
from optframe.parts.step import StepRule
from optframe.proof.thresholds import NEGLIGIBLE
from optframe.proof.tolerance import Yardstick
from optframe.tasks.solve import begin

MOST_FITS = 100
"""A search that is not proven after so many fits has stalled."""

# These change only the speed. A fit is solved to a share of the gap that is left, and at least
# roughly. Until the root is bracketed, t moves by a factor between the two given.
_SHARE_OF_GAP, _ROUGH = 1e-3, 1e-2
_LEAST_MOVE, _MOST_MOVE = 1.001, 100.0
# The first strength makes the penalty of one gradient step this share of the loss.
_FIRST_SHARE = 0.1


def fit_within(
    problem: Problem,
    mean_loss: float,
    step: str | StepRule = registry.DEFAULT_STEP,
    *,
    tol: float | None = None,
) -> Result:
    """Return the fit of least penalty among those whose mean loss is at most `mean_loss`.

    Its `objective` is the penalty, and its `gap` bounds how much lower that could be. `tol` is that
    of `Optimal`. Constraints in the penalty hold too. A bound that no fit can meet is an error.
    """
    problem, rule = begin(problem, step)
    check_number("mean_loss", mean_loss, -math.inf)
    if not problem.terms:
        raise ValueError("fit_within needs a penalty to minimise; give the problem one, like 'l1'")
    if tol is not None:
        check_number("tol", tol)
    with np.errstate(all="ignore"):
        search = _Search(problem, rule, float(mean_loss))
        result = search.run(default_tolerance(problem.dtype) if tol is None else tol)
    if not result.converged:
        warnings.warn(f"{result.status}: {result.message}", ConvergenceWarning, stacklevel=2)
    return result


@dataclass(frozen=True, eq=False)
class _Fit:
    """A point, with the multiple t of the penalty that gave it."""

    t: float
    point: Point

    @property
    def loss(self) -> float:
        return self.point.mean_loss

    @lazy
    def penalty(self) -> float:
        return self.point.problem.penalty_value(self.point.coef)


def _exact_loss(start: Point) -> float:
    """Return the mean loss that counts as zero, as in basis pursuit: that of twelve digits of y."""
    problem = start.problem
    y = problem.y.astype(start.prediction.dtype)
    if problem.losses(y).any():
        return 0.0
    return problem.design.mean(problem.losses(y * (1 + math.sqrt(NEGLIGIBLE))))


class _Search:
    """The fits so far, the best point within the bound, and a lower bound on its penalty."""

    def __init__(self, problem: Problem, rule: StepRule, bound: float) -> None:
        self._began, self._start = perf_counter(), starting_point(problem, None, rule)
        self._problem, self._rule = self._start.problem, rule  # with any loss parameters settled
        self._bound = bound
        self._allowed = bound if bound < 0 else max(bound, _exact_loss(self._start))
        self._fits: list[_Fit] = []
        self._best: Point | None = None
        self._least, self._lower, self._proven = math.inf, -math.inf, True
        parts = [split(term) for term in problem.terms]
        if all(part.outer.provides(Penalty.conjugate) for part in parts):
            zero = np.zeros_like(self._start.coef)
            self._lower = -sum(part.outer.conjugate(part.forward(zero)) for part in parts)

    def run(self, tol: float) -> Result:
        t, trace, error = self._first_multiple(), [], math.inf
        for _ in range(MOST_FITS):
            judge = self._fit(t, max(tol / 2, min(_SHARE_OF_GAP * error, _ROUGH)))
            trace.append((self._least, perf_counter() - self._began))
            # A least penalty of zero is met only to the rounding of the others that were seen.
            floor = SUM_ROUNDING * max(abs(fit.penalty) for fit in self._fits)
            gap, before = self._least - self._lower, error
            done = gap <= tol * abs(self._least) + floor < math.inf
            if done:
                break
            error = gap / abs(self._least) if self._best else math.inf
            t = self._next_multiple(slow=error > before / 2)
            if not (self._best or t * abs(self._fits[-1].penalty) > EPS * self._fits[-1].loss):
                break  # the penalty no longer counts, and the loss is still too high
        if self._best is None:
            raise ValueError(
                f"the problem is infeasible: no fit has a mean loss of at most {self._bound:g}; the"
                f" least is about {min(fit.loss for fit in self._fits):.6g}"
            )
        return self._result(judge, self._best, trace, done, tol)

    def _first_multiple(self) -> float:
        """Return the t at which a gradient step that removes the loss costs a share of it."""
        start, design = self._start, self._problem.design
        slope = start.loss_gradient[: design.d].T / design.scale[: design.d] ** 2
        gain = design.dual_norm(start.loss_gradient) ** 2
        W = start.coef - slope.T * (start.mean_loss / (gain or 1))
        values = (term.value(W) for term in self._problem.terms)
        size = sum(map(abs, filter(math.isfinite, values))) or math.inf
        t = _FIRST_SHARE * abs(start.mean_loss) / size
        return t if 0 < t < math.inf else 1.0

    def _fit(self, t: float, accuracy: float) -> Judge:
        """Solve at t until the bound on the penalty has this relative accuracy."""
        problem = self._problem
        nearest = min(self._fits, key=lambda fit: abs(math.log(fit.t / t)), default=None)
        terms = tuple(multiple(term, t, self._start.coef) for term in problem.terms)
        weighted, start, share = problem.replace(penalty=Sum(terms)), self._start, 1.0
        if nearest is not None:
            start, part = nearest.point, t * abs(nearest.penalty)
            if self._best is not None and all(self._bracket()):
                start = self._best.with_estimates(start.dual)
            share = part / (part + abs(nearest.loss)) if part else 1.0
        goal = Optimal(max(accuracy * share, SUM_ROUNDING))
        judge = Judge(start.on(weighted), self._rule, goal.tol or 0.0, watched=False)
        steps = islice(states(judge), thresholds.ITERATION_CAP)
        if not any(map(goal.check, steps)):
            judge.conclude()
        self._record(_Fit(t, judge.state.point.on(problem)), judge.state, goal)
        return judge

    def _record(self, fit: _Fit, state: State, goal: Optimal) -> None:
        self._proven &= state.gap is not None
        if state.gap is not None or goal.check(state):
            lowest = state.objective - (state.gap or state.residual or 0.0)
            # A local minimum speaks only for the fits near it, so its estimate is not kept.
            kept = self._lower if self._problem.convex else -math.inf
            self._lower = max(kept, (lowest - self._bound) / fit.t)
        self._fits.append(fit)
        self._offer(fit.point)
        self._offer(self._problem.feasible(fit.point.with_coef(0 * fit.point.coef)))
        within, beyond = self._bracket()
        if within and beyond:
            self._offer(self._on_the_bound(within.point, beyond.point))

    def _offer(self, point: Point) -> None:
        if point.mean_loss <= self._allowed:
            penalty = self._problem.penalty_value(point.coef)
            if penalty < self._least:
                self._best, self._least = point, penalty

    def _bracket(self) -> tuple[_Fit | None, _Fit | None]:
        """Return a fit on each side of the bound: the two whose chord is lowest there."""
        within = [fit for fit in reversed(self._fits) if fit.loss <= self._allowed]
        beyond = [fit for fit in reversed(self._fits) if fit.loss > self._allowed]
        if not (within and beyond):
            return next(iter(within), None), next(iter(beyond), None)

        def height(pair: tuple[_Fit, _Fit]) -> float:
            losses, penalties = [fit.loss for fit in pair], [fit.penalty for fit in pair]
            return float(np.interp(self._allowed, losses, penalties))

        return min(product(within, beyond), key=height)

    def _on_the_bound(self, within: Point, beyond: Point) -> Point:
        """Return the last point of the segment between two fits that meets the bound."""
        from scipy.optimize import brentq

        line, aim = within.line_to(beyond.theta), self._allowed - SUM_ROUNDING * abs(self._allowed)
        if not within.mean_loss < aim < line.at(1.0).mean_loss:
            return within
        length = brentq(lambda s: line.at(s).mean_loss - aim, 0, 1, xtol=EPS, rtol=ROUNDING)
        return self._problem.feasible(Point(self._problem, line.at(length).theta))

    def _next_multiple(self, slow: bool) -> float:
        """Return the next t: by the secant method on logarithms, safeguarded."""
        within, beyond = self._bracket()
        last = self._fits[-1]
        losses = np.log([*(fit.loss for fit in self._fits[-2:]), self._allowed])
        rate = np.diff(losses[:-1]) / np.diff(np.log([fit.t for fit in self._fits[-2:]]))
        move = float((losses[-1] - losses[-2]) / (rate[0] if len(rate) else 1))
        if within and beyond:
            low, high = sorted((within.t, beyond.t))
            if low < (t := last.t * np.exp(move)) < high and not slow:
                return float(t)
            # The slope of the chord finds the next corner of a curve that is made of lines.
            chord = (beyond.loss - within.loss) / (within.penalty - beyond.penalty or math.inf)
            return chord if 0 < chord < math.inf else math.sqrt(low * high)
        side = 1 if within else -1
        size = side * move if side * move > 0 else math.inf
        return last.t * float(np.exp(size).clip(_LEAST_MOVE, _MOST_MOVE)) ** side

    def _result(
        self, judge: Judge, best: Point, trace: list[tuple[float, float]], done: bool, tol: float
    ) -> Result:
        gap = max(self._least - self._lower, 0.0)
        what = "gap" if self._proven else "estimated error"
        verdict = (
            f"the {what} {gap:.2g} is {'at most' if done else 'over'} {tol:g} times the penalty"
        )
        ending = Ending(Status.OPTIMAL if done else Status.STALLED, verdict)
        judge.state = replace(judge.state, yardstick=Yardstick(best.on(judge.problem)))
        objectives, times = np.array(trace).T
        gaps = np.maximum(objectives - (self._lower if self._proven else np.nan), 0)
        return replace(
            report(judge, trace, ending),
            objective=self._least,
            gap=gap if self._proven else None,
            message=f"{verdict}, at a mean loss of {best.mean_loss:.6g}",
            iterations=len(trace) - 1,
            history=History(objectives, gaps, times),
        )
