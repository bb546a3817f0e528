"""The laws of any method on arrays: shapes, types, and inputs left alone."""

import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any

import numpy as np
from hypothesis import strategies as st

from optframe.numerics.algebra import Array
from optframe.numerics.rounding import HUGE
from optframe.parts.loss import Loss
from optframe.testing import strategies
from optframe.testing._function import inexact
from optframe.testing._law import Law, Violation, listed, require, rule, show
from optframe.testing._limits import AGREEMENT
from optframe.testing._runs import Problems, loss_rows

# In single precision a result may be off by this share, and by so many times what this nudge of p
# changes.
_SINGLE_ERROR, _NUDGE_MARGIN, _NUDGE = 0.01, 10, 1e-5


@dataclass(frozen=True)
class Method:
    """A method, and what it returns: one real number for each row or in all, or else an array."""

    name: str
    call: Callable[..., Any]
    real: bool = False


@dataclass(frozen=True)
class Calls:
    """A part's methods, to call alike: with `p`, `y` and any further data, or with `W`."""

    part: Any
    methods_of: Callable[[Any], list[Method]]
    arguments: dict[str, Array]

    def __str__(self) -> str:
        return f"{listed(self.arguments)}, in {self.first.dtype}"

    @property
    def first(self) -> Array:
        return next(iter(self.arguments.values()))

    @property
    def single(self) -> bool:
        return np.finfo(self.first.dtype).bits == 32

    def results(self, change: Callable[[Array], Array] = np.copy) -> Iterator[tuple[Method, Array]]:
        """Yield what each method gives, for arguments that `change` has made from these."""
        for method in self.methods_of(self.part):
            data = {name: change(array) for name, array in self.arguments.items()}
            leading = [data.pop(name) for name in ("p", "y", "W") if name in data]
            try:
                yield method, np.asarray(method.call(*leading, **data))
            except (TypeError, ValueError, ArithmeticError):
                # The solver works in double precision, so a part is free to take nothing else.
                if not self.single:
                    raise

    def require_shape(self, method: Method, result: Array) -> None:
        per_row = self.first.shape[:1] if "y" in self.arguments else ()
        shape = per_row if method.real else self.first.shape
        require(result.shape == shape, f"{method.name} has shape {result.shape}, not {shape}")


@st.composite
def loss_calls(
    draw: st.DrawFn,
    part: Any,
    methods_of: Callable[[Any], list[Method]],
    loss: Loss,
    problems: Problems | None,
    bits: tuple[int, ...] = (64, 32),
) -> Calls:
    """Draw the arguments that a loss's methods get, in some precisions."""
    dtype, y, data = draw(loss_rows(loss, draw(st.integers(1, 4)), bits, problems))
    p = draw(strategies.arrays(y.shape, dtype))
    arguments = {"p": p + y if draw(st.booleans()) else p, "y": y, **data}
    if loss.couples_rows:
        weights = 1 + np.abs(draw(strategies.arrays(len(p), float)))
        arguments["weights"] = weights / weights.sum()
    return Calls(part, methods_of, arguments)


@rule(
    "shapes",
    "a loss gives one value per row and a penalty one in all; a gradient or proximal point is"
    " shaped like its input. `of.row_norm`, `of.row_dot` and `of.per_row` suit (n,) and (n, k).",
)
def shapes(case: Calls) -> None:
    for method, result in case.results():
        case.require_shape(method, result)


@rule(
    "dtypes",
    "values are real, so use abs(r) ** 2 and not r ** 2; keep the precision of the input.",
)
def dtypes(case: Calls) -> None:
    for method, result in case.results():
        wanted = np.finfo(case.first.dtype).dtype if method.real else case.first.dtype
        allowed = [wanted, np.finfo(wanted).dtype, np.float64, np.result_type(wanted, np.float64)]
        require(
            result.dtype in allowed or result.dtype.kind in "biu",
            f"{method.name} has dtype {result.dtype}, not {wanted}",
        )


