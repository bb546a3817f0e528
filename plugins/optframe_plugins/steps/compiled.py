"""Compiling a loop with Numba. Import this only once a loop is needed: loading Numba is slow."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

# Reordering sums lets them be vectorised. Infinities and NaN keep their meaning.
_jit = partial(numba.njit, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})


def compiled(function: F) -> F:
    """Compile a function on its first call, and keep the result on disk for later processes."""
    try:
        return cast(F, _jit(cache=True)(function))
    except RuntimeError:  # with no folder to write to, each process compiles for itself
        return cast(F, _jit()(function))
