"""The one loop: `states` exposes it, and `drive` runs it until a criterion holds."""

import warnings
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from optframe.driver import thresholds
from optframe.driver.choice import report_choice
from optframe.driver.constant import constant_model_remark
from optframe.driver.criteria import MaxIterations, Optimal, TimeLimit
from optframe.driver.diagnosis import Ending, advice
from optframe.driver.judge import Judge
from optframe.driver.progress import progress_bar
from optframe.driver.report import report
from optframe.driver.result import Result
from optframe.driver.state import State, Status, default_tolerance
from optframe.model.point import Point
from optframe.model.problem import Problem
from optframe.parts.criterion import StoppingCriterion
from optframe.parts.step import StepRule
from optframe.proof.spot_check import spot_check


class ConvergenceWarning(UserWarning):
    """A run ended without converging, and not by the caller's own criterion."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C ended a solve. `result` holds its last iterate."""

    def __init__(self, result: Result) -> None:
        super().__init__(
            f"at iteration {result.iterations}; the last iterate is this error's .result"
        )
        self.result = result


def states(judge: Judge) -> Iterator[State]:
    """Yield the state after each of the rule's proposals, until no further step is possible."""
    rule, diagnosis = judge.rule, judge.diagnosis
    proposals = iter(rule.steps(judge.problem, judge.incumbent.point.vouched()))
    while diagnosis.ending is None:
        state = None
        # Overflow at a trial point is routine. The caller's own code runs outside this block.
        with np.errstate(all="ignore"):
            try:
                state = judge.consider(next(proposals))
            except StopIteration:
                diagnosis.end(f"{rule.label} can make no further step", judge.incumbent)
            except (FloatingPointError, np.linalg.LinAlgError) as error:
                diagnosis.end(str(error), judge.incumbent, failed=rule.textbook)
        if state is not None:
            yield state


class Stopping:
    """The caller's criterion, and the two that apply unless it has their like."""

    def __init__(self, own: StoppingCriterion | None, problem: Problem) -> None:
        self.own = None if own is None else own.for_run(problem)
        leaves = [] if self.own is None else list(self.own.leaves())
        self.goals = [leaf for leaf in leaves if isinstance(leaf, Optimal)]
        self.implied: list[StoppingCriterion] = []
        if not self.goals:
            self.goals = [Optimal()]
            self.implied += self.goals
        if not any(isinstance(leaf, MaxIterations | TimeLimit) for leaf in leaves):
            self.implied.append(_CAP)
        self.needs_gap = any(leaf.needs_gap for leaf in leaves)
        usual = default_tolerance(problem.dtype)
        self.tolerance = max(usual if goal.tol is None else goal.tol for goal in self.goals)

    def asked(self, state: State) -> str | None:
        """Return the reason for which the caller's own criterion holds, if it does."""
        return None if self.own is None else self.own.check(state)


_CAP = MaxIterations(thresholds.ITERATION_CAP)


def drive(
    start: Point,
    rule: StepRule,
    stop: StoppingCriterion | None,
    callback: Callable[[State], object] | None = None,
    progress: bool = False,
    *,
    warn: bool = True,
) -> tuple[Result, State]:
    """Run a rule from a start. Return the result, and the last state for a warm start."""
    stopping = Stopping(stop, start.problem)
    watched = stopping.needs_gap or callback is not None or progress
    with np.errstate(all="ignore"):
        judge = Judge(start, rule, stopping.tolerance, watched)
    del start  # its predictions would outlive their use
    trace = [(judge.state.objective, judge.state.time)]
    reason = asked = stopping.asked(judge.state)
    try:
        with progress_bar(progress) as bar:
            for state in () if reason else states(judge):
                trace.append((state.objective, state.time))
                bar.advance(state)
                if callback is not None:
                    callback(state)
                asked = stopping.asked(state)
                if reason := asked or _first_reason(stopping.implied, state):
                    break
        with np.errstate(all="ignore"):
            ending = _verdict(judge, stopping.goals, reason, bool(asked))
            if stopping.own is not None and (choice := stopping.own.choice()):
                return report_choice(judge, trace, ending, *choice), choice[0]
            result = report(judge, trace, ending)
    except KeyboardInterrupt:
        with np.errstate(all="ignore"):
            raise Interrupted(report(judge, trace, Ending(Status.STOPPED, "interrupted"))) from None
    if warn and not result.converged and not (asked and result.status is Status.STOPPED):
        warnings.warn(f"{result.status}: {result.message}", ConvergenceWarning, stacklevel=3)
    return result, judge.state


def _first_reason(criteria: Iterable[StoppingCriterion], state: State) -> str | None:
    for criterion in criteria:
        if reason := criterion.check(state):
            return reason
    return None


def _verdict(judge: Judge, goals: list[Optimal], reason: str | None, asked: bool) -> Ending:
    """Decide how a run ended. `reason` is a criterion's, which the caller `asked` for or not."""
    problem, diagnosis = judge.problem, judge.diagnosis
    proof = _first_reason(goals, judge.state) or _first_reason(goals, judge.conclude())
    spot_check(judge.incumbent.point)  # the start may have shown only some of a formula's branches
    if not (proof or asked) and (diagnosis.ending is None or diagnosis.stalled):
        diagnosis.search_for_separation(judge.incumbent.point)
    if diagnosis.ending and not diagnosis.stalled:
        judge.conclude()
        return diagnosis.ending
    if proof and problem.unsettled:
        return Ending(Status(problem.unsettled[0]), problem.unsettled[1])
    if proof:
        remark = constant_model_remark(judge.incumbent.point)
        return Ending(Status.OPTIMAL, _qualified(proof, judge) + remark)
    if diagnosis.ending and not asked:
        return diagnosis.ending
    hint = "" if asked else advice(problem) or '; step="newton" usually needs far fewer'
    return Ending(Status.STOPPED, f"{reason}{hint}")


def _qualified(proof: str, judge: Judge) -> str:
    """Add what `optimal` does not mean here: a global minimum, or the only one."""
    problem = judge.problem
    if not problem.convex:
        proof = f"a stationary point of a problem that is not convex: {proof}"
    space = None if problem.terms else problem.design.rank.row_space
    if space and space[0] < problem.design.d:
        proof += f"; X has rank {space[0]} with {problem.design.d} columns, so coef is not unique"
    if (
        problem.terms
        and judge.state.gap is None
        and (free := judge.prover.certificate.free)
        and free.ambiguous
    ):
        proof += "; the unpenalised columns lack full rank but for rounding, so there is no gap"
    return proof
