"""A function of one number, with the surrogates or quadratics that stand in for it."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from optframe import registry
from optframe.driver.start import starting_point
from optframe.model.point import Point
from optframe.model.problem import Problem
from optframe.numerics.algebra import Array
from optframe.numerics.checks import check_number
from optframe.parts.function_hessian import differenced_hessian
from optframe.parts.loss import Loss
from optframe.parts.majorizer import Majorizer
from optframe.plot._axes import add_legend, axes_or_new, expect

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_POINTS = 400

Model = Callable[[Point], tuple[Callable[[Point], float], Point]]
"""From a point to the function that stands in for the objective there, and its minimiser."""


def majorizer(
    loss: str | Loss,
    at: float,
    *,
    y: float | None = None,
    majorizer: str | Majorizer | None = None,
    span: tuple[float, float] | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Plot a loss of one real prediction, and the majorizer that touches it `at` a point.

    The target `y` defaults to 0, or to 1 for a loss of positive numbers. For a classifier it is
    -1 or +1, the default. `span` is the range of predictions, and `majorizer` defaults to the
    loss's own.
    """
    check_number("at", at, -np.inf)
    problem = _one_row(registry.loss(loss), y)
    bound = _majorizer_for(problem.loss, majorizer)
    axis = np.zeros(problem.coef_shape)
    axis.flat[-1] = 1
    touching = problem.point(at * axis)
    with np.errstate(all="ignore"):
        surrogate = bound.surrogate(problem, touching)
        if span is None:
            best = float(surrogate.minimize().coef.flat[-1])
            reach = 2 * max(abs(best - at), 1 if problem.classifies else 0) or 1
            span = min(at, best) - reach, max(at, best) + reach
        p = np.union1d(np.linspace(*span, _POINTS), [at])
        points = [problem.point(value * axis) for value in p]
        losses = np.array([point.objective for point in points])
        bounds = np.array([surrogate.value(point) for point in points])
    ax = axes_or_new(ax)
    lines = ax.plot(p, losses) + ax.plot(p, bounds, "--") + ax.plot(at, touching.objective, "ko")
    _fit_height(ax, losses)
    ax.set(xlabel="prediction", ylabel="loss")
    add_legend(ax, lines[:2], [problem.loss.label, f"majorizer at {at:g}"])
    return ax


def _majorizer_for(loss: Loss, given: str | Majorizer | None) -> Majorizer:
    chosen = loss.majorizer() if given is None else registry.majorizer(given)
    return chosen.for_loss(loss)


def _one_row(loss: Loss, y: float | None) -> Problem:
    """Return the problem whose objective is one row's loss, and whose coef is its prediction."""
    if not loss.domain.labelled:
        target = float(loss.domain.target != "numbers") if y is None else y
        return Problem([[1.0]], [target], loss, intercept=False)
    if y not in (None, -1, 1):
        raise ValueError(f"for a loss of class labels, y must be -1 or +1, not {y!r}")
    return Problem([[1.0], [1.0]], [-1, 1], loss, intercept=False).take(np.array([int(y != -1)]))


def surrogates(
    problem: Problem,
    start: Any = None,
    *,
    majorizer: str | Majorizer | None = None,
    steps: int = 3,
    span: tuple[float, float] | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Plot the objective of a problem with one real parameter, and the surrogates of plain MM.

    Each touches at a dot and is least at a ring, where the next one touches.
    """
    point = _first_point(problem, start)
    bound = _majorizer_for(point.problem.loss, majorizer)

    def model(at: Point) -> tuple[Callable[[Point], float], Point]:
        surrogate = bound.surrogate(at.problem, at)
        return surrogate.value, surrogate.minimize()

    return _successive(point, model, "surrogate", steps, span, ax)


def newton(
    problem: Problem,
    start: Any = None,
    *,
    steps: int = 2,
    span: tuple[float, float] | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Plot the objective of a smooth problem with one real parameter, and Newton's quadratics."""
    point = _first_point(problem, start)
    if problem.kinked_terms or not problem.loss.smooth:
        raise ValueError("Newton's quadratic needs a smooth loss and penalty")
    return _successive(point, _local_quadratic, "quadratic", steps, span, ax)


def _local_quadratic(at: Point) -> tuple[Callable[[Point], float], Point]:
    hessian = differenced_hessian(lambda theta: Point(at.problem, theta).gradient, at.theta)
    slope, bend = at.gradient.item(), hessian.rise(np.ones_like(at.theta))
    if not bend:
        raise ValueError(f"the objective has no curvature at {_place(at):g}, so there is no step")

    def value(point: Point) -> float:
        d = (point.theta - at.theta).item()
        return float(at.objective + slope * d + bend * d**2 / 2)

    return value, at.moved(at.gradient, -1 / bend)


def _first_point(problem: Problem, start: Any) -> Point:
    expect(problem, Problem, "Problem")
    if problem.zeros().size != 1 or problem.dtype.kind == "c" or problem.design.intercept:
        raise ValueError(
            "this plots one real coefficient: give a function of one number, or one column of X and"
            " intercept=False"
        )
    return starting_point(problem, None if start is None else np.reshape(start, problem.coef_shape))


def _place(point: Point) -> float:
    return float(point.problem.layout.user_coef(point.coef).item())


@np.errstate(all="ignore")
def _successive(
    point: Point,
    model: Model,
    name: str,
    steps: int,
    span: tuple[float, float] | None,
    ax: "Axes | None",
) -> "Axes":
    """Draw the objective, and the models that lead from a point to the next ones."""
    check_number("steps", steps, 1)
    problem, points, models = point.problem, [point], []
    for _ in range(steps):
        value, best = model(points[-1])
        models.append(value)
        points.append(best)
    places = [_place(each) for each in points]
    margin = 0.4 * np.ptp(places) or 1
    x = np.linspace(*(span or (min(places) - margin, max(places) + margin)), _POINTS)
    grid = [problem.point(problem.layout.model_coef(np.array([each]))) for each in x]
    heights = np.array([each.objective for each in grid])
    ax = axes_or_new(ax)
    lines = ax.plot(x, heights, "k")
    for k, value in enumerate(models):
        lines += ax.plot(x, [value(each) for each in grid], "--", linewidth=1.2)
        mark = partial(ax.plot, color=lines[-1].get_color(), zorder=3)
        mark(places[k], points[k].objective, "o")
        mark([places[k + 1]] * 2, [points[k + 1].objective, value(points[k + 1])], ":")
        mark(places[k + 1], value(points[k + 1]), "o", markerfacecolor="w")
    lows = [value(best) for value, best in zip(models, points[1:], strict=True)]
    _fit_height(ax, np.append(heights, lows))
    ax.set(xlabel="coefficient", ylabel="objective", xlim=(x[0], x[-1]))
    add_legend(ax, lines, ["objective", *(f"{name} {k + 1}" for k in range(steps))])
    return ax


def _fit_height(ax: "Axes", heights: Array) -> None:
    """Let these values set the height, since a steep bound would flatten them."""
    finite = heights[np.isfinite(heights)]
    if finite.size and (spread := np.ptp(finite)):
        ax.set_ylim(finite.min() - 0.1 * spread, finite.max() + 0.25 * spread)
