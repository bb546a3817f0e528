"""The laws of a Hermitian inner product and its norm."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from hypothesis import strategies as st

from optframe.numerics.algebra import Array
from optframe.testing import strategies
from optframe.testing._law import Law, require, rule, show
from optframe.testing._runs import Problems

# The two sides of a law may differ by so many roundings, which allows any order of summation.
_ROUNDINGS = 1e3


@dataclass(frozen=True)
class _Vectors:
    inner: Callable[[Array, Array], Any]
    norm: Callable[[Array], Any]
    a: Array
    b: Array
    factor: Array

    def __str__(self) -> str:
        return f"a = {show(self.a)}, b = {show(self.b)}, c = {show(self.factor)}, in {self.a.dtype}"

    def require_equal(self, left: Any, right: Any, claim: str) -> None:
        size = abs(self.inner(self.a, self.a)) + abs(self.inner(self.b, self.b))
        slack = _ROUNDINGS * np.finfo(self.a.dtype).eps * (1 + abs(self.factor)) * size
        require(abs(left - right) <= slack, f"{claim} fails: {left} against {right}")


@rule("hermitian", "conjugate one argument: inner(a, b) is np.vdot(b, a).")
def hermitian(v: _Vectors) -> None:
    v.require_equal(v.inner(v.a, v.b), np.conj(v.inner(v.b, v.a)), "inner(a, b) = inner(b, a)*")


@rule("linearity", "the second argument is the conjugated one: inner(a, b) is np.vdot(b, a).")
def linearity(v: _Vectors) -> None:
    expected = v.factor * v.inner(v.a, v.b) + v.inner(v.b, v.b)
    claim = "inner(c a + b, b) = c inner(a, b) + inner(b, b)"
    v.require_equal(v.inner(v.factor * v.a + v.b, v.b), expected, claim)


@rule("norm", "norm(a) is the real square root of inner(a, a); sum abs(a) ** 2, not a ** 2.")
def norm(v: _Vectors) -> None:
    length = v.norm(v.a)
    require(np.isrealobj(length) and length >= 0, f"norm(a) is {length}")
    require((length > 0) == v.a.any(), f"norm(a) is {length}")
    v.require_equal(length**2, v.inner(v.a, v.a), "norm(a)^2 = inner(a, a)")


def inner_laws(inner: Any, length: Any, problems: Problems | None = None) -> Iterator[Law]:
    """Yield the laws from which those of Cauchy-Schwarz and the triangle follow."""

    @st.composite
    def vectors(draw: st.DrawFn) -> _Vectors:
        if problems is None:
            dtype, shape = draw(strategies.dtypes()), draw(st.sampled_from([(1,), (3,), (2, 2)]))
        else:
            problem = draw(problems)
            dtype, shape = problem.dtype, problem.coef_shape
        a, b = (draw(strategies.arrays(shape, dtype, extreme=True)) for _ in range(2))
        return _Vectors(inner, length, a, b, draw(strategies.arrays((), dtype)))

    return (law.over(vectors()) for law in (hermitian, linearity, norm))
