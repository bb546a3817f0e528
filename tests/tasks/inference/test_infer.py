"""`infer` against closed forms, and its invariances."""

from dataclasses import dataclass
from fractions import Fraction
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats

import optframe as of
from optframe.tasks.inference import sandwich

N = 120
rng = np.random.default_rng(0)
X = rng.normal(size=(N, 3)) * [1, 30, 0.1] + [0, 100, 0]
A = np.c_[np.ones(N), X]
Y = A @ [1, 1, 0.01, 0] + rng.standard_t(4, N)
Z = X + 1j * rng.normal(size=(N, 3))
YZ = Z @ [1j, 0.1, 2] + rng.standard_t(4, (N, 2)) @ [1, 0.5j]
COUNTS = rng.integers(0, 4, N)
CLUSTERS = rng.integers(0, 25, N)
TARGETS = {
    "squared": Y,
    "huber": Y,
    "logistic": Y > 2,
    "gamma": np.exp(Y / 3),
    "multinomial": np.digitize(Y, [1, 3]),
    "negative_binomial": np.round(np.exp(Y / 2).clip(max=50)),
    "ordinal": np.digitize(Y, [1, 2, 3]),
    "quantile": Y,
}


@dataclass(frozen=True)
class GradientOnly(of.Loss):
    """`log(1 + |r|^2)`, which bends downward for large residuals."""

    domain = of.Domain(complex=True, vector=True)
    convex = False
    unit: float = 1.0

    def value(self, p, y):
        return np.log1p((of.row_norm(p - y) / self.unit) ** 2)

    def gradient(self, p, y):
        return 2 * (p - y) / of.per_row(self.unit**2 + of.row_norm(p - y) ** 2, p)


def brute_sandwich(row_losses, estimates, steps, clusters):
    """Differentiate each row's loss in the user's parameters."""

    def differences(f, at):
        return np.array([(f(at + h) - f(at - h)) / (2 * h.sum()) for h in steps])

    bread = np.linalg.inv(differences(lambda u: differences(row_losses, u).sum(1), estimates))
    scores = pd.DataFrame(differences(row_losses, estimates).T).groupby(clusters).sum().to_numpy()
    return bread @ scores.T @ scores @ bread


@pytest.mark.parametrize("clustered", [False, True])
@pytest.mark.parametrize(
    ("X", "y"),
    [(X, Y), (Z, YZ), (X, YZ), (X, np.c_[Y, Y[::-1]]), (Z[:, :1], np.c_[YZ, Y])],
    ids=["real", "complex", "real X", "vector", "complex vector"],
)
def test_a_sandwich_from_the_gradient_alone(X, y, clustered):
    loss, X = GradientOnly(2.0), X - X.mean(axis=0) + 0.3
    found = of.infer(of.Problem(X, y, loss), clusters=CLUSTERS if clustered else None)

    def row_losses(u):
        coef = u.view(y.dtype).reshape(-1, *y.shape[1:])
        return loss.value(coef[0] + X @ coef[1:], y)

    steps, clusters = np.diag(found.errors / 1000), CLUSTERS if clustered else np.arange(N)
    wanted = brute_sandwich(row_losses, found.estimates, steps, clusters)
    wanted *= 25 / 24 if clustered else 1
    units = np.outer(found.errors, found.errors)
    assert_allclose(found.cov / units, wanted / units, atol=1e-5)
    coef = found.estimates.view(y.dtype).reshape(-1, *y.shape[1:])
    assert_allclose(coef[1:], found.result.coef, rtol=1e-3)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_differences_follow_the_units_of_y(unit):
    usual, scaled = (of.infer(of.Problem(X, Y * u, GradientOnly(u))) for u in (1, unit))
    assert_allclose(scaled.errors, usual.errors * unit, rtol=1e-5)


def test_complex_least_squares_has_the_textbook_variance():
    found, B = of.infer(of.Problem(Z, YZ, "squared")), np.c_[np.ones(N), Z]
    variance = np.linalg.lstsq(B, YZ)[1] / (N - 4)
    wanted = variance * np.linalg.inv(B.conj().T @ B).diagonal().real
    assert_allclose((found.errors**2).reshape(4, 2).sum(axis=1), wanted)
    assert found.names[:3] == ("(Intercept).real", "(Intercept).imag", "x0.real")


