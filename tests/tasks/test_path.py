import pickle
import tracemalloc
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import optimize, sparse
from scipy.sparse.linalg import aslinearoperator
from sklearn.datasets import load_iris
from sklearn.linear_model import lasso_path

import optframe as of
from benchmarks import conic

N, D = 60, 6
FREE_FIRST = [0, 1, 2, 1, 0.5, 1]
DIFFERENCES = np.diff(np.eye(D), axis=0)


def data(target="real"):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N, D)) + 0.5 * rng.normal(size=(N, 1)) + 2
    if target == "complex":
        X = X + 1j * rng.normal(size=(N, D))
    signal = (X - 2) @ [1, -2, 0, 0.5, 0, 0] + rng.normal(size=N)
    return X, {
        "real": signal + 5,
        "complex": signal + 5j,
        "vector": np.c_[signal, X[:, 2] + rng.normal(size=N)],
        "binary": np.where(signal.real > 0.5, "yes", "no"),
        "classes": np.digitize(signal.real, [-1, 1.5]),
        "counts": rng.poisson(np.exp(signal.real / 3)),
    }[target]


def l1(strength=1.0, **params):
    return of.penalty("l1", strength=strength, **params)


def test_the_first_strength_allows_for_the_intercept():
    path = of.path(of.Problem([[0], [0], [1], [1]], [10, 10, 12, 12], "squared", "l1"))
    assert path.strengths[0] == pytest.approx(1, rel=1e-14)
    assert (path[0].coef[0], path[0].intercept) == (0, pytest.approx(11))
    np.testing.assert_allclose(path.coefs[:, 0], 2 * (1 - path.strengths), atol=1e-7)


def test_the_lasso_path_is_scikit_learns():
    X, y = data()
    path = of.path(of.Problem(X, y, "squared", "l1"), count=20)
    alphas, coefs, _ = lasso_path(X - X.mean(0), y - y.mean(), alphas=20, eps=1e-3, tol=1e-13)
    np.testing.assert_allclose(path.strengths, 2 * alphas, rtol=1e-12)
    np.testing.assert_allclose(path.coefs, coefs.T, atol=1e-6)
    np.testing.assert_allclose(path.intercepts, y.mean() - X.mean(0) @ coefs, atol=1e-5)


GROUPS = {"groups": [0, 0, 1, 1, 2, 2]}
EMPTYING = {
    "logistic": ("binary", ("logistic", {}), [("l1", 1, {})]),
    "poisson": ("counts", ("poisson", {}), [("l1", 1, {})]),
    "free feature": ("binary", ("logistic", {}), [("l1", 1, {"factors": FREE_FIRST})]),
    "groups": ("real", ("huber", {"delta": 1}), [("group", 1, GROUPS)]),
    "free group": ("real", ("squared", {}), [("group", 1, {**GROUPS, "factors": [0, 1, 2]})]),
    "multinomial": ("classes", ("multinomial", {}), [("group", 1, {})]),
    "vector": ("vector", ("squared", {}), [("l1", 1, {})]),
    "complex": ("complex", ("squared", {}), [("l1", 1, {})]),
    "complex kink": ("complex", ("absolute", {}), [("group", 1, GROUPS)]),
    "elastic net": ("real", ("squared", {}), [("l1", 1, {}), ("ridge", 0.5, {})]),
    "ridge first": ("real", ("squared", {}), [("ridge", 1, {}), ("l1", 3, {})]),
    "free but ridged": (
        "real",
        ("squared", {}),
        [("l1", 1, {"factors": FREE_FIRST}), ("ridge", 0.5, {})],
    ),
    "sparse group": ("real", ("squared", {}), [("group", 1, GROUPS), ("l1", 0.5, {})]),
    "non-negative": ("real", ("squared", {}), [("l1", 1, {}), ("box", None, {"lower": 0})]),
    "bounded": ("real", ("squared", {}), [("l1", 1, {}), ("box", None, {"lower": -0.1})]),
    "fused": ("real", ("squared", {}), [("l1", 1, {}), ("l1", 1, {"operator": DIFFERENCES})]),
    "quantile": ("real", ("quantile", {"tau": 0.3}), [("l1", 1, {})]),
    "tied median": ("counts", ("absolute", {}), [("l1", 1, {})]),
    "hinge": ("binary", ("hinge", {}), [("l1", 1, {})]),
    "vda": ("classes", ("vda", {}), [("group", 1, {})]),
}


def scaled(terms, strength):
    return [
        (name, params if share is None else {**params, "strength": share * strength})
        for name, share, params in terms
    ]


