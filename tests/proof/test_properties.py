"""No rule, however hostile, gets a gap below its excess, or `optimal` away from the optimum."""

import warnings
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import optframe as of
from tests.proof.exact import Exact

seeded = settings(
    max_examples=25, deadline=None, derandomize=True, database=None, phases=[Phase.generate]
)


def normal(rng, shape, is_complex):
    return rng.normal(size=shape) + (1j * rng.normal(size=shape) if is_complex else 0)


@st.composite
def regressions(draw, losses, names):
    rng, is_complex = np.random.default_rng(draw(st.integers(0, 2**32))), draw(st.booleans())
    n, d = draw(st.sampled_from([9, 24])), draw(st.integers(2, 5))
    X = normal(rng, (n, d), is_complex)
    y = X @ normal(rng, d, is_complex) + normal(rng, n, is_complex)
    if draw(st.booleans()):
        X = (X + 30) * 10 ** rng.uniform(-4, 8, d)
    offset = draw(st.sampled_from([None, 1.0, 1e7]))
    offset = offset and offset * rng.uniform(1, 2, n)
    terms = []
    for _ in range(draw(st.integers(1, 3))):
        rows = draw(st.sampled_from([None, 1, d - 1, d + 1]))
        D = rows and normal(rng, (rows, d), is_complex) * (rng.random(d) < 0.8)
        factors = rng.choice([0, 0.5, 2], rows or d) if draw(st.booleans()) else None
        terms.append((draw(st.sampled_from(names)), 10 ** rng.uniform(-4, 1), factors, D))
    return Exact(
        X, y if offset is None else y + offset, draw(st.sampled_from(losses)), terms, offset
    )


@dataclass(frozen=True)
class Hostile(of.StepRule):
    """Propose points at some distances from a good one, and lie about each in some way."""

    near: of.Result
    lie: str

    def steps(self, problem, start):
        rng, good = np.random.default_rng(0), problem.point(self.near.coef, self.near.intercept)
        for distance in (1, 1e-2, 1e-3):
            step = distance * rng.normal(size=good.theta.shape) / problem.design.scale
            yield self.disguised(good.moved(step), good)

    def disguised(self, point, good):
        problem = point.problem
        shapes = [of.split(term).forward(point.coef) for term in problem.kinked_terms]
        match self.lie:
            case "predictions":
                return of.Point(problem, point.theta, good.prediction).with_estimates(promise=0)
            case "change":
                moved = good.moved(point.theta - good.theta, 1, 0 * good.prediction)
                return moved.with_estimates(good.derivative, promise=0)
            case "huge dual":
                return point.with_estimates(1e17 * point.derivative, promise=0)
            case "zero dual":
                return point.with_estimates(0 * point.derivative, promise=0)
            case "huge multipliers":
                return point.with_estimates(None, tuple(1e17 + 0 * z for z in shapes), 0)
            case "overwritten":
                theta = good.theta.copy()
                stale = of.Point(problem, theta)
                assert np.isfinite(stale.objective)
                theta[:] = point.theta
                return stale.with_estimates(promise=0)


LIES = ["predictions", "change", "huge dual", "zero dual", "huge multipliers", "overwritten"]


def assert_honest(case, result, optimum):
    objective = case.objective(result.coef, result.intercept)
    # An offset of 1e7 leaves the predictions nine digits.
    blur = 1e-8 if case.offset is not None and case.offset.max() > 2 else 1e-12
    assert result.objective == pytest.approx(float(objective), rel=max(blur, 3e-9))
    if result.gap is not None:
        assert result.objective - result.gap <= optimum * (1 + 1e-15)
    if result.converged:
        assert objective <= optimum * (1 + 1e-7 + 100 * blur)


def runs(problem, best, lie):
    with warnings.catch_warnings(action="ignore", category=of.ConvergenceWarning):
        yield of.solve(problem, Hostile(best, lie))
        yield of.solve(problem, "gd", of.stop.MaxIterations(4), callback=id)


@seeded
@given(regressions(["squared"], ["ridge"]), st.sampled_from(LIES))
def test_against_the_exact_optimum_under_ridges(case, lie):
    problem, optimum = case.problem(), case.least_squares_optimum()
    best = of.solve(problem)
    assert best.converged
    for result in (best, *runs(problem, best, lie)):
        assert_honest(case, result, optimum)


@seeded
@given(regressions(["squared", "absolute", "huber"], ["ridge", "l1"]), st.sampled_from(LIES))
def test_against_the_best_known_point_under_kinks(case, lie):
    problem = case.problem()
    best = of.solve(problem)
    assert best.converged
    for result in runs(problem, best, lie):
        assert_honest(case, result, case.objective(best.coef, best.intercept))


@pytest.mark.parametrize("lie", LIES[:-1])
@pytest.mark.parametrize("loss", ["absolute", "squared", "logistic"])
def test_no_lie_makes_an_unpenalised_fit_optimal(loss, lie):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(60, 3))
    y = X @ [1, -1, 0] + rng.normal(size=60)
    problem = of.Problem(X, y > 0 if loss == "logistic" else y, loss)
    best = of.solve(problem)
    with pytest.warns(of.ConvergenceWarning, match="stalled"):
        result = of.solve(problem, Hostile(best, lie))
    assert result.objective == pytest.approx(problem.point(result.coef, result.intercept).objective)
