"""Time smooth fits that the main table lacks: single precision, many levels and many classes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge

import optframe as of
from benchmarks import command
from benchmarks.workloads import WORKLOADS

Race = tuple[Callable[[], Any], str, Callable[[], Any]]
"""Our fit, and its rival with a name."""

_QUICK = 50
_SINGLE = (
    "logistic 50000x500 correlated",
    "logistic 1000000x20 heavy",
    "poisson 1000000x20 scaled",
    "multinomial 50000x100 correlated",
    "ridge 200000x100 scaled",
)


def ours(X: Any, y: np.ndarray, loss: str, strength: float) -> of.Result:
    problem = of.Problem(X, y, loss, of.penalty("ridge", strength=strength))
    result = of.solve(problem, stop=of.stop.Optimal(1e-6))
    assert result.converged, result.message
    return result


def single_precision(name: str, seed: int, quick: bool) -> Race:
    case = next(work for work in WORKLOADS if work.name == name).case(seed, quick)
    parts = case.loss[0], case.penalties[0][1]["strength"]
    y = case.y.astype(np.float32) if case.y.dtype.kind == "f" else case.y
    single = partial(ours, case.X.astype(np.float32), y, *parts)
    return single, "float64", partial(ours, case.X, case.y, *parts)


def levels(count: int, seed: int, quick: bool) -> Race:
    """One factor with levels of very unequal sizes, beside five numeric columns."""
    rng, count = np.random.default_rng(seed), count // _QUICK if quick else count
    n = 10 * count
    level, numbers = (count * rng.random(n) ** 2).astype(int), rng.normal(size=(n, 5)) + 1
    X = sparse.hstack([sparse.eye_array(count).tocsr()[level], numbers], format="csr")
    y = X @ rng.normal(size=count + 5) + rng.normal(size=n)
    rival = partial(Ridge(alpha=1, tol=1e-6).fit, X, y)
    return partial(ours, X, y, "squared", 1 / n), "scikit-learn, tol=1e-6", rival


def classes(count: int, seed: int, quick: bool) -> Race:
    rng, count = np.random.default_rng(seed), count // _QUICK if quick else count
    y = np.arange(20 * count) % count
    X = rng.normal(size=(count, 10))[y] + rng.normal(size=(len(y), 10))
    rival = partial(LogisticRegression(tol=1e-6, max_iter=5000).fit, X, y)
    return partial(ours, X, y, "multinomial", 0.5 / len(y)), "scikit-learn, tol=1e-6", rival


RACES = {
    **{f"float32 {name}": partial(single_precision, name) for name in _SINGLE},
    **{f"ridge on {count:,} levels": partial(levels, count) for count in (10_000, 100_000)},
    "multinomial on 250 classes": partial(classes, 250),
}


def main() -> None:
    options = command.start(__doc__).parse_args()
    print("| workload | optframe | rival | its time | ratio |\n|---|--:|---|--:|--:|")
    for name in command.chosen(list(RACES), options.filters):
        fit, label, rival = RACES[name](options.seed, options.quick)
        mine, theirs = command.median_seconds(fit), command.median_seconds(rival)
        cells = name, f"{1e3 * mine:.0f} ms", label, f"{1e3 * theirs:.0f} ms"
        print(f"| {' | '.join(cells)} | {theirs / mine:.2f}x |")


if __name__ == "__main__":
    main()
