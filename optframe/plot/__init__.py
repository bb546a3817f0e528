"""Plots. Each draws on `ax`, or on a new figure, and returns the axes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from optframe import registry
from optframe.driver.result import Result
from optframe.inputs.arrays import as_labels
from optframe.model.problem import Problem
from optframe.numerics.algebra import Array, row_norm
from optframe.numerics.checks import check_number, import_extra
from optframe.numerics.rounding import EPS
from optframe.parts.loss import Loss
from optframe.parts.majorizer import Majorizer
from optframe.tasks.cross_validation import CrossValidation
from optframe.tasks.path import Path

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["convergence", "cross_validation", "majorizer", "path", "simplex"]

# More lines than this cannot be told apart by colour.
_NAMED_FEATURES = 10


def convergence(
    results: Result | Iterable[Result] | Mapping[Any, Result],
    *,
    by: Literal["iteration", "time"] = "iteration",
    ax: "Axes | None" = None,
) -> "Axes":
    """Plot each result's gap. A mapping's keys label the lines.

    A result with no gap is dashed, and shows its objective less the lowest of all the results'.
    """
    if by not in ("iteration", "time"):
        raise ValueError(f"by must be 'iteration' or 'time', not {by!r}")
    results = [results] if isinstance(results, Result) else results
    named = results if isinstance(results, Mapping) else dict(enumerate(results, 1))
    if not named:
        raise ValueError("there are no results to plot")
    for result in named.values():
        _expect(result, Result, "solve")
    ax, lines = _axes(ax), []
    lowest = min(result.history.objective.min() for result in named.values())
    for result in named.values():
        history, proven = result.history, result.gap is not None
        excess = history.gap if proven else history.objective - lowest
        # Zero has no place on a logarithmic axis, so it is drawn at the objective's rounding.
        floor = EPS * (abs(result.objective) or abs(history.objective[0]) or 1)
        x = history.time if by == "time" else np.arange(len(excess))
        style = ("." if len(x) <= 30 else "") + ("-" if proven else "--")
        lines += ax.plot(x, np.maximum(excess, floor), style)
    all_proven = all(result.gap is not None for result in named.values())
    ax.set(
        yscale="log",
        xlabel="seconds" if by == "time" else "iteration",
        ylabel="gap" if all_proven else "gap, or if dashed, objective above the lowest",
    )
    ax.locator_params("x", integer=by == "iteration")
    if named is results or len(named) > 1:
        _legend(ax, lines, named)
    return ax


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
    bound = problem.loss.majorizer() if majorizer is None else registry.majorizer(majorizer)
    axis = np.zeros(problem.coef_shape)
    axis.flat[-1] = 1
    touching = problem.point(at * axis)
    with np.errstate(all="ignore"):
        surrogate = bound.surrogate(problem, touching)
        if span is None:
            best = float(surrogate.minimize().coef.flat[-1])
            reach = 2 * max(abs(best - at), 1 if problem.classifies else 0) or 1
            span = min(at, best) - reach, max(at, best) + reach
        p = np.union1d(np.linspace(*span, 400), [at])
        points = [problem.point(value * axis) for value in p]
        losses = np.array([point.objective for point in points])
        bounds = np.array([surrogate.value(point) for point in points])
    ax = _axes(ax)
    lines = ax.plot(p, losses) + ax.plot(p, bounds, "--") + ax.plot(at, touching.objective, "ko")
    # A steep bound would flatten the loss, so the loss sets the height.
    low, high = losses.min(), losses[np.isfinite(losses)].max()
    if high > low:
        ax.set_ylim(low - 0.1 * (high - low), high + 0.25 * (high - low))
    ax.set(xlabel="prediction", ylabel="loss")
    _legend(ax, lines[:2], [problem.loss.label, f"majorizer at {at:g}"])
    return ax


def _one_row(loss: Loss, y: float | None) -> Problem:
    """Return the problem whose objective is one row's loss, and whose coef is its prediction."""
    if not loss.domain.labelled:
        target = float(loss.domain.target != "numbers") if y is None else y
        return Problem([[1.0]], [target], loss, intercept=False)
    if y not in (None, -1, 1):
        raise ValueError(f"for a loss of class labels, y must be -1 or +1, not {y!r}")
    return Problem([[1.0], [1.0]], [-1, 1], loss, intercept=False).take(np.array([int(y != -1)]))


