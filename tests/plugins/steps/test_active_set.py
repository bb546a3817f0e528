"""The active-set method: its parts, and whole paths against Clarabel."""

import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special

import optframe as of
from benchmarks import conic
from optframe.tasks.one_run import Fit
from optframe_plugins.steps.active_set import cholesky, columns, tuning
from optframe_plugins.steps.active_set.entries import EntrySolver
from optframe_plugins.steps.active_set.groups import GroupSolver


def in_one_run(path):
    return all(isinstance(fit, Fit) for fit in path.fits)


@pytest.fixture
def small_sets(monkeypatch):
    """Make small problems change their working sets, and miss features, as large ones do."""
    for name, value in {"FEW_BLOCKS": 2, "GRAM_SHARE": 0, "WHOLE_GRAM": 0}.items():
        monkeypatch.setattr(tuning, name, value)


def test_the_factor_follows_rows_that_come_and_go():
    Z = np.random.default_rng(0).normal(size=(20, 11))
    H = Z.T @ Z
    L, kept = H.copy(), np.delete(np.arange(11), 3)
    cholesky.extend(L, 0, 11)
    np.testing.assert_allclose(np.tril(L), np.linalg.cholesky(H), atol=1e-12)
    cholesky.delete(L, 11, 3)
    cholesky.solve(L, 10, v := np.ones(10))
    np.testing.assert_allclose(H[np.ix_(kept, kept)] @ v, 1)
    L[10] = H[5, [*kept, 5]]
    assert not cholesky.append(L, 0, 10)


@pytest.mark.parametrize("grouped", [False, True])
def test_a_model_is_solved_exactly_although_ill_conditioned(grouped):
    Z = np.vander(np.linspace(-1, 1, 40), 12)
    Z = np.c_[Z, Z[:, :2], -Z[:, :2]]
    H, slope = Z.T @ Z / 40, -(Z.T @ np.sin(4 * Z[:, -6]) / 40)[None]
    groups = np.arange(16) // 2 if grouped else None
    penalty = of.Separable(np.ones(8 if grouped else 16), np.zeros(8 if grouped else 16), groups)
    solver, strengths = (
        (GroupSolver if grouped else EntrySolver)(H, penalty),
        np.geomspace(5e-2, 1e-4, 60 if grouped else 2),
    )
    fits = solver.minimize(strengths, np.zeros((1, 16)), slope.copy(), 1e-9)
    gradients = slope + fits @ H
    np.testing.assert_allclose(penalty.pulls(gradients).max(axis=1), strengths, rtol=1e-6)
    np.testing.assert_allclose(
        (fits * gradients).sum(axis=(1, 2)), -strengths * penalty.values(fits), rtol=1e-6
    )


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_dummies_are_held_sparse_and_multiply_as_they_should(store):
    rng = np.random.default_rng(0)
    X = 3.0 * (rng.random((1500, 50)) < 0.05) + (store is np.asarray)
    design, features = of.Problem(store(X), X[:, 0], "squared").design, np.arange(2, 50)
    held, Z = columns.columns_of(design, features), np.c_[(X - X.mean(0))[:, 2:], np.ones(1500)].T
    theta, weights = rng.normal(size=(2, 49)), rng.random(1500)
    assert isinstance(held, columns._Sparse)
    np.testing.assert_allclose(held.apply(theta), theta @ Z, atol=1e-11)
    np.testing.assert_allclose(held.adjoint(weights[None]), [Z @ weights], atol=1e-9)
    np.testing.assert_allclose(held.gram(weights), Z * weights @ Z.T, atol=1e-9)


def draw(target, n, d, seed=0):
    """Return correlated columns, of which one is constant and two are copies."""
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(n, d)) + rng.normal(size=(n, 1))) * (rng.random((n, d)) < 0.6)
    X = X + 1j * rng.normal(size=(n, d)) if target.startswith("complex") else X
    X[:, 4], X[:, 5], X[:, 6] = 1, X[:, 0], -X[:, 1]
    signal = X[:, :4] @ rng.normal(size=(4, 3)) + rng.normal(size=(n, 3))
    return X, {
        "binary": 2.0 * (signal[:, 0].real > 0) - 1,
        "counts": rng.poisson(np.exp(signal[:, 0].real / 3)),
        "classes": signal.real.argmax(axis=1),
        "vector": signal,
        "complex vector": signal,
    }.get(target, signal[:, 0] + 3)


KINDS = {
    "lasso": ("real", "squared", "l1"),
    "elastic net": ("real", "squared", "l1 ridge"),
    "bounded lasso": ("real", "squared", "l1 box"),
    "lasso of outputs": ("vector", "squared", "l1"),
    "bounded net of outputs": ("vector", "squared", "l1 ridge box"),
    "complex lasso of outputs": ("complex vector", "squared", "l1"),
    "group lasso": ("real", "squared", "group ridge"),
    "groups of outputs": ("vector", "squared", "group"),
    "complex lasso": ("complex", "squared", "l1"),
    "complex groups of outputs": ("complex vector", "squared", "group"),
    "logistic": ("binary", "logistic", "l1"),
    "bounded logistic net": ("binary", "logistic", "l1 ridge box"),
    "logistic groups": ("binary", "logistic", "group"),
    "poisson": ("counts", "poisson", "l1"),
    "multinomial": ("classes", "multinomial", "l1"),
    "multinomial groups": ("classes", "multinomial", "group"),
}


