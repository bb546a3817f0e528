"""`Formula`: from a raw frame to a matrix, through formulaic."""

import copy
import re
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from optframe.inputs.columns import Column, Columns, listed
from optframe.inputs.frames import factorised, is_frame
from optframe.numerics.algebra import Array
from optframe.numerics.checks import import_extra

# A matrix with at least this share of non-zero entries is faster dense, and not much larger.
_DENSE = 0.1
_CONTEXT = {"offset": lambda values: values}


@dataclass(frozen=True)
class _Term(Column):
    """A term as a penalty sees it: like a factor, with its features' names as the levels."""

    @property
    def feature_names(self) -> list[str]:
        return [str(name) for name in self.levels or ()]


class Regressors(NamedTuple):
    """The right-hand side of a formula, evaluated."""

    X: Any
    terms: Columns
    intercept: bool
    offset: Array | None

    def offset_or(self, given: Any) -> Any:
        """Return the formula's own offset or one that was given beside it, but never both."""
        if self.offset is not None and given is not None:
            raise ValueError("the formula has an offset term, so it takes no other array as offset")
        return self.offset if given is None else given


@dataclass(frozen=True, eq=False)
class Formula:
    """A formula and what it learnt from the frame that was fitted. All of it is plain data."""

    text: str
    variables: tuple[str, ...]
    """The columns that `.` may stand for."""
    offset: str | None
    """The column that is added to any `offset(...)` terms."""
    full_rank: bool
    """Whether factors leave out a reference level."""
    transforms: dict[str, Any] = field(default_factory=dict)
    """The state of transforms such as `scale` and `bs`."""
    levels: dict[str, list[Any]] = field(default_factory=dict)
    """The levels of each categorical expression."""

    def fitted(self, table: Any) -> tuple["Formula", Regressors]:
        """Evaluate the right-hand side on a pandas frame, and learn its levels and transforms."""
        matrix = self._matrix(table)
        spec = matrix.model_spec
        learnt = replace(self, transforms=spec.transform_state, levels=_levels(spec))
        return learnt, self._regressors(matrix, table)

    def applied(self, frame: Any, offset: Any) -> tuple[Any, Any]:
        """Return X and the offset for new rows. One that is given replaces the `offset` column."""
        table = as_table(frame)
        table = table.astype({name: "category" for name in self.levels if name in table})
        matrix = self._matrix(table)
        if changed := sorted(_levels(matrix.model_spec).keys() - self.levels.keys()):
            raise TypeError(f"{changed[0]!r} holds text or levels, but held numbers in the fit")
        formula = self if offset is None else replace(self, offset=None)
        found = formula._regressors(matrix, table)
        return found.X, found.offset_or(offset)

    def response(self, table: Any) -> Any:
        """Return the left-hand side. A bare column is left as it is, so it may hold labels."""
        with self._explained():
            terms = self._parsed().lhs
            if any(term.degree != 1 for term in terms):
                raise ValueError("put arithmetic on the left of ~ inside I(...)")
            if len(terms) == 1 and (name := str(terms[0].factors[0])) in table:
                return table[name]
            y = terms.get_model_matrix(table, context={}, na_action="raise", output="numpy")
        if len(terms) == 1 and (found := _levels(y.model_spec)):
            _, levels = found.popitem()
            return _pandas().Categorical.from_codes(np.argmax(y, axis=1), levels, ordered=True)
        return np.asarray(y)[:, 0] if y.shape[1] == 1 else np.asarray(y)

    def _parsed(self) -> Any:
        available = {"__formulaic_variables_available__": self.variables}
        parsed = _formulaic().Formula(self.text, _context=available)
        simple = _formulaic().SimpleFormula
        if not all(isinstance(getattr(parsed, side, None), simple) for side in ("lhs", "rhs")):
            raise ValueError('it must have the form "y ~ x1 + x2"')
        return parsed

    def _matrix(self, table: Any) -> Any:
        categorical = _formulaic().parser.types.Factor.Kind.CATEGORICAL
        known = {name: (categorical, {"categories": own}) for name, own in self.levels.items()}
        with self._explained():
            spec = _formulaic().ModelSpec(
                formula=self._parsed().rhs,
                ensure_full_rank=self.full_rank,
                na_action="raise",
                output="sparse",
                transform_state=copy.deepcopy(self.transforms),
                encoder_state=known,
            )
            return spec.get_model_matrix(table, context=_CONTEXT)

    def _regressors(self, matrix: Any, table: Any) -> Regressors:
        spec, X = matrix.model_spec, matrix.tocsc()
        if not (finite := np.isfinite(X.data)).all():
            entry = finite.argmin()
            name = spec.column_names[np.searchsorted(X.indptr, entry, "right") - 1]
            raise ValueError(f"{name!r} is {X.data[entry]} at row {X.indices[entry]}")
        offsets = (
            [] if self.offset is None else [column_of(table, self.offset, "offset").to_numpy()]
        )
        terms, features = [], []
        for term, places in spec.term_indices.items():
            if term.degree == 1 and str(term).startswith("offset("):
                offsets.append(X[:, places].toarray().ravel())
            elif term.degree:
                terms.append(_Term(str(term), tuple(spec.column_names[j] for j in places)))
                features += places
        X = X[:, features]
        X = X.toarray() if X.nnz >= _DENSE * X.shape[0] * X.shape[1] else X
        intercept = any(not term.degree for term in spec.terms)
        return Regressors(
            X, Columns(tuple(terms)), intercept, np.sum(offsets, 0) if offsets else None
        )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Turn formulaic's errors, and its warning of an unseen level, into `ValueError`."""
        errors = _formulaic().errors
        try:
            with warnings.catch_warnings(), np.errstate(all="ignore"):
                warnings.simplefilter("error", errors.DataMismatchWarning)
                yield
        except errors.DataMismatchWarning as warning:
            unseen = str(warning).partition(": ")[2].partition(". They")[0]
            raise ValueError(f"the frame has levels that the fit did not see: {unseen}") from None
        except (errors.FormulaicError, SyntaxError, ValueError) as error:
            cause = re.sub(r"\x1b\[[0-9;]*m", "", str(error))  # colours, meant for a terminal
            if "null values" in cause:
                cause += " Drop or fill the rows with missing values, as with frame.dropna()"
            raise ValueError(f"in the formula {self.text!r}: {cause}") from None