@pytest.mark.parametrize("options", [{"cov": "robust"}, {"clusters": CLUSTERS}])
def test_real_coefficients_of_complex_data(options):
    more = np.c_[Z, Z[:, 0] - Z[:, 1]]
    found = of.infer(of.Problem(more, YZ, "squared", real=True), **options)
    # The two parts of a row are two real rows, which make a cluster.
    B, clusters = np.c_[np.ones(N), Z], options.get("clusters", np.arange(N))
    stacked = of.Problem(np.r_[B.real, B.imag], np.r_[YZ.real, YZ.imag], "squared", intercept=False)
    wanted = of.infer(stacked, clusters=np.tile(clusters, 2))
    assert_allclose(found.estimates[:4], wanted.estimates)
    assert_allclose(found.cov[:4, :4], wanted.cov * (1 if "clusters" in options else 1 - 1 / N))


def test_several_outputs_have_the_covariance_of_a_multivariate_regression():
    y = np.c_[Y, 100 * Y + 50 * Y[::-1]]
    residuals = y - A @ np.linalg.lstsq(A, y)[0]
    wanted = np.kron(np.linalg.inv(A.T @ A), residuals.T @ residuals / (N - 4))
    found = of.infer(of.Problem(X, y, "squared"))
    assert_allclose(found.cov, wanted)
    assert found.df == N - 4


def test_two_classes_are_logistic_regression_against_the_first():
    labels = np.where(Y > 2, "yes", "no")
    both, one = (of.infer(of.Problem(X, labels, loss)) for loss in ("multinomial", "logistic"))
    assert both.names == ("yes:(Intercept)", "yes:x0", "yes:x1", "yes:x2")
    assert_allclose([both.estimates, both.errors], [one.estimates, one.errors], rtol=1e-5)
    assert both.aic == pytest.approx(one.aic)


def test_a_complex_classifier_is_a_real_one_on_both_parts():
    ours = of.infer(of.Problem(Z, Y > 2, "logistic"))
    real = of.infer(of.Problem(Z.conj().view(float), Y > 2, "logistic"))
    assert_allclose([ours.estimates, ours.errors], [real.estimates, real.errors], rtol=1e-5)


def test_intervals_and_tests_of_a_straight_line():
    found, line = of.infer(of.Problem(X[:, :1], Y, "squared")), stats.linregress(X[:, 0], Y)
    assert found.p_values[1] == pytest.approx(line.pvalue, rel=1e-9, abs=0)
    assert_allclose(found.intervals(0.9)[1], stats.t.interval(0.9, N - 2, line.slope, line.stderr))
    alone = of.infer(of.Problem(X[:, :0], Y, "squared"))
    assert_allclose(alone.errors, stats.sem(Y))


@pytest.mark.parametrize("options", [{"cov": "model"}, {"cov": "robust"}, {"clusters": CLUSTERS}])
@pytest.mark.parametrize("loss", TARGETS)
def test_frequency_weights_are_repeated_rows(loss, options):
    y, rows = TARGETS[loss], np.repeat(np.arange(N), COUNTS)
    found = of.infer(of.Problem(X, y, loss, weights=COUNTS), weights="frequency", **options)
    options = {"clusters": CLUSTERS[rows]} if "clusters" in options else options
    wanted = of.infer(of.Problem(X[rows], y[rows], loss), **options)
    assert_allclose(found.errors, wanted.errors, rtol=1e-4)
    assert (found.df, found.aic) == pytest.approx((wanted.df, wanted.aic))


@pytest.mark.parametrize("loss", TARGETS)
def test_standardize_and_storage_change_nothing(loss):
    wanted = of.infer(of.Problem(X, TARGETS[loss], loss))
    for stored, standardize in ((X, True), (sparse.csr_array(X), False), (X.astype("f"), False)):
        found = of.infer(of.Problem(stored, TARGETS[loss], loss, standardize=standardize))
        assert_allclose(found.errors, wanted.errors, rtol=1e-3)
        assert_allclose(found.statistics, wanted.statistics, atol=1e-3)


def test_a_loose_result_is_taken_to_the_optimum():
    problem = of.Problem(X, Y > 2, "logistic")
    loose = of.solve(problem, "gd", of.stop.Optimal(1e-2))
    found, wanted = of.infer(problem, loose), of.infer(problem)
    assert np.abs(loose.coef / wanted.estimates[1:] - 1).max() > 1e-3
    assert_allclose([found.estimates, found.errors], [wanted.estimates, wanted.errors], rtol=1e-5)


def test_raw_powers_of_a_year_keep_their_digits():
    year = np.arange(1950, 2010)
    powers = year[:, None] ** np.arange(5)
    # Gauss-Jordan elimination in rational numbers gives the exact inverse.
    gram = powers.astype(object).T @ powers.astype(object) * Fraction(1)
    table = np.hstack([gram, np.eye(5, dtype=int).astype(object)])
    for j in range(5):
        pivot = table[j] / table[j, j]
        table -= np.outer(table[:, j], pivot)
        table[j] = pivot
    found = of.infer(of.Problem(powers[:, 1:], Y[:60], "squared"))
    variance = np.polyfit(year - 1980, Y[:60], 4, full=True)[1] / 55
    assert_allclose(found.errors**2, variance * table[:, 5:].diagonal().astype(float), rtol=1e-5)


