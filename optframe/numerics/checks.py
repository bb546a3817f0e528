"""Checks that every layer needs: a parameter's range, and an optional library's presence."""

import importlib
import math
from numbers import Real
from types import ModuleType
from typing import Any

_NUMBERS = float, int, Real  # the abstract class is slow to ask


def check_number(
    name: str, value: Any, low: float = 0.0, high: float = math.inf, *, strict: bool = False
) -> None:
    """Refuse a parameter that is not one finite number from `low` to `high` (open if `strict`)."""
    if isinstance(value, bool) or not isinstance(value, _NUMBERS):
        raise TypeError(f"{name} must be one real number, not {value!r}")
    number = float(value)
    if not (math.isfinite(number) and (low < number < high if strict else low <= number <= high)):
        bounds = f"{'greater than' if strict else 'at least'} {low:g}"
        if high < math.inf:
            bounds += f" and {'less than' if strict else 'at most'} {high:g}"
        raise ValueError(f"{name} must be finite and {bounds}, not {value!r}")


def import_extra(module: str, package: str, purpose: str) -> ModuleType:
    """Import an optional library, or say which package to install."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"{purpose} needs {package}: pip install {package}") from error