def _levels(spec: Any) -> dict[str, list[Any]]:
    states = {name: state for name, (_, state) in spec.encoder_state.items()}
    return {name: list(own["categories"]) for name, own in states.items() if "categories" in own}


def _formulaic() -> Any:
    return import_extra("formulaic", "formulaic", "a formula")


def _pandas() -> Any:
    return import_extra("pandas", "formulaic", "a formula")  # formulaic brings it


def as_table(frame: Any) -> Any:
    """Return any frame in memory as a pandas one, whose categoricals have no unused levels."""
    import narwhals as nw

    pd = _pandas()
    if not is_frame(frame):
        raise TypeError(f"a formula needs a data frame, not {type(frame).__name__}")
    if not isinstance(frame, pd.DataFrame):
        columns = {}
        for series in nw.from_native(frame).lazy().collect().iter_columns():
            if isinstance(series.dtype, nw.Categorical | nw.Enum):
                levels, codes = factorised(series)
                columns[series.name] = pd.Categorical.from_codes(codes, levels, ordered=True)
            else:
                columns[series.name] = series.to_numpy()
        frame = pd.DataFrame(columns)
    if not frame.columns.is_unique:
        raise ValueError("the frame has two columns of one name; rename one")
    table = frame.infer_objects()
    for name in table.select_dtypes("category"):
        table[name] = table[name].cat.remove_unused_categories()
    return table


def column_of(table: Any, name: str, option: str) -> Any:
    """Return the column that an option names."""
    if name not in table:
        raise ValueError(f"{option} is {name!r}, but the frame has only {listed(list(table))}")
    return table[name]


def other_columns(table: Any, used: Collection[Any]) -> tuple[str, ...]:
    """Return the names of the columns, less those that options have `used`."""
    named = {name for name in used if isinstance(name, str)}
    return tuple(name for name in table if isinstance(name, str) and name not in named)
