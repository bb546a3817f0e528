"""What all plots share."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from optframe.inputs.arrays import as_labels
from optframe.numerics.algebra import Array
from optframe.numerics.checks import import_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def expect(given: Any, kind: type, source: str) -> None:
    if not isinstance(given, kind):
        raise TypeError(f"this plots what optframe.{source} returns, not {type(given).__name__}")


def axes_or_new(ax: "Axes | None") -> "Axes":
    if ax is not None:
        return ax
    pyplot = import_extra("matplotlib.pyplot", "matplotlib", "optframe.plot")
    new: Axes = pyplot.subplots(layout="constrained")[1]
    return new


def add_legend(ax: "Axes", artists: list[Any], labels: Iterable[Any], **place: Any) -> None:
    """Add entries to the legend as plain text: `$` starts no formula, and `_` hides nothing."""
    texts = [str(label) for label in labels]
    for artist, text in zip(artists, texts, strict=True):
        artist.set_label(plain(text))
    if (before := ax.get_legend()) is not None:
        artists = [*before.legend_handles, *artists]
        texts = [*(entry.get_text() for entry in before.get_texts()), *texts]
    if artists:
        entries = ax.legend(artists, [""] * len(texts), fontsize="small", **place).get_texts()
        for entry, text in zip(entries, texts, strict=True):
            entry.set(text=text, parse_math=False, usetex=False)


def rows_by_class(y: Any, count: int, classes: list[Any]) -> dict[Any, Array]:
    """Return a mask of the rows for each of a model's classes, and refuse any other label."""
    found, places = as_labels(y, count, None)
    labels = found.tolist()
    if unknown := [label for label in labels if label not in classes]:
        raise ValueError(f"y has the label {unknown[0]!r}, but the model's classes are {classes}")
    return {own: np.array([label == own for label in labels])[places] for own in classes}


def plain(text: Any) -> str:
    """Return a user's text as an axis label must have it, to show as it was written."""
    return str(text).replace("$", r"\$")
