"""What a loss gets for writing only `value` and `gradient`."""

import warnings
from dataclasses import dataclass

import numpy as np
import pytest
from scipy.optimize import linprog, minimize

import optframe as of

KINDS = {"real": (float, ()), "complex": (complex, ()), "vector": (float, (3,))}
KINDS["complex vector"] = complex, (2,)
every_kind = pytest.mark.parametrize(("dtype", "columns"), KINDS.values(), ids=KINDS)
both_steps = pytest.mark.parametrize("step", ["newton", "gd"])


class PseudoHuber(of.Loss):
    domain = of.Domain(complex=True, vector=True)

    def value(self, p, y):
        return np.hypot(1, of.row_norm(p - y)) - 1

    def gradient(self, p, y):
        return (p - y) / of.per_row(np.hypot(1, of.row_norm(p - y)), p)


class Asymmetric(of.Loss):
    def value(self, p, y):
        return np.where(p < y, 9, 1) * (p - y) ** 2

    def gradient(self, p, y):
        return np.where(p < y, 18, 2) * (p - y)


@dataclass(frozen=True)
class Stripped(of.Loss):
    """A built-in loss without its optional capabilities."""

    full: of.Loss

    @property
    def domain(self):
        return self.full.domain

    def value(self, p, y):
        return self.full.value(p, y)

    def gradient(self, p, y):
        return self.full.gradient(p, y)


def data(dtype=float, columns=(), seed=0, n=50):
    rng = np.random.default_rng(seed)

    def draw(*shape):
        real = rng.normal(size=shape)
        return real + 1j * rng.normal(size=shape) if dtype is complex else real

    X = draw(n, 3)
    return X, X @ draw(3, *columns) + draw(n, *columns) + 1


def solve_quietly(problem, step):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", of.ConvergenceWarning)
        return of.solve(problem, step=step, stop=of.stop.MaxIterations(500))


def assert_honest(result, optimum):
    assert result.gap is None
    if result.converged:
        assert result.objective == pytest.approx(optimum, rel=1e-7)


@both_steps
@every_kind
@pytest.mark.parametrize("strength", [0, 0.1])
def test_a_smooth_loss_reaches_scipys_optimum(step, dtype, columns, strength):
    X, y = data(dtype, columns)

    def objective(flat):
        theta = flat.view(dtype).reshape(4, -1)
        r = X @ theta[:3] + theta[3] - y.reshape(len(y), -1)
        losses = np.sqrt(1 + (abs(r) ** 2).sum(axis=1)) - 1
        return losses.mean() + strength * (abs(theta[:3]) ** 2).sum()

    expected = minimize(objective, np.zeros(4 * y[0].size, dtype).view(float), tol=1e-9)
    penalty = of.penalty("ridge", strength=strength)
    result = of.solve(of.Problem(X, y, PseudoHuber(), penalty), step=step)
    assert result.converged
    assert result.gap is None
    assert result.objective == pytest.approx(expected.fun, rel=1e-7)


@both_steps
def test_an_asymmetric_square(step):
    result = of.solve(of.Problem([[1], [1]], [0, 10], Asymmetric(), intercept=False), step=step)
    assert result.converged
    assert result.coef == pytest.approx([9], rel=1e-6)


@both_steps
@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_the_answer_does_not_depend_on_units(step, unit):
    X, y = data()
    expected = of.solve(of.Problem(X, y, Asymmetric()))
    result = of.solve(of.Problem(X * [1e-4, 1, 1e4], y * unit, Asymmetric()), step=step)
    assert result.converged
    assert result.objective == pytest.approx(expected.objective * unit**2, rel=1e-7, abs=0)


@both_steps
@pytest.mark.parametrize("name", ["logistic", "exponential", "squared_hinge", "multinomial"])
def test_a_classifier_with_a_lasso_matches_the_built_in(step, name):
    X, y = data()
    penalty = of.penalty("l1", strength=0.02)
    expected = of.solve(of.Problem(X, y > 1, name, penalty))
    result = of.solve(of.Problem(X, y > 1, Stripped(of.loss(name)), penalty), step=step)
    assert result.converged
    assert result.objective == pytest.approx(expected.objective, rel=1e-7)