def path(path: Path, *, ax: "Axes | None" = None) -> "Axes":
    """Plot each feature's coefficient against the strength; if complex or a row, its norm.

    The ten features that grow largest are named, and the rest are grey.
    """
    _expect(path, Path, "path")
    sizes = np.array([row_norm(result.coef) for result in path])
    signed = path[0].coef.size == sizes.shape[1] and path[0].coef.dtype.kind != "c"
    values = path.coefs.reshape(sizes.shape) if signed else sizes
    peaks = sizes.max(axis=0)
    order = np.argsort(-peaks, kind="stable")[: np.count_nonzero(peaks)]
    named, others = order[:_NAMED_FEATURES], order[_NAMED_FEATURES:]
    ax = _axes(ax)
    if others.size:
        # One broken line draws thousands of features far faster than a line for each.
        broken = np.pad(values[:, others].T, ((0, 0), (0, 1)), constant_values=np.nan)
        x = np.tile(np.append(path.strengths, np.nan), len(others))
        ax.plot(x, broken.ravel(), color="0.8", linewidth=0.7)
    marker = "." if len(path) <= 10 else ""
    lines = [ax.plot(path.strengths, values[:, j], marker=marker)[0] for j in named]
    _strength_axis(ax, path.strengths)
    ax.set_ylabel("coefficient" if signed else "norm of the feature's coefficients")
    names = path[0].feature_names
    labels = [names[j] if names else f"column {j}" for j in named]
    _legend(ax, lines, labels, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def cross_validation(found: CrossValidation, *, ax: "Axes | None" = None) -> "Axes":
    """Plot the mean held-out score with its standard error, and mark the best strength."""
    _expect(found, CrossValidation, "cross_validate")
    ax, means, errors = _axes(ax), found.mean_scores, found.standard_errors
    (line,) = ax.plot(found.strengths, means, ".-")
    colour = line.get_color()
    ax.fill_between(found.strengths, means - errors, means + errors, color=colour, alpha=0.2, lw=0)
    best = ax.axvline(found.best_strength, color=colour, linestyle=":")
    _strength_axis(ax, found.strengths)
    ax.set_ylabel("held-out score")
    _legend(ax, [line, best], ["mean and standard error", f"best: {found.best_strength:.3g}"])
    return ax


def simplex(
    model: Any, X: Any, y: Any, *, classes: Sequence[Any] | None = None, ax: "Axes | None" = None
) -> "Axes":
    """Plot VDA's vertices, their epsilon balls, and where the model puts the rows of X.

    `model` is a fitted `VDA` or the result of a fit with the `"vda"` loss. The plot is the face of
    the simplex that two or three `classes` span (by default the first three), with their rows.
    """
    result = model if isinstance(model, Result) else getattr(model, "result_", None)
    if result is None or result.classes is None or not hasattr(result.loss, "tube"):
        raise TypeError("simplex needs a fitted VDA, or the result of a fit with the 'vda' loss")
    known = result.classes.tolist()
    shown = known[:3] if classes is None else list(classes)
    if len(shown) not in (2, 3) or len(set(shown) & set(known)) < len(shown):
        raise ValueError(f"classes must be two or three of {known}, not {shown}")
    p = (result.decision(X) if model is result else model.transform(X)).real
    found, places = as_labels(y, len(p), None)
    if unknown := [label for label in found.tolist() if label not in known]:
        raise ValueError(f"y has the label {unknown[0]!r}, but the model's classes are {known}")
    codes = result.loss.codes(len(known))
    vertices, radius = codes[[known.index(label) for label in shown]], result.loss.tube(codes)
    corners, points = _on_face(vertices, vertices), _on_face(np.asarray(p), vertices)
    if len(shown) == 2:
        # An edge has no second direction, so the rows are spread out in their order.
        points[:, 1] = np.linspace(-0.5, 0.5, len(p))
    ax, dots = _axes(ax), []
    ax.fill(*corners.T, fill=False, edgecolor="0.4", linewidth=1, zorder=3)
    for label, corner in zip(shown, corners, strict=True):
        rows = np.array([other == label for other in found.tolist()])[places]
        dots += ax.plot(*points[rows].T, ".", alpha=0.7)
        ball = corner[:, None] + radius * _ball(len(shown))
        ax.fill(*ball, color=dots[-1].get_color(), alpha=0.15, linewidth=0)
        ax.plot(*corner, "o", color=dots[-1].get_color(), markeredgecolor="k", ms=9, zorder=4)
    ax.set_aspect("equal", adjustable="datalim")
    if len(shown) == 2:
        ax.set_yticks([])
    _legend(ax, dots, shown)
    return ax


def _on_face(points: Array, vertices: Array) -> Array:
    """Return plane coordinates in the face that the vertices span, keeping distances."""
    basis, triangle = np.linalg.qr((vertices[1:] - vertices[0]).T)
    coordinates = (points - vertices.mean(axis=0)) @ (basis * np.sign(triangle.diagonal()))
    return np.pad(coordinates, ((0, 0), (0, 3 - len(vertices))))


def _ball(corners: int) -> Array:
    """Return the outline of a unit ball: a disc on a face, or a band on an edge."""
    if corners == 2:
        return np.array([[-1, 1, 1, -1], [-0.6, -0.6, 0.6, 0.6]])
    angles = np.linspace(0, 2 * np.pi, 200)
    return np.array([np.cos(angles), np.sin(angles)])


def _expect(given: Any, kind: type, source: str) -> None:
    if not isinstance(given, kind):
        raise TypeError(f"this plots what optframe.{source} returns, not {type(given).__name__}")


def _axes(ax: "Axes | None") -> "Axes":
    if ax is not None:
        return ax
    pyplot = import_extra("matplotlib.pyplot", "matplotlib", "optframe.plot")
    new: Axes = pyplot.subplots(layout="constrained")[1]
    return new


def _strength_axis(ax: "Axes", strengths: Array) -> None:
    """Put the strongest on the left of a logarithmic axis, which has room for any zero."""
    if strengths.all():
        ax.set_xscale("log")
    elif strengths.any():
        ax.set_xscale("symlog", linthresh=strengths[strengths > 0].min())
    ax.xaxis.set_inverted(True)
    ax.set_xlabel("strength")


def _legend(ax: "Axes", artists: list[Any], labels: Iterable[Any], **place: Any) -> None:
    """Add entries to the legend as plain text: `$` starts no formula, and `_` hides nothing."""
    texts = [str(label) for label in labels]
    for artist, text in zip(artists, texts, strict=True):
        artist.set_label(text.replace("$", r"\$"))
    if (before := ax.get_legend()) is not None:
        artists = [*before.legend_handles, *artists]
        texts = [*(entry.get_text() for entry in before.get_texts()), *texts]
    if artists:
        entries = ax.legend(artists, [""] * len(texts), fontsize="small", **place).get_texts()
        for entry, text in zip(entries, texts, strict=True):
            entry.set(text=text, parse_math=False, usetex=False)
