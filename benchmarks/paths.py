"""Paths, cross-validation and single sparse fits on real tables, beside glmnet and others.

    OPENBLAS_NUM_THREADS=1 python -m benchmarks.paths [PATTERN ...]

Columns are standardised, and a path has 100 strengths. optframe gets `Optimal(1e-6)`, and its time
includes building the problem. Each peer gets the loosest tolerance that brings every fit within
1e-6 of the best objective. Peers that are not installed are left out.
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cache, partial

import numpy as np
from scipy import sparse

import optframe as of
from benchmarks import tables
from benchmarks.path_peers import FOLDS, Glmnet, Job, PythonPeer, Run, peers
from benchmarks.path_worker import timed

ACCURACY = 1e-6

LOSSES = {
    **dict.fromkeys(["hitters", "nci60", "permeability", "meats", "ames"], "squared"),
    **dict.fromkeys(["speech", "caravan", "grants"], "logistic"),
    "tissue": "multinomial",
    "doctor_visits": "poisson",
}
NOT_TUNED_ON = {
    **dict.fromkeys(["chicago", "chemical_yield"], "squared"),
    **dict.fromkeys(["alzheimer", "cells"], "logistic"),
    "liver_injury": "multinomial",
}


def _shares(X: np.ndarray) -> np.ndarray:
    return np.geomspace(1, 1e-2 if X.shape[1] > min(X.shape[0], 1000) else 1e-3, 100)


@cache
def lasso(name: str) -> Job:
    (X, y), loss = getattr(tables, name)(), (LOSSES | NOT_TUNED_ON)[name]
    y = np.eye(int(y.max()) + 1)[y.astype(int)] if loss == "multinomial" else y
    # glmnet weighs a ridge as if the targets had unit variance.
    return Job(
        X := tables.standardised(X), y / y.std() if loss == "squared" else y, loss, _shares(X)
    )


def elastic_net(name: str) -> Job:
    return replace(lasso(name), ridge=0.5)


def stored_sparse(name: str) -> Job:
    X = getattr(tables, name)()[0]
    X = X[:, X.std(axis=0) > 0]
    return replace(lasso(name), X=sparse.csc_array(X / X.std(axis=0)))


def groups_of_five(name: str) -> Job:
    return replace(job := lasso(name), groups=np.arange(job.X.shape[1]) // 5)


def rows_as_groups(loss: str, name: str) -> Job:
    return replace(job := lasso(name), loss=loss, groups=np.arange(job.X.shape[1]))


def cox(name: str) -> Job:
    X, times, events = getattr(tables, name)()
    # Ties are broken, since the two treat them differently.
    order, X = np.argsort(-times, kind="stable"), tables.standardised(X)
    ranks = np.arange(len(X), 0.0, -1)
    return Job(np.asfortranarray(X[order]), ranks, "cox", _shares(X), events=events[order])


def folded(name: str) -> Job:
    return replace(lasso(name), folded=True)


def single(make: Callable[[str], Job], name: str) -> Job:
    return replace(make(name), shares=np.array([0.05]))


def rows() -> Iterator[tuple[str, Callable[[], Job], float]]:
    """Yield each row's name, its job and the ratio that it aims at."""
    for name, loss in (LOSSES | NOT_TUNED_ON).items():
        kind = "path" if name in LOSSES else "path, not tuned on,"
        yield f"{loss} {kind} {name}", partial(lasso, name), 4 if loss == "squared" else 2
    for name in ("nci60", "ames"):
        yield f"elastic net path {name}", partial(elastic_net, name), 4
    yield "sparse logistic path grants", partial(stored_sparse, "grants"), 2
    yield "cox path rotterdam", partial(cox, "rotterdam"), 2
    for name in ("nci60", "ames", "permeability", "speech"):
        yield f"group path {name}", partial(groups_of_five, name), 2
    for loss in ("squared", "multinomial"):
        yield f"group path, seven outputs, {loss}", partial(rows_as_groups, loss, "tissue"), 2
    for name in ("hitters", "nci60", "ames", "speech", "tissue"):
        yield f"ten folds {name}", partial(folded, name), 4 if LOSSES[name] == "squared" else 2
    for name in ("hitters", "nci60", "ames", "speech", "caravan"):
        yield f"one fit {name}", partial(single, lasso, name), 1 if name == "hitters" else 2
    yield "one sparse fit grants", partial(single, stored_sparse, "grants"), 2