@rule(
    "inputs_untouched",
    "`p -= y` and `out=p` write into the caller's array; write `r = p - y`.",
)
def inputs_untouched(case: Calls) -> None:
    handed: list[tuple[Array, Array]] = []

    def hand(array: Array) -> Array:
        handed.append((array, array.copy()))
        return handed[-1][1]

    for method, _ in case.results(hand):
        for before, after in handed:
            require(
                np.array_equal(before, after),
                f"{method.name} changed its argument {show(before)} to {show(after)}",
            )


@rule(
    "finite",
    "0 / 0 at a zero residual is the usual cause: use `of.ratio`. Outside a function's domain its"
    " value is inf, not NaN.",
)
def finite(case: Calls) -> None:
    results = {method.name: result for method, result in case.results()}
    values = results["value"]
    require((values > -np.inf).all(), f"value is {show(values)}")
    if "gradient" in results:
        gradient = results["gradient"]
        require(not np.isnan(gradient[values < HUGE]).any(), f"gradient is {show(gradient)}")


@rule(
    "single_precision",
    "test for complex input with `np.iscomplexobj`, not by one dtype, and assume no item size.",
)
def single_precision(case: Calls) -> None:
    def double(shift: float) -> dict[str, Array]:
        def change(array: Array) -> Array:
            if array.dtype.kind not in "fc":
                return array
            wide = array.astype(np.result_type(array, np.float64))
            nudge = shift * np.sqrt(np.arange(1, wide.size + 1)).reshape(wide.shape)
            return wide + nudge * (1 + wide) if array is case.first else wide

        return {method.name: inexact(result) for method, result in case.results(change)}

    exact, ahead, behind = double(0), double(_NUDGE), double(-_NUDGE)
    for method, result in case.results():
        # A value may lose all its digits to cancellation, and beside a kink either slope is right.
        if method.name in ("gradient", "prox") and np.isfinite(result).all():
            name = method.name
            spread = max(np.abs(other[name] - exact[name]).max() for other in (ahead, behind))
            tolerance = _SINGLE_ERROR * (1 + np.abs(exact[name]).max()) + _NUDGE_MARGIN * spread
            require(
                not np.abs(result - exact[name]).max() > tolerance,
                f"{name} is {show(result)}, but {show(exact[name])} in double precision",
            )


@rule(
    "rowwise",
    "the solver passes any subset of the rows, so use no mean, maximum or count over them, and"
    " keep nothing between calls.",
)
def rowwise(case: Calls) -> None:
    together = {method.name: inexact(result) for method, result in case.results()}
    for row in range(len(case.first)):
        for method, alone in case.results(itemgetter([row])):
            among = together[method.name]
            scale = np.abs(among[np.isfinite(among)]).max(initial=1)
            require(
                np.allclose(
                    alone[0], among[row], AGREEMENT, AGREEMENT * scale / 10, equal_nan=True
                ),
                f"{method.name} of row {row} is {show(alone[0])} alone, but {show(among[row])}"
                " among the others",
            )


@rule(
    "portable",
    "a pickled copy must give the same answers: keep no lock, handle or local function in the part,"
    " or do not declare `portable`.",
)
def portable(case: Calls) -> None:
    try:
        copied = case.methods_of(pickle.loads(pickle.dumps(case.part)))
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise Violation(f"it cannot be pickled: {error}") from None
    twin = replace(case, methods_of=lambda _: copied)
    for (method, result), (_, again) in zip(case.results(), twin.results(), strict=True):
        same = np.array_equal(result, again, equal_nan=True)
        require(same, f"{method.name} is {show(result)}, but a copy's is {show(again)}")


def contract_laws(
    calls: Callable[[tuple[int, ...]], st.SearchStrategy[Calls]], travels: bool
) -> Iterator[Law]:
    """Yield the laws of losses and penalties alike, given calls in some precisions, in bits."""
    for law in (shapes, dtypes, inputs_untouched):
        yield law.over(calls((64, 32)), 30)
    yield finite.over(calls((64,)), 60)
    yield single_precision.over(calls((32,)), 20)
    if travels:
        yield portable.over(calls((64,)), 10)
