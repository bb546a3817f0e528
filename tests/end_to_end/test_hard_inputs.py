"""Awkward data and spare plugins, each against an equivalent problem that is easy."""

import pickle

import cvxpy
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

import optframe as of
from benchmarks import conic

RNG = np.random.default_rng(1)
X = RNG.normal(size=(100, 4))
Y = X @ [1, 0, -2, 0.5] + RNG.normal(size=100)
KINKS = [("absolute", {}), ("epsilon_insensitive", {"epsilon": 0.3}), ("quantile", {"tau": 0.7})]


class SoftThreshold(of.Penalty):
    def value(self, W):
        return 0.1 * np.abs(W).sum()

    def prox(self, W, step):
        return np.sign(W) * np.maximum(np.abs(W) - 0.1 * step, 0)


class NonNegative(of.Penalty):
    def value(self, W):
        return 0.0 if (W >= 0).all() else np.inf

    def prox(self, W, step):
        return np.maximum(W, 0)


class PlainLogistic(of.Loss):
    def value(self, p, y):
        return np.logaddexp(0, -y * p)

    def gradient(self, p, y):
        return -y / (1 + np.exp(y * p))


class IdentityPoisson(of.Loss):
    def value(self, p, y):
        return np.where(p > 0, p - y * np.log(np.abs(p)), np.inf)

    def gradient(self, p, y):
        return 1 - y / p


def solved(*problem, step="newton", start=None, **options):
    result = of.solve(of.Problem(*problem, **options), step, start=start)
    assert result.converged
    return result


def unbounded(*problem, **options):
    with pytest.warns(of.ConvergenceWarning, match="no minimiser"):
        return of.solve(of.Problem(*problem, **options))


@pytest.mark.parametrize("loss", KINKS, ids=lambda loss: loss[0])
def test_kinks_on_nearly_collinear_columns(loss):
    optimum, part = conic.solve(X, Y, loss)[0], of.loss(loss[0], **loss[1])
    start = 1.7e9 + 1e6 * X[:, 0]
    times = np.c_[start, start + X[:, 1], X[:, 2:]]
    own_ones = np.c_[np.ones(100), X[:, 0] + 1.7e9, X[:, 1:]]
    assert solved(times, Y, part).objective == pytest.approx(optimum, rel=1e-6)
    assert solved(own_ones, Y, part, intercept=False).objective == pytest.approx(optimum, rel=1e-6)


@pytest.mark.parametrize("step", ["newton", "mm"])
def test_a_fill_value_in_y_counts_as_any_far_outlier(step):
    lasso = of.penalty("l1", strength=0.02)
    expected = conic.solve(X, np.r_[1e3, Y[1:]], ("huber", {"delta": 1}), [("l1", vars(lasso))])[1]
    result = solved(X, np.r_[1e15, Y[1:]], of.loss("huber", delta=1), lasso, step=step)
    assert_allclose(result.coef, expected[:, 0], atol=1e-3)


def test_one_huge_entry_is_not_separation():
    labels = np.r_[True, Y[1:] > 0]
    expected = solved(X[1:], labels[1:], "logistic")
    huge = X.copy()
    huge[0, 0] = 1e12
    assert_allclose(solved(huge, labels, "logistic").coef, expected.coef, rtol=1e-3)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("intercept", [True, False])
def test_a_pure_category_that_a_sample_misses_is_separation(store, intercept):
    rng = np.random.default_rng(0)
    many = rng.normal(size=(100_000, 5))
    labels = many[:, 0] + rng.logistic(size=len(many)) > 0
    many[:, 4] = np.isin(np.arange(len(many)), np.flatnonzero(labels)[[5, 11, 17, 23]])
    assert "column 4," in unbounded(store(many), labels, "logistic", intercept=intercept).message


@pytest.mark.parametrize(
    ("loss", "penalty"),
    [
        (PlainLogistic(), None),
        ("logistic", NonNegative()),
        ("logistic", of.penalty("mcp", strength=1e-3)),
    ],
)
def test_separation_is_found_for_parts_that_do_not_declare_it(loss, penalty):
    assert unbounded([[1], [2], [5], [7]], [-1, 1, 1, 1], loss, penalty).status == "no_minimizer"


