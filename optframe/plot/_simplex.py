"""The simplex of vertex discriminant analysis."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from optframe.driver.result import Result
from optframe.numerics.algebra import Array
from optframe.plot._axes import add_legend, axes_or_new, rows_by_class

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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
    rows = rows_by_class(y, len(p), known)
    codes = result.loss.codes(len(known))
    vertices, radius = codes[[known.index(label) for label in shown]], result.loss.tube(codes)
    corners, points = _on_face(vertices, vertices), _on_face(np.asarray(p), vertices)
    if len(shown) == 2:
        # An edge has no second direction, so the rows are spread out in their order.
        points[:, 1] = np.linspace(-0.5, 0.5, len(p))
    ax, dots = axes_or_new(ax), []
    ax.fill(*corners.T, fill=False, edgecolor="0.4", linewidth=1, zorder=3)
    for label, corner in zip(shown, corners, strict=True):
        dots += ax.plot(*points[rows[label]].T, ".", alpha=0.7)
        ball = corner[:, None] + radius * _ball(len(shown))
        ax.fill(*ball, color=dots[-1].get_color(), alpha=0.15, linewidth=0)
        ax.plot(*corner, "o", color=dots[-1].get_color(), markeredgecolor="k", ms=9, zorder=4)
    ax.set_aspect("equal", adjustable="datalim")
    if len(shown) == 2:
        ax.set_yticks([])
    add_legend(ax, dots, shown)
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
