"""Every registered built-in obeys the same laws as anyone's plugin."""

import numpy as np
import pytest

import optframe as of
from optframe.testing import check_step, parametrize_laws, strategies
from optframe_plugins.criteria import optframe_criteria
from optframe_plugins.losses import optframe_losses
from optframe_plugins.penalties import optframe_penalties
from optframe_plugins.steps import optframe_steps

DIFFERENCES = np.diff(np.eye(4), axis=0)
FACTORS = [1.0, 0.0, 2.5, 0.5]

# For each name, the parameters of every form that is tested.
FORMS = {
    of.loss: {
        "absolute": [{}],
        "binomial": [{"link": link} for link in ("logit", "probit", "cloglog")],
        "cauchy": [{"scale": 0.7}],
        "amplitude": [{}],
        "chebyshev": [{}],
        "cox": [{}],
        "epsilon_insensitive": [{"epsilon": 0.5}],
        "exponential": [{}],
        "gamma": [{}],
        "hinge": [{}],
        "huber": [{"delta": 1.5}],
        "logistic": [{}],
        "multinomial": [{}],
        "negative_binomial": [{}],
        "ordinal": [{}],
        "poisson": [{}, {"link": "identity"}],
        "quantile": [{"tau": 0.2}],
        "squared": [{}],
        "squared_epsilon_insensitive": [{"epsilon": 0.5}],
        "squared_hinge": [{}],
        "tukey": [{"scale": 2.0}],
        "tweedie": [{"power": 1.5}, {"power": 3}],
        "vda": [{}],
    },
    of.penalty: {
        "ball": [{"radius": 1.5}, {"radius": 1, "operator": DIFFERENCES, "centre": [1, 0, 2]}],
        "equal": [{"operator": DIFFERENCES, "value": [1, 0, 2]}],
        "tv": [{"strength": 0.7, "shape": (2, 3), "isotropic": kind} for kind in (True, False)],
        "box": [{"lower": 0}, {"lower": [-1, 0.5, -np.inf], "upper": [1, 2, 0]}],
        "group": [{}, {"strength": 0.7, "groups": list("abab"), "factors": [2, 0]}],
        "l1": [{"strength": 0.7, "factors": FACTORS}, {"operator": DIFFERENCES}],
        "mcp": [{"strength": 0.7, "gamma": 2, "factors": FACTORS}],
        "nuclear": [{"strength": 0.7}, {"shape": (3, 2)}],
        "scad": [{"strength": 0.7, "factors": FACTORS}],
        "slope": [{"strength": 0.7}, {"weights": [2, 1, 1, 0]}],
        "ridge": [{"strength": 0.7, "factors": FACTORS}, {"operator": DIFFERENCES}],
    },
    of.step: {
        "gd": [{}, {"rate": 0.2}],
        "mm": [{}, {"accelerate": False}],
        "newton": [{}, {"rate": 0.5}],
        "primal_dual": [{}],
    },
    of.criterion: {
        "gradient_norm": [{"tol": 1e-3}],
        "max_iterations": [{"n": 3}],
        "objective_change": [{"tol": 1e-3}],
        "optimal": [{}],
        "step_size": [{"tol": 1e-3}],
        "time_limit": [{"seconds": 60}],
    },
}

PARTS = [
    build(name, **params)
    for build, names in FORMS.items()
    for name, forms in names.items()
    for params in forms
]
ELASTIC_NET = of.penalty("l1", strength=0.3) + of.penalty("ridge", strength=0.2)


@pytest.mark.slow
@parametrize_laws(*PARTS, ELASTIC_NET, (of.inner, of.norm))
def test_law(law):
    law()


@pytest.mark.slow
@pytest.mark.parametrize("step", FORMS[of.step])
def test_steps_with_operators_and_without_convexity(step):
    variation = of.penalty("l1", strength=0.1, operator=DIFFERENCES)
    concave = of.penalty("mcp", strength=0.2)
    problems = strategies.problems("squared", variation) | strategies.problems("cauchy", concave)
    check_step(step, problems=problems)


@pytest.mark.parametrize(
    ("build", "hook"),
    [
        (of.loss, optframe_losses),
        (of.penalty, optframe_penalties),
        (of.step, optframe_steps),
        (of.criterion, optframe_criteria),
    ],
)
def test_every_built_in_is_covered(build, hook):
    # `autodiff` is a way to make losses, and is tested with each of its back ends.
    assert set(hook()) - {"autodiff"} == set(FORMS[build])


def test_the_logistic_loss_takes_integers():
    values = of.loss("logistic").value(np.array([1, 2]), np.array([1, -1]))
    np.testing.assert_allclose(values, np.logaddexp(0, [-1, 2]))