def ours(job: Job) -> Run:
    y = job.y.argmax(axis=1) if job.loss == "multinomial" else job.y
    data = None if job.events is None else {"event": job.events}
    stop, strengths = of.stop.Optimal(ACCURACY), job.strengths
    given = {} if job.groups is None else {"groups": job.groups}
    penalty = of.penalty("group" if given else "l1", strength=strengths[0], **given)
    if job.ridge:
        penalty += of.penalty("ridge", strength=job.ridge * strengths[0])
    problem = partial(of.Problem, job.X, y, job.loss, penalty, data=data)
    of.path(problem(), strengths[:: len(strengths) // 4 + 1])  # loads the compiled loops
    if len(strengths) == 1:
        seconds, fits = timed(lambda: [of.solve(problem(), stop=stop)])
    else:
        seconds, fits = timed(lambda: of.path(problem(), strengths, stop=stop))
    if job.folded:
        pairs = [(job.fold_numbers != k, job.fold_numbers == k) for k in range(FOLDS)]
        seconds = timed(lambda: of.cross_validate(problem(), strengths, pairs, stop=stop))[0]
    assert all(fit.converged for fit in fits)
    coefs, intercepts = (np.array([getattr(f, key) for f in fits]) for key in ("coef", "intercept"))
    return Run(seconds, job.objectives(coefs, intercepts))


def compare(job: Job, rivals: list[Glmnet | PythonPeer], target: float, cap: float) -> list[str]:
    """Return a row's cells. A peer is dropped once it is slower than `cap` or than another."""
    own = ours(job)
    best, fastest, default = own.objectives, (cap, None), ""
    for peer in (peer for peer in rivals if peer.takes(job)):
        for tol in peer.tolerances:
            if (run := peer.run(job, tol, cap if tol == peer.default else fastest[0])) is None:
                break
            best = np.minimum(best, run.objectives)
            default = f"{1e3 * run.seconds:.3g}" if tol == peer.default else default
            if run.seconds > fastest[0]:
                break
            if (run.objectives <= best * (1 + ACCURACY)).all():
                fastest = run.seconds, peer.name
                break
    assert (own.objectives <= best * (1 + ACCURACY)).all()
    (seconds, name), ratio = fastest, fastest[0] / own.seconds
    over = "" if name else "over "
    return [
        f"{1e3 * own.seconds:.3g}",
        name or "none within the cap",
        f"{over}{1e3 * seconds:.4g}",
        f"{over}{ratio:.1f}x" + f" (**short** of {target}x)" * bool(ratio < target),
        default,
    ]


def complex_path() -> list[str]:
    """Compare a complex lasso path with a real one of the same shape."""
    rng, seconds = np.random.default_rng(0), []
    for parts in ([1, 1j], [1, 0]):
        X = np.asfortranarray(rng.normal(size=(200, 1000, 2)) @ parts)
        y = X[:, :20] @ (rng.normal(size=(20, 2)) @ parts) + rng.normal(size=(200, 2)) @ parts
        seconds.append(ours(Job(X, y, "squared", _shares(X))).seconds)
    return _beside("optframe, real", *seconds, target=0.2)


def first_call() -> list[str]:
    """Compare a new process's first path, imports included, with scikit-learn's."""
    data = "import numpy as np; X = np.random.default_rng(0).normal(size=(200, 50)); y = X.sum(1);"
    calls = (
        "import optframe as of; of.path(of.Problem(X, y, 'squared', 'l1'), count=100)",
        "from sklearn.linear_model import lasso_path; lasso_path(X, y)",
    )
    runs = (partial(subprocess.run, [sys.executable, "-c", data + c], check=True) for c in calls)
    return _beside("scikit-learn", *(timed(run, patience=1.5)[0] for run in runs), target=1)


def _beside(name: str, own: float, other: float, target: float) -> list[str]:
    ratio = f"{other / own:.2f}x" + f" (**short** of {target}x)" * (other < target * own)
    return [f"{1e3 * own:.3g}", name, f"{1e3 * other:.3g}", ratio, ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("patterns", nargs="*", help="run the rows whose names match one of these")
    parser.add_argument("--cap", type=float, default=2.0, help="a peer's most seconds for a path")
    arguments = parser.parse_args()
    wanted = re.compile("|".join(arguments.patterns)).search
    print("| work | optframe, ms | fastest peer | its ms | ratio | glmnet at its default, ms |")
    print("|---|--:|---|--:|--:|--:|")
    with ExitStack() as stack:
        rivals = [stack.enter_context(closing(peer)) for peer in peers()]
        for name, make, target in rows():
            if wanted(name):
                cap = arguments.cap * (3 if (job := make()).folded else 1)
                print("|", " | ".join([name, *compare(job, rivals, target, cap)]), "|", flush=True)
    for name, cells in (("complex path 200 x 1000", complex_path), ("first call", first_call)):
        if wanted(name):
            print("|", " | ".join([name, *cells()]), "|", flush=True)


if __name__ == "__main__":
    main()
