"""Run R on NumPy arrays, timed inside R.

    found = r.run("fit <- glmnet(X, y)", {"X": X, "y": y}, {"b": "fit$beta"}, libraries=["glmnet"])
    found.seconds, found["b"]

Arrays travel as raw doubles, so no digit is lost. R is optional: ask `available` first.
"""

import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.server import Server

# A file holds the number of axes, their lengths, and the entries in column order.
_PRELUDE = """
.read <- function(name) {
  all <- readBin(name, "double", file.size(name) / 8)
  axes <- all[1]
  entries <- all[-seq_len(1 + axes)]
  if (axes > 1) array(entries, all[1 + seq_len(axes)]) else entries
}
.write <- function(value, name) {
  if (isS4(value) || is.data.frame(value)) value <- as.matrix(value)
  shape <- if (is.null(dim(value))) length(value) else dim(value)
  writeBin(as.double(c(length(shape), shape, value)), name)
}
.time <- function(code, runs, patience) {
  times <- numeric()
  while (length(times) <= runs && sum(times) < patience) {
    began <- Sys.time()
    eval(code, globalenv())
    times <- c(times, as.double(Sys.time() - began, units = "secs"))
  }
  if (length(times) > 1) times[-1] else times
}
"""
# Each line of input names a folder with a script. The answer is a line with any error.
_SERVE = """
.input <- file("stdin", "r")
while (length(.folder <- readLines(.input, 1))) {
  setwd(.folder)
  .error <- tryCatch({capture.output(source("script.R")); ""}, error = conditionMessage)
  cat(gsub("[[:space:]]+", " ", .error), intToUtf8(10), sep = "")
  flush(stdout())
}
"""


class RError(RuntimeError):
    """R stopped with an error."""


@dataclass(frozen=True)
class Outcome:
    """The median time of the code, and the arrays that were asked for."""

    seconds: float
    values: dict[str, np.ndarray]

    def __getitem__(self, name: str) -> np.ndarray:
        return self.values[name]


@cache
def available(*libraries: str) -> bool:
    """Say whether Rscript is on the path and has these packages."""
    if shutil.which("Rscript") is None:
        return False
    command = ["Rscript", "-e", "".join(f"library({name});" for name in libraries) + "0"]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


class Session:
    """One R process, which spares each call R's start-up."""

    def __init__(self) -> None:
        self._process = Server(["Rscript", "-e", _SERVE])

    def close(self) -> None:
        self._process.close()

    def run(
        self,
        code: str,
        inputs: Mapping[str, Any],
        outputs: Mapping[str, str],
        *,
        libraries: Sequence[str] = (),
        setup: str = "",
        runs: int = 0,
        patience: float = 5.0,
        timeout: float = 120.0,
    ) -> Outcome:
        """Run `setup` and then `code`, and return the R expressions in `outputs` as arrays.

        `inputs` are numbers, arrays or sparse matrices. Only `code` is timed: once as a warm-up and
        then `runs` times, or until `patience` seconds are spent. The warm-up counts if it is the
        only run. After `timeout` seconds in all, this raises `subprocess.TimeoutExpired`.
        """
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            script = [
                _PRELUDE,
                *(f"suppressMessages(library({library}))" for library in libraries),
                *(f"{key} <- {_send(folder, key, value)}" for key, value in inputs.items()),
                setup,
                f'.write(.time(quote({{\n{code}\n}}), {runs}, {patience}), "times")',
                *(f'.write({value}, "out.{key}")' for key, value in outputs.items()),
            ]
            (folder / "script.R").write_text("\n".join(script))
            if error := self._process.ask(name, timeout):
                raise RError(error)
            values = {key: _receive(folder / f"out.{key}") for key in outputs}
            return Outcome(statistics.median(_receive(folder / "times")), values)


def run(
    code: str, inputs: Mapping[str, Any], outputs: Mapping[str, str], **options: Any
) -> Outcome:
    """Do `Session.run` in a process of its own."""
    with closing(Session()) as session:
        return session.run(code, inputs, outputs, **options)


def _send(folder: Path, name: str, value: Any) -> str:
    """Write a value to files, and return the R expression that reads it."""
    if sparse.issparse(value):
        X = sparse.coo_array(value)
        parts = {"i": X.row + 1, "j": X.col + 1, "x": X.data, "dims": X.shape}
        listed = (f"{key} = {_send(folder, f'{name}.{key}', part)}" for key, part in parts.items())
        return f"Matrix::sparseMatrix({', '.join(listed)})"
    array = np.asarray(value, float)
    np.concatenate([[array.ndim], array.shape, array.ravel("F")]).tofile(folder / f"in.{name}")
    return f'.read("in.{name}")'


def _receive(file: Path) -> np.ndarray:
    numbers = np.fromfile(file)
    axes = int(numbers[0])
    return numbers[1 + axes :].reshape(numbers[1 : 1 + axes].astype(int), order="F")
