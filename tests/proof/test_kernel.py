"""The kernel alone, on dual points that are made by hand."""

from fractions import Fraction

import numpy as np
import pytest

import optframe as of
from optframe.proof.free import Freedom
from optframe.proof.gap import Certificate, Effort
from optframe.proof.kernel import NO_GAP, DualPoint, duality_gap
from optframe.proof.row_dual import RowDual
from optframe.proof.tolerance import Yardstick

X = np.array([[1.0, 0], [-1, 0], [0, 2], [0, -2]])
Y = np.array([3.0, 1, 4, 0])


def gap(point, u, *values):
    freedom = Freedom(point.problem)
    dual = DualPoint(RowDual.of(point, np.array(u, float)), freedom.parts, [*map(np.array, values)])
    return duality_gap(dual, freedom.unheld(dual.values), Yardstick(point), 0.0)


@pytest.fixture
def ridge():
    """Its optimum is 1, at W = (1/3, 2/3) and b = 2."""
    return of.Problem(X, Y, "squared", of.penalty("ridge", strength=1))


BEST_U, BEST_Z = [-4 / 3, 4 / 3, -4 / 3, 4 / 3], [2 / 3, 4 / 3]


def test_the_optimal_dual_point_gives_the_exact_excess(ridge):
    point = ridge.point([1, -1], 0.5)
    assert gap(point, BEST_U, BEST_Z).value == pytest.approx(point.objective - 1, rel=1e-13)


@pytest.mark.parametrize("error", [1e-2, 1e-4, 1e-7])
def test_rows_that_do_not_balance_the_intercept_give_no_gap(ridge, error):
    assert gap(ridge.point([1, -1], 0.5), np.add(BEST_U, error), BEST_Z) == NO_GAP


@pytest.mark.parametrize("error", [1e-2, 1e-4, 1e-7])
def test_multipliers_that_do_not_balance_the_rows_give_no_gap(ridge, error):
    assert gap(ridge.point([1, -1], 0.5), BEST_U, np.add(BEST_Z, error)) == NO_GAP


@pytest.mark.parametrize("sign", [1, -1])
def test_a_slight_imbalance_is_paid_for(ridge, sign):
    point = ridge.point([1, -1], 0.5)
    found = gap(point, np.add(BEST_U, sign * 1e-10), BEST_Z).value
    assert point.objective - 1 <= found <= point.objective - 1 + 1e-7


def test_a_dual_point_outside_the_conjugates_domain_is_shrunk():
    point = of.Problem(X, Y, "squared", of.penalty("l1", strength=1)).point()
    # Halving u = (-2, 2, -2, 2) meets |z| <= 1, and its dual value is 1.5 - 0.25.
    assert point.objective - gap(point, [-2, 2, -2, 2], [1.0, 2]).value == pytest.approx(1.25)


def test_multipliers_that_hide_the_gradient_between_them_give_no_gap():
    pinched = of.penalty("box", lower=0, upper=1) + of.penalty("box", lower=-1, upper=0)
    point = of.Problem(X, Y, "squared", pinched).point([0, 0], 2)
    assert gap(point, [-2, 2, -2, 2], [-1e17, -1e17], [1e17, 1e17]) == NO_GAP


@pytest.mark.parametrize("seed", range(12))
def test_the_gap_allows_for_the_rounding_of_the_objective(seed):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=7), 1e6 * rng.normal(size=7)
    result = of.solve(of.Problem(x[:, None], y, "squared", "ridge", intercept=False))
    xx, xy, yy = (
        sum(Fraction(s) * Fraction(t) for s, t in zip(a, b, strict=True)) / 7
        for a, b in ((x, x), (x, y), (y, y))
    )
    assert Fraction(result.objective) - Fraction(result.gap) <= yy - xy**2 / (xx + 1)


def test_a_conjugate_that_is_too_low_is_named():
    class Slip(type(of.loss("squared"))):
        def conjugate(self, u, y):
            return u * y + u**2 / 8

    with pytest.warns(of.ConvergenceWarning, match="Slip.conjugate is too low"):
        assert not of.solve(of.Problem(X, Y, Slip(), "ridge")).converged


@pytest.mark.parametrize("seed", range(4))
def test_the_gap_allows_for_the_rounding_of_an_intercept_that_cancels(seed):
    rng = np.random.default_rng(seed)
    x, y, ridge = rng.integers(0, 99, 7), rng.normal(size=7), of.penalty("ridge", strength=1)

    def last_state(column):
        *_, state = of.iterate(of.Problem(column[:, None], y, "absolute", ridge))
        w, b = Fraction(state.coef[0]), Fraction(state.intercept)
        residuals = [int(a) * w + b - Fraction(t) for a, t in zip(column, y, strict=True)]
        return state, sum(map(abs, residuals)) / len(y) + w * w

    (far, objective), (_, attainable) = last_state(x + 10**10), last_state(x)
    certificate = Certificate(problem := far.point.problem, Freedom(problem))
    gap = certificate.gap(Yardstick(far.point.with_prediction(None)), 0.0, Effort.QUICK)
    assert objective - attainable <= gap.value < 1e-6