@pytest.mark.parametrize("extras", ["plain", "weights and offset", "no intercept"])
@pytest.mark.parametrize("case", EMPTYING)
def test_the_path_starts_where_clarabel_empties_the_model(case, extras):
    target, loss, terms = EMPTYING[case]
    X, y = data(target)
    options, rng = {"intercept": extras != "no intercept"}, np.random.default_rng(1)
    if extras == "weights and offset":
        shape = of.Problem(X, y, of.loss(loss[0], **loss[1])).y.shape
        options |= {"weights": rng.integers(0, 4, N), "offset": 0.3 * rng.normal(size=shape)}
    first, *rest = (of.penalty(name, **params) for name, params in scaled(terms, 0.7))
    problem = of.Problem(X, y, of.loss(loss[0], **loss[1]), sum(rest, first), **options)
    path = of.path(problem, count=3, ratio=0.1)

    held = slice({"free group": 2, "free feature": 1, "free but ridged": 1}.get(case, 0), None)
    assert not path[0].coef[held].any()
    for strength, result in zip(path.strengths, path, strict=True):
        assert result.converged
        best = conic.solve(X, y, loss, scaled(terms, strength), **options)[0]
        assert result.objective == pytest.approx(best, rel=1e-6)
    below = conic.solve(X, y, loss, scaled(terms, 0.997 * path.strengths[0]), **options)[1]
    assert np.abs(below[held]).max() > 1e-5


def test_ties_on_a_kink_give_the_linear_programs_strength():
    X, labels = data("binary")
    y = np.where(labels == "yes", 1.0, -1.0)
    # The smaller class pulls with all its force. The larger sits on the kink and may share it out.
    larger = y == np.sign(y.sum())
    G = (X * y[:, None]).T / N
    answer = optimize.linprog(
        np.r_[np.zeros(N), 1],
        A_ub=np.c_[np.r_[G, -G], -np.ones(2 * D)],
        b_ub=np.zeros(2 * D),
        A_eq=[np.r_[y, 0]],
        b_eq=[0],
        bounds=[*((0, 1) if row else (1, 1) for row in larger), (0, None)],
    )
    first = of.path(of.Problem(X, labels, "hinge", "l1"), count=1).strengths[0]
    assert answer.fun * (1 - 1e-6) <= first <= answer.fun * 1.0011


def test_a_factor_per_entry_may_leave_part_of_a_feature_free():
    X, y = data("vector")
    factors = np.ones((D, 2))
    factors[1, 0] = 0
    path = of.path(of.Problem(X, y, "squared", l1(factors=factors)), count=2)
    residual = y - y.mean(0)
    residual[:, 0] = y[:, 0] - np.polyval(np.polyfit(X[:, 1], y[:, 0], 1), X[:, 1])
    assert path.strengths[0] == pytest.approx(np.abs(2 * X.T @ residual / N).max(), rel=1e-7)
    np.testing.assert_array_equal(path[0].coef != 0, factors == 0)


def test_mcp_starts_where_the_lasso_does_and_ends_unbiased():
    X, y = data()
    path = of.path(of.Problem(X, y, "squared", "mcp"), count=12)
    assert path.strengths[0] == pytest.approx(np.abs(2 * X.T @ (y - y.mean()) / N).max())
    assert not path[0].coef.any()
    np.testing.assert_allclose(
        path[-1].coef, np.linalg.lstsq(np.c_[X, [1] * N], y)[0][:D], atol=1e-3
    )


@pytest.mark.parametrize("name", ["cauchy", "tukey"])
def test_a_non_convex_loss_gives_what_solve_gives(name):
    X, y = data()
    loss = of.loss(name, scale=2)
    path = of.path(of.Problem(X, y, loss, "l1"), count=5)
    assert not path[0].coef.any()
    for strength, result in zip(path.strengths, path, strict=True):
        alone = of.solve(of.Problem(X, y, loss, l1(strength)))
        assert result.objective == pytest.approx(alone.objective, rel=1e-7)


@dataclass(frozen=True)
class WholeNorm(of.Penalty):
    strength: float = 1.0

    def value(self, W):
        return self.strength * np.linalg.norm(W)

    def prox(self, W, step):
        return W * max(1 - step * self.strength / max(np.linalg.norm(W), 1e-12), 0)


def test_a_users_penalty_needs_only_its_proximal_map():
    X, y = data()
    path = of.path(of.Problem(X, y, "squared", WholeNorm()), count=3)
    assert path.strengths[0] == pytest.approx(np.linalg.norm(2 * X.T @ (y - y.mean()) / N))
    assert [result.coef.any() for result in path] == [False, True, True]


