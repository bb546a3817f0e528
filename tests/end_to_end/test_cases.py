"""Tiny inputs that solvers are known to get wrong, each with its right answer.

A `ConvergenceWarning` or a NumPy warning fails any test here that does not expect it.
"""

import tracemalloc
from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

import optframe as of

LN2 = np.log(2)


@pytest.fixture(params=["newton", "mm", "gd"])
def step(request):
    return request.param


def column(*values, dtype=None):
    return np.array(values, dtype)[:, None]


def ridge(strength):
    return of.penalty("ridge", strength=strength)


def tube(epsilon):
    return of.loss("epsilon_insensitive", epsilon=epsilon)


def assert_fit(problem, step, coef, intercept=0.0):
    """An objective within 1e-8 fixes the coefficients to 1e-4; the default step does better."""
    result, tol = of.solve(problem, step), 1e-6 if step == "newton" else 1e-3
    assert result.converged
    assert_allclose(result.coef, coef, rtol=tol)
    assert_allclose(result.intercept, intercept, rtol=tol)
    return result


@pytest.mark.parametrize(("loss", "factor"), [("exponential", 1), ("logistic", 2)])
@pytest.mark.parametrize("s", [1e-6, 1, 1e6])
def test_the_answer_does_not_depend_on_units(step, loss, factor, s):
    problem = of.Problem(column(0, 0, 0, s, s, s), [1, -1, -1, 1, 1, -1], loss)
    assert_fit(problem, step, [factor * LN2 / s], -factor * LN2 / 2)


def test_a_rank_cut_keeps_a_small_feature(step):
    u, v = np.array([-1, -1, 1, 1]), np.array([-1, 1, -1, 1])
    result = of.solve(of.Problem(np.c_[1e7 * u, v], u + 2 * v, "squared"), step)
    assert_allclose(result.coef, [1e-7, 2], rtol=1e-9)


@pytest.mark.parametrize("factor", [1, 2])
def test_collinear_columns_share_the_fit(step, factor):
    problem = of.Problem(column(1, 2, 3) * [1, factor], [2, 4, 6], "squared", intercept=False)
    assert "rank 1" in assert_fit(problem, step, [1, 1 / factor]).message


def uncentred_kink():
    return of.Problem(column(100, 101, 102, 103, 104), [0, 2, 4, 6, 8], tube(0.5), ridge(0.1))


def test_a_kink_with_uncentred_data(step):
    result = assert_fit(uncentred_kink(), step, [1.75], -174.5)
    assert result.objective == pytest.approx(0.30625, rel=1e-8)


def test_the_intercept_is_not_penalised(step):
    x = np.arange(-2, 3)
    assert_fit(of.Problem(x[:, None], 1000 + 2 * x, tube(0.5), ridge(0.1)), step, [1.75], 1000)


@pytest.mark.parametrize("level", [7, 0])
def test_an_exact_fit_is_not_a_failure(step, level):
    result = of.solve(of.Problem(column(10, 200, 3000), [level] * 3, "squared"), step)
    assert result.converged
    assert_allclose([result.coef[0] * 3000, result.intercept], [0, level], atol=1e-12)


@pytest.mark.parametrize("start", [None, [1.0]])
def test_overflow_is_recovered_from(step, start):
    problem = of.Problem(column(1000, 1000, 1000), [1, 1, -1], "exponential", intercept=False)
    result = of.solve(problem, step, start=start)
    assert result.converged
    assert_allclose(result.coef, [LN2 / 2000], rtol=1e-3)


@pytest.mark.parametrize("x", [(2, 2, 5, 7), (1, 2, 5, 7)])
def test_no_minimiser_exists(step, x):
    X, y = column(*x), [-1, 1, 1, 1]
    with pytest.warns(of.ConvergenceWarning, match="penalty"):
        result = of.solve(of.Problem(X, y, "exponential"), step)
    assert result.status == "no_minimizer"
    assert not result.converged
    assert np.isfinite([*result.coef, result.intercept]).all()
    assert of.solve(of.Problem(X, y, "exponential", ridge(0.1)), step).converged


def test_single_precision(step):
    X = column(8192, 8193, 8194, 8195, dtype=np.float32)
    result = assert_fit(of.Problem(X, [1, 3, 5, 7], "squared"), step, [2], -16383)
    assert result.coef.dtype == result.intercept.dtype == np.float32


