"""Seeded constrained and signal problems, judged against Clarabel.

`python -m tests.signal_sweep 0 500 [step]` runs a range.
"""

import sys
import warnings
from collections import Counter
from functools import reduce
from operator import add

import numpy as np
from scipy import sparse

import optframe as of
from benchmarks import conic

COMPLEX_LOSSES = ("squared", "squared", "huber", "absolute", "chebyshev", "chebyshev")
LOSSES = (*COMPLEX_LOSSES, "logistic", "quantile", "poisson")
COMPLEX_TERMS = ("equal", "ball", "ball of", "tv", "group of", "l1 of", "l1", "ridge")
TERMS = (*COMPLEX_TERMS, "between", "at least", "rising", "nonnegative")


def normal(rng, shape, is_complex):
    return rng.normal(size=shape) + (1j * rng.normal(size=shape) if is_complex else 0)


def term(rng, kind, W, complex_operator):
    """Return a penalty's name and parameters. W satisfies any constraint."""
    d, strength = len(W), 10 ** rng.uniform(-2.5, -0.5)
    rows = int(rng.integers(1, d // 3 + 1 if kind == "equal" else 2 * d))
    D = normal(rng, (rows, d), complex_operator and kind in COMPLEX_TERMS)
    D = sparse.csr_array(D * (rng.random(D.shape) < 0.6)) if rng.random() < 0.3 else D
    V, low = D @ W, (D @ W).real.reshape(rows, -1).min(axis=1)
    shape = (d,) if rng.random() < 0.3 else (2, d // 2)
    centre = V + normal(rng, V.shape, V.dtype.kind == "c")
    high = V.real.reshape(rows, -1).max(axis=1) + rng.random(rows)
    return {
        "equal": ("equal", {"operator": D, "value": V}),
        "ball": ("ball", {"radius": 1.05 * float(of.norm(W))}),
        "ball of": (
            "ball",
            {"radius": 1.01 * of.norm(V - centre), "operator": D, "centre": centre},
        ),
        "tv": ("tv", {"strength": strength, "shape": shape, "isotropic": rng.random() < 0.7}),
        "group of": (
            "group",
            {"strength": strength, "operator": D, "groups": np.arange(rows) // 2},
        ),
        "l1 of": ("l1", {"strength": strength, "operator": D}),
        "l1": ("l1", {"strength": strength}),
        "ridge": ("ridge", {"strength": strength}),
        "between": ("box", {"lower": low - rng.random(rows), "upper": high, "operator": D}),
        "at least": ("box", {"lower": low - 0.1 * rng.random(rows), "operator": D}),
        "rising": ("box", {"lower": 0, "operator": np.diff(np.eye(d), axis=0)}),
        "nonnegative": ("box", {"lower": 0}),
    }[kind]


def random_case(seed):
    """Return X, y, the loss, the penalties and the options of a feasible problem."""
    rng = np.random.default_rng(seed)
    name, d = str(rng.choice(LOSSES)), int(rng.choice([4, 8, 16]))
    complex_data = name in COMPLEX_LOSSES and rng.random() < 0.6
    real = complex_data and rng.random() < 0.5
    complex_coef = complex_data and not real
    n = int(rng.choice([3 * d, 80]))
    outputs = (2,) if name in COMPLEX_LOSSES and rng.random() < 0.2 else ()
    X, truth = normal(rng, (n, d), complex_data), normal(rng, (d, *outputs), complex_coef)
    y, given = X @ truth + normal(rng, (n, *outputs), complex_data), {}
    if name == "logistic":
        y = np.r_[0, 1, rng.random(n - 2) < 0.5]
    if name == "poisson":
        X, given = np.abs(X) * (rng.random(X.shape) < 0.7) + 0.01, {"link": "identity"}
        y = np.r_[1, rng.poisson(X @ truth.clip(0) / d)[1:]]
    given = {"huber": {"delta": 0.7}, "quantile": {"tau": 0.3}}.get(name, given)
    feasible = np.sort(rng.random((d, *outputs)), axis=0) * (1 + 1j if complex_coef else 1)
    kinds = rng.choice(COMPLEX_TERMS if complex_coef else TERMS, rng.integers(0, 4), replace=False)
    terms = [term(rng, str(kind), feasible, complex_data) for kind in kinds]
    options = {"intercept": bool(rng.random() < 0.4), "real": real}
    if rng.random() < 0.3:
        options["weights"] = rng.uniform(0.2, 3, n)
    return X, y, (name, given), terms, options


def violation(name, given, W):
    """Return by how much W breaks a constraint, from its definition."""
    V = W if given.get("operator") is None else given["operator"] @ W
    if name == "equal":
        return np.abs(V - given["value"]).max()
    if name == "ball":
        return np.linalg.norm(V - given.get("centre", 0)) - given["radius"]
    if name == "box":
        return max((given["lower"] - V.T).max(), (V.T - given.get("upper", np.inf)).max())
    return 0.0


def faults(case, step="newton"):
    """Return the names of what is wrong with a solve, and its result."""
    X, y, loss, terms, options = case
    parts = [of.penalty(name, **given) for name, given in terms]
    penalty = reduce(add, parts) if parts else None
    problem = of.Problem(X, y, of.loss(loss[0], **loss[1]), penalty, **options)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", of.ConvergenceWarning)
        result = of.solve(problem, step)
    if result.status == "no_minimizer" and loss[0] == "logistic":
        return [], result
    reference = conic.solve(X, y, loss, terms, **options)[0]
    checks = {
        "not converged": not result.converged,
        "off Clarabel": abs(result.objective - reference) > 1e-6 * reference,
        "no gap": bool(terms) and result.gap is None,
        "broken bound": result.objective - (result.gap or np.inf) > reference * (1 + 1e-7),
        "infeasible": any(violation(*each, result.coef) > 1e-12 for each in terms),
        "complex": options["real"] and np.iscomplexobj(result.coef),
    }
    return [fault for fault, found in checks.items() if found], result


if __name__ == "__main__":
    counts = Counter()
    for seed in range(int(sys.argv[1]), int(sys.argv[2])):
        case = random_case(seed)
        found, result = faults(case, *sys.argv[3:])
        counts.update([f"status {result.status}", *found])
        if found:
            print(seed, case[2][0], [name for name, _ in case[3]], found)
    print(dict(counts))
