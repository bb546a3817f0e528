"""The built-in majorizers, by name."""

import numpy as np
import pytest

import optframe as of
from optframe.testing import check_majorizer

rng = np.random.default_rng(0)
X = rng.normal(size=(40, 2))
Y = X @ [1, -1] + rng.normal(size=40)


@pytest.mark.parametrize(
    ("name", "loss", "y"),
    [
        ("jaakkola_jordan", "logistic", Y > 0),
        ("bohning", "multinomial", Y.round().clip(-1, 1)),
        ("hunter_lange", of.loss("quantile", tau=0.3), Y),
        ("irls", "huber", Y),
        ("tangent", "hinge", Y > 0),
        (of.majorizer("lipschitz", constant=1), "huber", Y),
    ],
)
def test_mm_reaches_the_optimum_with_each(name, loss, y):
    problem = of.Problem(X, y, loss, of.penalty("ridge", strength=0.01))
    result = of.solve(problem, of.step("mm", majorizer=name))
    assert result.objective == pytest.approx(of.solve(problem).objective, rel=1e-7)


def test_a_bound_on_another_loss_is_refused():
    with pytest.raises(of.MissingCapability, match="no bound on Squared"):
        of.solve(of.Problem(X, Y, "squared"), of.step("mm", majorizer="bohning"))


def test_the_harness_knows_the_least_constant():
    assert "bound_shapes" in check_majorizer(of.majorizer("lipschitz", constant=0.25), "logistic")
    with pytest.raises(AssertionError, match="majorization"):
        check_majorizer(of.majorizer("lipschitz", constant=0.24), "logistic")
