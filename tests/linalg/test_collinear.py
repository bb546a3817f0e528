"""Columns that are nearly or exactly collinear, under penalties too weak to separate them."""

import numpy as np
import pytest
from scipy.interpolate import BSpline

import optframe as of
from tests import sweep


def optimum(*problem, **options):
    result = of.solve(of.Problem(*problem, **options))
    assert result.converged
    return result.objective


def mixed(rng, X, digits):
    d = X.shape[1]
    return X * np.logspace(0, -digits, d) @ np.linalg.qr(rng.normal(size=(d, d)))[0]


@pytest.mark.parametrize("digits", [4, 6, 8])
@pytest.mark.parametrize("seed", range(4))
def test_mixing_the_columns_leaves_a_multinomial_optimum(seed, digits):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(100, 4))
    y, _ = sweep.targets(rng, "multinomial", X, 2, False)
    found = optimum(mixed(rng, X, digits), y, "multinomial")
    assert found == pytest.approx(optimum(X, y, "multinomial"), rel=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_weak_kinked_penalties_choose_a_multinomial_shift(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(500, 20))
    y, _ = sweep.targets(rng, "multinomial", X, 4, False)
    terms = sweep.penalties(rng, "l1+l1 with operator", 20, 5e-7)
    case = sweep.Case(mixed(rng, X, 4), y, ("multinomial", {}), terms)
    result, faults = sweep.faults(case, case.reference())
    assert not faults
    assert result.iterations < 60


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_a_sampled_lasso_finds_the_difference_of_twin_columns(seed):
    rng = np.random.default_rng(seed)
    X = sweep.normal(rng, (20_000, 8), True)
    y = X @ sweep.normal(rng, (8, 4), True) + sweep.normal(rng, (20_000, 4), True)
    loss = of.loss("squared_epsilon_insensitive", epsilon=0.3)
    free, twins = of.solve(of.Problem(X, y, loss)), np.eye(8)
    twins[:2, 1] = 1, 1e-6
    lasso = X @ twins, y, loss, of.penalty("l1", strength=5e-9)
    rival = of.Problem(*lasso).point(np.linalg.solve(twins, free.coef), free.intercept)
    assert free.objective < optimum(*lasso) <= rival.objective


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_dummies_with_a_lower_bound_do_not_drift_against_the_intercept(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(400, 60))
    X[:, :3] = np.eye(3)[rng.choice(3, 400)]
    y, _ = sweep.targets(rng, "vda", X, 1, False)
    weights = 10 ** rng.uniform(-4, 2, 400)
    case = sweep.Case(X, y, ("vda", {}), [("box", {"lower": 0})], {"weights": weights})
    result, faults = sweep.faults(case, case.reference())
    assert not faults
    assert np.abs(result.coef).max() < 100


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_rare_columns_that_fit_their_rows_exactly_are_proven(seed):
    rng = np.random.default_rng(seed)
    X = sweep.normal(rng, (400, 60), True) * (rng.random((400, 60)) < 0.02)
    case = sweep.Case(X, sweep.targets(rng, "hinge", X, 1, True)[0], ("squared_hinge", {}), [])
    assert not sweep.faults(case, case.reference())[1]


@pytest.mark.parametrize(("n", "d", "k"), [(60, 200, 1), (200, 60, 3)])
def test_a_weak_lasso_on_smooth_spectra_is_solved_in_few_steps(n, d, k):
    rng = np.random.default_rng(2)
    peaks = np.exp(-((np.linspace(0, 1, d) - rng.random((40, 1))) ** 2) / 0.005)
    X = rng.random((n, 40)) @ peaks + 1e-5 * rng.normal(size=(n, d))
    y = X @ rng.normal(size=(d, k)) / 10 + 0.3 * rng.normal(size=(n, k))
    case = sweep.Case(X, y, ("squared", {}), [("l1", {"strength": 1e-6})])
    result, faults = sweep.faults(case, case.reference())
    assert not faults
    assert result.iterations < 20


@pytest.mark.parametrize("seed", range(4))
def test_a_bound_that_a_shift_evades_leaves_a_multinomial_optimum(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(300, 6))
    y, _ = sweep.targets(rng, "multinomial", X, 2, False)
    found = optimum(mixed(rng, X, 7), y, "multinomial", of.penalty("box", lower=0))
    assert found == pytest.approx(optimum(X, y, "multinomial"), rel=1e-6)


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("penalty", ["ridge", "l1"])
@pytest.mark.parametrize("loss", ["squared", "absolute", "logistic"])
def test_penalised_splines_that_sum_to_the_intercept_get_their_gap(loss, penalty, order):
    rng = np.random.default_rng(0)
    x = rng.random(200)
    X = BSpline.design_matrix(x, np.linspace(-0.2, 1.2, 34), 3).toarray()
    y = np.sin(6 * x) + 0.5 * rng.normal(size=200)
    terms = [(penalty, {"strength": 0.01, "operator": np.diff(np.eye(30), order, axis=0)})]
    case = sweep.Case(X, y > 0 if loss == "logistic" else y, (loss, {}), terms)
    result, faults = sweep.faults(case, case.reference())
    assert not faults
    assert result.gap < 2e-8 * result.objective
