import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import optframe as of
from benchmarks import conic
from optframe_plugins import Newton

rng = np.random.default_rng(0)
B, N, D = 7, 40, 3
X = rng.normal(size=(B, N, D)) + 2
Y = (X @ rng.normal(size=(B, D, 1)))[..., 0] + rng.standard_t(3, (B, N))
LABELS = np.where(X[..., 0] + rng.logistic(size=(B, N)) > 2, "yes", "no")
COUNTS = rng.poisson(np.exp(X[..., 0] / 2))
WEIGHTS = rng.poisson(1, (B, N))
RIDGE = of.penalty("ridge", strength=0.05, factors=[0, 1, 2])


class OnlyTogether(Newton):
    def steps(self, problem, start):
        raise AssertionError("a member was solved on its own")


def assert_like_solve(found, members, loss, penalty=None, **options):
    for i, (A, y, weights) in enumerate(members):
        alone = of.solve(of.Problem(A, y, loss, penalty, weights=weights, **options))
        assert found[i].converged
        assert found[i].objective == pytest.approx(alone.objective, rel=1e-8)
        assert (found[i].gap is None) == (alone.gap is None)
        assert_allclose(found.coefs[i], alone.coef, atol=1e-4)
        assert_allclose(found.intercepts[i], alone.intercept, atol=1e-4)
        assert_array_equal(found[i].coef, found.coefs[i])


def test_complex_least_squares_is_lstsq_on_each_members_own_scale():
    A = (X + 1j * X[::-1]) * np.logspace(-8, 8, B)[:, None, None]
    y = (Y + 1j * Y[::-1]) * np.logspace(9, -9, B)[:, None]
    found = of.solve_batch(A, y, "squared", intercept=False, step=OnlyTogether())
    assert_allclose(
        found.coefs, [np.linalg.lstsq(*each)[0] for each in zip(A, y, strict=True)], 1e-10
    )
    assert not found.intercepts.any()


@pytest.mark.parametrize("penalty", [None, RIDGE], ids=["none", "ridge"])
@pytest.mark.parametrize("weights", [None, WEIGHTS[0], WEIGHTS], ids=["equal", "shared", "own"])
@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize(
    ("loss", "y"),
    [("squared", Y), (of.loss("huber", delta=2), Y * (1 + 1j)), ("poisson", COUNTS)],
    ids=["squared", "complex huber", "poisson"],
)
def test_smooth_members_are_solved_together(loss, y, shared, weights, penalty):
    A = X[0] if shared else X
    found = of.solve_batch(A, y, loss, penalty, weights=weights, step=OnlyTogether())
    each = [None] * B if weights is None else np.broadcast_to(weights, (B, N))
    assert_like_solve(found, zip(np.broadcast_to(A, X.shape), y, each, strict=True), loss, penalty)


def test_gaps_are_true_and_labels_come_back():
    found = of.solve_batch(X.tolist(), LABELS, "logistic", RIDGE, step=OnlyTogether())
    terms = [("ridge", {"strength": 0.05, "factors": [0, 1, 2]})]
    for A, y, result in zip(X, LABELS, found, strict=True):
        optimum = conic.solve(A, y, ("logistic", {}), terms)[0]
        assert result.objective - result.gap <= optimum <= result.objective * (1 + 1e-7)
        assert set(result.predict(A)) == {"no", "yes"}


@pytest.mark.parametrize(
    ("loss", "penalty", "y"),
    [
        ("quantile", None, Y),
        ("huber", None, Y),
        ("squared", of.penalty("l1", strength=0.3), Y),
        ("multinomial", "ridge", COUNTS % 3),
        ("squared", None, np.stack([Y, -Y], axis=2)),
    ],
)
def test_any_other_parts_are_solved_one_by_one(loss, penalty, y):
    found = of.solve_batch(X, y, loss, penalty)
    assert_like_solve(found, zip(X, y, [None] * B, strict=True), loss, penalty)


@pytest.mark.parametrize("store", [np.asfortranarray, sparse.csr_array, pd.DataFrame])
def test_a_bootstrap_shares_X_and_y(store):
    found = of.solve_batch(store(X[0]), Y[0], "squared", weights=WEIGHTS)
    assert_like_solve(found, ((X[0], Y[0], weights) for weights in WEIGHTS), "squared")


def test_a_member_that_fails_leaves_the_rest_alone():
    A, y = X.copy(), LABELS.copy()
    y[1] = np.where(A[1, :, 0] > 2, "yes", "no")
    A[2, :, 2], y[2, :3] = np.arange(N) < 3, "yes"
    y[3] = "no"
    A[4, :, 1] = A[4, :, 0]
    with pytest.warns(
        of.ConvergenceWarning, match="3 of 7 fits did not converge; member 1"
    ) as seen:
        found = of.solve_batch(A, y, "logistic")
    assert len(seen) == 1
    assert [result.status for result in found[1:4]] == ["no_minimizer"] * 3
    assert list(found.converged) == [True, False, False, False, True, True, True]
    assert "rank 2" in found[4].message
    assert_allclose(found.coefs[-1], of.solve(of.Problem(X[-1], y[-1], "logistic")).coef, atol=1e-6)


def test_a_rule_cannot_pass_off_a_poor_fit():
    class Careless(Newton):
        def together(self, batch):
            return super().together(batch) * 1.001

    found = of.solve_batch(X, Y, "squared", step=Careless())
    assert_allclose(found.coefs, of.solve_batch(X, Y, "squared").coefs, rtol=1e-9)


def test_single_precision_stays_single():
    found = of.solve_batch(X.astype("f"), Y.astype("f"), "squared", step=OnlyTogether())
    assert found.coefs.dtype == found[0].intercept.dtype == np.float32
    assert_allclose(found.coefs, of.solve_batch(X, Y, "squared").coefs, atol=1e-4)


def test_a_callers_criterion_applies_to_each_member():
    found = of.solve_batch(X, COUNTS, "poisson", stop=of.stop.MaxIterations(1))
    assert {(result.status, result.iterations) for result in found} == {("stopped", 1)}


@pytest.mark.parametrize(
    ("A", "y", "options", "message"),
    [
        (X, Y[1:], {}, "X has 7, y has 6"),
        (X, Y.T, {}, r"y must have shape \(members, 40\)"),
        (X[0], Y[0], {}, "use solve"),
        (X[None], Y, {}, "X must have shape"),
        (X, Y, {"weights": WEIGHTS * (np.arange(B) != 4)[:, None]}, "member 4's weights"),
        (np.where(X[5, 2, 1] == X, np.nan, X), Y, {}, "in member 5, X has NaN .* row 2, column 1"),
        (X, np.where(Y[1, 3] == Y, np.inf, Y), {}, "y has infinity at row 43 .*40 to each"),
    ],
)
def test_bad_input_is_named(A, y, options, message):
    with pytest.raises(ValueError, match=message):
        of.solve_batch(A, y, "squared", **options)
