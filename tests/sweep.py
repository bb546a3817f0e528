"""Seeded random problems, judged against Clarabel.

`python -m tests.sweep 0 1000` runs a range. The seeds take turns at the regimes of `tests.routes`.
"""

import sys
import warnings
from collections import Counter
from dataclasses import dataclass, field
from functools import reduce
from operator import add

import cvxpy
import numpy as np
from scipy import sparse

import optframe as of
from benchmarks import conic
from tests import routes

RADIAL = ("squared", "absolute", "epsilon_insensitive", "huber", "squared_epsilon_insensitive")
COMPLEX_LOSSES = (*RADIAL, *conic.MARGIN_LOSSES, "vda")
LOSSES = (*COMPLEX_LOSSES, "quantile", "multinomial", "poisson", "gamma", "tweedie")
COMPLEX_PENALTIES = (
    "none",
    "ridge",
    "l1",
    "group",
    "l1+ridge",
    "l1+group",
    "ridge with factors",
    "l1 with factors",
    "ridge with operator",
    "l1 with operator",
    "l1+l1 with operator",
)
PENALTIES = (*COMPLEX_PENALTIES, "box", "nonnegative", "l1+nonnegative")


@dataclass
class Case:
    X: np.ndarray
    y: np.ndarray
    loss: tuple
    penalties: list
    options: dict = field(default_factory=dict)
    plain_X: np.ndarray | None = None  # the same fit in units that Clarabel can cope with
    is_sparse: bool = False

    def problem(self):
        parts = [of.penalty(name, **given) for name, given in self.penalties]
        X = sparse.csr_array(self.X) if self.is_sparse else self.X
        loss = of.loss(self.loss[0], **self.loss[1])
        return of.Problem(X, self.y, loss, reduce(add, parts) if parts else None, **self.options)

    def __str__(self):
        terms = (
            " with ".join([name, *given.keys() & {"factors", "operator"}])
            for name, given in self.penalties
        )
        return f"{self.X.shape} {self.loss[0]}, {' + '.join(terms) or 'no penalty'}"

    def objective(self, W, b):
        """Score a fit by the conic model's formulas, once it is inside any bounds."""
        for name, given in self.penalties:
            W = W.clip(given["lower"], given.get("upper")) if name == "box" else W
        p = cvxpy.Constant(self.X @ W + b)
        losses = conic._losses(self.loss, p, conic._targets(self.loss[0], self.y)).value
        terms = (conic._penalty(term, cvxpy.Constant(W), []) for term in self.penalties)
        return (
            np.average(losses, weights=self.options.get("weights"))
            + sum(terms, cvxpy.Constant(0)).value
        )

    def reference(self):
        X = self.X if self.plain_X is None else self.plain_X
        for tol in (1e-10, 1e-8):
            try:
                return conic.solve(X, self.y, self.loss, self.penalties, tol=tol, **self.options)[0]
            except cvxpy.SolverError:
                continue
        return np.inf


def normal(rng, shape, is_complex):
    return rng.normal(size=shape) + (1j * rng.normal(size=shape) if is_complex else 0)


def targets(rng, name, X, k, is_complex, unit=1.0):
    """Return noisy targets for a loss, and its parameters."""
    n, d = X.shape
    signal = X @ (normal(rng, (d, k), is_complex) * (rng.random((d, 1)) < 0.7))
    signal = signal / (max(np.abs(signal).std(), 1e-3 * np.abs(signal).max()) or 1)
    if name in (*conic.MARGIN_LOSSES, "vda", "multinomial"):
        count = 2 if name in conic.MARGIN_LOSSES else min(k + 1, n)
        scores = np.c_[signal.real, np.zeros(n)][:, -count:] + rng.gumbel(size=(n, count))
        return np.r_[np.arange(count), scores.argmax(axis=1)[count:]], {}
    if name in ("poisson", "gamma", "tweedie"):
        mean = np.exp(signal[:, 0].clip(-3, 3))
        y = rng.gamma(2, mean) * (1 if name == "gamma" else rng.poisson(1.5, n))
        y[0] += 1
        return unit * y, {"power": rng.uniform(1.1, 1.9)} if name == "tweedie" else {}
    y = unit * (signal + 0.3 * normal(rng, (n, k), is_complex) * rng.pareto(3, (n, 1)) * 2 + 1)
    y = y[:, 0] if k == 1 or name == "quantile" else y
    width = unit * rng.uniform(0.05, 0.5)
    given = {"huber": {"delta": width}, "quantile": {"tau": rng.uniform(0.05, 0.95)}}
    return y, {"epsilon": width} if "epsilon" in name else given.get(name, {})


