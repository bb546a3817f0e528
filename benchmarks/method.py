"""The method: how long each solver takes to come within 1e-6 of the best known objective."""

import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from benchmarks.case import Case
from benchmarks.peers import OPTFRAME, Peer
from benchmarks.results import ACCURACY
from benchmarks.runner import Failure, Run, Runner

_OUR_CAP = 120.0
_TIGHTEST = 1e-12


@dataclass
class _Best:
    """The least objectives that any run has reached."""

    objectives: np.ndarray

    def excess(self, run: Run) -> float:
        self.objectives = np.minimum(self.objectives, run.objectives)
        return float((run.objectives / self.objectives - 1).max())

    def reached_by(self, run: Run | None) -> bool:
        return run is not None and self.excess(run) <= ACCURACY

    def verdict(self, run: Run) -> dict:
        outcome = "accurate" if self.reached_by(run) else "inaccurate"
        return {"outcome": outcome, "excess": self.excess(run)}


def _timing(runner: Runner, peer: Peer, tol: float | None, first: Run) -> dict:
    """Return the median of at least three runs on the better of one and two threads."""
    times: dict[int, list[float]] = {1: [first.seconds]} | ({2: []} if peer.threaded else {})

    def repeat(threads: int, least: int, seconds: float) -> float:
        runs = times[threads]
        while len(runs) < least or (sum(runs) < seconds and len(runs) < 25):
            # Two threads that take this long have lost; one thread is never cut short.
            cap = 1.5 * first.seconds + 0.05 if threads == 2 and not runs else _OUR_CAP
            if (run := runner.run(tol, threads, cap)) is None:
                return math.inf
            runs.append(run.seconds)
        return statistics.median(runs)

    threads = min(times, key=lambda count: repeat(count, 1, 0.03))
    seconds = repeat(threads, 3, 0.1)
    return {"seconds": seconds, "threads": threads, "runs": len(times[threads]), "tol": tol}


def _search(runner: Runner, peer: Peer, best: _Best, cap: float) -> tuple[float | None, Run | None]:
    """Return the loosest accurate power of ten, or else the last one tried, with its run."""
    tol = peer.loosest
    run = runner.run(tol, 1, cap)
    if tol is None:
        return tol, run
    if best.reached_by(run):
        while tol < 100 * peer.loosest and best.reached_by(looser := runner.run(10 * tol, 1, cap)):
            tol, run = 10 * tol, looser
    elif run is None and best.reached_by(looser := runner.run(10 * tol, 1, cap)):
        tol, run = 10 * tol, looser
    while run is not None and not best.reached_by(run) and tol > 2 * _TIGHTEST:
        tol /= 10
        run = runner.run(tol, 1, cap)
    return float(f"{tol:.0e}"), run


def _peer(runner: Runner, peer: Peer, best: _Best, cap: float) -> tuple[dict, Run | None]:
    """Time a peer, unless it is clearly slower than `cap`."""
    # The search is on one thread, and a second at best halves the time.
    tol, run = _search(runner, peer, best, (2 if peer.threaded else 1.25) * cap)
    if run is None:
        return {"outcome": "capped", "seconds": cap}, None
    if not best.reached_by(run):
        return {"outcome": "inaccurate", "seconds": run.seconds, "tol": tol}, run
    return {"outcome": "accurate"} | _timing(runner, peer, tol, run), run


def _ours(runner: Runner, ours: Peer, known: list[float] | None) -> tuple[dict, Run, _Best]:
    tight = None if known else runner.run(ACCURACY / 1000, 2, _OUR_CAP)
    run = runner.run(ACCURACY, 1, _OUR_CAP) if known or tight else None
    if run is None:
        raise Failure(f"no answer in {_OUR_CAP:g} s")
    timing = _timing(runner, ours, ACCURACY, run) | {"peak_bytes": runner.peak_bytes(ACCURACY)}
    return timing, run, _Best(np.array(known) if known else tight.objectives)


def compare(
    case: Case,
    peers: Sequence[Peer],
    target: float | None,
    *,
    cap: float,
    exhaustive: bool,
    ours: Peer = OPTFRAME,
    runs_on: Callable[[Peer, Case], Runner] = Runner,
) -> dict:
    """Return a row of results.

    A peer is stopped at `cap` seconds, or later if that is needed to show the target. Unless the
    comparison is `exhaustive`, it is also stopped once another has been clearly faster.
    """
    with runs_on(ours, case) as runner:
        timing, run, best = _ours(runner, ours, None)
    cap = max(cap, min(1.5 * (target or 1) * timing["seconds"], 10 * cap))
    entries, runs = {}, [(timing, run)]
    for peer in peers:
        try:
            with runs_on(peer, case) as runner:
                entry, run = _peer(runner, peer, best, cap)
        except Failure as error:
            entry, run = {"outcome": "failed", "error": str(error)}, None
        entries[peer.name] = entry
        runs += [(entry, run)] if run else []
        if entry["outcome"] == "accurate" and not exhaustive:
            cap = min(cap, entry["seconds"])
    # A later peer may have lowered the best objective, so accuracy is settled last.
    for entry, run in runs:
        entry |= best.verdict(run)
    row = {"target": target, "best": best.objectives.tolist()}
    return row | {"optframe": timing, "peers": entries}


def retime(case: Case, row: dict) -> dict:
    """Return a stored row with optframe timed afresh."""
    with Runner(OPTFRAME, case) as runner:
        timing, run, best = _ours(runner, OPTFRAME, row["best"])
    return row | {"optframe": timing | best.verdict(run)}