@both_steps
@pytest.mark.parametrize("seed", range(6))
def test_least_absolute_deviations_is_honest_against_a_linear_program(step, seed):
    X, y = data(seed=seed, n=15 + 10 * seed)
    A = np.column_stack([X, np.ones(len(y))])
    dual = linprog(-y, A_eq=A.T, b_eq=np.zeros(4), bounds=(-1, 1))
    result = solve_quietly(of.Problem(X, y, Stripped(of.loss("absolute"))), step)
    assert_honest(result, -dual.fun / len(y))


@both_steps
@every_kind
@pytest.mark.parametrize("epsilon", [0, 0.5, 2])
def test_a_kink_never_claims_too_much(step, dtype, columns, epsilon):
    X, y = data(dtype, columns, n=20)
    full, ridge = (
        of.loss("epsilon_insensitive", epsilon=epsilon),
        of.penalty("ridge", strength=0.01),
    )
    certified = of.solve(of.Problem(X, y, full, ridge))
    assert_honest(solve_quietly(of.Problem(X, y, Stripped(full), ridge), step), certified.objective)


@both_steps
def test_starting_on_a_kink_is_not_taken_for_the_optimum(step):
    problem = of.Problem([[1], [1], [1]], [0, 5, 6], Stripped(of.loss("absolute")), intercept=False)
    assert_honest(solve_quietly(problem, step), 2)


@both_steps
@pytest.mark.parametrize(
    ("full", "y", "penalty", "optimum"),
    [
        (of.loss("quantile", tau=0.8), [0, 1, 0], None, 2 / 15),  # at w = 0, b = 1
        (of.loss("absolute"), [0, 0, 1], of.penalty("l1", strength=0.05), 23 / 120),  # w = 1/2
    ],
)
def test_zero_targets_do_not_hold_a_run_at_zero(step, full, y, penalty, optimum):
    problem = of.Problem([[0], [1], [2]], y, Stripped(full), penalty)
    assert_honest(solve_quietly(problem, step), optimum)


@pytest.mark.parametrize("penalty", [None, "ridge", "l1"])
@pytest.mark.parametrize("full", [of.loss("absolute"), of.loss("quantile", tau=0.8)], ids=repr)
def test_newton_gets_through_the_undeclared_kinks_of_a_real_loss(full, penalty):
    penalty = penalty and of.penalty(penalty, strength=0.05)
    result = of.solve(of.Problem(*data(), Stripped(full), penalty))
    assert result.converged
    expected = of.solve(of.Problem(*data(), full, penalty))
    assert result.objective == pytest.approx(expected.objective, rel=1e-8)


@both_steps
def test_a_run_that_a_kink_defeats_names_the_capability_that_helps(step):
    X, y = data(complex, n=6)
    problem = of.Problem(X, y, Stripped(of.loss("absolute")))
    with pytest.warns(of.ConvergenceWarning, match="`prox`"):
        result = of.solve(problem, step=step)
    assert not result.converged
    assert "`prox`" in result.message


@both_steps
def test_taking_that_advice_works(step):
    class WithProx(Stripped):
        def prox(self, p, y, step):
            return p - np.clip(p - y, -step, step)

    problem = of.Problem([[1], [1], [1]], [0, 5, 6], WithProx(of.loss("absolute")), intercept=False)
    result = of.solve(problem, step=step)
    assert result.converged
    assert result.coef == pytest.approx([5], rel=1e-6)


def test_mm_says_what_to_add_and_works_once_it_is_added():
    class Bound(of.QuadraticMajorizer):
        def majorize(self, p, y):
            return of.Quadratic(p, Asymmetric().value(p, y), Asymmetric().gradient(p, y), 9.0)

    problem = of.Problem([[1], [1]], [0, 10], Asymmetric(), intercept=False)
    with pytest.raises(of.MissingCapability, match=r"Asymmetric has none.*`majorizer` method"):
        of.solve(problem, step="mm")
    result = of.solve(problem, step=of.step("mm", majorizer=Bound()))
    assert result.coef == pytest.approx([9], rel=1e-4)
