"""The compiled sweeps, in each form that the matrix can take, against Clarabel."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse

import optframe as of
from optframe_plugins import L1
from optframe_plugins.steps.active_set import tuning as active_set
from optframe_plugins.steps.proximal_newton import model, tuning
from tests.sweep import Case, normal


@pytest.fixture
def sweeps_alone(monkeypatch):
    """Use sweeps at any size, and never let another method make up for them."""
    monkeypatch.setattr(active_set, "MOST_COORDINATES", -1)
    monkeypatch.setattr(tuning, "SWEEP_UNKNOWNS", 0)
    monkeypatch.setattr(tuning, "SWEEP_COST", 0)
    monkeypatch.delattr(model.ProximalModel, "_accelerate")
    monkeypatch.setattr(model.ProximalModel, "_newton_pays", lambda *_: False)


@pytest.mark.slow
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("penalty", ["l1", "l1+ridge", "group"])
@pytest.mark.parametrize("loss", ["squared", "logistic"])
@pytest.mark.parametrize("form", ["gram", "dense columns", "sparse columns"])
def test_sweeps_reach_the_optimum(sweeps_alone, form, loss, penalty, intercept):
    rng = np.random.default_rng(0)
    n, d = (200, 24) if form == "gram" else (60, 300)
    X = (rng.normal(size=(n, d)) + 1) * rng.uniform(0.3, 3, d)
    X = X * (rng.random((n, d)) < 0.2) if form == "sparse columns" else X
    X[:, 5] = 0
    y = X[:, :4].sum(axis=1) + rng.normal(size=n)
    groups = rng.permutation(np.arange(d) % (d // 3))
    factors = rng.uniform(0.5, 2, d // 3 if penalty == "group" else d)
    factors[0] = 0
    given = {"groups": groups} if penalty == "group" else {}
    terms = [(penalty.split("+")[0], {"strength": 0.03, "factors": factors, **given})]
    case = Case(
        X,
        y if loss == "squared" else np.where(y > np.median(y), 1.0, -1.0),
        (loss, {}),
        terms + [("ridge", {"strength": 0.01})] * ("ridge" in penalty),
        {"intercept": intercept, "weights": rng.uniform(0.5, 2, n)},
        is_sparse=form == "sparse columns",
    )
    result = of.solve(case.problem())
    assert result.converged
    assert result.objective == pytest.approx(case.reference(), rel=1e-7)
    assert result.coef[5] == 0


def test_a_subclass_that_changes_the_function_is_not_swept_as_a_norm():
    class Positive(L1):
        def value(self, W):
            return super().value(W) if (W >= 0).all() else np.inf

        def prox(self, W, step):
            return np.maximum(super().prox(W, step), 0)

    assert L1().provides(of.Penalty.block_strengths)
    assert not Positive().provides(of.Penalty.block_strengths)


def test_too_few_block_strengths_are_refused(sweeps_alone):
    class Short(L1):
        def block_strengths(self, d):
            return np.ones(d - 1)

    with pytest.raises(ValueError, match="Short needs one of `block_strengths` for each"):
        of.solve(of.Problem(np.eye(4), [1, 2, 3, 9], "squared", Short(0.1)))


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("features", [[0, 1, 2, 3, 4, 7], [0, 2, 3, 4], [5, 6]])
def test_the_gram_matrix_of_a_new_set_builds_on_the_last(features, dtype):
    rng = np.random.default_rng(0)
    X, weights = normal(rng, (50, 8), dtype is complex) + 2, rng.random(50)
    design = of.Problem(X, np.zeros(50), "squared", weights=weights).design
    assert design.columns(np.arange(5)).full_gram.shape == (6, 6)
    A = np.c_[(X - np.average(X, 0, weights))[:, features], np.ones(50)]
    expected = A.conj().T * weights @ A / weights.sum()
    np.testing.assert_allclose(design.columns(np.array(features)).full_gram, expected, atol=1e-13)


def test_a_sparse_matrix_is_left_as_it_was():
    X = sparse.random_array((400, 2000), density=0.02, format="csc", rng=0)
    before, y = X.copy(), X @ np.ones(2000)
    assert of.solve(of.Problem(X, y, "squared", L1(0.001))).converged
    assert X.data.flags.writeable
    assert (before != X).nnz == 0


@pytest.mark.parametrize(("penalty", "loaded"), [("ridge", False), ("l1", True)])
def test_the_compiler_is_loaded_only_for_a_penalty_with_kinks(penalty, loaded):
    code = (
        "import sys, numpy as np, optframe as of;"
        f"of.solve(of.Problem(np.eye(3), [1, 2, 9], 'squared', {penalty!r}));"
        f"assert ('numba' in sys.modules) == {loaded}"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [4, 6, 9])
def test_a_dear_hessian_is_rebuilt_once_it_stops_helping(seed):
    rng = np.random.default_rng(seed)
    X = sparse.random_array((900, 1200), density=0.15, format="csr", rng=rng)
    signal = X @ (rng.normal(size=1200) * (rng.random(1200) < 0.3))
    y = signal + 0.5 * signal.std() * rng.normal(size=900) > signal.mean()
    group = of.penalty("group", groups=np.arange(1200) // 10)
    fits = of.path(of.Problem(X, y, "squared_hinge", group), [0.05, 0.02, 0.008])
    assert all(fit.converged for fit in fits)