def penalties(rng, description, d, strength):
    found = []
    for term in description.split("+"):
        name, _, extra = term.partition(" with ")
        given = {"strength": strength * rng.uniform(0.5, 1.5)}
        if extra == "factors":
            given["factors"] = rng.choice([0.0, 0.5, 1.0, 3.0], d)
        if extra == "operator" and d > 1:
            given["operator"] = np.diff(np.eye(d), axis=0)
        if name == "group":
            given["groups"] = rng.integers(0, 1 + d // 2, d)
        if name in ("box", "nonnegative"):
            name, given = "box", {"lower": -0.2, "upper": 0.3} if name == "box" else {"lower": 0}
        found += [(name, given)] * (name != "none")
    return found


def random_case(seed):
    rng = np.random.default_rng(seed)
    name = str(rng.choice(LOSSES))
    is_complex = name in COMPLEX_LOSSES and rng.random() < 0.3
    n, d = int(rng.choice([3, 8, 30, 100, 300])), int(rng.choice([1, 2, 5, 12, 40]))
    X = normal(rng, (n, d), is_complex)
    kind = rng.choice(["plain", "correlated", "ill", "discrete", "heavy", "duplicated", "sparse"])
    if kind == "correlated":
        X = X + 5 * X[:, :1]
    if kind == "ill":
        X = X * np.logspace(0, -rng.uniform(2, 5), d) @ np.linalg.qr(rng.normal(size=(d, d)))[0]
    if kind == "discrete":
        X = X.round()
    if kind == "heavy":
        X = X * rng.pareto(1.5, (n, 1))
    if kind == "duplicated":
        X[:, -1], X[:, d // 2] = X[:, 0], 3
    if kind == "sparse":
        X = X * (rng.random((n, d)) < 0.25)
    unit = 10 ** rng.uniform(-3, 3) if rng.random() < 0.3 else 1.0
    y, given = targets(rng, name, X, int(rng.choice([1, 1, 2, 3])), is_complex, unit)
    if kind == "discrete" and unit == 1 and name in (*RADIAL, "quantile", "poisson"):
        y = y.round()
    options = {"intercept": bool(rng.random() < 0.8)}
    if rng.random() < 0.3:
        options["weights"] = np.r_[np.ones(4), rng.choice([0, 0.01, 1, 5], n)][:n]
    if rng.random() < 0.15 and name not in ("vda", "multinomial"):
        options["offset"] = rng.normal(size=y.shape)
    description = rng.choice(
        ("none", "ridge") * 2 + (COMPLEX_PENALTIES if is_complex else PENALTIES)
    )
    terms = penalties(rng, str(description), d, 10 ** rng.uniform(-5, 0))
    case = Case(X, y, (name, given), terms, options, is_sparse=kind == "sparse")
    if rng.random() < 0.4:
        spread = 3 if terms else 8
        shift = rng.normal(size=d) * 100 * options["intercept"] * (kind != "sparse")
        case.X = (X + shift) * 10 ** rng.uniform(-spread, spread, d)
        case.plain_X = None if terms else X
    return case


def faults(case, reference, step="newton"):
    """Return the result of a default solve, and the names of what is wrong with it."""
    problem = case.problem()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", of.ConvergenceWarning)
        result = of.solve(problem, step)
    # An optimum of zero is judged against the objective of the empty model.
    slack = 1e-12 * problem.feasible(problem.point()).objective
    found = []
    if result.status == "no_minimizer":
        return result, [] if separable(case, problem) else ["false separation"]
    if result.objective > reference + 1e-6 * abs(reference) + slack:
        found.append("wrong converged" if result.converged else "above Clarabel")
    if result.gap is not None and result.objective - result.gap > reference * (1 + 1e-9) + slack:
        found.append("broken bound")
    return result, found + ["not converged"] * (not result.converged)


def separable(case, problem):
    """Decide independently whether a direction that costs no penalty lowers the loss for ever."""
    X = case.X if case.plain_X is None else case.plain_X
    X = X if problem.layout.kept is None else X[problem.layout.kept]
    y = problem.y.reshape(len(X), -1)
    W, b = (cvxpy.Variable((m, y.shape[1]), complex=X.dtype.kind == "c") for m in (X.shape[1], 1))
    p = X @ W + np.ones((len(X), 1)) @ b * case.options.get("intercept", True)
    p, constraints = cvxpy.real(p) if p.is_complex() else p, []
    for name, given in case.penalties:
        if name == "box":
            constraints.append(W == 0 if "upper" in given else W >= 0)
        else:
            rows = given.get("operator", np.diag(given.get("factors", np.ones(X.shape[1]))))
            constraints.append(rows @ W == 0)
    if case.loss[0] == "multinomial":
        margins = cvxpy.multiply(p, y) @ np.ones((y.shape[1],) * 2) - p
    elif case.loss[0] in conic.MARGIN_LOSSES:
        margins = cvxpy.multiply(p, y)
    else:
        margins, constraints = -p, [*constraints, cvxpy.multiply(p, y > 0) == 0]
    program = cvxpy.Problem(
        cvxpy.Maximize(cvxpy.sum(margins)), [*constraints, margins >= 0, margins <= 1]
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        return program.solve(solver="CLARABEL" if X.dtype.kind == "c" else "SCIPY") > 0.5


def regime_of(seed):
    return list(routes.REGIMES)[seed % len(routes.REGIMES)]


def tuned_faults(seed, regime):
    """Return a seed's faults under a regime of tuning, and the routes that its solve entered."""
    case = random_case(seed)
    reference = case.reference()
    case.is_sparse |= regime != "default" and seed % 2 == 1
    with routes.tuned(regime) as calls:
        result, found = faults(case, reference)
    return result, found + ["no reference"] * (reference == np.inf), set(calls)


def main(first, last):
    counts, entered = Counter(), Counter(dict.fromkeys(routes.ROUTES, 0))
    for seed in range(first, last):
        regime = regime_of(seed)
        try:
            result, found, taken = tuned_faults(seed, regime)
        except Exception as error:
            counts["raised"] += 1
            print(seed, regime, random_case(seed), repr(error), flush=True)
            continue
        counts.update([f"status {result.status}", *found])
        entered.update(taken)
        if found:
            print(seed, regime, random_case(seed), found, result.objective, flush=True)
    print(dict(counts))
    print("Solves that entered each route:", dict(entered))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
