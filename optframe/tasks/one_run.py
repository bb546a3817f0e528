"""A path as one run: the rule proposes fits in batches, and the core keeps those that it proves."""

import math
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

import numpy as np

from optframe.driver.criteria import MaxIterations, Optimal, proof_message
from optframe.driver.progress import Bar
from optframe.driver.result import History, Result
from optframe.driver.state import Status, default_tolerance
from optframe.model.course import Appraisal, Course, Proposal
from optframe.model.point import Point
from optframe.model.problem import Problem
from optframe.model.separable import Separable
from optframe.numerics.algebra import Array
from optframe.numerics.lazy import lazy
from optframe.numerics.rounding import SUM_ROUNDING
from optframe.parts.criterion import StoppingCriterion
from optframe.parts.loss import Loss
from optframe.parts.step import StepRule
from optframe.proof.batch import BatchProver, Proofs
from optframe.proof.batch_gram import GramProver
from optframe.proof.spot_check import spot_check
from optframe.tasks import tuning


@dataclass(frozen=True, eq=False)
class Ledger:
    """What is proven at each strength; NaN where nothing is. It holds no reference to the data."""

    template: Result
    """What all of the results have in common."""
    strengths: Array
    tolerance: float
    mean_losses: Array
    penalties: Array
    errors: Array
    times: Array


@dataclass(eq=False)  # freezing a hundred of them would be a tenth of a small path's time
class Fit:
    """One fit of a run, in the user's units. Its result is built when it is first read."""

    ledger: Ledger
    number: int
    features: Array
    coefs: Array
    """The coefficients of those features, in each fit of this one's batch."""
    intercepts: Array
    place: int
    """This fit's place in that batch."""

    @property
    def values(self) -> Array:
        return np.asarray(self.coefs[self.place])

    @property
    def intercept(self) -> Any:
        return self.intercepts[self.place]

    @property
    def loss(self) -> Loss:
        return self.ledger.template.loss

    @property
    def coef(self) -> Array:
        coef = np.zeros(self.ledger.template.coef.shape, self.values.dtype)
        coef[self.features] = self.values
        return coef

    @lazy
    def result(self) -> Result:
        """The fit as `solve` would give it, in one step from the fit before."""
        ledger, number, loss, intercept = self.ledger, self.number, self.loss, self.intercept.copy()
        pair = [number - 1 if number and ledger.errors[number - 1] >= 0 else number, number]
        objectives = ledger.mean_losses[pair] + ledger.strengths[number] * ledger.penalties[pair]
        error, has_gap = float(ledger.errors[number]), ledger.template.gap is not None
        gaps = np.maximum(objectives - objectives[1] + (error if has_gap else np.nan), 0)
        if loss.provides(Loss.absorb):
            loss, intercept = loss.absorb(float(intercept)), 0 * intercept
        return replace(
            ledger.template,
            coef=self.coef,
            intercept=intercept,
            objective=float(objectives[1]),
            gap=error if has_gap else None,
            message=proof_message(has_gap, error, ledger.tolerance),
            history=History(objectives, gaps, np.array([0, ledger.times[number]])),
            loss=loss,
        )


def batch_tolerance(problem: Problem, stop: StoppingCriterion | None) -> float | None:
    """Return the tolerance, unless the criterion has to see each fit's steps."""
    usual, tolerances = default_tolerance(problem.dtype), []
    for leaf in () if stop is None else stop.leaves():
        if type(leaf) is Optimal:
            tolerances.append(usual if leaf.tol is None else leaf.tol)
        elif not (type(leaf) is MaxIterations and leaf.n):
            return None
    tolerance = min(tolerances, default=usual)
    return tolerance if tolerance > SUM_ROUNDING else None


