"""Times the Python peers of `benchmarks.paths`. It stands alone, to run in adelie's environment.

Each line of input names a folder that holds a job. The answer is a line with any error.
"""

import os
import signal
import statistics
import sys
import time
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from scipy import sparse


def adelie(job, tol):
    import adelie as ad

    outputs = job.y.shape[1] if job.y.ndim == 2 else 1
    family = {"squared": "multigaussian" if outputs > 1 else "gaussian", "logistic": "binomial"}
    starts = np.flatnonzero(np.diff(job.groups, prepend=-1))
    share = 1 / (1 + 2 * job.ridge)
    state = ad.grpnet(
        ad.matrix.sparse(sparse.csc_matrix(job.X)) if sparse.issparse(job.X) else job.X,
        getattr(ad.glm, family.get(job.loss, job.loss))(job.y),
        groups=starts,
        penalty=np.ones(len(starts)),
        alpha=share,
        lmda_path=job.alphas / share / outputs,
        tol=tol,
        early_exit=False,
        progress_bar=False,
        **{} if job.loss == "squared" else {"irls_tol": tol},
    )
    return lambda: (state.betas.toarray(), state.intercepts)


def _centred(job, fit):
    """Call a path function that has no intercept. The columns are centred already."""
    mean = job.y.mean(axis=0)
    coefs = fit(job.y - mean)[1]
    return lambda: (coefs.T, np.tile(mean, (len(job.alphas), 1)))


def _fitted(model, job):
    model.fit(job.X, job.y)
    return lambda: (model.coef_, model.intercept_)


def scikit_learn(job, tol):
    from sklearn import linear_model

    options = {"tol": tol, "max_iter": 100_000}
    if job.loss == "logistic":
        C, more = 1 / (job.alphas[0] * len(job.y)), {"l1_ratio": 1, "intercept_scaling": 1000}
        return _fitted(
            linear_model.LogisticRegression(C=C, solver="liblinear", **more, **options), job
        )
    if len(job.alphas) == 1:
        tall = job.X.shape[0] > job.X.shape[1] and not sparse.issparse(job.X)
        return _fitted(linear_model.Lasso(job.alphas[0], precompute=tall, **options), job)
    share = 1 / (1 + 2 * job.ridge)
    options |= {"l1_ratio": share, "alphas": job.alphas / share}
    return _centred(job, lambda y: linear_model.enet_path(job.X, y, **options))


def celer(job, tol):
    import celer

    if len(job.alphas) == 1:
        return _fitted(celer.Lasso(job.alphas[0], tol=tol), job)
    groups = [np.flatnonzero(job.groups == g).tolist() for g in np.unique(job.groups)]
    kind, more = (
        ("lasso", {}) if len(groups) == len(job.groups) else ("grouplasso", {"groups": groups})
    )
    return _centred(
        job, lambda y: celer.celer_path(job.X, y, kind, alphas=job.alphas, tol=tol, **more)
    )


def skglm(job, tol):
    import skglm

    kind = skglm.Lasso if job.loss == "squared" else skglm.SparseLogisticRegression
    model = kind(alpha=job.alphas[0], tol=tol)
    if len(job.alphas) == 1:
        return _fitted(model, job)
    model.fit_intercept = False
    return _centred(job, lambda y: model.path(job.X, y, job.alphas, return_n_iter=False))


def timed(run, patience=0.3):
    """Return the median time of at least three runs, unless one is slow, and the last answer."""
    times = []
    while len(times) < 25 and sum(times) < patience * (3 if len(times) < 4 else 1):
        began = time.perf_counter()
        answer = run()
        times.append(time.perf_counter() - began)
    return statistics.median(times[1:] or times), answer


def _serve(folder):
    with np.load(folder / "job.npz") as file:
        job = SimpleNamespace(**{key: a if a.ndim else a.item() for key, a in file.items()})
    if (folder / "X.npz").exists():
        job.X = sparse.csc_matrix(sparse.load_npz(folder / "X.npz"))
    peer = globals()[job.peer]
    # Imports and compilation happen here, so that a child that is cut short does not lose them.
    peer(SimpleNamespace(**vars(job) | {"alphas": job.emptying + 0 * job.alphas[:2]}), 1e-2)
    if child := os.fork():
        return "" if os.waitpid(child, 0)[1] == 0 else "capped"
    try:
        signal.setitimer(signal.ITIMER_REAL, job.cap + 1)
        seconds, read = timed(lambda: peer(job, job.tol), patience=0.1)
        coefs, intercepts = read()
        np.savez(folder / "answer.npz", seconds=seconds, coefs=coefs, intercepts=intercepts)
    finally:
        os._exit(not (folder / "answer.npz").exists())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    answers, _ = os.fdopen(os.dup(1), "w"), os.dup2(2, 1)  # the peers print too
    for line in sys.stdin:
        try:
            error = _serve(Path(line.strip()))
        except Exception as problem:
            error = " ".join(repr(problem).split())
        print(error, file=answers, flush=True)
