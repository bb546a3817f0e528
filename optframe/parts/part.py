"""What every pluggable part shares: optional capabilities and parameter checks."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from optframe.numerics.algebra import Array


class MissingCapability(TypeError):
    """A part was asked for something that it does not supply."""


class Part:
    """A loss, penalty, majorizer, step rule or stopping criterion."""

    @property
    def portable(self) -> bool:
        """Whether a pickled copy of a loss or penalty works on a Dask worker, in any thread."""
        return False

    @property
    def tested(self) -> bool:
        """Whether a loss passes `optframe.testing`, so that `solve` may skip its spot check."""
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


def returned(part: Part, method: str, result: Any, shape: tuple[int, ...], dtype: Any) -> Array:
    """Return what a plugin's method gave as an array, or name the plugin if it does not fit."""
    array: Array = result if type(result) is np.ndarray else np.asarray(result)
    if array.shape != shape:
        raise ValueError(f"{part.label}.{method} returned shape {array.shape}, not {shape}")
    if array.dtype == dtype:
        return array
    if array.dtype.kind not in "biu" and array.dtype != np.float64:
        raise TypeError(
            f"{part.label}.{method} returned dtype {array.dtype}, not {np.dtype(dtype)}"
        )
    return array.astype(dtype)