def test_total_variation_starts_where_the_signal_is_flat():
    y = np.repeat([3.0, 5, 4], 10) + 0.1 * np.random.default_rng(0).normal(size=30)
    penalty = l1(operator=np.diff(np.eye(30), axis=0))
    path = of.path(of.Problem(np.eye(30), y, "squared", penalty, intercept=False), count=6)
    assert path.strengths[0] == pytest.approx(np.abs(np.cumsum(y - y.mean())).max() / 15, rel=1e-6)
    np.testing.assert_allclose(path[0].coef, y.mean(), atol=1e-3)
    np.testing.assert_allclose(path[-1].coef, y, atol=0.01)


@pytest.mark.parametrize("operator", [None, DIFFERENCES])
@pytest.mark.parametrize(("loss", "target"), [("squared", "real"), ("hinge", "binary")])
def test_a_ridge_path_runs_from_nearly_nothing_to_nearly_free(loss, target, operator):
    X, y = data(target)
    path = of.path(of.Problem(X, y, loss, of.penalty("ridge", operator=operator)), count=5)
    sizes = np.linalg.norm(path.coefs if operator is None else path.coefs @ operator.T, axis=1)
    assert 1e-4 < sizes[0] / sizes[-1] < 0.05
    assert path[-1].objective == pytest.approx(of.solve(of.Problem(X, y, loss)).objective, rel=0.02)


@pytest.mark.parametrize("unit", [1e-6, 1e6])
@pytest.mark.parametrize(
    ("penalty", "power"), [(l1(), 1), ("ridge", 2), (l1(operator=DIFFERENCES), 1)]
)
def test_the_grid_follows_the_units(penalty, power, unit):
    X, y = data()
    plain = of.path(of.Problem(X, y, "squared", penalty), count=3)
    other = of.path(of.Problem(X * unit, y * 1e3, "squared", penalty), count=3)
    expected = plain.strengths * unit**power * 1e3 ** (2 - power)
    np.testing.assert_allclose(other.strengths, expected, rtol=1e-5)


@pytest.mark.parametrize("store", [sparse.csc_array, aslinearoperator, np.float32])
def test_storage_does_not_change_the_path(store):
    X, y = data("binary")
    dense = of.path(of.Problem(X, y, "logistic", "l1"), count=4)
    other = of.path(of.Problem(store(X), y, "logistic", "l1", intercept=True), count=4)
    np.testing.assert_allclose(other.strengths, dense.strengths, rtol=1e-6)
    np.testing.assert_allclose(other.coefs, dense.coefs, atol=5e-3)
    assert not other[0].coef.any()


def test_wide_data():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 500))
    y = X[:, :3].sum(axis=1)
    path = of.path(of.Problem(X, y, "squared", "l1"), count=8)
    alphas, coefs, _ = lasso_path(X - X.mean(0), y - y.mean(), alphas=8, eps=1e-2, tol=1e-12)
    np.testing.assert_allclose(path.strengths, 2 * alphas)
    np.testing.assert_allclose(path.coefs, coefs.T, atol=1e-5)


@pytest.mark.parametrize("loss", ["squared", "absolute"])
@pytest.mark.parametrize("penalty", ["l1", "ridge"])
def test_a_constant_target_gives_empty_models(loss, penalty):
    path = of.path(of.Problem(data()[0], np.full(N, 7.0), loss, penalty), count=3)
    assert (path.strengths > 0).all()
    np.testing.assert_allclose(path.coefs, 0, atol=1e-9)
    np.testing.assert_allclose(path.intercepts, 7)


@pytest.mark.parametrize(
    "penalty",
    [
        of.penalty("tv", strength=1, shape=(2, 3)),
        of.penalty("group", operator=DIFFERENCES, groups=[0, 0, 1, 1, 1]),
    ],
)
def test_a_path_of_grouped_differences_runs_from_flat_to_nearly_free(penalty):
    X, y = data()
    path = of.path(of.Problem(X, y, "squared", penalty), count=4)
    assert all(fit.converged for fit in path)
    assert np.ptp(path[0].coef) < 1e-4 < np.ptp(path[1].coef)
    np.testing.assert_allclose(path[-1].coef, of.solve(of.Problem(X, y, "squared")).coef, atol=0.01)


def test_a_grid_is_not_made_of_rounding_errors_where_no_feature_helps():
    X = np.eye(3)[np.arange(30) % 3]
    path = of.path(of.Problem(X, np.arange(30) < 6, "quantile", "l1"), count=3)
    assert path.strengths[-1] > 1e-6
    assert all(fit.converged and not fit.coef.any() for fit in path)


def test_theta_is_refitted_at_each_strength():
    X, _ = data()
    y = np.random.default_rng(0).negative_binomial(2, 1 / (1 + np.exp(X[:, 0] - 2)))
    path = of.path(of.Problem(X, y, "negative_binomial", "l1"), count=3, ratio=0.05)
    assert not path[0].coef.any()
    for strength, fit in zip(path.strengths[1:], path[1:], strict=True):
        alone = of.solve(of.Problem(X, y, "negative_binomial", l1(strength)))
        assert fit.loss.theta == pytest.approx(alone.loss.theta, rel=1e-4)


