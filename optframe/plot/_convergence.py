"""How fast runs approach one optimum."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from optframe.driver.result import Result
from optframe.numerics.checks import check_number
from optframe.numerics.rounding import EPS
from optframe.plot._axes import add_legend, axes_or_new, expect
from optframe.tasks.comparison.compare import Comparison, format_rate
from optframe.tasks.comparison.trace import linear_rate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_AXES = {"iteration": "iteration", "time": "seconds", "passes": "passes over X"}
_MOST_DOTS = 30
_NOTE: dict[str, Any] = {
    "xytext": (5, 3),
    "textcoords": "offset points",
    "size": "small",
    "bbox": {"color": "w", "pad": 0.5},
}


def convergence(
    results: Result | Iterable[Result] | Mapping[Any, Result],
    *,
    by: Literal["iteration", "time", "passes"] = "iteration",
    optimum: float | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Plot `objective - optimum` for runs on one problem, and note each steady linear rate.

    A `Comparison` gives each rule's own iterates and its own `optimum`. For other results that is
    the lowest of their objectives. A mapping's keys label the lines.
    """
    if by not in _AXES:
        raise ValueError(f"by must be 'passes', 'iteration' or 'time', not {by!r}")
    results = [results] if isinstance(results, Result) else results
    named = results if isinstance(results, Mapping) else dict(enumerate(results, 1))
    if not named:
        raise ValueError("there are no results to plot")
    for result in named.values():
        expect(result, Result, "solve")
    if isinstance(named, Comparison):
        runs: list[Any] = list(named.traces.values())
        lowest, doubt = named.optimum, 0.0
    elif by == "passes":
        raise ValueError("only optframe.compare counts passes")
    else:
        runs = [result.history for result in named.values()]
        lowest = min(run.objective.min() for run in runs)
        doubt = _doubt(min(named.values(), key=lambda result: result.objective))
    if optimum is not None:
        check_number("optimum", optimum, -np.inf)
        lowest, doubt = optimum, 0.0

    ax, lines = axes_or_new(ax), []
    # Zero has no place on a logarithmic axis, so it is drawn at the objective's rounding.
    floor = EPS * (abs(lowest) or EPS * max(abs(run.objective[0]) for run in runs) or 1)
    for run in runs:
        excess = np.maximum(run.objective - lowest, floor)
        x = np.arange(len(excess)) if by == "iteration" else getattr(run, by)
        lines += ax.plot(x, excess, ".-" if len(x) <= _MOST_DOTS else "-")
        if (rate := linear_rate(run.objective, lowest, doubt)) is not None:
            late, colour = len(x) * 2 // 3, lines[-1].get_color()
            ax.annotate(f"rate {format_rate(rate)}", (x[late], excess[late]), color=colour, **_NOTE)
    ax.set(yscale="log", xlabel=_AXES[by], ylabel="objective - optimum")
    ax.locator_params("x", integer=by == "iteration")
    if named is results or len(named) > 1:
        add_legend(ax, lines, named)
    return ax


def _doubt(best: Result) -> float:
    """Guess how far the best result is above the optimum: its last gain, had it gone on as long."""
    guess = float(np.ptp(best.history.objective[-2:])) * best.iterations
    return guess if best.gap is None else min(guess, best.gap)
