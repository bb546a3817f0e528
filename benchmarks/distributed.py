"""Measure the Dask back end on two worker processes of one thread each."""

import logging
import pickle
import signal
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import cloudpickle
import dask
import dask.array as da
import numpy as np
import zarr
from dask.distributed import Client, LocalCluster, wait
from threadpoolctl import ThreadpoolController

import optframe as of
from benchmarks import command, inputs, results
from benchmarks.case import Case
from optframe.inputs.matrices import as_matrix

_WORKER_BYTES = 500_000_000


@contextmanager
def _cluster(memory_limit: int | str = "auto") -> Iterator[Client]:
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.ERROR}
    # The scheduler serves HTTP even with no dashboard, by default on a fixed port.
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    shape = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": memory_limit}
    with LocalCluster(**shape, **options) as cluster, Client(cluster) as client:
        yield client


def _persisted(client: Client, array: np.ndarray, chunks: int) -> da.Array:
    parts = np.array_split(array, chunks)
    futures = client.scatter(parts, hash=False)
    pieces = [da.from_delayed(f, p.shape, p.dtype) for f, p in zip(futures, parts, strict=True)]
    wait(held := da.concatenate(pieces).persist())
    return held


def disk(rng: np.random.Generator, quick: bool) -> Iterator[str]:
    """Solve from a Zarr store of over three times the workers' memory, and time single passes."""
    rows, chunks, d = (200, 10, 10) if quick else (40_000, 100, 100)
    W, y = rng.standard_normal(d) / np.sqrt(d), []
    with tempfile.TemporaryDirectory() as folder, _cluster(_WORKER_BYTES):
        shape = rows * chunks, d
        store = zarr.create_array(
            folder, shape=shape, chunks=(rows, d), dtype="f8", compressors=None
        )
        for first in range(0, shape[0], rows):
            store[first : first + rows] = block = inputs.columns(rng, rows, d, "correlated")
            y.append(inputs.targets(rng, block @ W, "signs"))
        X, y, ridge = da.from_zarr(folder), np.concatenate(y), of.penalty("ridge", strength=1e-6)
        seconds, result = command.timed(lambda: of.solve(of.Problem(X, y, "logistic", ridge)))
        yield (
            f"on disk, {shape[0]} x {d}, {X.nbytes / 1e9:.2f} GB or"
            f" {X.nbytes / (2 * _WORKER_BYTES):.2f} times the workers' limit: {result.status} in"
            f" {seconds:.1f} s, relative gap {result.gap / result.objective:.1e}"
        )
        for n in (shape[0] // 10, 3 * shape[0] // 10, shape[0]):
            matrix = as_matrix(X[:n])
            each = command.median_seconds(lambda m=matrix: m.adjoint(m.apply(W))) / 2
            yield f"a pass over {n} rows: {results.duration(each)}, {1e9 * each / n:.0f} ns a row"


class _Overrun(BaseException):
    """Not an `Exception`, so that no library handles it on the way out."""


class _ClusterRunner:
    """A `Runner` in this process, which holds the client. An alarm ends a run that overruns."""

    def __init__(self, peer: Any, case: Case) -> None:
        self._peer, self._case, self._blas = peer, case, ThreadpoolController()

    def __enter__(self) -> "_ClusterRunner":
        self._handler = signal.signal(signal.SIGALRM, self._overrun)
        return self

    def __exit__(self, *error: object) -> None:
        signal.signal(signal.SIGALRM, self._handler)

    def _overrun(self, *details: object) -> None:
        raise _Overrun

    def run(self, tol: float, threads: int, cap: float) -> Any:
        from benchmarks.runner import Failure, Run

        signal.setitimer(signal.ITIMER_REAL, cap, 1)  # again, should a finaliser swallow the first
        try:
            with warnings.catch_warnings(action="ignore"), self._blas.limit(limits=threads):
                seconds, answer = command.timed(partial(self._peer.fit, self._case, tol))
        except _Overrun:
            return None
        except Exception as error:
            raise Failure(f"{type(error).__name__}: {error}") from error
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            # Tasks that a stopped run left behind must not be charged to the next.
            dask.compute([dask.delayed(abs, pure=False)(i) for i in range(4)])
        # With more threads, BLAS's would still be spinning in the next run.
        with self._blas.limit(limits=1):
            return Run(seconds, self._case.objectives([answer]))

    def peak_bytes(self, tol: float) -> int:
        return command.peak_bytes(partial(self._peer.fit, self._case, tol))


def dask_glm(n: int, d: int, rng: np.random.Generator, quick: bool) -> Iterator[str]:
    """Race dask-glm on data in the workers' memory, with no penalty as its Newton has none."""
    # Workers import this module, and have no room for every peer.
    from dask_glm import algorithms

    from benchmarks import method
    from benchmarks.peers import Peer

    X, y = inputs.dense(n, d, "correlated", "signs")(rng, quick)
    with _cluster() as client:
        # dask-glm's column of ones is made beforehand, at no charge.
        with_ones = _persisted(client, np.column_stack([X, np.ones(len(X))]), 8)
        held, labels = _persisted(client, X, 8), _persisted(client, (y + 1) / 2, 8)

        def ours(case: Case, tol: float) -> tuple:
            result = of.solve(of.Problem(held, labels, "logistic"), stop=of.stop.Optimal(tol))
            return result.coef, result.intercept

        def theirs(solver: str, normalize: bool, case: Case, tol: float) -> tuple:
            options = {"normalize": normalize, "max_iter": 10**6, "lamduh": 0.0, "tol": tol}
            options |= {"abstol": tol / 100, "reltol": tol} if solver == "admm" else {}
            beta = np.asarray(getattr(algorithms, solver)(with_ones, labels, **options))
            return beta[:-1], beta[-1]

        starts = {"newton": 0.1, "lbfgs": 10 ** int(np.log10(len(y)) - 3), "admm": 1e-2}
        starts |= {"gradient_descent": 1e-6, "proximal_grad": 1e-3}
        forms = [(solver, False) for solver in starts] + [("lbfgs", True)]
        peers = [
            Peer(solver + " normalised" * scaled, partial(theirs, solver, scaled), starts[solver])
            for solver, scaled in forms
        ]
        client.run(lambda: __import__("dask_glm.algorithms") and None)
        row = method.compare(
            Case(X, y, ("logistic", {})),
            peers,
            4,
            cap=20,
            exhaustive=False,
            ours=Peer("optframe", ours),
            runs_on=_ClusterRunner,
        )
    yield results.summary(f"logistic {len(X)}x{X.shape[1]} against dask-glm", row)


def traffic(rng: np.random.Generator, quick: bool) -> Iterator[str]:
    """Count each solve's passes, the bytes that they move, and the client's peak memory."""
    X, numbers = inputs.dense(200_000, 20, "correlated", "numbers")(rng, quick)
    noisy, n = numbers + rng.logistic(size=len(X)), len(X)
    ridge = of.penalty("ridge", strength=1e-4)
    fits = {
        "ridge": (numbers, "squared", ridge),
        "lasso": (numbers, "squared", of.penalty("l1", strength=0.02)),
        "logistic": (noisy > 0, "logistic", ridge),
        "exponential": (noisy > 0, "exponential", ridge),
        "epsilon_insensitive": (numbers, of.loss("epsilon_insensitive", epsilon=0.2), ridge),
        "vda, 3 classes": (np.digitize(noisy, [-1, 1]), "vda", ridge),
    }
    with _cluster() as client:
        held, moved = _persisted(client, X, 4), []

        def counting(graph: dict, keys: list, **options: Any) -> Any:
            answers = client.get(graph, keys, **options)
            moved.append(len(cloudpickle.dumps(graph)) + len(pickle.dumps(answers)))
            return answers

        for name, parts in fits.items():
            moved.clear()
            with dask.config.set(scheduler=counting):
                of.solve(of.Problem(held, *parts))
            peak = command.peak_bytes(lambda parts=parts: of.solve(of.Problem(held, *parts)))
            yield (
                f"{name}, {n} x {X.shape[1]}: {len(moved)} passes, moving {np.mean(moved) / n:.1f}"
                f" bytes a row on average and {max(moved) / n:.1f} at most; the client peaks at"
                f" {peak / n:.0f} bytes a row"
            )


def main() -> None:
    options = command.start(__doc__).parse_args()
    parts = {
        "disk": disk,
        "dask-glm tall": partial(dask_glm, 10**6, 20),
        "dask-glm broad": partial(dask_glm, 100_000, 500),
        "traffic": traffic,
    }
    for name in command.chosen(list(parts), options.filters):
        for line in parts[name](np.random.default_rng(options.seed), options.quick):
            print(line)


if __name__ == "__main__":
    main()
