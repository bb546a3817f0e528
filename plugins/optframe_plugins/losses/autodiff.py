"""A loss from its value alone, differentiated by autograd, JAX or PyTorch."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

import numpy as np

import optframe as of
from optframe import Array

RowFunction = Callable[..., Any]

# JAX compiles anew for each length, so rows are padded to a power of two, and to at least this.
_FEWEST_ROWS = 256
# The least nudge is this power of the least normal number, so that its fourth power survives.
_LEAST_NUDGE = 1 / 4


class _Compiled(NamedTuple):
    """`fn` and its gradient in optframe's convention, on NumPy arrays."""

    value: RowFunction
    gradient: RowFunction


def _of_rows(data: dict[str, Array], rows: Array) -> dict[str, Array]:
    return {name: values[rows] for name, values in data.items()}


def _one_per_row(fn: RowFunction) -> RowFunction:
    """Make `fn` refuse to return anything but one real number per row, at full precision."""

    def checked(p: Any, y: Any, **data: Any) -> Any:
        values = fn(p, y, **data)
        shape, dtype = tuple(getattr(values, "shape", ())), getattr(values, "dtype", None)
        if shape != (len(p),):
            raise ValueError(
                f"fn must return one value per row, but gave shape {shape} for predictions of shape"
                f" {tuple(p.shape)}; sum over a row's columns, and never over the rows"
            )
        if "complex" in str(dtype):
            raise TypeError(f"fn must return real values, not {dtype}; square abs(r), not r")
        if str(p.dtype).endswith(("float64", "complex128")) and "float64" not in str(dtype):
            raise TypeError(f"fn must keep double precision, but returned {dtype}")
        return values

    return checked


def _autograd(fn: RowFunction) -> _Compiled:
    autograd = of.import_extra("autograd", "autograd", 'backend="autograd"')
    conjugate_gradient = autograd.grad(lambda p, y, **data: fn(p, y, **data).sum())
    return _Compiled(fn, lambda p, y, **data: np.conj(conjugate_gradient(p, y, **data)))


def _jax(fn: RowFunction) -> _Compiled:
    jax = of.import_extra("jax", "jax", 'backend="jax"')

    def compiled(function: RowFunction) -> RowFunction:
        jitted = jax.jit(function)

        def call(p: Array, y: Array, **data: Array) -> Array:
            n = len(p)
            rows = np.minimum(np.arange(max(_FEWEST_ROWS, 1 << (n - 1).bit_length())), n - 1)
            with jax.enable_x64(True):  # for this thread and this block only
                return np.asarray(jitted(p[rows], y[rows], **_of_rows(data, rows)))[:n]

        return call

    conjugate_gradient = jax.grad(lambda p, y, **data: fn(p, y, **data).sum())
    gradient = compiled(lambda p, y, **data: conjugate_gradient(p, y, **data).conj())
    return _Compiled(compiled(fn), gradient)


def _torch(fn: RowFunction) -> _Compiled:
    torch = of.import_extra("torch", "torch", 'backend="torch"')

    def tensor(array: Array) -> Any:
        return torch.from_numpy(array.copy())  # a tensor cannot be read-only

    def at(p: Any, y: Array, data: dict[str, Array]) -> Any:
        return fn(p, tensor(y), **{name: tensor(values) for name, values in data.items()})

    def value(p: Array, y: Array, **data: Array) -> Any:
        with torch.no_grad():
            return at(tensor(p), y, data).numpy(force=True)

    def gradient(p: Array, y: Array, **data: Array) -> Any:
        with torch.inference_mode(False), torch.enable_grad():
            leaf = tensor(p).requires_grad_()
            return torch.autograd.grad(at(leaf, y, data).sum(), leaf)[0].numpy(force=True)

    return _Compiled(value, gradient)


_BACKENDS = {
    "autograd": (_autograd, "autograd.numpy"),
    "jax": (_jax, "jax.numpy"),
    "torch": (_torch, "torch"),
}


@dataclass(frozen=True)
class Autodiff(of.Loss):
    """`fn(p, y)`, which gives one real value per row, with its gradient derived for it.

    `fn` is written with the functions of the `backend`: `autograd.numpy`, `jax.numpy` or `torch`.
    `domain` and `convex` are the claims that any loss makes. `fn` gets any `data` by keyword.
    """

    fn: RowFunction
    backend: str = "autograd"
    domain: of.Domain = of.Loss.domain
    convex: bool = True
    _compiled: _Compiled = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if not callable(self.fn):
            raise TypeError(f"fn must be a function of (p, y), not {self.fn!r}")
        if self.backend not in tuple(_BACKENDS):
            raise ValueError(f"backend must be one of {tuple(_BACKENDS)}, not {self.backend!r}")
        if not isinstance(self.domain, of.Domain):
            raise TypeError(f"domain must be an optframe.Domain, not {self.domain!r}")
        if not isinstance(self.convex, bool | np.bool_):
            raise TypeError(f"convex must be True or False, not {self.convex!r}")
        compile_, _ = _BACKENDS[self.backend]
        object.__setattr__(self, "_compiled", compile_(_one_per_row(self.fn)))

    def __reduce__(self) -> tuple[Any, ...]:
        # What the backend made of `fn` cannot be pickled, so a copy makes its own.
        return type(self), tuple(getattr(self, given.name) for given in fields(self) if given.init)

    @property
    def label(self) -> str:
        return f"autodiff({getattr(self.fn, '__name__', type(self.fn).__name__)})"

    def value(self, p: Array, y: Array, **data: Array) -> Array:
        return self._call("value", p, y, data).astype(p.real.dtype)

    def gradient(self, p: Array, y: Array, **data: Array) -> Array:
        with np.errstate(invalid="ignore", divide="ignore"):
            gradient = self._call("gradient", p, y, data).astype(p.dtype)
            undefined = np.isnan(gradient).reshape(len(p), -1).any(axis=1)
            if undefined.any():
                # The chain rule gives 0/0 for a norm at zero. The mean of the gradients just
                # either side is the gradient if there is one, and a subgradient if not.
                at, given = p[undefined], (y[undefined], _of_rows(data, undefined))
                sides = [self._call("gradient", at + s * _nudge(at), *given) for s in (1, -1)]
                gradient[undefined] = (sides[0] + sides[1]) / 2
        return gradient

    def _call(self, method: str, p: Array, y: Array, data: dict[str, Array]) -> Array:
        try:
            return np.asarray(getattr(self._compiled, method)(p, y, **data))
        except Exception as error:
            _, namespace = _BACKENDS[self.backend]
            error.add_note(f"In {self.label}.{method}, whose fn must be written with {namespace}.")
            raise


def _nudge(p: Array) -> Array:
    """Return a step of a few roundings that moves every real coordinate of each row."""
    rows = p.reshape(len(p), -1)
    least = np.finfo(p.dtype).tiny ** _LEAST_NUDGE
    size = np.maximum(2 * np.spacing(np.abs(rows).max(axis=1, keepdims=True)), least)
    direction = np.arange(1, rows.shape[1] + 1) * (1 + 1j if p.dtype.kind == "c" else 1)
    nudge: Array = (size * direction).astype(p.dtype).reshape(p.shape)
    return nudge
