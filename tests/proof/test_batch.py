"""Batch proofs hold whatever a rule proposes, and the driver gets what they cannot prove."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

import optframe as of
from optframe.proof.batch import BatchProver
from optframe.proof.batch_gram import GramProver
from optframe.tasks.one_run import Fit
from optframe_plugins import L1, Newton

rng = np.random.default_rng(0)
X = rng.normal(size=(40, 5)) * [1, 10, 0.1, 1, 1] + 3
SIGNAL = (X - 3) @ [1, 0.1, 0, -1, 0] + rng.normal(size=40)
OFFSET, WEIGHTS, FREE = 0.3 * rng.normal(size=40), rng.uniform(0.2, 2, 40), [0, 1, 2, 1, 1]
STRENGTHS = np.array([0.2, 0.05, 0.01])


class Bounded(of.Loss):
    def value(self, p, y):
        return np.cosh(p - y) - 4

    def gradient(self, p, y):
        return np.sinh(p - y)

    def infimum(self, y):
        return np.full(len(y), -3.0)


PROBLEMS = {
    "free feature": of.Problem(X, SIGNAL + 50, "squared", L1(factors=FREE), weights=WEIGHTS),
    "net in a box": of.Problem(
        X,
        SIGNAL,
        "squared",
        L1() + of.penalty("ridge", factors=FREE) + of.penalty("box", lower=-0.2),
    ),
    "offset": of.Problem(X, SIGNAL > 0, "logistic", "l1", offset=OFFSET),
    "classes": of.Problem(X, np.digitize(SIGNAL, [-1, 1]), "multinomial", "group"),
    "complex": of.Problem(X + 1j * X[::-1], SIGNAL * 1j, "squared", "l1", offset=OFFSET),
    "infimum": of.Problem(X - 3, SIGNAL, Bounded(), "l1", intercept=False),
}


def at(problem, strength):
    return problem.replace(penalty=problem.penalty.with_strength(strength))


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_gap_covers_the_excess_of_any_proposal_with_any_dual(name):
    problem, rng = PROBLEMS[name], np.random.default_rng(1)
    optima = [of.solve(at(problem, s), "gd", of.stop.Optimal(1e-12)) for s in STRENGTHS]
    points = [problem.point(fit.coef, fit.intercept) for fit in optima]
    exact = np.array([point.theta.T.reshape(-1, problem.design.size) for point in points])
    duals = np.array([point.derivative.T.reshape(-1, 40) for point in points])
    prover = BatchProver(problem, of.Separable.of(problem))
    for size in (0, 1e-6, 1e-3, 0.3):
        thetas = exact + size * rng.random(exact.shape)
        shape = problem.zeros().shape
        objectives = np.array([
            of.Point(at(problem, s), theta.T.reshape(shape)).objective
            for s, theta in zip(STRENGTHS, thetas, strict=True)
        ])  # fmt: skip
        excess = objectives - [fit.objective for fit in optima]
        for guess in (None, duals, 1.01 * duals, duals + 0.01, 1e17 * duals, 0 * duals):
            proposal = of.Proposal(np.arange(3), np.arange(5), thetas, guess)
            proofs = prover.prove(proposal, STRENGTHS, thetas)
            np.testing.assert_allclose(
                proofs.mean_losses + STRENGTHS * proofs.penalties, objectives
            )
            assert not (proofs.errors < excess).any()
            if guess is duals and name != "infimum":
                np.testing.assert_allclose(proofs.errors, excess, atol=1e-5)


@pytest.mark.parametrize("name", ["net in a box", "complex", "outputs"])
@pytest.mark.parametrize("size", [0, 1e-3, 0.1])
def test_the_gram_matrix_gives_true_objectives_and_gaps(name, size):
    outputs = of.Problem(X, np.c_[SIGNAL + 9, OFFSET], "squared", "group", weights=WEIGHTS)
    problem = PROBLEMS.get(name, outputs)
    optima = [of.solve(at(problem, s), stop=of.stop.Optimal(1e-12)) for s in STRENGTHS]
    thetas = np.array([problem.point(f.coef, f.intercept).theta.T.reshape(-1, 6) for f in optima])
    thetas += size * np.random.default_rng(1).random(thetas.shape)
    prover = GramProver(problem, of.Separable.of(problem), 2.0, problem.design.full_gram[:5, :5])
    proposal = of.Proposal(np.arange(3), np.arange(5), thetas)
    proofs, by_rows = (
        prover.prove_at_once(proposal, STRENGTHS),
        prover.prove(proposal, STRENGTHS, thetas),
    )
    excess = by_rows.mean_losses + STRENGTHS * by_rows.penalties - [f.objective for f in optima]
    np.testing.assert_allclose(proofs.mean_losses, by_rows.mean_losses, rtol=1e-12)
    assert (proofs.errors >= excess).all()
    assert (proofs.scales <= by_rows.scales).all()
    assert (proofs.within(1e-6) == (size == 0)).all()


def test_a_very_close_fit_takes_its_objective_from_the_rows():
    y, strengths = X @ [1, 2, 3, 4, 5] + 1e-4 * OFFSET, np.geomspace(1e-2, 1e-7, 6)
    path = of.path(of.Problem(X, y, "squared", "l1"), strengths)
    losses = ((path.coefs @ X.T + path.intercepts[:, None] - y) ** 2).mean(axis=1)
    objectives = losses + strengths * np.abs(path.coefs).sum(axis=1)
    np.testing.assert_allclose([fit.objective for fit in path], objectives, rtol=1e-10)


@dataclass(frozen=True)
class Spoiling(of.StepRule):
    spoil: object

    def steps(self, problem, start):
        return Newton().steps(problem, start)

    def follow(self, course):
        proposal = self.spoil(next(Newton().follow(course)))
        yield proposal
        proposal.thetas[:] = 7  # too late to change a fit


@pytest.mark.parametrize(
    ("spoil", "proven"),
    [
        (lambda p: p, [True] * 3),
        (
            lambda p: replace(p, thetas=p.thetas * [[[1]], [[1.001]], [[np.nan]]]),
            [True, False, False],
        ),
        (lambda p: replace(p, thetas=p.thetas[::-1].copy()), [False, True, False]),
        (lambda p: replace(p, numbers=p.numbers[2:], thetas=p.thetas[2:]), [False, False, True]),
    ],
)
def test_what_a_batch_does_not_prove_is_solved_by_the_driver(spoil, proven):
    problem = PROBLEMS["free feature"]
    path = of.path(problem, STRENGTHS, step=Spoiling(spoil))
    assert [isinstance(fit, Fit) for fit in path.fits] == proven
    np.testing.assert_allclose(path.coefs, of.path(problem, STRENGTHS, step="mm").coefs, atol=1e-3)


@pytest.mark.parametrize(
    "changes",
    [{"features": np.array([0, 1, 1, 2, 3])}, {"numbers": np.arange(1, 4)}, {"duals": np.zeros(3)}],
)
def test_a_malformed_proposal_names_its_rule(changes):
    with pytest.raises(ValueError, match=r"Spoiling\.follow proposed"):
        of.path(PROBLEMS["free feature"], STRENGTHS, step=Spoiling(lambda p: replace(p, **changes)))


def test_an_outlier_does_not_widen_the_tolerance():
    y = np.append(1e9, SIGNAL[1:])
    problem = of.Problem(X, y, of.loss("huber", delta=1.0), "l1")
    thetas = np.zeros((1, 1, 6))
    prover = BatchProver(problem, of.Separable.of(problem))
    assert (
        prover.prove(of.Proposal(np.arange(1), np.arange(5), thetas), np.ones(1), thetas).scales
        < 10
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_objective_is_that_of_the_returned_coefficients(dtype):
    Z, y = X.astype(dtype), SIGNAL.astype(dtype)
    path = of.path(of.Problem(Z, y, "squared", "l1", standardize=True), STRENGTHS)
    assert path.coefs.dtype == dtype
    assert all(isinstance(fit, Fit) for fit in path.fits)
    Z, coefs = Z.astype(float), path.coefs.astype(float)
    losses = ((coefs @ Z.T + path.intercepts[:, None] - y) ** 2).mean(axis=1)
    objectives = losses + STRENGTHS * (np.abs(coefs) @ Z.std(axis=0))
    np.testing.assert_allclose([fit.objective for fit in path], objectives, rtol=1e-12)


def test_a_free_feature_that_separates_the_classes_is_still_found():
    problem = of.Problem(X, X[:, 0] > 3, "logistic", L1(factors=FREE))
    with pytest.warns(of.ConvergenceWarning):
        path = of.path(problem, STRENGTHS)
    assert {fit.status for fit in path} == {"no_minimizer"}


def test_a_strength_that_is_no_multiplier_is_not_taken_for_one():
    class Squaring(L1):
        def with_strength(self, strength):
            return Squaring(strength**2)

    path = of.path(of.Problem(X, SIGNAL, "squared", Squaring()), STRENGTHS)
    expected = of.path(of.Problem(X, SIGNAL, "squared", "l1"), STRENGTHS**2)
    np.testing.assert_allclose(path.coefs, expected.coefs, atol=1e-6)
