"""Race quantreg, LIBLINEAR, ReHLine and Clarabel on losses with kinks.

Each peer gets the loosest tolerance that is within 1e-6 of the best objective, and one thread.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks import command, datasets, inputs, method, peers, r, tables
from benchmarks.case import Case
from benchmarks.results import ACCURACY

Row = tuple[float, str, float]
"""Our seconds, and the fastest accurate peer with its seconds."""

_CAP = 2.0
_QUICK_ROWS = 500
_TOLERANCES = 1e-1, 1e-3, 1e-6
# The simplex method takes minutes on many rows, and preprocessing needs many.
_FEW_ROWS = 5000


def _ours(cases: list[Case]) -> tuple[float, np.ndarray]:
    """Return the seconds for all the fits, and their objectives."""

    def fit() -> list:
        return [peers.OPTFRAME.fit(case, ACCURACY) for case in cases]

    answers = fit()
    objectives = [case.objectives([answer])[0] for case, answer in zip(cases, answers, strict=True)]
    return command.median_seconds(fit), np.array(objectives)


def _quantreg(table: tables.Table, taus: list[float], resamples: int = 0) -> Row:
    """Fit each quantile, or one quantile to each of so many bootstrap samples."""
    X, y = table
    picks = np.random.default_rng(0).integers(len(y), size=(resamples, len(y)))
    cases = [Case(X, y, ("quantile", {"tau": tau})) for tau in taus]
    cases = [replace(cases[0], X=X[rows], y=y[rows]) for rows in picks] or cases
    seconds, objectives = _ours(cases)
    given = {"X": np.c_[X, np.ones(len(y))], "y": y, "taus": taus, "picks": picks + 1}
    loop = "B <- sapply(taus, function(tau) {}(X, y, tau{})$coefficients)"
    if resamples:
        loop = "B <- apply(picks, 1, function(i) {}(X[i, ], y[i], taus{})$coefficients)"
    times = {}
    for name in ("br", "fnb") if len(y) < _FEW_ROWS else ("fnb", "pfn"):
        for option in [""] if name == "br" else [f", eps = {eps}" for eps in _TOLERANCES]:
            code = f"suppressWarnings({loop.format(f'rq.fit.{name}', option)})"
            try:
                found = r.run(code, given, {"B": "B"}, libraries=["quantreg"], runs=3, patience=1)
            except r.RError:
                break
            fits = zip(cases, found["B"].T, strict=True)
            reached = np.array([case.objectives([(b[:-1], b[-1])])[0] for case, b in fits])
            if (reached <= objectives * (1 + ACCURACY)).all():
                times[f"quantreg {name}"] = found.seconds
                break
    return seconds, *_fastest(times)


def _race(case: Case, *rivals: peers.Peer) -> Row:
    rivals = tuple(replace(rival, threaded=False) for rival in rivals)
    ours = replace(peers.OPTFRAME, threaded=False)
    row = method.compare(case, rivals, None, cap=_CAP, exhaustive=False, ours=ours)
    times = {
        name + " (capped)" * (entry["outcome"] == "capped"): entry["seconds"]
        for name, entry in row["peers"].items()
        if entry["outcome"] in ("accurate", "capped")
    }
    return row["optframe"]["seconds"], *_fastest(times)


def _fastest(times: dict[str, float]) -> tuple[str, float]:
    return min(times.items(), key=lambda item: item[1], default=("none", math.nan))


def _svm(X: object, y: np.ndarray, regression: bool = False) -> Row:
    """With scikit-learn's default strength, and no intercept, which LIBLINEAR would penalise."""
    loss = ("epsilon_insensitive", {"epsilon": 0.1}) if regression else ("hinge", {})
    ridge = "ridge", {"strength": 0.5 / len(y)}
    case = Case(X, np.where(y > 0, 1.0, -1.0), loss, (ridge,), intercept=False)
    return _race(case, peers.LIBLINEAR_DUAL, *[peers.REHLINE] * (not sparse.issparse(X)))


def _small_svm(table: tables.Table) -> Row:
    return _svm(tables.standardised(table[0]), table[1] - np.median(table[1]))


def _trend(n: int, rng: np.random.Generator) -> Row:
    x = np.linspace(0, 1, n)
    y = np.sin(6 * x) + (0.2 + x) * rng.exponential(size=n)
    D = sparse.diags_array([1.0, -2, 1], offsets=[0, 1, 2], shape=(n - 2, n), format="csr")
    bends = "l1", {"strength": 1.0, "operator": D}
    case = Case(sparse.eye_array(n, format="csr"), y, ("quantile", {"tau": 0.1}), (bends,), False)
    return _race(case, peers.CLARABEL)


def _vda(table: tables.Table) -> Row:
    """No specialist solves this problem, so it runs alone."""
    case = Case(
        tables.standardised(table[0]), table[1], ("vda", {}), (("group", {"strength": 0.03}),)
    )
    return command.median_seconds(partial(peers.OPTFRAME.fit, case, ACCURACY)), *_fastest({})


def _jobs(quick: bool, rng: np.random.Generator) -> Iterator[tuple[str, Callable[[], Row]]]:
    def table(name: str) -> tables.Table:
        X, y = getattr(tables, name)()
        rows = rng.permutation(len(y))[:_QUICK_ROWS] if quick else slice(None)
        return X[rows, : 3 if quick else None], y[rows]

    def quantile(name: str, *arguments: object) -> Row:
        return _quantreg(table(name), *arguments)

    def svm(recipe: inputs.Recipe, regression: bool) -> Row:
        return _svm(*recipe(rng, quick), regression)

    if r.available("quantreg"):
        for name in ("engel", "boston", "cps1988", "diamonds", "flights"):
            yield f"quantile, {name}", partial(quantile, name, [0.75])
        yield "nine quantiles, cps1988", partial(quantile, "cps1988", list(np.arange(1, 10) / 10))
        yield "200 bootstrap medians, boston", partial(quantile, "boston", [0.5], 200)
    yield "hinge, boston", lambda: _small_svm(table("boston"))
    recipes = {"text 20000x40000": inputs.text(20_000, 40_000, 60)}
    if datasets.ROOT.is_dir():
        recipes |= {name: inputs.public(datasets.svmlight, name) for name in ("a9a", "w8a")}
    for name, recipe in recipes.items():
        yield f"hinge, {name}", partial(svm, recipe, False)
        yield f"epsilon-insensitive, {name}", partial(svm, recipe, True)
    yield "quantile trend, 10000 points", partial(_trend, _QUICK_ROWS if quick else 10_000, rng)
    yield "vda with group, tissue", lambda: _vda(table("tissue"))


def main() -> None:
    options = command.start(__doc__).parse_args()
    jobs = dict(_jobs(options.quick, np.random.default_rng(options.seed)))
    print("| work | optframe, ms | fastest peer | its ms | ratio |\n|---|--:|---|--:|--:|")
    with threadpool_limits(1):
        for name in command.chosen(list(jobs), options.filters):
            ours, peer, theirs = jobs[name]()
            print(
                f"| {name} | {1e3 * ours:.1f} | {peer} | {1e3 * theirs:.1f} | {theirs / ours:.2f} |"
            )


if __name__ == "__main__":
    main()
