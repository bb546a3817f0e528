"""Rewrite the table of docs/benchmarks.md, and its picture, from the stored results."""

import argparse
import re
import sys
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks import results
from benchmarks.results import Comparison

PAGE = Path(__file__).resolve().parents[1] / "docs" / "benchmarks.md"
_TABLE = re.compile(r"(?<=<!-- table -->).*?(?=<!-- /table -->)", re.DOTALL)
_COLOURS = {"met": "#2166ac", "ahead": "#2166ac", "short": "#92c5de", "unknown": "#999999"}
_LOSS = "#d6604d"
_LEGEND = (
    "The ratio is the peer's time over optframe's. `>` marks a peer that was stopped, or that never"
    " came within 1e-6, so the ratio is a lower bound. *Short* is ahead of the peer but under the"
    " target; *behind* is slower than the peer. Memory is optframe's peak beyond the inputs."
)


def table(rows: dict) -> str:
    lines = [
        "| workload | optframe | memory | fastest peer | its time | ratio | target | |",
        "|---|--:|--:|---|--:|--:|--:|---|",
    ]
    for name, row in rows.items():
        found, ours = Comparison.of(row), row["optframe"]
        cells = (
            name,
            results.describe(ours),
            f"{ours['peak_bytes'] / 1e6:.1f} MB",
            found.peer,
            results.describe(row["peers"][found.peer]) if found.peer in row["peers"] else "",
            found.factor,
            f"{row['target']}x" if row["target"] else "",
            found.verdict if found.verdict in ("met", "ahead") else f"**{found.verdict}**",
        )
        lines.append(f"| {' | '.join(cells)} |")
    seeds = ", ".join(sorted({str(row["seed"]) for row in rows.values()}))
    machines = " Also: ".join(dict.fromkeys(row["machine"] for row in rows.values()))
    lines += ["", _LEGEND, "", f"Measured by `python -m benchmarks` (seed {seeds}) on: {machines}"]
    return "\n".join(lines)


def picture(rows: dict) -> Figure:
    figure = Figure(figsize=(9, 1.2 + 0.2 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for place, row in enumerate(rows.values()):
        found = Comparison.of(row)
        axes.barh(place, found.ratio - 1, 0.7, left=1, color=_COLOURS.get(found.verdict, _LOSS))
        if row["target"]:
            axes.plot(row["target"], place, "k|", markersize=9)
        beside = {"xycoords": ("axes fraction", "data"), "va": "center", "fontsize": 8}
        axes.annotate(found.factor, (1.01, place), **beside)
    axes.axvline(1, color="black", linewidth=0.6)
    axes.set_xscale("log")
    axes.use_sticky_edges = False
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_yticks(range(len(rows)), list(rows), fontsize=8)
    axes.set_ylim(len(rows) - 0.3, -0.7)
    axes.set_xlabel("fastest peer's time / optframe's, both within 1e-6 of the optimum")
    axes.set_title(
        "Dark: target (tick) met. Light: ahead, but short. Red: behind. Grey: unknown.", fontsize=9
    )
    axes.grid(axis="x", alpha=0.3)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=results.FILE)
    parser.add_argument("--page", type=Path, default=PAGE)
    options = parser.parse_args()
    if not (rows := results.load(options.results)["rows"]):
        sys.exit(f"{options.results} has no results; run `python -m benchmarks` first")
    if not options.page.exists() or not _TABLE.search(text := options.page.read_text()):
        sys.exit(f"{options.page} needs the markers <!-- table --> and <!-- /table -->")
    options.page.write_text(_TABLE.sub(lambda _: f"\n\n{table(rows)}\n\n", text, count=1))
    picture(rows).savefig(options.page.with_suffix(".png"), dpi=110)


if __name__ == "__main__":
    main()
