"""The sampler of rows for a Hessian, by itself."""

import numpy as np
import pytest

import optframe as of
from optframe_plugins.steps.newton import tuning
from optframe_plugins.steps.newton.sampling import Sampler

N = 40_000


def surveyed(loss="poisson", n=N, rare=(), weighted=False):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 4))
    if rare:
        X[:, 3] = np.isin(np.arange(n), rare)
    weights = rng.exponential(size=n) if weighted else None
    problem = of.Problem(X, rng.poisson(2, n), loss, weights=weights)
    point, sampler = problem.point([0.5, 0, -0.3, 0]), Sampler(problem)
    return point, sampler, sampler.survey(point, True)


@pytest.mark.parametrize("weighted", [False, True])
def test_a_sample_of_few_rows_estimates_the_hessian(weighted):
    point, sampler, survey = surveyed(weighted=weighted)
    design, (rows, curvature) = point.problem.design, sampler.draw(survey)
    exact = design.gram(design.weights * np.exp(point.prediction))
    estimate = design.gram(design.weights[rows] * curvature.diagonal, rows)
    assert len(rows) < N / 5
    np.testing.assert_allclose(np.linalg.eigvals(np.linalg.solve(exact, estimate)), 1, atol=0.15)


def test_the_few_rows_of_a_rare_column_are_all_drawn():
    _, sampler, survey = surveyed(rare=(5, 20_001, 39_000))
    assert survey.sampled
    assert {5, 20_001, 39_000} <= set(sampler.draw(survey)[0])


def test_few_rows_and_constant_curvatures_are_not_sampled():
    assert not surveyed(n=500)[2].sampled
    assert not surveyed("squared")[2].sampled


def test_only_poor_steps_in_a_row_enlarge_the_sample():
    point, sampler, survey = surveyed()
    assert [sampler.learn(poor) for poor in (True, False, True, True)] == [False] * 3 + [True]
    assert sampler.survey(point, True).count >= tuning.SAMPLE_GROWTH * survey.count