def check_path(kind, extras, seed):
    (target, loss, names), rng = KINDS[kind], np.random.default_rng(seed)
    n, d = (60, 12) if extras == "plain" else (24, 36)
    X, y = draw(target, n, d, seed)
    options = {"intercept": extras != "sparse"}
    factors = rng.uniform(0.5, 2, d // 3 if "group" in names else d)
    if extras == "weighted":
        shape = of.Problem(X, y, loss).y.shape
        options |= {"weights": rng.uniform(0.2, 2, n), "offset": 0.3 * rng.normal(size=shape)}
        factors[2] *= loss != "squared" or "box" in names or "group" in names

    def terms(s):
        given = {
            "l1": {"strength": s, "factors": factors},
            "group": {"strength": s, "factors": factors, "groups": np.arange(d) % (d // 3)},
            "ridge": {"strength": s / 4},
            "box": {"lower": -0.3 * (np.arange(d) % 2), "upper": np.where(X[0].real, 0.4, np.inf)},
        }
        return [(name, given[name]) for name in names.split()]

    first, *rest = (of.penalty(name, **given) for name, given in terms(1.0))
    stored = sparse.csc_array(X) if extras == "sparse" else X
    path = of.path(of.Problem(stored, y, loss, sum(rest, first), **options), count=15)
    best = conic.solve(X, y, (loss, {}), terms(path.strengths[-1]), **options)[0]
    assert in_one_run(path)
    assert all(fit.gap <= 1e-8 * fit.objective for fit in path)
    assert not path[0].coef[factors > 0 if "l1" in names else slice(None)].any()
    assert path[-1].objective == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("extras", ["weighted", "sparse"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_path_is_one_run_and_agrees_with_clarabel(small_sets, kind, extras):
    check_path(kind, extras, 0)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, 4))
@pytest.mark.parametrize("kind", KINDS)
def test_more_paths(small_sets, kind, seed):
    check_path(kind, ["plain", "weighted", "sparse"][seed % 3], seed)


@pytest.mark.parametrize("kind", ["lasso", "group lasso", "logistic", "multinomial groups"])
def test_a_single_fit_needs_no_other_method(small_sets, monkeypatch, kind):
    target, loss, names = KINDS[kind]
    X, y = draw(target, 30, 40)
    terms = [(name, {"strength": 0.02}) for name in names.split()]
    monkeypatch.delattr("optframe_plugins.steps.newton.rule._any_penalty")
    first, *rest = (of.penalty(name, **given) for name, given in terms)
    result = of.solve(of.Problem(X, y, loss, sum(rest, first)))
    assert result.converged
    assert result.objective == pytest.approx(conic.solve(X, y, (loss, {}), terms)[0], rel=1e-6)


def test_a_frames_working_set_may_hold_factors_or_none(small_sets):
    X, y = draw("binary", 60, 8)
    frame = pd.DataFrame(X, columns=list("abcdefgh")).assign(k=pd.Categorical(np.arange(60) % 20))
    own, plain = (
        of.path(of.Problem(Z, y, "logistic", "l1"), count=20, ratio=0.02)
        for Z in (frame, pd.get_dummies(frame).to_numpy(float))
    )
    assert in_one_run(own)
    np.testing.assert_allclose([r.objective for r in own], [r.objective for r in plain], rtol=1e-8)


def test_features_that_all_tie_enter_together():
    y, strengths = np.tile([1.0, -1], 150), np.array([1, 0.5, 0.1]) / 150
    path = of.path(of.Problem(np.eye(300, 600), y, "squared", "l1", intercept=False), strengths)
    assert in_one_run(path)
    np.testing.assert_allclose(path.coefs[:, :300], np.outer([0, 0.5, 0.9], y), atol=1e-12)


def test_a_loss_of_two_methods_gets_the_same_path_without_gaps():
    class Logistic(of.Loss):
        def value(self, p, y):
            return np.logaddexp(0, -y * p)

        def gradient(self, p, y):
            return -y * special.expit(-y * p)

    X, y = draw("binary", 80, 30)
    own, known = (
        of.path(of.Problem(X, y, loss, "l1"), count=12) for loss in (Logistic(), "logistic")
    )
    assert in_one_run(own)
    assert all(fit.converged and fit.gap is None for fit in own)
    np.testing.assert_allclose([r.objective for r in own], [r.objective for r in known], rtol=1e-8)


def test_classes_of_wildly_unlike_weights():
    X, y = draw("classes", 50, 8)
    problem = of.Problem(X, y, "multinomial", "l1", weights=np.where(y == 0, 1e3, 1e-4))
    assert all(fit.converged for fit in of.path(problem, count=3, ratio=0.03))


def test_many_outputs_share_one_hessian():
    rng = np.random.default_rng(0)
    X, Y = (rng.normal(size=(16, width, 2)) @ [1, 1j] for width in (120, 60))
    problem = of.Problem(X, Y, "squared", of.penalty("group", strength=3), intercept=False)
    of.solve(problem)
    tracemalloc.start()
    result = of.solve(problem)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.converged
    assert peak < 100 * result.coef.nbytes


def test_the_loops_also_run_uncompiled():
    code = (
        "import numpy as np, optframe as of;"
        "X = np.random.default_rng(0).normal(size=(6, 9)); y = X[:, 0] > 0;"
        "fits = [*of.path(of.Problem(X, y, 'logistic', 'l1'), count=3)];"
        "fits += of.path(of.Problem(X, X[:, :2], 'squared', 'group'), count=3);"
        "assert all(fit.converged and fit.iterations == 1 for fit in fits)"
    )
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    subprocess.run([sys.executable, "-W", "error", "-c", code], check=True, env=environment)