@pytest.mark.parametrize("loss", ["squared", "absolute"])
@pytest.mark.parametrize("unit", [1e3, 1e10])
def test_a_penalty_with_only_a_proximal_map_copes_with_units(loss, unit):
    weak = [("l1", {"strength": 0.1, "factors": [1 / unit, 1, 1, 1]})]
    result = solved(X * [unit, 1, 1, 1], Y, loss, SoftThreshold())
    assert result.objective == pytest.approx(conic.solve(X, Y, (loss, {}), weak)[0], rel=1e-7)


@pytest.mark.parametrize("step", ["newton", "gd"])
def test_a_loss_that_is_infinite_somewhere_is_kept_inside(step):
    groups, counts = np.eye(2)[[0, 0, 1, 1]], [1, 2, 0.1, 0.3]
    result = solved(groups, counts, IdentityPoisson(), intercept=False, step=step, start=[9, 9])
    assert_allclose(result.coef, [1.5, 0.2], rtol=1e-3)


def test_a_sum_with_mcp_may_empty_the_model():
    penalty = of.penalty("mcp", strength=100) + of.penalty("ridge", strength=0.01)
    result = solved(X, Y, "squared", penalty)
    assert not result.coef.any()
    assert result.intercept == pytest.approx(Y.mean())


def test_an_exact_fit_through_kinks_under_mcp():
    result = solved(X, X @ [1, 2, 0, 3], "absolute", of.penalty("mcp", strength=0.1))
    assert_allclose(result.coef, [1, 2, 0, 3], atol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("store", "loss"), [(aslinearoperator, "squared"), (sparse.csr_array, "absolute")]
)
def test_constant_and_repeated_columns_among_too_many_to_factorise(store, loss):
    rng = np.random.default_rng(0)
    S = sparse.random_array((3000, 700), density=0.02, rng=rng, format="csr")
    y = S @ rng.normal(size=700) + rng.normal(size=3000)
    padded = sparse.hstack([S, 1000 * S[:, :1], np.full((3000, 1), 0.1)], format="csr")
    result, plain = solved(store(padded), y, loss, intercept=True), solved(S, y, loss)
    assert result.objective == pytest.approx(plain.objective, rel=1e-8)
    assert result.coef[0] == pytest.approx(1000 * result.coef[700], rel=1e-6)
    assert result.coef[701] == 0


def test_wide_vda_with_a_weak_ridge():
    rng = np.random.default_rng(0)
    wide = rng.normal(size=(60, 450)) * 10 ** rng.uniform(-2, 2, 450)
    result = solved(wide, np.arange(60) % 3, "vda", of.penalty("ridge", strength=1e-4))
    assert result.gap < 1e-5 * result.objective


def test_a_local_quadratic_without_a_minimum_ends_the_textbook_step():
    problem = of.Problem(
        X, Y + 100, of.loss("huber", delta=1), of.penalty("l1", strength=0.003), intercept=False
    )
    with pytest.warns(of.ConvergenceWarning):
        result = of.solve(problem, of.step("newton", rate=1), of.stop.MaxIterations(200))
    assert not result.converged


def test_a_solved_problem_and_its_states_can_be_pickled():
    problem = of.Problem(X, Y, "squared")
    state = next(of.iterate(problem))
    assert_allclose(pickle.loads(pickle.dumps(state)).coef, state.coef)
    assert_allclose(of.solve(pickle.loads(pickle.dumps(problem))).coef, state.coef)


def test_parts_called_directly_take_what_the_formulas_do():
    fused = of.penalty("l1", strength=2, operator=np.diff(np.eye(3), axis=0))
    assert fused.value(np.array([0, 1j, 1j], np.complex64)) == 2
    assert_allclose(of.loss("huber").gradient(np.array([0, 5]), np.array([3, 5])), [-1, 0])
    assert_allclose(of.loss("multinomial").value(np.zeros((1, 3)), np.array([2])), np.log(3))


def test_a_loss_that_underflows_within_its_bounds_is_solved():
    assert (
        solved(
            100 * np.eye(3, 40), [0, 1, 1], "exponential", of.penalty("box", lower=-9, upper=9)
        ).objective
        < 1e-20
    )


@pytest.mark.parametrize("strength", [1e14, 1e18])
@pytest.mark.parametrize(("name", "given"), KINKS)
def test_a_huge_smoothness_penalty_gives_the_fit_with_equal_coefficients(name, given, strength):
    loss, D = of.loss(name, **given), np.diff(np.eye(4), axis=0)
    stiff = solved(X, Y, loss, of.penalty("ridge", strength=strength, operator=D))
    assert stiff.objective == pytest.approx(solved(X.sum(axis=1)[:, None], Y, loss).objective, 2e-8)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("name", "given"), KINKS)