def test_given_strengths_are_sorted_and_keep_a_sums_ratios():
    X, y = data()
    given = np.array([0.1, 0, 2])
    path = of.path(of.Problem(X, y, "squared", l1(4) + of.penalty("ridge", strength=1)), given)
    assert (given.tolist(), path.strengths.tolist()) == ([0.1, 0, 2], [2, 0.1, 0])
    for strength, result in zip(path.strengths, path, strict=True):
        terms = scaled([("l1", 1, {}), ("ridge", 0.25, {})], strength)
        assert result.objective == pytest.approx(conic.solve(X, y, ("squared", {}), terms)[0])


@pytest.mark.parametrize("step", ["gd", "mm"])
def test_the_step_and_the_stop_apply_to_each_fit(step):
    problem = of.Problem(*data("binary"), "logistic", "l1")
    exact, other = of.path(problem, count=4), of.path(problem, count=4, step=step)
    np.testing.assert_allclose([r.objective for r in other], [r.objective for r in exact], 1e-7)
    short = of.path(problem, count=4, step=step, stop=of.stop.MaxIterations(1))
    assert [result.status for result in short] == ["optimal", "stopped", "stopped", "stopped"]


def test_each_fit_starts_from_the_one_before():
    path = of.path(of.Problem(*data("binary"), "logistic", "l1"), count=10)
    for before, strength, result in zip(path, path.strengths[1:], path[1:], strict=False):
        at_start = of.Problem(*data("binary"), "logistic", l1(strength)).point(
            before.coef, before.intercept
        )
        assert result.history.objective[0] == pytest.approx(at_start.objective)


def test_a_path_is_a_sequence():
    path = of.path(of.Problem(*data(), "squared", "l1"))
    assert len(path) == 50
    assert list(path[1:3]) == [path[1], path[2]]
    assert path[1:3].strengths.tolist() == path.strengths[1:3].tolist()
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(path)).coefs, path.coefs)
    assert repr(path).splitlines()[1].split()[1::2] == ["0", "optimal"]


def test_memory_does_not_grow_with_rows_times_strengths():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 3))
    problem = of.Problem(X, X[:, 0] + rng.normal(size=len(X)), "squared", "l1")
    tracemalloc.start()
    path = of.path(problem, count=100)
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(path) == 100
    assert kept < 5 * X[:, 0].nbytes
    assert peak < 50 * X[:, 0].nbytes


@pytest.mark.parametrize(
    ("penalty", "arguments", "message"),
    [
        (None, {}, "no penalty"),
        (of.penalty("box", lower=0), {}, "no strength"),
        ("l1", {"strengths": []}, "not empty"),
        ("l1", {"strengths": 10}, "1-D"),
        ("l1", {"strengths": [1, -1]}, "not negative"),
        ("l1", {"strengths": [1, np.nan]}, "NaN"),
        ("l1", {"strengths": ["a"]}, "numbers"),
        ("l1", {"strengths": [1], "count": 3}, "either"),
        ("l1", {"count": 0}, "count"),
        ("l1", {"count": 2.5}, "count"),
        ("l1", {"ratio": 1}, "ratio"),
    ],
)
def test_bad_arguments_are_named(penalty, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        of.path(of.Problem(*data(), "squared", penalty), **arguments)


@pytest.mark.parametrize(("loss", "penalty"), [("hinge", "l1"), ("vda", "group"), ("vda", "ridge")])
def test_warm_starts_on_a_kink_with_nearly_separable_classes(loss, penalty):
    X, y = load_iris(return_X_y=True)
    X, y = (X - X.mean(axis=0)) / X.std(axis=0), y if loss == "vda" else y == 0
    path = of.path(of.Problem(X, y, loss, penalty), count=20)
    assert all(result.converged for result in path)
    best = conic.solve(X, y, (loss, {}), [(penalty, {"strength": path.strengths[-1]})])[0]
    assert path[-1].objective == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("seed", [0, 3, 10, 22, 36])
@pytest.mark.parametrize("loss", ["absolute", "hinge", "huber"])
def test_the_first_model_has_exact_zeros_with_ties_and_mixed_units(loss, seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(10, 200)
    X = rng.normal(size=(n, 5)) * 10.0 ** rng.integers(-2, 4, 5) + 100 * rng.random(5)
    y = np.round(X[:, 0] / X[:, 0].std() + rng.normal(size=n), seed % 3)
    y = y > np.quantile(y, 0.4) if loss == "hinge" else y
    (first,) = of.path(of.Problem(X, y, loss, l1(factors=[1, 1, 1, 1, 0])), count=1)
    assert first.converged
    assert not first.coef[:4].any()
