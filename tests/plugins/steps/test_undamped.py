"""The small fits' own route reaches what the general one does, with far less work."""

import cProfile
import pstats

import numpy as np
import pytest

import optframe as of
from optframe_plugins.steps.newton import tuning


def problem(loss, strength, n=100):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 5))
    counts = rng.poisson(np.exp(X[:, 0] - X[:, 1] / 2))
    y = {"logistic": counts > 0, "multinomial": np.minimum(counts, 2)}.get(loss, counts)
    return of.Problem(X, y, loss, of.penalty("ridge", strength=strength))


@pytest.mark.parametrize("strength", [0, 0.01])
@pytest.mark.parametrize("loss", ["logistic", "poisson", "multinomial"])
def test_undamped_steps_give_the_damped_ones_coefficients(monkeypatch, loss, strength):
    quick = of.solve(problem(loss, strength))
    monkeypatch.setattr(tuning, "SMALL_COST", 0)
    general = of.solve(problem(loss, strength))
    assert quick.converged
    assert quick.iterations < general.iterations
    np.testing.assert_allclose(quick.coef, general.coef, atol=1e-6)


def test_a_small_logistic_fit_makes_few_calls():
    def fit():
        return of.solve(problem("logistic", 0.005))

    fit()
    (profile := cProfile.Profile()).runcall(fit)
    assert pstats.Stats(profile).total_calls < 1600