class OneRun:
    """Has a rule follow a path. `proven` and `unproven` map the numbers of strengths to fits."""

    def __init__(
        self,
        start: Point,
        penalty: Separable,
        strengths: Array,
        tolerance: float,
        gram: Array | None,
    ) -> None:
        problem = self._problem = start.problem
        bend = GramProver.bend_of(problem, penalty)
        if bend and gram is None and len(strengths) >= tuning.GRAM_STRENGTHS:
            gram = whole_gram(problem, tuning.GRAM_FEATURES)
        self._at_a_time = batch = batch_size(problem)
        self.prover: BatchProver
        if bend and gram is not None:
            self.prover, batch = GramProver(problem, penalty, bend, gram), len(strengths)
        else:
            self.prover = BatchProver(problem, penalty)
        self.proven: dict[int, Fit] = {}
        self.unproven: dict[int, tuple[Array, Array]] = {}
        """The features and the theta of the latest proposal, from which a solve may start."""
        self._course = Course(start, penalty, strengths, tolerance, batch, gram)
        template = _template(problem, self.prover.has_gaps)
        self._ledger = Ledger(template, strengths, tolerance, *np.full((4, len(strengths)), np.nan))

    @np.errstate(all="ignore")
    def follow(self, rule: StepRule, bar: Bar, first: int) -> None:
        """Take the rule's proposals until it has no more. The bar counts those from `first` on."""
        spot_check(self._course.start)
        # The rule gets copies of what the proofs rest on.
        course = self._course
        penalty, strengths, gram = course.penalty.copy(), course.strengths.copy(), copy(course.gram)
        course = replace(course, penalty=penalty, strengths=strengths, gram=gram)
        proposals, began = rule.follow(course), perf_counter()
        with suppress(StopIteration, FloatingPointError, np.linalg.LinAlgError):
            proposal = next(proposals)
            while True:
                proposal = self._admitted(proposal, rule)
                known = len(self.proven)
                appraisal = self._appraise(proposal)
                numbers, now = proposal.numbers[appraisal.proven], perf_counter()
                self._ledger.times[numbers] = (now - began) / len(proposal.numbers)
                began = now
                for fit in list(self.proven.values())[known:] if bar.display is not None else ():
                    if fit.number >= first:
                        bar.advance(fit.result)
                proposal = proposals.send(appraisal)

    def _admitted(self, proposal: Proposal, rule: StepRule) -> Proposal:
        """Return a checked copy of a proposal."""
        design, zeros = self._problem.design, self._course.start.theta
        numbers, features = np.array(proposal.numbers), np.array(proposal.features)
        shape = len(numbers), math.prod(zeros.shape[1:]), len(features) + design.intercept
        duals, dual_shape = proposal.duals, (*shape[:2], design.n)
        if not (
            0 < len(numbers) <= self._course.batch
            and _increasing(numbers, len(self._course.strengths))
            and _increasing(features, design.d)
            and (proposal.thetas.shape, proposal.thetas.dtype) == (shape, zeros.dtype)
            and (duals is None or (duals.shape, duals.dtype) == (dual_shape, zeros.dtype))
        ):
            raise ValueError(f"{rule.label}.follow proposed fits that do not suit its course")
        return Proposal(numbers, features, np.array(proposal.thetas), proposal.duals)

    def _appraise(self, proposal: Proposal) -> Appraisal:
        ledger, numbers, features = self._ledger, proposal.numbers, proposal.features
        coefs, intercepts, returned = _as_returned(self._problem, features, proposal.thetas)
        proofs = self._proofs(proposal, returned)
        proven = proofs.within(ledger.tolerance)
        ledger.mean_losses[numbers[proven]] = proofs.mean_losses[proven]
        ledger.penalties[numbers[proven]] = proofs.penalties[proven]
        ledger.errors[numbers[proven]] = proofs.errors[proven]
        for place, (number, holds) in enumerate(
            zip(numbers.tolist(), proven.tolist(), strict=True)
        ):
            if holds:
                self.proven[number] = Fit(ledger, number, features, coefs, intercepts, place)
            else:
                self.unproven[number] = features, proposal.thetas[place]
        return Appraisal(proven, proofs.pulls)

    def _proofs(self, proposal: Proposal, returned: Array) -> Proofs:
        prover, strengths = self.prover, self._ledger.strengths[proposal.numbers]
        if not isinstance(prover, GramProver):
            return prover.prove(proposal, strengths, returned)
        proofs = prover.prove_at_once(proposal, strengths)
        doubtful = np.flatnonzero(~proofs.within(self._ledger.tolerance))
        for first in range(0, len(doubtful), self._at_a_time):
            some = doubtful[first : first + self._at_a_time]
            part = Proposal(proposal.numbers[some], proposal.features, proposal.thetas[some])
            from_rows = prover.prove(part, strengths[some], part.thetas)
            for whole, better in zip(proofs, from_rows, strict=True):
                whole[some] = better
        return proofs

    def start(self, number: int) -> Point | None:
        """Return the latest proposal at a strength, if there was a finite one."""
        if number not in self.unproven:
            return None
        features, proposed = self.unproven[number]
        theta = self._problem.zeros()
        theta[self._problem.design.parameters(features)] = proposed.T.reshape(-1, *theta.shape[1:])
        return Point(self._problem, theta) if np.isfinite(theta).all() else None


