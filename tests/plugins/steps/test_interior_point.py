"""The interior-point method by itself, with no other method to fall back on."""

from dataclasses import dataclass

import cvxpy
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import optframe as of
from benchmarks import conic
from optframe_plugins.steps.interior_point.blocks import Axes, Stiffness
from optframe_plugins.steps.interior_point.dense_factor import Weighted
from optframe_plugins.steps.interior_point.method import interior_point
from optframe_plugins.steps.interior_point.plan import Form, plan
from tests import routes, sweep


@dataclass(frozen=True)
class Alone(of.StepRule):
    form: Form = Form.DENSE

    def steps(self, problem, start):
        return interior_point(start, self.form)


def case_of(loss, penalty, outputs=1, is_complex=False, shape=(40, 6), strength=0.05):
    rng = np.random.default_rng(0)
    X = sweep.normal(rng, shape, is_complex)
    y, given = sweep.targets(rng, loss, X, outputs, is_complex)
    options = {"weights": rng.uniform(0.5, 2, len(y))}
    return sweep.Case(
        X, y, (loss, given), sweep.penalties(rng, penalty, shape[1], strength), options
    )


def differences(n):
    return sparse.diags_array([1.0, -2, 1], offsets=[0, 1, 2], shape=(n - 2, n)).tocsr()


@pytest.mark.parametrize("form", [Form.DENSE, Form.SPARSE])
@pytest.mark.parametrize(
    "kind",
    [
        ("quantile", "l1 with factors"),
        ("hinge", "l1+ridge", 1, True),
        ("huber", "box"),
        ("huber", "group", 2),
        ("epsilon_insensitive", "l1+nonnegative"),
        ("vda", "l1", 3, True),
        ("poisson", "l1+group"),
        ("multinomial", "l1", 2),
    ],
    ids=str,
)
def test_it_agrees_with_clarabel(kind, form):
    case = case_of(*kind)
    case.is_sparse = form is Form.SPARSE
    result = of.solve(case.problem(), Alone(form))
    assert result.converged
    assert result.objective == pytest.approx(case.reference(), rel=1e-7)


@pytest.mark.parametrize("is_complex", [False, True])
def test_outputs_that_share_a_factor_take_the_same_steps(is_complex):
    problem = case_of("vda", "group", 5, is_complex, shape=(20, 30)).problem()
    shared, plain = (
        next(interior_point(problem.point(), form)) for form in (Form.SHARED, Form.DENSE)
    )
    assert_allclose(shared.coef, plain.coef, atol=1e-7)


def test_many_outputs_share_a_factor_only_if_every_part_treats_them_alike():
    forms = [
        plan(case_of("vda", name, 6, shape=(60, 80)).problem()).form for name in ("group", "l1")
    ]
    assert forms == [Form.SHARED, Form.DENSE]


@pytest.mark.parametrize(("penalty", "is_complex"), [("l1", False), ("l1", True), ("group", False)])
def test_zeros_are_exact_and_only_where_the_optimum_has_them(penalty, is_complex):
    case = case_of("absolute", penalty, 1, is_complex, shape=(60, 12), strength=0.2)
    expected = np.abs(
        conic.solve(case.X, case.y, case.loss, case.penalties, **case.options)[1][:, 0]
    )
    assert 0 < np.count_nonzero(expected < 1e-6) < 12
    assert np.array_equal(of.solve(case.problem(), Alone()).coef == 0, expected < 1e-6)


def test_a_weight_takes_the_same_steps_as_repeated_rows():
    case, counts = case_of("vda", "ridge", 2), np.arange(40) % 3 + 1
    ridge = of.penalty("ridge", strength=0.05)
    weighted = of.Problem(case.X, case.y, "vda", ridge, weights=counts)
    repeated = of.Problem(case.X.repeat(counts, 0), case.y.repeat(counts), "vda", ridge)
    assert_allclose(*(of.solve(each, Alone()).coef for each in (weighted, repeated)), atol=1e-10)


