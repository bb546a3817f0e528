"""Published and independently computed answers on public data."""

import numpy as np
import pytest

import optframe as of
from benchmarks import conic

# The optimal objective and the training errors, by Clarabel at a tolerance of 1e-10.
VDA_OPTIMA = {
    "iris": (4.280033e-4, 2),
    "wine": (1.738454e-4, 0),
    "zoo": (6.836320e-4, 0),
    "glass": (5.987602e-2, 74),
    "lymphography": (3.489574e-3, 10),
    "vehicle": (2.841602e-2, 154),
    "segment": (1.464968e-2, 162),
    "satimage": (3.228917e-2, 940),
}
# Correct digits in the worst coefficient, by a QR factorisation of unit-norm columns.
QR_DIGITS = {
    "Filip": 7.4,
    "Longley": 10.9,
    "Pontius": 12.2,
    "Norris": 12.2,
    "Wampler1": 9.3,
    "Wampler2": 12.5,
    "Wampler3": 9.9,
    "Wampler4": 7.8,
    "Wampler5": 5.8,
    "NoInt1": 14.7,
    "NoInt2": 15.0,
}


def vda(X, y):
    return of.Problem(X, y, "vda", of.penalty("ridge", strength=1 / len(y)))


@pytest.mark.parametrize("name", VDA_OPTIMA)
def test_the_default_step_reaches_the_vda_optimum(shared, name):
    (X, y), (optimum, errors) = shared.classification(name), VDA_OPTIMA[name]
    result = of.solve(vda(X, y))
    assert result.converged
    assert result.objective == pytest.approx(optimum, rel=1e-6)
    assert result.gap <= 1.001e-8 * result.objective
    assert result.coef.shape == (X.shape[1], len(set(y)) - 1)
    assert (result.predict(X) != y).sum() == errors


@pytest.mark.slow
@pytest.mark.parametrize("name", VDA_OPTIMA)
def test_mm_reaches_the_vda_optimum_without_rising(shared, name):
    problem, target = vda(*shared.classification(name)), VDA_OPTIMA[name][0] * (1 + 1e-4)
    last = problem.point()
    for _, point in zip(range(2500), of.step("mm").steps(problem, last), strict=False):
        assert point.objective <= last.objective * (1 + 1e-14)
        last = point
        if last.objective <= target:
            break
    assert last.objective == pytest.approx(VDA_OPTIMA[name][0], rel=1e-4)


def test_two_class_vda_classifies_breast_cancer(shared):
    X, y = shared.classification("bcw")
    fold, wrong = np.arange(len(y)) % 5, 0
    for held in (fold == k for k in range(5)):
        wrong += (of.solve(vda(X[~held], y[~held])).predict(X[held]) != y[held]).sum()
    assert wrong / len(y) < 0.05


@pytest.mark.slow
def test_vda_with_a_group_penalty_drops_features_and_keeps_its_accuracy(shared):
    X, y = shared.classification("dna")
    held = np.arange(len(y)) % 3 == 0
    full = of.solve(vda(X[~held], y[~held]))
    few = of.solve(of.Problem(X[~held], y[~held], "vda", of.penalty("group", strength=0.01)))
    assert few.converged
    assert few.coef.any(axis=1).sum() < X.shape[1] / 2
    accuracy_few, accuracy_full = (np.mean(r.predict(X[held]) == y[held]) for r in (few, full))
    assert accuracy_few >= accuracy_full > 0.9


def test_the_amplifier_model_has_its_published_error(shared):
    result = of.solve(of.Problem(*shared.amplifier("train"), "squared", intercept=False))
    X, y = shared.amplifier("test")
    error, power = (
        (np.abs(signal.reshape(-1, shared.AMPLIFIER_SEGMENT)) ** 2).sum(axis=1)
        for signal in (result.predict(X) - y, y)
    )
    assert np.mean(10 * np.log10(error / power)) == pytest.approx(-34.909948, abs=1e-6)


def test_a_complex_epsilon_insensitive_fit_matches_clarabel(shared):
    X, y = shared.amplifier("train")
    X, y = X[:600, ::10], y[:600]
    loss, penalty = ("epsilon_insensitive", {"epsilon": 0.01}), ("ridge", {"strength": 1e-4})
    optimum = conic.solve(X, y, loss, [penalty])[0]
    parts = of.loss(loss[0], **loss[1]), of.penalty(penalty[0], **penalty[1])
    assert of.solve(of.Problem(X, y, *parts)).objective == pytest.approx(optimum, rel=1e-6)


@pytest.mark.parametrize("name", QR_DIGITS)
def test_nist_regressions_are_within_a_digit_of_qr(shared, name):
    X, y, certified, intercept = shared.nist(name)
    result = of.solve(of.Problem(X, y, "squared", intercept=intercept))
    found = np.r_[result.intercept, result.coef] if intercept else result.coef
    assert result.converged
    assert np.abs(found / certified - 1).max() <= 10 ** -max(QR_DIGITS[name] - 1, 7)