@pytest.mark.parametrize("ignored", [1e6, 1e300])
def test_weights_are_repetition(step, ignored):
    X, y = column(1, 2, 3), [1, 3, ignored]
    problem = of.Problem(X, y, "squared", ridge(1 / 3), intercept=False, weights=[2, 1, 0])
    assert_fit(problem, step, [8 / 7])


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array, aslinearoperator])
def test_storage_does_not_change_the_answer(step, store):
    X = store(column(0.0, 0, 1, 2))
    problem = of.Problem(X, [1, 5, 4, 6], "squared", intercept=True, weights=[3, 1, 1, 2])
    assert_fit(problem, step, [2], 2)


def test_a_column_of_targets_is_not_broadcast(step):
    problem = of.Problem(column(1, 2, 3), column(2, 4, 6), "squared", intercept=False)
    assert assert_fit(problem, step, [[2]]).coef.shape == (1, 1)


def test_the_adjoint_is_conjugated(step):
    problem = of.Problem(column(1, 1j), [1 + 2j, -2 + 1j], "squared", intercept=False)
    assert_fit(problem, step, [1 + 2j])


def test_the_imaginary_part_of_a_target_is_kept(step):
    assert_fit(of.Problem(column(1, 2), [1j, 2j], "squared", intercept=False), step, [1j])


def test_the_gradient_convention():
    problem = of.Problem([[1]], [3 + 4j], "squared", intercept=False)
    assert_allclose(next(of.iterate(problem, of.step("gd", rate=0.5))).coef, [3 + 4j])


def test_l1_shrinks_the_modulus(step):
    lasso = of.penalty("l1", strength=2)
    assert_fit(of.Problem([[1]], [3 + 4j], "squared", lasso, intercept=False), step, [2.4 + 3.2j])


def test_reweighting_does_not_freeze_at_a_kink(step):
    assert_fit(of.Problem(column(1, 1, 1), [0, 5, 6], tube(0), intercept=False), step, [5])


@pytest.mark.parametrize("outlier", [100, 1e12])
def test_exact_residuals_beside_an_outlier(step, outlier):
    assert_fit(of.Problem(column(0, 1, 2, 3, 4), [1, 3, 5, 7, outlier], tube(0)), step, [2], 1)


def test_stopped_is_not_converged():
    result = of.solve(uncentred_kink(), "gd", of.stop.MaxIterations(1))
    assert (result.status, result.converged, result.iterations) == ("stopped", False, 1)


class TurnsToNaN(of.Loss):
    calls = 0

    def value(self, p, y):
        self.calls += 1
        return np.cosh(p - y) * (np.nan if self.calls >= 3 else 1)

    def gradient(self, p, y):
        return np.sinh(p - y)


@pytest.mark.parametrize("step", ["newton", "gd", of.step("gd", rate=0.01)])
def test_nan_does_not_pass_a_comparison(step):
    loss = TurnsToNaN()
    with pytest.warns(of.ConvergenceWarning, match="TurnsToNaN"):
        result = of.solve(of.Problem(column(1, 2, 3), [1, 4, 2], loss), step)
    assert not result.converged
    assert loss.calls < 500
    assert np.isfinite([*result.coef, result.intercept, result.objective]).all()


def test_saved_iterates_are_not_overwritten():
    X, y, start = np.ones((1, 1)), np.full(1, 8.0), np.zeros(1)
    problem = of.Problem(X, y, "squared", intercept=False)
    states = list(islice(of.iterate(problem, of.step("gd", rate=0.25), start=start), 3))
    assert_array_equal([state.coef[0] for state in states], [4, 6, 7])
    assert (X[0, 0], y[0], start[0]) == (1, 8, 0)


class Asymmetric(of.Loss):
    def value(self, p, y):
        return np.where(p < y, 9, 1) * (p - y) ** 2

    def gradient(self, p, y):
        return np.where(p < y, 18, 2) * (p - y)


@pytest.mark.parametrize("step", ["newton", "gd"])
def test_a_loss_needs_only_a_value_and_a_gradient(step):
    assert_fit(of.Problem(column(1, 1), [0, 10], Asymmetric(), intercept=False), step, [9])


def test_predictions_go_through_the_link(step):
    X = column(0, 0, 5000, 5000)
    result = assert_fit(of.Problem(X, [1, 3, 7, 9], "poisson"), step, [np.log(4) / 5000], LN2)
    assert_allclose(result.predict(X), [2, 2, 8, 8], rtol=1e-3)


def test_memory_is_linear_in_the_rows():
    X = np.random.default_rng(0).normal(size=(200_000, 2))
    tracemalloc.start()
    try:
        result = of.solve(of.Problem(X, X @ [1, -1], tube(0)))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert result.converged
    assert_allclose(result.coef, [1, -1], rtol=1e-9)
    assert peak < 50 * X.nbytes
