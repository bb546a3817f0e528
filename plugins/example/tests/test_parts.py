import numpy as np
import pytest
from scipy.optimize import minimize

import optframe as of
from optframe.testing import parametrize_laws

JENSEN_MM = of.step("mm", majorizer="jensen", accelerate=False)


@parametrize_laws(
    of.loss("log_cosh", scale=2),
    (of.majorizer("jensen"), of.loss("exponential")),
    of.step("squarem"),
    of.criterion("objective_below", level=0.5),
)
def test_laws(law):
    law()


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 3))
    return X, X @ [1, -2, 0] + 2 * rng.normal(size=80)


def least(X, row_losses, ridge=0):
    """SciPy's minimum of a mean loss, with an intercept."""

    def objective(theta):
        w, b = theta[:-1], theta[-1]
        return row_losses(X @ w + b).mean() + ridge * w @ w

    return minimize(objective, np.zeros(4), tol=1e-9).fun


@pytest.mark.parametrize("step", ["newton", "gd", "mm", "squarem"])
def test_log_cosh_reaches_the_optimum_with_a_gap(data, step):
    X, y = data
    result = of.solve(of.Problem(X, y, "log_cosh", of.penalty("ridge", strength=0.01)), step=step)
    optimum = least(X, lambda p: np.log(np.cosh(p - y)), ridge=0.01)
    assert result.gap <= 1e-8 * result.objective
    assert result.objective == pytest.approx(optimum, rel=1e-7)


def test_squarem_speeds_jensen_up(data):
    X, y = data
    problem = of.Problem(X, y > 0, "exponential")
    plain = of.solve(problem, step=JENSEN_MM)
    fast = of.solve(problem, step=of.step("squarem", inner=JENSEN_MM))
    optimum = least(X, lambda p: np.exp(-np.sign(y) * p))
    assert [plain.objective, fast.objective] == pytest.approx([optimum] * 2, rel=1e-7)
    assert 3 * fast.iterations < plain.iterations / 2  # each takes three inner steps


def test_jensen_refuses_another_loss(data):
    X, y = data
    with pytest.raises(ValueError, match="exponential loss, not Logistic"):
        of.solve(of.Problem(X, y > 0, "logistic"), step=JENSEN_MM)


def test_objective_below_stops_at_the_first_state_that_is(data):
    X, y = data
    level = 1.01 * least(X, lambda p: np.exp(-np.sign(y) * p))
    stop = of.criterion("objective_below", level=level)
    result = of.solve(of.Problem(X, y > 0, "exponential"), step=JENSEN_MM, stop=stop)
    assert result.status == "stopped"
    assert result.history.objective[-1] <= level < result.history.objective[-2]
