"""A job for `benchmarks.paths`, an independent formula for its objective, and its peers."""

import importlib.util
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special

from benchmarks import r
from benchmarks.server import Server

FOLDS = 10


@dataclass(frozen=True, eq=False)
class Job:
    """A mean loss, plus each strength times `sum of norms + ridge * squared norm`."""

    X: Any
    y: np.ndarray
    """Classes are 0 and 1, or unit vectors. Survival times are distinct and decreasing."""
    loss: str
    shares: np.ndarray
    """The strengths, as shares of the one that empties the model."""
    groups: np.ndarray | None = None
    ridge: float = 0.0
    events: np.ndarray | None = None
    folded: bool = False

    @property
    def fold_numbers(self) -> np.ndarray:
        return np.random.default_rng(0).permutation(len(self.y)) % FOLDS

    @property
    def half(self) -> float:
        """The peers halve a squared error."""
        return 0.5 if self.loss == "squared" else 1.0

    @cached_property
    def emptying(self) -> float:
        residual = self.y - self.y.mean(axis=0)
        if self.loss == "cox":
            hazards = self.events / np.arange(1, len(self.y) + 1)
            residual = self.events - hazards[::-1].cumsum()[::-1]
        pull = (self.X.T @ residual.conj()).reshape(1, self.X.shape[1], -1)
        return float(self._norms(pull).max() / len(self.y) / self.half)

    @property
    def strengths(self) -> np.ndarray:
        return self.emptying * self.shares

    def _norms(self, coefs: np.ndarray) -> np.ndarray:
        if self.groups is None:
            return np.abs(coefs).reshape(len(coefs), -1)
        starts = np.flatnonzero(np.diff(self.groups, prepend=-1))
        return np.sqrt(np.add.reduceat((np.abs(coefs) ** 2).sum(axis=2), starts, axis=1))

    def objectives(self, coefs: np.ndarray, intercepts: np.ndarray) -> np.ndarray:
        """Return each fit's objective, or infinity if a peer left its path unfinished."""
        (n, d), count, y = self.X.shape, len(self.shares), self.y.reshape(len(self.y), 1, -1)
        if coefs.size != count * d * y.shape[2]:
            return np.full(count, np.inf)
        coefs = coefs.reshape(count, d, -1)
        p = (self.X @ np.hstack(coefs)).reshape(n, count, -1) + intercepts.reshape(count, -1)
        match self.loss:
            case "squared":
                losses = np.abs(p - y) ** 2
            case "logistic":
                losses = np.logaddexp(0, p) - y * p
            case "poisson":
                losses = np.exp(p) - y * p - y + special.xlogy(y, y)
            case "multinomial":
                losses = y * (special.logsumexp(p, axis=2, keepdims=True) - p)
            case _:
                losses = self.events[:, None, None] * (np.logaddexp.accumulate(p) - p)
        norms = self._norms(coefs)
        penalties = norms.sum(axis=1) + self.ridge * (norms**2).sum(axis=1)
        return losses.sum(axis=(0, 2)) / n + self.strengths * penalties


class Run(NamedTuple):
    seconds: float
    objectives: np.ndarray


