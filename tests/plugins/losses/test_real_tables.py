"""The families and robust defaults on seeded real tables: raw units, dummies, powers and ties."""

import warnings

import numpy as np
import pytest

import optframe as of
from tests import real_sweep

KINDS = ("huber", "tukey", "cauchy", "probit", "cloglog", "negative_binomial", "ordinal", "cox")


def real_problem(seed):
    """Return X, y and the problem that a seed stands for."""
    rng, kind, tables = (
        np.random.default_rng(seed),
        KINDS[seed % len(KINDS)],
        real_sweep.catalogue(),
    )
    numbers = factors = []
    while not (numbers and len(numbers) + len(factors) > 1 and len(numbers[0]) >= 8):
        numbers, factors = real_sweep.columns_of(rng, tables[rng.integers(len(tables))])
    y, loss, data = numbers.pop(), kind, None
    ranks = np.unique(y, return_inverse=True)[1]
    if kind in ("probit", "cloglog"):
        y, loss = ranks * 3 // (ranks.max() + 1) / 2, of.loss("binomial", link=kind)
    elif kind == "negative_binomial":
        y = np.abs(y)
    elif kind == "ordinal":
        y = ranks * rng.integers(2, 9) // (ranks.max() + 1)
    elif kind == "cox":
        more = {"strata": rng.integers(3, size=len(y)), "start": ranks - rng.geometric(0.1, len(y))}
        data = {name: values for name, values in more.items() if rng.random() < 0.3}
        y, data["event"] = ranks, (rng.random(len(y)) < 0.7) | (ranks == 0)
    X, name = real_sweep.features(rng, numbers, factors), rng.choice(["", "", "l1", "ridge"])
    penalty = of.penalty(str(name), strength=10 ** rng.uniform(-4, 0)) if name else None
    weights = rng.integers(1, 20, len(y)) if rng.random() < 0.1 else None
    return X, y, of.Problem(X, y, loss, penalty, data=data, weights=weights)


def fault(seed):
    """Return what is wrong with the default fit, if anything."""
    X, y, problem = real_problem(seed)
    with warnings.catch_warnings(action="ignore", category=of.ConvergenceWarning):
        result = of.solve(problem, stop=of.stop.MaxIterations(real_sweep.MOST_STEPS))
    if not result.converged:
        return None if result.status == "no_minimizer" and not problem.terms else result.message
    if KINDS[seed % len(KINDS)] == "huber" and problem.design.uniform:
        sizes, noise = np.abs(result.predict(X) - y), 1e-7 * np.ptp(y)
        own = 1.345 * np.median(sizes) / 0.6745
        if sizes.max() > noise and abs(own - result.loss.delta) > 1e-4 * own + noise:
            return f"delta is {result.loss.delta}, not {own}"
    if fields := [field for field in problem.loss.unknown if problem.loss.fitted[field] != "scale"]:
        parameters = of.Parameters(result.loss, tuple(fields))
        for step in np.outer(
            [0.01, -0.01], np.random.default_rng(0).normal(size=len(parameters.names))
        ):
            other = of.solve(problem.replace(loss=parameters.moved(step).loss), start=result)
            if other.objective < result.objective * (1 - 1e-7):
                return f"{other.loss} is better than {result.loss}"
    return None


@pytest.mark.slow
def test_default_fits_finish_with_their_parameters_right():
    assert not {seed: found for seed in range(400) if (found := fault(seed))}
