"""Loaders for the public data sets in `../shared/data`, beside the checkout."""

import csv
import re
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2] / "shared" / "data"
AMPLIFIER_SEGMENT = 2560


def classification(name: str, standardise: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """Return a UCI set's features, z-scored unless told otherwise, and its labels as text."""
    with (ROOT / "classification" / f"{name}.csv").open(newline="") as file:
        table = np.array(list(csv.reader(file))[1:])
    X = table[:, :-1].astype(float)
    if standardise:
        spread = X.std(axis=0, ddof=1)
        X = (X - X.mean(axis=0)) / np.where(spread > 0, spread, 1)
    return X, table[:, -1]


def amplifier(part: str = "train") -> tuple[np.ndarray, np.ndarray]:
    """Return the memory-polynomial design and the output of OpenDPD's DPA_200MHz."""
    x, y = (
        np.loadtxt(ROOT / "amplifier" / f"{part}_{end}.csv", delimiter=",", skiprows=1) @ [1, 1j]
        for end in ("input", "output")
    )
    segments = x.reshape(-1, AMPLIFIER_SEGMENT)
    delayed = [np.pad(segments, ((0, 0), (q, 0)))[:, :AMPLIFIER_SEGMENT].ravel() for q in range(20)]
    return np.stack([v * np.abs(v) ** k for k in range(5) for v in delayed], axis=1), y


def nist(name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
    """Return a NIST set's X, y, certified coefficients (any intercept first) and if it has one."""
    path = ROOT / "nist" / f"{name}.dat"
    certified = dict(re.findall(r"^\s*B(\d+)\s+(\S+)", path.read_text(), re.MULTILINE))
    data = np.loadtxt(path, skiprows=60)
    X, intercept = data[:, 1:], "0" in certified
    if X.shape[1] == 1:
        X = X ** np.arange(1, len(certified) + 1 - intercept)
    return X, data[:, 0], np.array([*certified.values()], float), intercept


def svmlight(name: str) -> tuple[object, np.ndarray]:
    """Return a sparse set's CSR matrix and labels."""
    from sklearn.datasets import load_svmlight_file

    X, y = load_svmlight_file(str(ROOT / "sparse" / name))
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X, y
