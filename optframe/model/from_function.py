"""Reading the arguments of `Problem.from_function`, as those of `Problem`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from optframe import registry
from optframe.inputs.arrays import as_numbers
from optframe.model.identity import Identity
from optframe.model.validation import check_flag
from optframe.numerics.algebra import Array
from optframe.parts.function import Function
from optframe.storage.matrix import double

if TYPE_CHECKING:
    from optframe.model.problem import Problem

P = TypeVar("P", bound="Problem")


@np.errstate(all="ignore")
def from_function(build: Callable[..., P], value: Any, start: Any, gradient: Any, convex: Any) -> P:
    """Return the problem whose objective is `value`, once both functions have worked at `start`."""
    for name, given in (("value", value), ("gradient", value if gradient is None else gradient)):
        if not callable(given):
            raise TypeError(f"{name} must be a function of an array, not {type(given).__name__}")
    numbers = as_numbers(start, "start")
    origin = np.array(numbers, double(numbers.dtype))
    if not origin.size or not np.isfinite(origin).all():
        raise ValueError("start must hold at least one number, and no NaN or infinity")
    _check_value(np.asarray(value(origin.copy())))
    gradient = _differentiated(value, origin.shape) if gradient is None else gradient
    _check_gradient(np.asarray(gradient(origin.copy())), origin)

    function = Function(value, gradient, origin, check_flag("convex", convex))
    theta = origin.reshape(-1) if origin.ndim < 2 else origin.reshape(len(origin), -1)
    problem = build(Identity(len(theta)), theta, function, intercept=False)
    problem.default_start = theta, None
    return problem


def _differentiated(
    value: Callable[[Array], Any], shape: tuple[int, ...]
) -> Callable[[Array], Array]:
    """Return the gradient that the `autodiff` loss finds, taking the whole array for one row."""

    def function(row: Any, _: Array) -> Any:
        # The factor gives one value for the row, and a gradient of NaN where that value is `inf`.
        return value(row.reshape(shape)) * (1 + 0 * abs(row).sum(axis=1))

    loss = registry.loss("autodiff", fn=function)
    return lambda x: loss.gradient(x.reshape(1, -1), np.zeros(1)).reshape(shape)


def _check_value(value: Array) -> None:
    if value.ndim:
        raise ValueError(f"value must return one number, not an array of shape {value.shape}")
    if value.dtype.kind not in "iuf":
        hint = "; square abs(r), not r" if value.dtype.kind == "c" else ""
        raise TypeError(f"value must return a real number, not {value.item()!r}{hint}")
    if not np.isfinite(value):
        raise ValueError(f"value is {value} at the start; pass a `start` where it is finite")


def _check_gradient(gradient: Array, start: Array) -> None:
    if gradient.shape != start.shape:
        raise ValueError(f"gradient returned shape {gradient.shape}, but start has {start.shape}")
    if gradient.dtype.kind == "c" and start.dtype.kind != "c":
        raise TypeError("gradient is complex, but start is real; pass a complex start")
    if not np.isfinite(gradient).all():
        raise ValueError("the gradient is not finite at the start; pass a `start` where it is")
