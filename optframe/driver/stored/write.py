"""From a `Result` to its file."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from optframe.driver.stored.archive import write_archive
from optframe.driver.stored.values import Encoder
from optframe.parts.loss import Loss
from optframe.version import __version__

if TYPE_CHECKING:
    from optframe.driver.result import Result

FORMAT = "optframe result"
VERSION = 1
"""It rises whenever an older release would misread a file. Every version stays readable."""


def write(result: "Result", path: str | os.PathLike[str]) -> None:
    """Save a result. Each field is spelt out, so that no change elsewhere moves the format."""
    encode, history, formula = Encoder(), result.history, result.formula
    document = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": __version__,
        "coef": encode(result.coef),
        "intercept": encode(result.intercept),
        "objective": encode(float(result.objective)),
        "gap": encode(None if result.gap is None else float(result.gap)),
        "status": result.status.value,
        "message": result.message,
        "iterations": int(result.iterations),
        "history": {name: encode(getattr(history, name)) for name in ("objective", "gap", "time")},
        "loss": _loss(result.loss, encode),
        "classes": encode(result.classes),
        "feature_names": result.feature_names,
        "needs_offset": result.needs_offset,
        "columns": [
            {"name": column.name, "levels": column.levels, "reference": column.reference}
            for column in result.columns.columns
        ],
        "formula": formula
        and {
            "text": formula.text,
            "variables": formula.variables,
            "offset": formula.offset,
            "full_rank": formula.full_rank,
            "transforms": encode(formula.transforms),
            "levels": encode(formula.levels),
        },
    }
    write_archive(Path(path), document, encode.arrays)


def _loss(loss: Loss, encode: Encoder) -> dict[str, Any]:
    """Describe a loss. One that has no name, or holds a function, must be given to `load`."""
    try:
        value = encode(loss)
    except TypeError:
        value = None
    fitted = {field: encode(getattr(loss, field)) for field in loss.fitted}
    return {"class": type(loss).__name__, "value": value, "fitted": fitted}
