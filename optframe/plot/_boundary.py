"""A classifier's regions in the plane of two features."""

from typing import TYPE_CHECKING, Any

import narwhals as nw
import numpy as np

from optframe.driver.result import Result
from optframe.inputs.arrays import as_finite
from optframe.inputs.frames import is_frame
from optframe.plot._axes import add_legend, axes_or_new, plain, rows_by_class

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GRID, _MARGIN = 400, 0.05


def boundary(model: Any, X: Any, y: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Plot the regions in which a classifier picks each class, and the rows of X coloured by y.

    `model` is a result, or any fitted estimator with `classes_`. X has two numeric columns.
    """
    classes = model.classes if isinstance(model, Result) else getattr(model, "classes_", None)
    if classes is None:
        raise TypeError(
            "boundary needs the result of a fit to class labels, or a fitted classifier"
        )
    frame = nw.from_native(X, eager_only=True) if is_frame(X) else None
    points = as_finite(X if frame is None else frame.to_numpy(), "X")
    if points.shape[1:] != (2,) or points.dtype.kind == "c":
        raise ValueError(f"boundary needs an X of two real columns, not of shape {points.shape}")
    known = np.asarray(classes).tolist()
    rows = rows_by_class(y, len(points), known)

    margins = _MARGIN * np.where(np.ptp(points, axis=0), np.ptp(points, axis=0), 1)
    xs, ys = np.linspace(points.min(axis=0) - margins, points.max(axis=0) + margins, _GRID).T
    grid: Any = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)
    if frame is not None:
        columns = dict(zip(frame.columns, grid.T, strict=True))
        grid = nw.from_dict(columns, backend=nw.get_native_namespace(frame)).to_native()
    picked = np.asarray(model.predict(grid)).reshape(_GRID, _GRID)
    ax, dots = axes_or_new(ax), []
    for label in known:
        dots += ax.plot(*points[rows[label]].T, ".", markersize=5)
        if (region := 1.0 * (picked == label)).any():
            ax.contourf(xs, ys, region, [0.5, 1.5], colors=[dots[-1].get_color()], alpha=0.15)
        if np.ptp(region):
            ax.contour(xs, ys, region, [0.5], colors="0.3", linewidths=0.7)
    across, up = map(plain, ("column 0", "column 1") if frame is None else frame.columns)
    ax.set(xlabel=across, ylabel=up)
    add_legend(ax, dots, known)
    return ax
