"""In simulation, 95% intervals cover the truth 93% to 97% of the time."""

import numpy as np
import pytest
from scipy import special

import optframe as of

SLOPES = np.array([0.5, -0.3, 0.0, 0.2])


def glm(rng):
    X = rng.normal(size=(200, 4))
    return of.infer(of.Problem(X, rng.poisson(np.exp(0.3 + X @ SLOPES)), "poisson")), [0.3, *SLOPES]


def quantile(rng):
    X = rng.uniform(0, 2, (500, 4))
    y = X @ SLOPES + (1 + X[:, 0] / 2) * rng.normal(size=500)
    z = special.ndtri(0.75)
    truth = [z, SLOPES[0] + z / 2, *SLOPES[1:]]
    return of.infer(of.Problem(X, y, of.loss("quantile", tau=0.75))), truth


def complex_huber(rng):
    X, coef = rng.normal(size=(300, 4)).view(complex), SLOPES.view(complex)
    noise = rng.standard_t(3, (300, 2)) @ [1, 0.3 + 0.5j]
    return of.infer(of.Problem(X, 1j + X @ coef + noise, "huber")), [0, 1, *SLOPES]


def clustered(rng):
    clusters = np.repeat(np.arange(80), 5)
    X = rng.normal(size=(80, 4))[clusters] + rng.normal(size=(400, 4))
    y = X @ SLOPES + rng.normal(size=80)[clusters] + rng.normal(size=400)
    return of.infer(of.Problem(X, y, "squared"), clusters=clusters), [0, *SLOPES]


def coverage(simulate, trials):
    rng, hits = np.random.default_rng(0), []
    for _ in range(trials):
        found, truth = simulate(rng)
        lower, upper = found.intervals().T
        hits.append((lower <= truth) & (truth <= upper))
    return np.mean(hits)


@pytest.mark.slow
@pytest.mark.parametrize("simulate", [glm, quantile, complex_huber, clustered])
def test_coverage(simulate):
    # Some 3,000 intervals leave a standard error of 0.4%.
    assert 0.93 <= coverage(simulate, 600) <= 0.97
