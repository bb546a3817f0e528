"""Reading the arguments of `Problem.from_formula`, as those of `Problem`."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

from optframe import registry
from optframe.inputs.formula import Formula, as_table, column_of, other_columns
from optframe.inputs.frames import check_index
from optframe.parts.loss import Loss
from optframe.parts.penalty import Penalty

if TYPE_CHECKING:
    from optframe.model.problem import Problem

P = TypeVar("P", bound="Problem")


def from_formula(
    build: Callable[..., P],
    text: str,
    frame: Any,
    loss: str | Loss,
    penalty: str | Penalty | None,
    *,
    weights: Any = None,
    offset: Any = None,
    data: Mapping[str, Any] | None = None,
    **options: Any,
) -> P:
    """Return the problem that a formula describes, which remembers it for predicting."""
    if not isinstance(text, str):
        raise TypeError(f'formula must be text such as "y ~ x", not {type(text).__name__}')
    table = as_table(frame)
    named_offset = offset if isinstance(offset, str) else None

    def per_row(values: Any, option: str) -> Any:
        check_index(table, values, option)
        return column_of(table, values, option) if isinstance(values, str) else values

    used = [weights, offset]
    if isinstance(data, Mapping):
        used += data.values()
        data = {name: per_row(values, f"data[{name!r}]") for name, values in data.items()}
    formula = Formula(text, other_columns(table, used), named_offset, full_rank=penalty is None)
    y = formula.response(table)
    formula, regressors = formula.fitted(table)
    X, terms, intercept, _ = regressors

    if options.pop("intercept", intercept) != intercept:
        raise ValueError('the formula decides the intercept: "y ~ x" has one, "y ~ 0 + x" none')
    offset = regressors.offset_or(offset if named_offset is None else None)
    penalty = None if penalty is None else registry.penalty(penalty).bind(terms)
    weights, offset = per_row(weights, "weights"), per_row(offset, "offset")
    problem = build(
        X,
        y,
        loss,
        penalty,
        intercept=intercept,
        weights=weights,
        offset=offset,
        data=data,
        **options,
    )
    problem.layout = replace(problem.layout, feature_names=terms.feature_names, formula=formula)
    return problem
