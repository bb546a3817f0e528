"""A fit whose errors would be invalid gets the reason, and never a number."""

import numpy as np
import pytest
from scipy import sparse

import optframe as of

N = 60
rng = np.random.default_rng(0)
X = rng.normal(size=(N, 3))
Y = X @ [1, -1, 0] + rng.normal(size=N)
WEIGHTS = rng.integers(1, 4, N)
RARE = np.c_[X, np.arange(N) < 3]
PLAIN = of.Problem(X, Y, "squared")


class Absolute(of.Loss):
    """A loss that does not say that it has a kink."""

    def value(self, p, y):
        return np.abs(p - y)

    def gradient(self, p, y):
        return np.sign(p - y)


def penalised(name, **params):
    return of.Problem(X, Y, "squared", of.penalty(name, **params))


@pytest.mark.parametrize("cov", [None, "robust", "bootstrap"])
@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (lambda: of.Problem(X, X[:, 0] > 0, "logistic"), "separation"),
        (lambda: of.Problem(X, X[:, 0] > 0, "hinge"), "separation"),
        (lambda: of.Problem(RARE, (Y > 0) | (RARE[:, 3] > 0), "logistic"), "separation"),
        (lambda: of.Problem(RARE, WEIGHTS * (1 - RARE[:, 3]), "poisson"), "separation"),
        (lambda: of.Problem(X, np.digitize(X[:, 0], [-1, 1]), "ordinal"), "separation"),
        (lambda: of.Problem(RARE, Y, "cox", data={"event": RARE[:, 3] == 0}), "separation"),
        (lambda: penalised("l1", strength=1e-4), "selects"),
        (lambda: penalised("l1", strength=100), "selects"),
        (lambda: penalised("group", strength=0.1), "selects"),
        (lambda: penalised("mcp", strength=0.1), "selects"),
        (lambda: penalised("box", lower=0), "constraint Box is active"),
        (lambda: of.Problem(X[:4], Y[:4], "squared"), "no degrees of freedom"),
        (lambda: of.Problem(X, Y, "squared", weights=WEIGHTS), '"frequency".*"precision"'),
        (lambda: of.Problem(sparse.eye_array(6000), np.ones(6000), "squared"), "at most 5000"),
    ],
)
def test_invalid_fits(build, reason, cov):
    with pytest.raises(ValueError, match=reason):
        of.infer(build(), cov=cov)


@pytest.mark.parametrize(
    ("problem", "options", "reason"),
    [
        (PLAIN, {"clusters": np.arange(N) % 4}, "too few clusters: there are 4"),
        (of.Problem(np.c_[X, X**2], Y, "squared"), {"clusters": np.arange(N) % 7}, "at least 8"),
        (PLAIN, {"clusters": np.arange(N - 1)}, "clusters has 59 rows"),
        (PLAIN, {"clusters": [None, *range(N - 1)]}, "missing label"),
        (PLAIN, {"clusters": np.arange(N), "cov": "model"}, "independent"),
        (PLAIN, {"cov": "HC3"}, "cov must be one of"),
        (PLAIN, {"weights": WEIGHTS}, "the numbers go to Problem"),
        (of.Problem.from_function(lambda x: x @ x, [1.0], lambda x: 2 * x), {}, "needs rows"),
        (PLAIN, {"resamples": 1}, "resamples"),
        (of.Problem(X, Y > 0, "hinge"), {}, "has kinks.*bootstrap"),
        (of.Problem(X, Y, of.loss("epsilon_insensitive", epsilon=0.1)), {}, "has kinks"),
        (of.Problem(X, Y, "chebyshev"), {"cov": "bootstrap"}, "bootstrap is not valid"),
        (of.Problem(X, Y > 1.5, "quantile"), {}, "ties"),
        (of.Problem(X, Y > 0, "squared_hinge"), {"cov": "model"}, "needs a likelihood"),
        (
            of.Problem(X, Y, "huber", weights=WEIGHTS),
            {"cov": "model", "weights": "precision"},
            "not alike",
        ),
    ],
)
def test_invalid_requests(problem, options, reason):
    with pytest.raises(ValueError, match=reason):
        of.infer(problem, **options)


def test_a_hidden_kink_is_not_taken_for_curvature():
    problem = of.Problem(X, Y, Absolute())
    result = of.solve(problem, start=of.solve(of.Problem(X, Y, "absolute")))
    with pytest.raises(ValueError, match=r"jumps.*bootstrap"):
        of.infer(problem, result)


@pytest.mark.parametrize(
    "other",
    [
        of.Problem(X[:, :2], Y, "squared"),
        of.Problem(X[:40], Y[:40], "squared"),
        of.Problem(X, Y * 1j, "squared"),
        of.Problem(X, Y, "huber"),
        penalised("ridge", strength=0.1),
    ],
)
def test_another_problems_result(other):
    with pytest.raises(ValueError, match="another problem"):
        of.infer(PLAIN, of.solve(other))


def test_an_unfinished_result():
    with pytest.raises(ValueError, match="not converged"):
        of.infer(PLAIN, of.solve(PLAIN, "gd", of.stop.MaxIterations(1)))
    with pytest.raises(TypeError, match="problem must be"):
        of.infer(of.solve(PLAIN))


def test_weights_need_no_meaning_where_it_does_not_matter():
    counts = of.Problem(X, WEIGHTS[::-1], "poisson", weights=WEIGHTS)
    for problem, options in ((counts, {}), (counts, {"clusters": np.arange(N) // 3})):
        for meaning in ("frequency", "precision"):
            said = of.infer(problem, weights=meaning, **options)
            np.testing.assert_allclose(of.infer(problem, **options).cov, said.cov)
