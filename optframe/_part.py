"""What every pluggable part shares: optional capabilities and parameter checks."""

import importlib
import math
from collections.abc import Callable
from numbers import Real
from types import ModuleType
from typing import Any, NoReturn

import numpy as np

from optframe._algebra import Array


class MissingCapability(TypeError):
    """A part was asked for something that it does not supply."""


class Part:
    """A loss, penalty, majorizer, step rule or stopping criterion."""

    @property
    def portable(self) -> bool:
        """Whether a pickled copy of a loss or penalty works on a Dask worker, in any thread."""
        return False

    @property
    def label(self) -> str:
        """How messages refer to this part."""
        return type(self).__name__

    def provides(self, capability: Callable[..., Any]) -> bool:
        """Say whether this part overrides an optional method, as in `loss.provides(Loss.prox)`."""
        return getattr(type(self), capability.__name__) is not capability

    def _lacks(self, capability: str) -> NoReturn:
        raise MissingCapability(f"{self.label} has no `{capability}` method")


def check_number(
    name: str, value: Any, low: float = 0.0, high: float = math.inf, *, strict: bool = False
) -> None:
    """Refuse a parameter that is not one finite number from `low` to `high` (open if `strict`)."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be one real number, not {value!r}")
    number = float(value)
    if not (math.isfinite(number) and (low < number < high if strict else low <= number <= high)):
        bounds = f"{'greater than' if strict else 'at least'} {low:g}"
        if high < math.inf:
            bounds += f" and {'less than' if strict else 'at most'} {high:g}"
        raise ValueError(f"{name} must be finite and {bounds}, not {value!r}")


def returned(part: Part, method: str, result: Any, shape: tuple[int, ...], dtype: Any) -> Array:
    """Return what a plugin's method gave as an array, or name the plugin if it does not fit."""
    array: Array = np.asarray(result)
    if array.shape != shape:
        raise ValueError(f"{part.label}.{method} returned shape {array.shape}, not {shape}")
    if array.dtype == dtype:
        return array
    if array.dtype.kind not in "biu" and array.dtype != np.float64:
        raise TypeError(
            f"{part.label}.{method} returned dtype {array.dtype}, not {np.dtype(dtype)}"
        )
    return array.astype(dtype)


def import_extra(module: str, package: str, purpose: str) -> ModuleType:
    """Import an optional library, or say which package to install."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"{purpose} needs {package}: pip install {package}") from error
