"""The stored results, and what a row of them says."""

import json
import os
import platform
import re
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

ACCURACY = 1e-6
FILE = Path(__file__).with_name("results.json")

_PACKAGES = "numpy scipy scikit-learn glum skglm celer rehline cvxpy clarabel scs pylops"


def load(file: Path) -> dict:
    return json.loads(file.read_text()) if file.exists() else {"rows": {}}


def store(file: Path, name: str, row: dict, order: list[str]) -> None:
    """Replace one row, and drop any that is no longer a workload."""
    rows = load(file)["rows"] | {name: row | {"machine": machine()}}
    draft = file.with_suffix(".draft")
    ordered = {name: rows[name] for name in order if name in rows}
    draft.write_text(json.dumps({"rows": ordered}, indent=1) + "\n")
    draft.replace(file)


def machine() -> str:
    """Describe the hardware and the versions."""
    cpus = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", cpus.read_text() if cpus.exists() else "")
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in _PACKAGES.split())
    return (
        f"{named[1] if named else platform.processor()}, {os.cpu_count()} cores, {memory:.0f} GiB,"
        f" {platform.system()}. Python {platform.python_version()}, {versions}."
    )


@dataclass(frozen=True)
class Comparison:
    """optframe against the fastest peer."""

    peer: str
    seconds: float
    ratio: float
    exact: bool
    """False if that peer was stopped or ended short, which makes `ratio` a lower bound."""
    verdict: str

    @classmethod
    def of(cls, row: dict) -> "Comparison":
        timed = {name: entry for name, entry in row["peers"].items() if "seconds" in entry}
        if not timed:
            return cls("none", float("nan"), float("nan"), False, "no peer ran")
        name = min(timed, key=lambda peer: _rank(timed[peer]))
        seconds, exact = timed[name]["seconds"], timed[name]["outcome"] == "accurate"
        ratio, target = seconds / row["optframe"]["seconds"], row["target"]
        if row["optframe"]["outcome"] != "accurate":
            verdict = "optframe inaccurate"
        elif ratio >= (target or 1):
            verdict = "met" if target else "ahead"
        else:
            verdict = "unknown" if not exact else "behind" if ratio < 1 else "short"
        return cls(name, seconds, ratio, exact, verdict)

    @property
    def factor(self) -> str:
        form = ".2g" if self.ratio < 0.995 else ".1f" if self.ratio < 100 else ".0f"
        return f"{'' if self.exact else '> '}{self.ratio:{form}}x"


def _rank(entry: dict) -> tuple:
    """Order peers by time; one that ends short of the accuracy counts only if all do."""
    return entry["outcome"] == "inaccurate", entry["seconds"], entry["outcome"] == "capped"


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def describe(entry: dict) -> str:
    """Say how one solver did."""
    match entry["outcome"]:
        case "failed":
            return f"failed ({entry['error']})"
        case "capped":
            return f"> {duration(entry['seconds'])}"
        case "inaccurate":
            return f"{duration(entry['seconds'])} (ends {entry['excess']:.0e} above the best)"
    return duration(entry["seconds"])


def summary(name: str, row: dict) -> str:
    """Return two lines for a terminal."""
    found, ours = Comparison.of(row), row["optframe"]
    peers = "; ".join(f"{peer} {describe(entry)}" for peer, entry in row["peers"].items())
    return (
        f"{name:<48}{found.factor:>8}  target {row['target'] or '-':<3} {found.verdict:<7}"
        f" optframe {describe(ours)}, {ours['peak_bytes'] / 1e6:.3g} MB\n    {peers}"
    )