def whole_gram(problem: Problem, most_features: int) -> Array | None:
    """Return the features' Gram matrix, if X is tall and at hand and the loss is quadratic."""
    design = problem.design
    useful = problem.loss.quadratic and problem.kinked_terms and design.at_mean
    if not (useful and design.matrix.in_memory) or design.d > min(design.n, most_features):
        return None
    return design.full_gram[: design.d, : design.d]


def batch_size(problem: Problem) -> int:
    """Return how many fits' predictions and gradients may be held at once."""
    design, outputs = problem.design, math.prod(problem.y.shape[1:])
    share = tuning.BATCH_SHARE * design.matrix.cost
    by_rows = max(tuning.BATCH_PREDICTIONS, share) / design.n
    by_features = max(tuning.BATCH_GRADIENTS, share) / design.size
    return max(int(min(by_rows, by_features)) // outputs, 1)


def _increasing(places: Array, count: int) -> bool:
    if places.ndim != 1 or places.dtype.kind != "i":
        return False
    return not len(places) or bool(
        places[0] >= 0 and places[-1] < count and (places[1:] > places[:-1]).all()
    )


def _as_returned(problem: Problem, features: Array, thetas: Array) -> tuple[Array, Array, Array]:
    """Return the coefficients and intercepts that the user gets, and the thetas that those are."""
    design, layout, count = problem.design, problem.layout, len(features)
    W, origin = thetas[..., :count], design.origin[features]
    units = 1.0 if layout.units is None else layout.units[features]
    coefs, single = (W / units).astype(layout.dtype, copy=False), layout.dtype != thetas.dtype
    W = coefs.astype(thetas.dtype) * units if single else W
    intercepts = thetas[..., -1] - W @ origin if design.intercept else np.zeros(W.shape[:2])
    if problem.loss.ignores_shift:
        intercepts -= intercepts.mean(axis=1, keepdims=True)
    intercepts = intercepts.astype(layout.dtype, copy=False)
    if single:
        thetas = np.dstack([W, intercepts + W @ origin]) if design.intercept else W
    coefs = coefs.transpose(0, 2, 1).reshape(len(thetas), count, *layout.outputs)
    return coefs, intercepts.reshape(len(thetas), *layout.outputs), thetas


def _template(problem: Problem, has_gap: bool) -> Result:
    layout, nothing = problem.layout, np.zeros(0)
    return Result(
        coef=np.zeros(problem.coef_shape, problem.dtype),
        intercept=None,
        objective=np.nan,
        gap=np.nan if has_gap else None,
        status=Status.OPTIMAL,
        message="",
        iterations=1,
        history=History(nothing, nothing, nothing),
        loss=problem.loss,
        classes=layout.classes,
        feature_names=layout.feature_names,
        columns=layout.columns,
        formula=layout.formula,
        needs_offset=problem.offset is not None,
    )
