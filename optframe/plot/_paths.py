"""Paths and cross-validation curves."""

from typing import TYPE_CHECKING

import numpy as np

from optframe.numerics.algebra import Array, row_norm
from optframe.plot._axes import add_legend, axes_or_new, expect
from optframe.tasks.cross_validation import CrossValidation
from optframe.tasks.path import Path

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# More lines than this cannot be told apart by colour.
_NAMED_FEATURES = 10


def path(path: Path, *, ax: "Axes | None" = None) -> "Axes":
    """Plot each feature's coefficient against the strength; if complex or a row, its norm.

    The ten features that grow largest are named, and the rest are grey.
    """
    expect(path, Path, "path")
    sizes = np.array([row_norm(result.coef) for result in path])
    signed = path[0].coef.size == sizes.shape[1] and path[0].coef.dtype.kind != "c"
    values = path.coefs.reshape(sizes.shape) if signed else sizes
    peaks = sizes.max(axis=0)
    order = np.argsort(-peaks, kind="stable")[: np.count_nonzero(peaks)]
    named, others = order[:_NAMED_FEATURES], order[_NAMED_FEATURES:]
    ax = axes_or_new(ax)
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
    add_legend(ax, lines, labels, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def cross_validation(found: CrossValidation, *, ax: "Axes | None" = None) -> "Axes":
    """Plot the mean held-out score with its standard error, and mark the best strength."""
    expect(found, CrossValidation, "cross_validate")
    ax, means, errors = axes_or_new(ax), found.mean_scores, found.standard_errors
    (line,) = ax.plot(found.strengths, means, ".-")
    colour = line.get_color()
    ax.fill_between(found.strengths, means - errors, means + errors, color=colour, alpha=0.2, lw=0)
    best = ax.axvline(found.best_strength, color=colour, linestyle=":")
    _strength_axis(ax, found.strengths)
    ax.set_ylabel("held-out score")
    add_legend(ax, [line, best], ["mean and standard error", f"best: {found.best_strength:.3g}"])
    return ax


def _strength_axis(ax: "Axes", strengths: Array) -> None:
    """Put the strongest on the left of a logarithmic axis, which has room for any zero."""
    if strengths.all():
        ax.set_xscale("log")
    elif strengths.any():
        ax.set_xscale("symlog", linthresh=strengths[strengths > 0].min())
    ax.xaxis.set_inverted(True)
    ax.set_xlabel("strength")
