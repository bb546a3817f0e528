"""Evaluations of classic EM and MM maps: python -m benchmarks.acceleration

Each method is stopped when the map first gives a point within 1e-9 of the least value, or within
1e-13 of its size if that is more.
"""

import time
import warnings
from contextlib import suppress

import numpy as np

import optframe as of
from benchmarks.maps import MAPS, Map, squarem

MOST = 5000


class _Arrived(BaseException):
    pass


def _value(case: Map, x: np.ndarray) -> float:
    with suppress(ValueError), np.errstate(all="ignore"):
        return float(np.nan_to_num(case.value(x), nan=np.inf, posinf=np.inf))
    return np.inf


def least_value(case: Map) -> float:
    """Return the minimum that Newton's method finds from the map's twentieth iterate."""
    x = case.start
    for _ in range(20):
        x = case.update(x)
    with warnings.catch_warnings(action="ignore"):
        return of.solve(
            of.Problem.from_function(case.value, x), stop=of.stop.Optimal(1e-15)
        ).objective


def evaluations(case: Map, method: str, least: float) -> tuple[int, int]:
    """Return how often a method evaluates the map, and the function."""
    counts, goal = [0, 0], least + max(1e-9, 1e-13 * abs(least))

    def update(x):
        counts[0] += 1
        if _value(case, new := case.update(x)) <= goal or counts[0] == MOST:
            raise _Arrived
        return new

    def value(x):
        counts[1] += 1
        return _value(case, x) if isinstance(x, np.ndarray) else case.value(x)

    with suppress(_Arrived), np.errstate(all="ignore"):
        if method == "SQUAREM":
            list(squarem(value, update, case.start))
        else:
            rule = of.step("mm", update=update, accelerate=method == "optframe")
            of.solve(of.Problem.from_function(value, case.start), rule, of.stop.Optimal(0))
        return MOST, counts[1]
    return counts[0], counts[1]


def _multinomial_times() -> list[float]:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 8))
    y = (X @ rng.normal(size=(8, 3)) + rng.gumbel(size=(300, 3))).argmax(axis=1)
    problem, times = of.Problem(X, y, "multinomial", of.penalty("l1", strength=0.01)), []
    for step in ("newton", "mm") * 6:
        began = time.perf_counter()
        assert of.solve(problem, step).converged
        times.append(time.perf_counter() - began)
    return [1e3 * float(np.median(times[k + 2 :: 2])) for k in (0, 1)]


def main() -> None:
    methods = "plain", "SQUAREM", "optframe"
    print(f"Evaluations of the map, up to {MOST}, and in brackets of the function.\n")
    print("| map |", " | ".join(methods), "|\n|---|--:|--:|--:|")
    for name, build in MAPS.items():
        least = least_value(case := build())
        cells = ("{} ({})".format(*evaluations(case, method, least)) for method in methods)
        print(f"| {name} |", " | ".join(cells), "|")
    print("\n| multinomial with l1, 300 x 8 | newton | mm |\n|---|--:|--:|")
    print("| ms | {:.1f} | {:.1f} |".format(*_multinomial_times()))


if __name__ == "__main__":
    main()
