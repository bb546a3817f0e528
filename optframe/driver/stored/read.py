"""`load`: from a file, which is not trusted, to a `Result`."""

import io
import json
import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from optframe import registry
from optframe.driver.result import History, Result
from optframe.driver.state import Status
from optframe.driver.stored.archive import DOCUMENT, parsed_array, read_member
from optframe.driver.stored.values import Decoder, MissingLoss
from optframe.driver.stored.write import FORMAT, VERSION
from optframe.inputs.arrays import MAX_CLASSES
from optframe.inputs.columns import Column, Columns
from optframe.inputs.formula import Formula
from optframe.parts.loss import Loss
from optframe.parts.parameters import with_fields

_ZIP_SIGNATURE = b"PK\x03\x04"


class _Refused(Exception):
    """A file is not damaged, but cannot be loaded as asked."""


def load(
    path: str | os.PathLike[str], *, trusted: bool = False, loss: str | Loss | None = None
) -> Result:
    """Read a file that `Result.save` wrote, in this release or any earlier one.

    No code in the file is run. A formula is code that `predict` would run, so a file with one needs
    `trusted=True`. A loss that no plugin offers by name must be given as `loss`, and gets the
    file's fitted parameters. Any other file raises `ValueError`.
    """
    given = None if loss is None else registry.loss(loss)
    with Path(path).open("rb") as file:
        try:
            return _read(file, trusted is True, given)
        except (_Refused, MissingLoss) as error:
            raise ValueError(f"cannot load {path}: {error}") from None
        except ImportError:
            raise
        except Exception as error:  # ZIP, JSON and NumPy have a dozen kinds for damaged input
            cause = f"{type(error).__name__}: {error}"
            raise ValueError(f"cannot load {path}: it is truncated or damaged ({cause})") from None


def _read(file: io.BufferedReader, trusted: bool, given: Loss | None) -> Result:
    foreign = _Refused("it is not a result saved by optframe")
    if not (signature := file.read(len(_ZIP_SIGNATURE))):
        raise _Refused("it is empty")
    if not _ZIP_SIGNATURE.startswith(signature):
        raise foreign
    size = file.seek(0, os.SEEK_END)
    with zipfile.ZipFile(file) as archive:
        if DOCUMENT not in archive.namelist():
            raise foreign
        document = json.loads(read_member(archive, DOCUMENT, size))
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise foreign
        if (version := _typed(document["version"], int)) > VERSION:
            raise _Refused(
                f"it has version {version} of the format, from a newer optframe"
                f" ({document.get('written_by')}); this release reads up to version {VERSION}"
            )
        if document["formula"] is not None and not trusted:
            raise _Refused(
                f"it holds the formula {document['formula']['text']!r}, which is code that predict"
                " would run. If you trust the file, pass trusted=True"
            )
        decode = Decoder(lambda name: parsed_array(read_member(archive, name, size)))
        return _checked(_result(document, decode, given))


def _result(document: dict[str, Any], decode: Decoder, given: Loss | None) -> Result:
    def field(name: str, kind: Any) -> Any:
        return _typed(decode(document[name]), kind)

    history = (decode(document["history"][name]) for name in ("objective", "gap", "time"))
    columns = tuple(map(_column, document["columns"]))
    names = document["feature_names"]
    return Result(
        coef=field("coef", np.ndarray),
        intercept=field("intercept", np.ndarray | np.generic | float),
        objective=field("objective", float),
        gap=field("gap", float | None),
        status=Status(document["status"]),
        message=field("message", str),
        iterations=field("iterations", int),
        history=History(*(_typed(values, np.ndarray) for values in history)),
        loss=_loss(document["loss"], decode, given),
        classes=field("classes", np.ndarray | None),
        feature_names=None if names is None else _texts(names),
        needs_offset=field("needs_offset", bool),
        columns=Columns(columns),
        formula=None if document["formula"] is None else _formula(document["formula"], decode),
    )


def _column(stored: dict[str, Any]) -> Column:
    levels = _typed(stored["levels"], list | None)
    levels = None if levels is None else tuple(_typed(x, int | float | str) for x in levels)
    return Column(_typed(stored["name"], str), levels, _typed(stored["reference"], bool))


def _formula(stored: dict[str, Any], decode: Decoder) -> Formula:
    return Formula(
        text=_typed(stored["text"], str),
        variables=_texts(stored["variables"]),
        offset=_typed(stored["offset"], str | None),
        full_rank=_typed(stored["full_rank"], bool),
        transforms=_typed(decode(stored["transforms"]), dict),
        levels=_typed(decode(stored["levels"]), dict),
    )


def _loss(stored: dict[str, Any], decode: Decoder, given: Loss | None) -> Loss:
    if given is None and stored["value"] is not None:
        loss: Loss = _typed(decode(stored["value"]), Loss)
        return loss
    if given is None:
        raise _Refused(
            f"its loss, {stored['class']}, is not registered or holds a function, so the file"
            " cannot rebuild it. Pass it again, as load(path, loss=...)"
        )
    if type(given).__name__ != stored["class"] or set(given.fitted) != set(stored["fitted"]):
        raise _Refused(f"its loss is {stored['class']}, not {type(given).__name__}")
    fitted = {name: decode(value) for name, value in stored["fitted"].items()}
    return with_fields(given, fitted) if fitted else given


def _checked(result: Result) -> Result:
    """Refuse fields that do not belong together, which would otherwise fail only when used."""
    coef, intercept, history = result.coef, np.asarray(result.intercept), result.history
    loss, classes, names = result.loss, result.classes, result.feature_names
    if coef.dtype.kind not in "fc" or intercept.dtype.kind not in "fc":
        raise ValueError("the coefficients are not numbers")
    if intercept.shape not in ((), coef.shape[1:]):
        raise ValueError("the intercept does not match the coefficients")
    if names is not None and len(names) != len(coef):
        raise ValueError("the names do not match the coefficients")
    if result.columns and len(result.columns.sources) != len(coef):
        raise ValueError("the columns do not match the coefficients")
    shapes = {values.shape for values in (history.objective, history.gap, history.time)}
    if shapes != {(max(history.time.size, 1),)}:
        raise ValueError("the history is uneven")
    if loss.unknown or (classes is not None) != loss.domain.labelled:
        raise ValueError("the loss does not match the fit")
    if classes is not None and len(classes) > MAX_CLASSES:
        raise ValueError("there are too many classes")
    if classes is not None and np.size(loss.codes(len(classes))[0]) != intercept.size:
        raise ValueError("the classes do not match the coefficients")
    return result


def _texts(values: Any) -> tuple[str, ...]:
    return tuple(_typed(value, str) for value in _typed(values, list))


def _typed(value: Any, kind: Any) -> Any:
    if not isinstance(value, kind):
        wanted = getattr(kind, "__name__", kind)
        raise TypeError(f"found {type(value).__name__} in place of {wanted}")
    return value
