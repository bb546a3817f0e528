"""What the benchmark commands share: arguments, a clean BLAS environment, time and memory."""

import argparse
import os
import statistics
import sys
import tracemalloc
from collections.abc import Callable
from time import perf_counter

# These pin OpenBLAS to the kernels of some other processor.
_PINNED = {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"}


def start(description: str) -> argparse.ArgumentParser:
    """Restart without the variables that OpenBLAS reads on loading; return the common options."""
    if _PINNED & os.environ.keys():
        clean = {name: value for name, value in os.environ.items() if name not in _PINNED}
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], clean)
    sys.stdout.reconfigure(line_buffering=True)
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("filters", nargs="*", help="run only names that contain one of these")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to check that it runs")
    parser.add_argument("--seed", type=int, default=0, help="of the synthetic inputs")
    return parser


def chosen(names: list[str], filters: list[str]) -> list[str]:
    """Return the names that contain a filter, or that start with one written as `^start`."""
    for part in filters:
        if not any(part in f"^{name}" for name in names):
            sys.exit(f"no name contains {part!r}; the names are:\n" + "\n".join(names))
    return [name for name in names if any(part in f"^{name}" for part in filters or [""])]


def timed(call: Callable[[], object]) -> tuple[float, object]:
    """Return the seconds that a call takes, and its result."""
    began = perf_counter()
    result = call()
    return perf_counter() - began, result


def median_seconds(call: Callable[[], object]) -> float:
    """Return the median of three runs."""
    return statistics.median(timed(call)[0] for _ in range(3))


def peak_bytes(call: Callable[[], object]) -> int:
    """Return the most memory that Python and NumPy hold for a call, beyond what they held."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