def test_a_penalty_stiffer_than_rounding_gives_the_fit_in_its_null_space(name, given, seed):
    rng, loss = np.random.default_rng(seed), of.loss(name, **given)
    A, D = rng.normal(size=(100, 30)), np.diff(np.eye(30), 2, axis=0)
    y = A @ rng.normal(size=30) + rng.normal(size=100)
    stiff = solved(A, y, loss, of.penalty("ridge", strength=1e19, operator=D))
    straight = solved(A @ np.vander(np.arange(30), 2), y, loss)
    assert stiff.objective == pytest.approx(straight.objective, 2e-8)
    assert stiff.iterations < 50


@pytest.mark.parametrize("loss", ["squared", "absolute"])
@pytest.mark.parametrize("penalty", ["ridge", "l1"])
def test_an_operator_penalty_sets_the_coefficient_of_a_vanishing_column(penalty, loss):
    smooth = of.penalty(penalty, strength=0.05, operator=np.diff(np.eye(4), axis=0))
    tiny, zero = (solved(X * [1, 1, 1, size], Y, loss, smooth) for size in (1e-20, 0))
    assert tiny.objective == pytest.approx(zero.objective, rel=1e-7)
    assert tiny.coef[3] == pytest.approx(tiny.coef[2], rel=1e-3)


@pytest.mark.slow
def test_a_wide_fit_on_a_ball_that_has_only_a_proximal_map_is_proven():
    class Ball(of.Penalty):
        def value(self, W):
            return 0.0 if of.norm(W) <= 1 + 1e-12 else np.inf

        def prox(self, W, step):
            return W / max(1, of.norm(W))

    for seed in range(4):
        rng = np.random.default_rng(seed)
        wide, y = rng.normal(size=(30, 300)), 4 * rng.normal(size=30)
        W, b = cvxpy.Variable(300), cvxpy.Variable()
        best = cvxpy.Problem(
            cvxpy.Minimize(cvxpy.norm1(wide @ W + b - y) / 30), [cvxpy.norm(W) <= 1]
        )
        found = solved(wide, y, "absolute", Ball()).objective
        assert found == pytest.approx(best.solve("CLARABEL"), rel=1e-6, abs=1e-8)


@pytest.mark.parametrize("loss", ["squared", of.loss("huber", delta=1), "absolute"], ids=str)
@pytest.mark.parametrize(
    ("degree", "penalty"),
    [(8, None), (8, of.penalty("l1", strength=1e-4)), (11, of.penalty("ridge", strength=1e-6))],
)
def test_cancelling_coefficients_survive_single_precision(loss, degree, penalty):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 200)
    A = np.vander(x, degree + 1)[:, :-1].astype(np.float32)
    y = (np.sin(x) + 0.1 * rng.normal(size=200)).astype(np.float32)
    single, double = solved(A, y, loss, penalty), of.Problem(A.astype(float), y, loss, penalty)
    assert single.coef.dtype == single.intercept.dtype == np.float32
    assert single.objective == pytest.approx(double.point(single.coef, single.intercept).objective)
    assert single.objective == pytest.approx(of.solve(double).objective, rel=3e-5)


@pytest.mark.parametrize("seed", range(12))
def test_a_huge_entry_acts_on_a_multinomial_fit_as_a_constraint(seed):
    rng = np.random.default_rng(seed)
    labels = (X @ rng.normal(size=(4, 4)) + rng.gumbel(size=(100, 4))).argmax(axis=1)
    W, b = cvxpy.Variable((4, 4)), cvxpy.Variable((1, 4))
    p = X[1:] @ W + np.ones((99, 1)) @ b
    losses = cvxpy.sum(cvxpy.log_sum_exp(p, axis=1) - p[np.arange(99), labels[1:]])
    objective = losses / 100 + 1e-4 * cvxpy.sum_squares(W)
    limit = cvxpy.Problem(cvxpy.Minimize(objective), [W[1] <= W[1, labels[0]]])
    A = X.copy()
    A[0, 1] = 999_999_999
    fit = solved(A, labels, "multinomial", of.penalty("ridge", strength=1e-4))
    assert fit.iterations < 60
    assert fit.objective == pytest.approx(limit.solve("CLARABEL"), rel=1e-6)
