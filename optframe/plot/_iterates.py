"""The ways that rules take across the contours of an objective."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from optframe import registry
from optframe.driver.start import starting_point
from optframe.driver.state import State
from optframe.model.problem import Problem
from optframe.numerics.algebra import Array, flat_real
from optframe.parts.criterion import StoppingCriterion
from optframe.parts.step import StepRule
from optframe.plot._axes import add_legend, axes_or_new, expect, plain
from optframe.tasks.comparison.compare import compare

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GRID, _LEVELS = 80, 14

Span = tuple[float, float]


def iterates(
    problem: Problem,
    steps: str | StepRule | Mapping[Any, str | StepRule] = registry.DEFAULT_STEP,
    *,
    start: Any = None,
    stop: str | StoppingCriterion | None = None,
    span: tuple[Span, Span] | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Run a rule, or several named ones, and plot their iterates on the objective's contours.

    The problem has two real parameters: two coefficients, a complex one, or one and an intercept.
    `span` is the range of each.
    """
    expect(problem, Problem, "Problem")
    if (count := flat_real(problem.zeros()).size) != 2 or not problem.design.d:
        raise ValueError(f"this plots two real parameters, intercept included, not {count}")
    named = steps if isinstance(steps, Mapping) else {registry.step(steps).label: steps}
    found = compare(problem, named, stop, {"place": _place}, start=start)
    ways = [trace.records["place"] for trace in found.traces.values()]
    # A run that diverges must not set the scale.
    seen = [t.records["place"][t.objective <= t.objective[0]] for t in found.traces.values()]
    xs, ys = (np.linspace(*ends, _GRID) for ends in span or map(_around, np.concatenate(seen).T))
    settled = starting_point(problem, start).problem
    with np.errstate(all="ignore"):
        heights = np.array([[_objective(settled, x, y) for x in xs] for y in ys])
    ax = axes_or_new(ax)
    # Levels that enclose evenly growing radii show a narrow valley as well as a round one.
    shares = np.linspace(0, 1, _LEVELS + 2)[1:-1] ** 2
    levels = np.unique(np.quantile(heights[np.isfinite(heights)], shares))
    ax.contour(
        xs, ys, np.ma.masked_invalid(heights), levels, colors="0.75", linewidths=0.7, linestyles="-"
    )
    lines = [ax.plot(*way.T, ".-", linewidth=1)[0] for way in ways]
    ax.plot(*ways[0][0], "ko", markerfacecolor="w")
    across, up = map(plain, _names(problem))
    ax.set(xlim=(xs[0], xs[-1]), ylim=(ys[0], ys[-1]), xlabel=across, ylabel=up)
    add_legend(ax, lines, named)
    return ax


def _place(state: State) -> Array:
    return np.append(flat_real(state.coef), np.real(state.intercept))[:2]


def _objective(problem: Problem, x: float, y: float) -> float:
    coef: list[complex]
    if problem.design.intercept:
        coef = [x]
    else:
        coef = [x + 1j * y] if problem.dtype.kind == "c" else [x, y]
    W = np.reshape(coef, problem.point().coef.shape)
    return problem.point(problem.layout.model_coef(W), y).objective


def _around(values: Array) -> Span:
    margin = 0.25 * np.ptp(values) or 1
    return values.min() - margin, values.max() + margin


def _names(problem: Problem) -> tuple[str, str]:
    if problem.dtype.kind == "c":
        return "real part", "imaginary part"
    names = (*(problem.layout.feature_names or ()), "coef[0]", "coef[1]")
    return names[0], "intercept" if problem.design.intercept else names[1]
