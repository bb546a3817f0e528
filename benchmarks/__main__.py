"""Time optframe against the fastest specialist for each workload, at equal accuracy."""

import sys
from pathlib import Path
from time import perf_counter

from benchmarks import command, results


def main() -> int:
    parser = command.start(__doc__)
    parser.add_argument("--ours", action="store_true", help="time only optframe; store nothing")
    parser.add_argument("--cap", type=float, default=3.0, help="seconds for one run of a peer")
    parser.add_argument("--results", type=Path, help="another file; --quick stores only there")
    options = parser.parse_args()
    if options.ours and (options.quick or options.seed):
        parser.error("--ours repeats the stored inputs, so it takes neither --quick nor --seed")
    # The peers take seconds to import, which a restart or a wrong option should not wait for.
    from benchmarks import method
    from benchmarks.workloads import WORKLOADS

    workloads, file = {w.name: w for w in WORKLOADS}, options.results or results.FILE
    stored, failures = results.load(file)["rows"], 0
    if options.quick:
        print("Every input is cut to a tiny size, whatever its name says. These are not results.")
    for name in command.chosen(list(workloads), options.filters):
        workload, began = workloads[name], perf_counter()
        if options.ours and name not in stored:
            print(f"{name}: skipped, as no peer's time is stored")
            continue
        try:
            if options.ours:
                row = method.retime(workload.case(stored[name]["seed"], False), stored[name])
            else:
                case = workload.case(options.seed, options.quick)
                row = {"seed": options.seed} | method.compare(
                    case, workload.peers, workload.target, cap=options.cap, exhaustive=options.quick
                )
        except FileNotFoundError as error:
            print(f"{name}: skipped, as {error}")
            continue
        except method.Failure as error:
            print(f"{name}: optframe failed: {error}")
            failures += 1
            continue
        print(f"{results.summary(name, row)}  [{perf_counter() - began:.0f} s in all]")
        failures += any(entry["outcome"] == "failed" for entry in row["peers"].values())
        if not options.ours and (options.results or not options.quick):
            results.store(file, name, row, list(workloads))
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
