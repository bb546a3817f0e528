"""Where no minimiser exists the status says so, and only there."""

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import minimize_scalar

import optframe as of

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 4))
OVERLAPPING = X[:, 0] + RNG.logistic(size=200) > 0
each_loss = pytest.mark.parametrize("loss", ["exponential", "logistic"])
each_step = pytest.mark.parametrize("step", ["newton", "gd", "mm"])


def unbounded(problem, step="newton"):
    with pytest.warns(of.ConvergenceWarning, match="penalty"):
        result = of.solve(problem, step)
    assert result.status == "no_minimizer"
    assert not result.converged
    assert np.isfinite(result.coef).all()
    return result


def with_pure_category(X, y, size=3):
    """Append an indicator of a few rows, all of one class."""
    return np.c_[X, np.isin(np.arange(len(y)), np.flatnonzero(y)[:size])]


@each_loss
@each_step
def test_complete_separation_names_its_columns(loss, step):
    message = unbounded(of.Problem(X, X[:, 1] + X[:, 3] > 0, loss), step).message
    assert "1" in message.partition(", so")[0]
    assert "3" in message.partition(", so")[0]


@each_loss
@each_step
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_one_pure_category_is_enough(loss, step, store):
    problem = of.Problem(store(with_pure_category(X, OVERLAPPING)), OVERLAPPING, loss)
    assert "column 4," in unbounded(problem, step).message


@each_loss
@pytest.mark.parametrize(
    "recode",
    [lambda A: A * 1e-9, lambda A: A * 1e9, lambda A: A + 1e6, lambda A: A * 1j, np.float32],
)
def test_units_and_types_do_not_hide_it(loss, recode):
    problem = of.Problem(recode(with_pure_category(X, OVERLAPPING)), OVERLAPPING, loss)
    assert "column 4," in unbounded(problem).message


@each_loss
def test_one_pure_row_among_very_many(loss):
    rng = np.random.default_rng(1)
    many = rng.normal(size=(50_000, 3))
    y = many[:, 0] + rng.logistic(size=50_000) > 0
    assert "column 3," in unbounded(of.Problem(with_pure_category(many, y, 1), y, loss)).message


@each_loss
def test_a_row_of_weight_zero_does_not_prevent_it(loss):
    unbounded(of.Problem([[1], [2], [3], [4]], [0, 0, 1, 0], loss, weights=[1, 1, 1, 0]))


@each_loss
def test_more_columns_than_rows(loss):
    unbounded(of.Problem(X.T, [0, 1, 1, 0], loss))


def test_one_class_apart_from_the_others():
    unbounded(of.Problem(X, np.where(X[:, 2] > 1, 2, OVERLAPPING), "multinomial"))


def test_a_category_whose_counts_are_all_zero():
    counts = np.where(OVERLAPPING, 0, np.arange(200) % 5)
    problem = of.Problem(with_pure_category(X, OVERLAPPING), counts, "poisson")
    assert "column 4," in unbounded(problem).message


@each_loss
@pytest.mark.parametrize("name", ["ridge", "l1"])
def test_a_penalty_helps_only_if_it_reaches_the_column(loss, name):
    def problem(factors):
        penalty = of.penalty(name, strength=1e-3, factors=factors)
        return of.Problem(with_pure_category(X, OVERLAPPING), OVERLAPPING, loss, penalty)

    assert of.solve(problem([0, 0, 0, 0, 1])).converged
    assert "column 4," in unbounded(problem([1, 1, 1, 1, 0])).message


@each_loss
def test_a_bound_helps_only_on_the_side_that_runs_off(loss):
    def problem(**bound):
        features = with_pure_category(X, OVERLAPPING)
        return of.Problem(features, OVERLAPPING, loss, of.penalty("box", **bound))

    assert of.solve(problem(upper=3)).coef[4] == 3
    unbounded(problem(lower=-3))


@each_loss
@pytest.mark.parametrize("overlap", [1e-1, 1e-3, 1e-6])
def test_nearly_separable_data_converge(loss, overlap):
    x = np.r_[np.linspace(1, 2, 20), -overlap]
    result = of.solve(of.Problem(np.r_[x, -x][:, None], [1] * 21 + [-1] * 21, loss))
    value = np.exp if loss == "exponential" else lambda t: np.logaddexp(0, t)
    # By symmetry the intercept is zero, which leaves one unknown.
    best = minimize_scalar(lambda w: value(-w * x).mean(), bounds=(0, 50))
    assert result.converged
    assert result.objective == pytest.approx(best.fun, rel=1e-7)


@each_loss
def test_a_very_weak_penalty_still_has_a_minimiser(loss):
    assert of.solve(of.Problem(X, X[:, 1] > 0, loss, of.penalty("ridge", strength=1e-10))).converged


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge", "vda"])
def test_a_loss_that_reaches_zero_has_a_minimiser(loss):
    result = of.solve(of.Problem([[1], [2], [5], [7]], [0, 0, 1, 1], loss))
    assert result.converged
    assert result.objective < 1e-12


@each_loss
def test_an_ordinary_fit_solves_no_linear_program(loss, monkeypatch):
    monkeypatch.setattr("scipy.optimize.linprog", lambda *_, **__: pytest.fail("it searched"))
    assert of.solve(of.Problem(X, OVERLAPPING, loss)).converged