@pytest.mark.parametrize("cov", ["model", "robust", "bootstrap"])
@pytest.mark.parametrize("loss", ["logistic", "ordinal", "quantile"])
def test_later_columns_are_aliased_as_in_r(loss, cov):
    more = np.c_[X[:, :2], X[:, 0] - 2 * X[:, 1] + 1, np.full(N, 0.1), X[:, 2]]
    found = of.infer(of.Problem(more, TARGETS[loss], loss), cov=cov, resamples=3)
    wanted = of.infer(of.Problem(X, TARGETS[loss], loss), cov=cov, resamples=3)
    assert [found.names[j] for j in np.flatnonzero(found.aliased)] == ["x2", "x3"]
    assert np.isnan(found.intervals()[found.aliased]).all()
    assert_allclose(found.statistics[~found.aliased], wanted.statistics, rtol=2e-3)
    assert (found.df, found.aic) == pytest.approx((wanted.df, wanted.aic))


def test_ridge_has_the_covariance_of_its_linear_smoother():
    inverse = np.linalg.inv(A.T @ A + N * np.diag([0, 0.5, 0.5, 0.5]))
    hat = A @ inverse @ A.T
    residuals = Y - hat @ Y
    problem = of.Problem(X, Y, "squared", of.penalty("ridge", strength=0.5))
    variance = residuals @ residuals / (N - hat.trace())
    assert_allclose(of.infer(problem).cov, variance * inverse @ A.T @ A @ inverse)
    wanted = N * inverse @ np.cov(A.T * residuals, bias=True) @ inverse
    assert_allclose(of.infer(problem, cov="robust").cov, wanted)
    assert_allclose(of.infer(problem, clusters=np.arange(N)).cov, wanted * N / (N - 1))
    assert "the penalty biases" in str(of.infer(problem))


def test_an_inactive_constraint_is_ignored():
    boxed = of.infer(of.Problem(X, Y, "squared", of.penalty("box", lower=-50, upper=50)))
    assert_allclose(boxed.cov, of.infer(of.Problem(X, Y, "squared")).cov)


def test_clusters_in_batches_and_with_any_labels(monkeypatch):
    problem = of.Problem(X, Y, "squared")
    wanted = of.infer(problem, clusters=CLUSTERS).cov
    monkeypatch.setattr(sandwich, "SMALL_ENTRIES", 30)
    monkeypatch.setattr(sandwich, "block_rows", lambda size: 5)
    assert_allclose(of.infer(problem, clusters=[f"firm {c}" for c in CLUSTERS]).cov, wanted)


class BareCox(of.Loss):
    """The built-in loss, less all but its value and gradient."""

    couples_rows, domain = True, of.Domain(data={"event": "flag"})

    def value(self, p, y, **data):
        return of.loss("cox").value(p, y, **data)

    def gradient(self, p, y, **data):
        return of.loss("cox").gradient(p, y, **data)


@pytest.mark.parametrize("clusters", [None, CLUSTERS])
def test_coupled_rows_from_the_gradient_alone(clusters):
    time, options = (
        np.ceil(np.exp(Y / 2)),
        {"data": {"event": COUNTS > 0}, "weights": 1 + CLUSTERS % 3},
    )
    problems = [
        of.Problem(X, time, loss, intercept=False, **options) for loss in (BareCox(), "cox")
    ]
    found, wanted = (
        of.infer(p, cov="robust", clusters=clusters, weights="precision") for p in problems
    )
    assert_allclose(found.errors, wanted.errors, rtol=1e-5)


@pytest.mark.parametrize(
    ("problem", "options"),
    [
        (of.Problem(X, Y, "squared", weights=COUNTS * 5), {"weights": "frequency"}),
        (of.Problem(X, Y, "squared", weights=COUNTS * 5), {"weights": "precision"}),
        (of.Problem(X, Y + CLUSTERS % 5, "squared"), {"clusters": CLUSTERS}),
    ],
)
def test_the_bootstrap_is_near_the_sandwich(problem, options):
    found = of.infer(problem, cov="bootstrap", resamples=200, **options)
    assert_allclose(found.errors, of.infer(problem, cov="robust", **options).errors, rtol=0.2)


def test_the_bootstrap_is_seeded():
    problem = of.Problem(X, Y, of.loss("epsilon_insensitive", epsilon=0.5))
    a, b, c = (of.infer(problem, cov="bootstrap", resamples=3, seed=s).cov for s in (1, 1, 2))
    assert (a == b).all()
    assert (a != c).all()


