"""Mutate parts and run the harness on each: python -m benchmarks.mutation [NAME ...]

It needs the example plugin. Mutants are drawn at random from the lines that a part's fits run.
Some change a result and yet break no law, being another function or a poorer start; the wrong ones
fail by their own objective.

A false alarm is a failure of a part as it is, or as it is reworded with no change of meaning.
"""

import argparse
import random
import signal
import sys
import warnings
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import TypeVar

from benchmarks.mutation.mutants import faults, lines_run, mutants, rewordings
from benchmarks.mutation.subjects import SUBJECTS, Effect, Subject, effect, fits
from optframe.testing import laws

T = TypeVar("T")

COLUMNS = (
    "mutants",
    "change a result",
    "caught of those",
    "give a wrong result",
    "caught of the wrong",
    "correct parts",
    "false alarms",
)
PATIENCE = 15
"""The seconds of processor time after which a mutant is taken to hang."""


class _Hangs(BaseException):
    pass


def _give_up(*_: object) -> None:
    raise _Hangs


def _ask(question: Callable[[], T], if_it_raises: T, if_it_hangs: T) -> T:
    signal.setitimer(signal.ITIMER_VIRTUAL, PATIENCE)
    try:
        return question()
    except Exception:
        return if_it_raises
    except _Hangs:
        return if_it_hangs
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _fails(subject: Subject, seed: int) -> bool:
    return not all(law() for law in laws(subject.build(), seed=seed, shrink=False))


def _measure(subject: Subject, count: int, seed: int) -> Counter[str]:
    tally: Counter[str] = Counter()
    right, rng = [result for _, result in fits(subject)], random.Random(f"{seed} {subject.name}")
    lines = lines_run(lambda: list(fits(subject)), subject.folders)
    fails, slips = partial(_fails, subject, seed), mutants(lines, faults)
    for mutant in rng.sample(slips, min(count, len(slips))):
        with mutant.applied():
            found = _ask(partial(effect, subject, right), Effect.WRONG, Effect.WRONG)
            caught = bool(found) and _ask(fails, True, False)
        wrong = found is Effect.WRONG
        counts = 1, bool(found), caught, wrong, wrong and caught
        tally.update(dict(zip(COLUMNS, map(int, counts), strict=False)))
        if found and not caught:
            print(f"missed, {found.name.lower()}: {mutant}", file=sys.stderr)
    same = mutants(lines, rewordings)
    for mutant in (None, *rng.sample(same, min(1, len(same)))):
        with nullcontext() if mutant is None else mutant.applied():
            alarm = _ask(fails, True, True)
        tally.update({"correct parts": 1, "false alarms": int(alarm)})
        if alarm:
            print(f"false alarm in {subject.name}: {mutant}", file=sys.stderr)
    return tally


def _row(name: str, tally: Counter[str]) -> None:
    print(f"| {name} |", " | ".join(str(tally[column]) for column in COLUMNS), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the parts; by default all")
    parser.add_argument("--each", type=int, default=12, help="mutants of each part")
    parser.add_argument("--seed", type=int, default=0)
    options, tally = parser.parse_args(), Counter[str]()
    signal.signal(signal.SIGVTALRM, _give_up)
    warnings.simplefilter("ignore")
    print("| part |", " | ".join(COLUMNS), "|\n|---" + "|--:" * len(COLUMNS) + "|")
    for subject in SUBJECTS:
        if subject.name in options.names or not options.names:
            _row(subject.name, found := _measure(subject, options.each, options.seed))
            tally += found
    _row("all", tally)


if __name__ == "__main__":
    main()
