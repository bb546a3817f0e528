"""Mutate parts and run the harness on each: python -m benchmarks.mutation [NAME ...]

It needs the example plugin. Mutants are drawn at random from the lines that a part's fits run. A
false alarm is a failure of a part as it is, or as it is reworded without a change of meaning.
"""

import argparse
import random
import signal
import sys
import warnings
from collections import Counter
from collections.abc import Callable
from functools import partial

from benchmarks.mutation.mutants import faults, lines_run, mutants, rewordings
from benchmarks.mutation.subjects import SUBJECTS, Subject, differ, results
from optframe.testing import laws

COLUMNS = "mutants", "that change a result", "of those, caught", "correct parts", "false alarms"
PATIENCE = 15
"""The seconds of processor time after which a mutant is taken to hang."""


class _Hangs(BaseException):
    pass


def _give_up(*_: object) -> None:
    raise _Hangs


def _holds(question: Callable[[], bool], if_it_hangs: bool) -> bool:
    """Ask a question of a mutant. An error is a yes."""
    signal.setitimer(signal.ITIMER_VIRTUAL, PATIENCE)
    try:
        return question()
    except Exception:
        return True
    except _Hangs:
        return if_it_hangs
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _fails(subject: Subject, seed: int) -> bool:
    return not all(law() for law in laws(subject.build(), seed=seed, shrink=False))


def _measure(subject: Subject, count: int, seed: int) -> Counter[str]:
    tally: Counter[str] = Counter()
    right, rng = list(results(subject)), random.Random(f"{seed} {subject.name}")
    lines, fails = (
        lines_run(lambda: list(results(subject)), subject.folders),
        partial(_fails, subject, seed),
    )

    def changes_a_result() -> bool:
        return any(map(differ, right, results(subject)))

    wrong, same = mutants(lines, faults), mutants(lines, rewordings)
    for mutant in rng.sample(wrong, min(count, len(wrong))):
        with mutant.applied():
            tally["mutants"] += 1
            if _holds(changes_a_result, if_it_hangs=True):
                tally["that change a result"] += 1
                tally["of those, caught"] += (caught := _holds(fails, if_it_hangs=False))
                if not caught:
                    print(f"missed: {mutant}", file=sys.stderr)
    alarms = {"as it is": _holds(fails, if_it_hangs=True)}
    for mutant in rng.sample(same, min(1, len(same))):
        with mutant.applied():
            alarms[str(mutant)] = _holds(fails, if_it_hangs=True)
    for name, alarm in alarms.items():
        tally.update({"correct parts": 1, "false alarms": int(alarm)})
        if alarm:
            print(f"false alarm: {name}", file=sys.stderr)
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