def test_the_table_reads_like_rs():
    frame = pd.DataFrame({"dose": [1, 2, 3, 4, 5, 6], "twice": [2, 4, 6, 8, 10, 12]})
    lines = str(of.infer(of.Problem(frame, [1, 3, 2, 6, 9, 14], "poisson"))).splitlines()
    assert lines[0].split() == ["Estimate", "Std.", "Error", "z", "value", "Pr(>|z|)"]
    assert lines[2].startswith("dose ")
    assert lines[2].endswith("***")
    assert lines[3].split() == ["twice", "NA", "NA", "NA", "NA"]
    assert "AIC" in lines[-1]


def test_rows_far_from_the_boundary_add_nothing():
    near = of.infer(of.Problem(X[:, :1], Y > 2, "logistic"))
    far = np.linspace(-1e4, 1e4, 10 * N)[:, None]
    far = far[np.abs(far[:, 0]) > 100]
    whole = of.infer(of.Problem(np.r_[X[:, :1], far], np.r_[Y > 2, far[:, 0] > 0], "logistic"))
    assert_allclose(whole.errors, near.errors, rtol=1e-5)


def test_a_level_with_one_row_leaves_a_quantiles_other_errors():
    found = of.infer(of.Problem(np.c_[X, np.arange(N) == 0], Y, "quantile"))
    assert_allclose(found.errors[:4], of.infer(of.Problem(X[1:], Y[1:], "quantile")).errors, 1e-2)
    assert found.errors[4] > 1


def test_a_small_column_that_is_a_difference_of_large_ones_is_aliased():
    large, small = 1e8 * X[:, 0], X[:, 2]
    found = of.infer(of.Problem(np.c_[large + small, large, small], Y, "squared"))
    assert found.aliased.tolist() == [False, False, False, True]


def test_a_ridge_on_two_outputs_is_half_that_on_their_difference():
    both = of.Problem(X, Y > 2, "multinomial", of.penalty("ridge", strength=0.2))
    one = of.Problem(X, Y > 2, "logistic", of.penalty("ridge", strength=0.1))
    assert_allclose(of.infer(both).cov, of.infer(one).cov, rtol=1e-4)


def test_a_wild_target_does_not_change_a_quantiles_errors():
    mild, wild = (Y + far * (np.arange(N) == 0) for far in (1e2, 1e7))
    found, wanted = (of.infer(of.Problem(X, y, "quantile")) for y in (wild, mild))
    assert_allclose(found.errors, wanted.errors, rtol=1e-2)


@dataclass(frozen=True)
class Normal(of.Likelihood):
    sigma: float | None = None
    fitted: ClassVar = {"sigma": "positive"}

    def value(self, p, y):
        return ((p - y) / self.sigma) ** 2 / 2 + np.log(self.sigma * np.sqrt(2 * np.pi))

    def gradient(self, p, y):
        return (p - y) / self.sigma**2


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_a_plugins_fitted_parameter_comes_last(unit):
    y = Y * unit
    found, usual = (of.infer(of.Problem(X, y, loss)) for loss in (Normal(), "squared"))
    squares = (y - A @ usual.estimates) ** 2
    sigma = np.sqrt(squares.mean())
    assert found.names[-1] == "sigma"
    wanted = [*usual.errors * np.sqrt(1 - 4 / N), sigma / np.sqrt(2 * N)]
    assert_allclose(found.errors, wanted, rtol=1e-5)
    assert found.aic == pytest.approx(usual.aic)
    robust = of.infer(of.Problem(X, y, Normal()), cov="robust")
    assert_allclose(robust.errors[-1], squares.std() / (2 * sigma * np.sqrt(N)), rtol=1e-5)


@pytest.mark.parametrize("cov", ["model", "robust", "bootstrap"])
def test_a_negative_binomial_without_overdispersion_has_poissons_errors(cov):
    problems = (of.Problem(X, 1 + COUNTS, loss) for loss in ("negative_binomial", "poisson"))
    found, wanted = (of.infer(problem, cov=cov, resamples=3) for problem in problems)
    assert_allclose(found.errors, [*wanted.errors, np.nan], rtol=1e-3)
    assert found.aic == pytest.approx(wanted.aic + 2)
    assert found.names[-1] == "theta"


def test_some_rows_of_a_problem_are_counted_as_those_alone():
    rows = np.arange(0, N, 2)
    taken = of.infer(of.Problem(X, Y, "squared").take(rows))
    assert_allclose(taken.errors, of.infer(of.Problem(X[rows], Y[rows], "squared")).errors)