class Glmnet:
    """R's glmnet, timed inside R."""

    name, default, tolerances = "glmnet", 1e-7, 10.0 ** -np.arange(7, 16)

    def __init__(self) -> None:
        self._session = r.Session()
        self.close = self._session.close

    def takes(self, job: Job) -> bool:
        by_rows = job.groups is None or job.y.ndim == 2
        return by_rows and job.X.dtype.kind == "f" and r.available("glmnet")

    def run(self, job: Job, tol: float, cap: float) -> Run | None:
        several, share = job.y.ndim == 2, 1 / (1 + 2 * job.ridge)
        family = {"squared": "mgaussian" if several else "gaussian", "logistic": "binomial"}
        kind = "ungrouped" if job.groups is None else "grouped"
        call = (
            f"glmnet(X, y, family = '{family.get(job.loss, job.loss)}', lambda = lambda,"
            f" alpha = {share}, standardize = FALSE, thresh = {tol}, maxit = 1e8,"
            f" type.multinomial = '{kind}'"
        )
        y = job.y if job.events is None else np.c_[job.y, job.events]
        inputs = {"X": job.X, "y": y, "lambda": job.strengths * job.half / share}
        self._session.run("0", {}, {}, libraries=["glmnet"])  # so that start-up is outside the cap
        try:
            found = self._session.run(
                f"fit <- cv.{call}, foldid = folds)$glmnet.fit"
                if job.folded
                else f"fit <- {call})",
                inputs | {"folds": job.fold_numbers + 1},
                {
                    "coefs": "sapply(fit$beta, as.matrix, simplify = 'array')"
                    if several
                    else "fit$beta",
                    "intercepts": "0 * fit$lambda" if job.loss == "cox" else "fit$a0",
                },
                libraries=["glmnet"],
                setup="y <- survival::Surv(y[, 1], y[, 2])" * (job.loss == "cox"),
                runs=9,
                patience=0.3,
                timeout=cap + 3,
            )
        except subprocess.TimeoutExpired:
            return None
        coefs = np.moveaxis(found["coefs"], 1, 0)
        return Run(found.seconds, job.objectives(coefs, found["intercepts"].T))


class PythonPeer:
    """One of the functions in `path_worker`, run by some interpreter."""

    default = None

    def __init__(self, name: str, python: str | None, loosest: int) -> None:
        self.name, self._python = name, python
        self.tolerances = 10.0 ** -np.arange(loosest, 15)
        self._server = Server([python or "", "-P", str(Path(__file__).with_name("path_worker.py"))])
        self.close = self._server.close

    def takes(self, job: Job) -> bool:
        if not self._python or job.folded or job.loss == "cox" or job.X.dtype.kind == "c":
            return False
        plain, single = job.groups is None, len(job.shares) == 1
        if self.name == "adelie":
            return job.y.ndim == 1 or not plain
        if job.loss != "squared":
            return job.loss == "logistic" and single and self.name != "celer"
        if sparse.issparse(job.X) and not single:
            return False
        if self.name == "scikit-learn":
            return plain or job.y.ndim == 2
        return not job.ridge and job.y.ndim == 1 and (plain or self.name == "celer")

    def run(self, job: Job, tol: float, cap: float) -> Run | None:
        with tempfile.TemporaryDirectory() as name:
            folder, is_sparse = Path(name), sparse.issparse(job.X)
            if is_sparse:
                sparse.save_npz(folder / "X.npz", sparse.csc_matrix(job.X), compressed=False)
            np.savez(
                folder / "job.npz",
                peer=self.name.replace("-", "_"),
                X=0 if is_sparse else job.X,
                y=job.y,
                loss=job.loss,
                groups=np.arange(job.X.shape[1]) if job.groups is None else job.groups,
                ridge=job.ridge,
                alphas=job.strengths * job.half,
                emptying=0.9 * job.emptying * job.half,
                tol=tol,
                cap=cap,
            )
            if (error := self._server.ask(name, timeout=300)) == "capped":
                return None
            if error:
                raise RuntimeError(f"{self.name}: {error}")
            with np.load(folder / "answer.npz") as answer:
                objectives = job.objectives(answer["coefs"], answer["intercepts"])
                return Run(float(answer["seconds"]), objectives)


def peers() -> list[Glmnet | PythonPeer]:
    """Return the peers, likely fastest first. `ADELIE_PYTHON` names adelie's interpreter."""
    modules = {"scikit-learn": "sklearn", "celer": "celer", "skglm": "skglm"}
    here = [
        PythonPeer(name, sys.executable if importlib.util.find_spec(module) else None, 2)
        for name, module in modules.items()
    ]
    return [PythonPeer("adelie", os.environ.get("ADELIE_PYTHON"), 7), Glmnet(), *here]
