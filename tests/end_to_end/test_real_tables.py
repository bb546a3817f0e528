"""Default solves on real tables as users hold them."""

import numpy as np
import pandas as pd
import pytest

import optframe as of
from benchmarks.tables import frame
from tests import real_sweep

# Seeds that once stalled: weak penalties beside raw cubes, and exact fits.
HARD_SEEDS = [2605, 2696, 3505, 10276, 20086, 61380, 5819, 108447, 164887, 167201, 222909, 233725]
# And those that take the last resort: heavy-tailed powers, tiny optima, and wild rows.
GRADED_SEEDS = [283, 40584, 74946, 100109, 116158, 117793, 119701, 161284, 171154, 175930]


@pytest.mark.slow
@pytest.mark.parametrize("seed", [*range(12), *HARD_SEEDS, *GRADED_SEEDS])
def test_a_fit_on_a_real_table_finishes_and_claims_only_what_is_true(seed):
    assert not real_sweep.faults(real_sweep.real_case(seed)[1], with_reference=True)[1]


@pytest.mark.parametrize("seed", [302443, 304671, 304735, 305015])
def test_columns_that_are_collinear_in_single_precision_are_fitted_at_that_rank(seed):
    case = real_sweep.real_case(seed)[1]
    case.X = case.X.astype(np.float32)
    case.y = case.y.astype(np.float32) if case.y.dtype.kind == "f" else case.y
    result = of.solve(case.problem())
    assert result.converged
    assert "has rank" in result.message


# Fits that may end with a warning: columns whose entries range over 26 digits and more.
UNFINISHED = [6718, 7263, 402023]


@pytest.mark.slow
def test_a_thousand_fits_on_real_tables_finish():
    seeds = range(5000, 6000)
    assert not [seed for seed in seeds if real_sweep.faults(real_sweep.real_case(seed)[1])[1]]


@pytest.mark.slow
@pytest.mark.parametrize("seed", UNFINISHED)
def test_an_unfinished_fit_claims_nothing_false(seed):
    faults = real_sweep.faults(real_sweep.real_case(seed)[1], with_reference=True)[1]
    assert set(faults) <= {"unfinished"}


def test_huber_with_a_tiny_delta_is_the_median_of_each_group():
    table = frame("dslabs", "gapminder").dropna(subset="gdp").query("year >= 2005")
    result = of.solve(
        of.Problem(pd.get_dummies(table.country), table.population, of.loss("huber", delta=1))
    )
    residuals = np.abs(table.population - table.groupby("country").population.transform("median"))
    assert result.converged
    assert result.objective == pytest.approx(residuals.mean(), abs=0.5)


def test_a_group_of_raw_powers_is_proven():
    table = frame("causaldata", "texas").dropna()
    X = np.c_[np.vander(table.income, 4)[:, :3], table.alcohol, table.ur, table.poverty]
    groups = of.penalty("group", strength=0.01, groups=[0, 0, 0, 1, 2, 3])
    result = of.solve(of.Problem(X, table.bmprison, of.loss("quantile", tau=0.99), groups))
    assert result.converged
    assert result.objective < 319.4157


def test_fused_classes_that_nearly_separate_are_proven():
    table = frame("openintro", "babies_crawl")
    X = pd.get_dummies(table.drop(columns="n"), drop_first=True).astype(float)
    fused = of.penalty("l1", strength=1, operator=np.diff(np.eye(X.shape[1]), axis=0))
    result = of.solve(of.Problem((X - X.mean()) / X.std(ddof=0), table.n, "multinomial", fused))
    assert result.converged
    assert result.objective == pytest.approx(0.9740408, rel=1e-7)
