"""Labels, parameters and state as JSON. What JSON lacks becomes `{tag: content}`."""

import datetime
import decimal
import inspect
import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from optframe import registry
from optframe.numerics.algebra import Array
from optframe.numerics.checks import import_extra
from optframe.parts.loss import Loss


class Encoder:
    """Turns values into JSON, and gathers the `arrays` that it names."""

    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}

    def __call__(self, value: Any) -> Any:
        match value:
            case np.generic():
                return {"scalar": self(np.asarray(value))}
            case np.ndarray() if value.dtype.hasobject and value.ndim == 1:
                return {"objects": self(value.tolist())}
            case np.ndarray() if not value.dtype.hasobject:
                name = f"{len(self.arrays)}.npy"
                self.arrays[name] = value
                return {"array": name}
            case float() if not math.isfinite(value):
                return {"float": repr(value)}
            case None | bool() | int() | float() | str():
                return value
            case list():
                return [self(item) for item in value]
            case tuple():
                return {"tuple": self(list(value))}
            case dict():
                return {"dict": [[self(key), self(item)] for key, item in value.items()]}
            case complex():
                return {"complex": self([value.real, value.imag])}
            case bytes():
                return {"bytes": value.hex()}
            case decimal.Decimal():
                return {"decimal": str(value)}
            case datetime.datetime():
                return {"datetime": value.isoformat()}
            case datetime.date():
                return {"date": value.isoformat()}
            case datetime.time():
                return {"time": value.isoformat()}
            case datetime.timedelta():
                return {"timedelta": [value.days, value.seconds, value.microseconds]}
            case Loss() if (entry := entry_of(value)) is not None:
                parameters = {key: self(item) for key, item in parameters_of(value).items()}
                return {"loss": [entry.name, entry.plugin.label, parameters]}
            case object(left=left, right=right, closed=str(closed)):
                return {"interval": self([left, right, closed])}
        raise TypeError(f"a saved result cannot hold {value!r}, of type {type(value).__name__}")


class Decoder:
    """Undoes `Encoder`. It builds only the types listed here, and losses that plugins offer."""

    def __init__(self, array: Callable[[str], Array]) -> None:
        self._readers: dict[str, Callable[[Any], Any]] = {
            "array": array,
            "scalar": lambda content: self(content)[()],
            "objects": lambda content: np.fromiter(self(content), object),
            "float": float,
            "tuple": lambda content: tuple(self(content)),
            "dict": lambda content: dict(self(content)),
            "complex": lambda content: complex(*self(content)),
            "bytes": bytes.fromhex,
            "decimal": decimal.Decimal,
            "datetime": datetime.datetime.fromisoformat,
            "date": datetime.date.fromisoformat,
            "time": datetime.time.fromisoformat,
            "timedelta": lambda content: datetime.timedelta(*content),
            "interval": self._interval,
            "loss": self._loss,
        }

    def __call__(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self(item) for item in value]
        if not isinstance(value, dict):
            return value
        ((tag, content),) = value.items()
        return self._readers[tag](content)

    def _interval(self, content: Any) -> Any:
        pandas = import_extra("pandas", "pandas", "a label that is an interval")
        return pandas.Interval(*self(content))

    def _loss(self, content: Any) -> Loss:
        name, plugin, parameters = content
        offers = [entry for entry in registry.entries("loss") if entry.name == name]
        if not offers:
            raise MissingLoss(f"its loss {name!r} comes from the plugin {plugin}, which is missing")
        name = name if len(offers) == 1 else f"{plugin}:{name}"
        return registry.loss(name, **{key: self(item) for key, item in parameters.items()})


class MissingLoss(Exception):
    """A file is sound, but no plugin offers its loss."""


def parameters_of(loss: Loss) -> dict[str, Any]:
    """Return the arguments of a loss's class, read from the attributes of the same names."""
    return {name: getattr(loss, name) for name in inspect.signature(type(loss)).parameters}


def entry_of(loss: Loss) -> registry.Entry | None:
    """Return the registered name that builds this loss from its parameters, if there is one."""
    for entry in registry.entries("loss"):
        if entry.factory is type(loss) or not isinstance(entry.factory, type):
            with suppress(AttributeError, TypeError, ValueError):
                own = parameters_of(loss)
                twin = entry.factory(**own)
                if type(twin) is type(loss) and _same(own, parameters_of(twin)):
                    return entry
    return None


def _same(first: dict[str, Any], second: dict[str, Any]) -> bool:
    return all(np.array_equal(first[name], second[name]) for name in first)
