import numpy as np
import pytest

import optframe as of

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 3))
Y = X @ [1, -2, 0] + rng.standard_t(3, 300)


def loss(value, gradient, **declared):
    members = {"value": staticmethod(value), "gradient": staticmethod(gradient)}
    return type("Mine", (of.Loss,), members | declared)()


WRONG = {
    "factor": (lambda p, y: (p - y) ** 2, lambda p, y: p - y),
    "one percent": (lambda p, y: (p - y) ** 2, lambda p, y: 2.02 * (p - y)),
    "one branch": (
        lambda p, y: np.where(p < y, 3, 1) * (p - y) ** 2,
        lambda p, y: np.where(p < y, 6, 1) * (p - y),
    ),
}


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
@pytest.mark.parametrize("fault", WRONG)
def test_a_gradient_that_is_not_the_values_is_named(fault, unit):
    with pytest.raises(ValueError, match=r"Mine.gradient is not the gradient of Mine.value"):
        of.solve(of.Problem(X, unit * Y, loss(*WRONG[fault])))


def test_a_branch_that_only_the_fit_reaches_is_checked_too():
    with pytest.raises(ValueError, match="is not the gradient"):
        of.solve(of.Problem(X, Y + 100, loss(*WRONG["one branch"])))


def test_a_dropped_conjugate_is_named():
    mine = loss(
        lambda p, y: abs(p - y) ** 2, lambda p, y: 2 * (p - y).conj(), domain=of.Domain(True)
    )
    with pytest.raises(ValueError, match="is not the gradient"):
        of.solve(of.Problem(X, Y * (1 + 2j), mine))


def centred(p, y):
    return p - y - (p - y).mean()


def test_rows_that_are_coupled_in_secret_are_named():
    mine = loss(lambda p, y: centred(p, y) ** 2, lambda p, y: 2 * centred(p, y))
    with pytest.raises(ValueError, match="couples_rows"):
        of.solve(of.Problem(X, Y, mine, intercept=False))


@pytest.mark.parametrize("factor", [2, 1])
def test_rows_that_are_coupled_openly_are_checked_as_a_whole(factor):
    mine = loss(
        lambda p, y, weights: centred(p, y) ** 2,
        lambda p, y, weights: factor * centred(p, y),
        couples_rows=True,
    )
    problem = of.Problem(X, Y, mine, intercept=False)
    if factor == 1:
        with pytest.raises(ValueError, match="is not the gradient"):
            of.solve(problem)
    else:
        expected = of.solve(of.Problem(X, Y, "squared")).coef
        np.testing.assert_allclose(of.solve(problem).coef, expected, atol=1e-4)


RIGHT = {
    "kink": (lambda p, y: abs(p - y), lambda p, y: np.sign(p - y)),
    "cancelling": (lambda p, y: np.log(np.cosh(p - y)), lambda p, y: np.tanh(p - y)),
    "constant": (lambda p, y: (p - y) ** 2 + 1e6, lambda p, y: 2 * (p - y)),
}


@pytest.mark.parametrize("y", [Y, X @ [1, -2, 0]], ids=["noisy", "exact"])
@pytest.mark.parametrize("name", RIGHT)
@pytest.mark.filterwarnings("ignore::optframe.ConvergenceWarning")
def test_a_right_loss_raises_no_alarm(name, y):
    result = of.solve(of.Problem(X, y, loss(*RIGHT[name])))
    np.testing.assert_allclose(result.coef, [1, -2, 0], atol=0.2)
