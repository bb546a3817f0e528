"""Compiling a loop with Numba. Import this only once a loop is needed: loading Numba is slow."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])

# Reordering sums lets them be vectorised. Infinities and NaN keep their meaning.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract"}}


def compiled(function: F) -> F:
    """Compile a function on its first call, and keep the result on disk for later processes.

    Numba renews that copy when the function's own file changes, but not when a callee's does.
    """
    try:
        return cast(F, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))
    except RuntimeError:  # with no folder to write to, each process compiles for itself
        return cast(F, numba.njit(nogil=True, **_OPTIONS)(function))


def callee(function: F) -> F:
    """Let compiled functions call this one. It compiles sooner, as it needs no Python wrapper."""
    return register_jitable(**_OPTIONS)(function)