def test_a_minimax_line_alternates_about_a_parabola():
    x = np.linspace(-1, 1, 41)
    result = of.solve(of.Problem(x[:, None], x**2 + x, "chebyshev"), Alone())
    assert_allclose([result.coef[0], result.intercept, result.objective], [1, 0.5, 0.5], rtol=1e-7)


def test_an_equation_and_a_ball_need_no_feasible_start():
    rng = np.random.default_rng(0)
    X, y, a = (sweep.normal(rng, shape, True) for shape in ((30, 5), 30, 5))
    constraints = of.penalty("equal", operator=a, value=2j) + of.penalty("ball", radius=1.0)
    result = of.solve(of.Problem(X, y, "chebyshev", constraints, intercept=False), Alone())
    w = cvxpy.Variable(5, complex=True)
    goal = cvxpy.Minimize(cvxpy.max(cvxpy.abs(X @ w - y)))
    expected = cvxpy.Problem(goal, [a @ w == 2j, cvxpy.norm(w) <= 1]).solve("CLARABEL")
    assert result.converged
    assert result.objective == pytest.approx(expected, rel=1e-6)


def test_a_loss_of_ones_own_can_describe_itself():
    class Asymmetric(of.Loss):
        """The pinball loss, rounded over a width of one."""

        def gradient(self, p, y):
            return (p - y).clip(-0.2, 0.8)

        def value(self, p, y):
            return (slope := self.gradient(p, y)) * (p - y - slope / 2)

        def conic(self, y):
            return (of.Ramp(y, -0.2, 0.8, softness=1.0),)

    case = case_of("squared", "none")
    problem = of.Problem(case.X, case.y, Asymmetric(), offset=case.X[:, 0] ** 2)
    assert np.abs(of.solve(problem, Alone()).coef - of.solve(problem).coef).max() < 1e-6


@pytest.mark.parametrize(
    "penalty", [of.penalty("box", lower=0), of.penalty("ridge", factors=[0] * 4)], ids=str
)
def test_directions_that_nothing_determines_stay_small(penalty):
    rng = np.random.default_rng(0)
    X = np.c_[np.eye(3)[rng.choice(3, 90)], rng.normal(size=90)]
    result = of.solve(
        of.Problem(X, X @ [1, 2, 3, 1] + rng.normal(size=90), "absolute", penalty), Alone()
    )
    assert result.converged
    assert np.abs(result.coef).max() < 20


def test_a_long_quantile_trend_is_solved_as_a_band():
    n = 1500
    y = np.sin(np.linspace(0, 6, n)) + np.random.default_rng(0).exponential(size=n)
    bends = ("l1", {"strength": 0.1, "operator": differences(n)})
    case = sweep.Case(
        sparse.eye_array(n).tocsr(), y, ("quantile", {"tau": 0.1}), [bends], {"intercept": False}
    )
    assert plan(case.problem()).form is Form.SPARSE
    assert not sweep.faults(case, case.reference())[1]


def test_the_rows_for_qr_have_the_normal_equations_as_their_gram_matrix():
    rng = np.random.default_rng(0)
    rows = Axes(rng.uniform(0, 2, 5), rng.normal(size=10), np.arange(10) % 5)
    shared = Axes(np.array([-0.01]), rng.normal(size=10), np.zeros(10, int))
    share = Weighted(rng.normal(size=(3, 5)), Stiffness(rng.uniform(1, 2, 10), (rows, shared)))
    matrix = np.kron(np.eye(2), share.columns.T)
    expected = matrix.T @ np.transpose([share.stiffness.apply(column) for column in matrix.T])
    assert_allclose(share.gram(), expected, atol=1e-12)
    assert_allclose(share.root().T @ share.root(), expected, atol=1e-12)


@pytest.mark.parametrize("loss", ["quantile", "hinge", "epsilon_insensitive"])
def test_tall_fits_end_on_a_working_set_of_rows(loss):
    case = case_of(loss, "ridge", shape=(6000, 4), strength=1e-3)
    with routes.tuned("default") as calls:
        result = of.solve(case.problem())
    assert calls["working set of rows"]
    assert result.objective == pytest.approx(of.solve(case.problem(), Alone()).objective, rel=2e-8)
