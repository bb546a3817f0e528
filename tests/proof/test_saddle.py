import numpy as np
import pytest

import optframe as of


class Intensity(of.Loss):
    convex = False
    domain = of.Domain(complex=True)

    def value(self, p, y):
        return (abs(p) ** 2 - y.real) ** 2

    def gradient(self, p, y):
        return 4 * p * (abs(p) ** 2 - y.real)


class FlatTop(of.Loss):
    """It has no curvature at zero, and minima at +-y."""

    convex = False

    def value(self, p, y):
        return ((p / y) ** 4 - 1) ** 2

    def gradient(self, p, y):
        return 8 * ((p / y) ** 4 - 1) * (p / y) ** 3 / y


X = np.array([[1.0], [2], [3]])


@pytest.mark.parametrize("step", ["newton", "gd"])
@pytest.mark.parametrize("unit", [1e-5, 1, 1e5, 1j])
def test_a_run_leaves_a_maximum(unit, step):
    problem = of.Problem(unit * X, [4, 16, 36], Intensity(), intercept=False)
    result = of.solve(problem, step)
    assert result.converged
    assert abs(result.coef[0] * unit) == pytest.approx(2)


def test_a_run_leaves_a_maximum_that_has_no_curvature():
    result = of.solve(of.Problem(X, 2 * X[:, 0], FlatTop(), intercept=False))
    assert abs(result.coef[0]) == pytest.approx(2)


def test_a_run_leaves_a_saddle_along_its_one_falling_direction():
    y = np.r_[-np.ones(19), 0.25]
    result = of.solve(of.Problem(np.eye(20), y, Intensity(), intercept=False))
    np.testing.assert_allclose(abs(result.coef), np.r_[np.zeros(19), 0.5], atol=1e-4)


def test_a_run_stays_on_a_local_minimum():
    result = of.solve(of.Problem(X, [-1, -1, -1], Intensity(), intercept=False))
    assert result.converged
    assert result.coef[0] == 0
