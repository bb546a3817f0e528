"""Data frames of any library that Narwhals reads, as matrices."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from scipy import sparse

from optframe.inputs.arrays import as_numbers
from optframe.inputs.columns import Column, Columns, Level, listed
from optframe.numerics.algebra import Array
from optframe.storage import tuning
from optframe.storage.categorical import Categorical, Factor, with_factors
from optframe.storage.dense import dense
from optframe.storage.matrix import Matrix
from optframe.storage.sparse import Sparse

References = Literal["none", "all", "all but the first"]
"""Which factors leave out their first level."""


def is_frame(X: Any) -> bool:
    """Say whether X is a data frame, without importing any library of them."""
    return hasattr(type(X), "columns") and not isinstance(X, Matrix)


class Frame:
    """A frame in memory. A lazy one is collected."""

    def __init__(self, native: Any, name: str = "X") -> None:
        import narwhals as nw  # it takes longer to import than a small fit takes

        self._name = name
        try:
            frame = nw.from_native(native)
        except nw.exceptions.DuplicateError as error:
            raise ValueError(f"{name} has two columns of one name; rename one. {error}") from None
        self._frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
        self._labels = self._frame.columns
        pandas = self._frame.implementation.is_pandas()
        natives = self._frame.to_native().dtypes.tolist() if pandas else []
        if len(set(map(id, natives))) == 1:  # a schema is slow for thousands of columns
            self._types = [self._series(0).dtype] * len(natives)
        else:
            self._types = self._frame.schema.dtypes()
        factors = nw.Categorical, nw.Enum
        self._factors = [j for j, dtype in enumerate(self._types) if type(dtype) in factors]
        self._sparse = {j for j, dtype in enumerate(natives) if _leaves_out_zeros(dtype)}
        self.shape: tuple[int, int] = self._frame.shape
        self.names = tuple(map(str, self._labels))
        self._refuse_repeats(self.names)

    def _refuse_repeats(self, names: tuple[str, ...]) -> None:
        if len(set(names)) < len(names):
            twice = Counter(names).most_common(1)[0][0]
            raise ValueError(f"{self._name} has two columns of one name, {twice!r}; rename one")

    def fitted(self, kept: Array | None, references: References) -> tuple[Matrix, Columns]:
        """Return the matrix of the `kept` rows, with a feature for the levels that they have."""
        columns = [Column(name) for name in self.names]
        codes = {}
        reference = references == "all"  # for the first factor
        for j in self._factors:
            levels, codes[j] = self._levels(j, kept)
            columns[j] = Column(self.names[j], tuple(levels), reference)
            reference = references != "none"
        found = Columns(tuple(columns))
        self._refuse_repeats(found.feature_names)
        return self._matrix(found, range(len(columns)), codes, kept), found

    def like(self, fitted: Columns) -> Matrix:
        """Return the matrix whose columns mean what they did in a fit."""
        order, codes = fitted.order(self.names), {}
        for j, column in zip(order, fitted.columns, strict=True):
            if column.levels is not None:
                codes[j] = self._recoded(j, column.levels)
            elif j in self._factors:
                raise TypeError(f"{self._title(j)} is categorical, but held numbers in the fit")
        return self._matrix(fitted, order, codes, None)

    def numbers(self, chosen: Sequence[int] | None = None) -> Array:
        """Return some columns, or all, as one array: a view, if the library can give one."""
        everything = list(range(len(self.names)))
        chosen = everything if chosen is None else list(chosen)
        if chosen == everything and len(set(self._types)) == 1:
            return self._of_one_type(self._frame, chosen)
        # Long columns are read one by one, which spares a copy, and short ones by type.
        long = self.shape[0] > tuning.LONG_COLUMN
        groups = defaultdict(list)
        for place, j in enumerate(chosen):
            groups[j if long else self._types[j]].append(place)
        parts = [self._together([chosen[i] for i in places]) for places in groups.values()]
        dtype = np.result_type(bool, *{part.dtype for part in parts})
        whole = np.empty((self.shape[0], len(chosen)), dtype if dtype.kind in "fc" else float, "F")
        for places, part in zip(groups.values(), parts, strict=True):
            whole[:, places] = part
        return whole

    def _together(self, chosen: list[int]) -> Array:
        if len(chosen) == 1:
            return self._numbers(chosen[0])[:, None]
        return self._of_one_type(self._frame[:, chosen], chosen)

    def _of_one_type(self, part: Any, chosen: list[int]) -> Array:
        self._refuse_dates_and_lists(chosen[0])
        array: Array = part.to_numpy()
        return array if array.dtype.kind in "biufc" else np.array([*map(self._numbers, chosen)]).T

    def _refuse_dates_and_lists(self, j: int) -> None:
        if (dtype := self._types[j]).is_temporal() or dtype.is_nested():
            raise TypeError(f"{self._title(j)} must hold numbers, but holds {dtype}")

    def _numbers(self, j: int) -> Array:
        self._refuse_dates_and_lists(j)
        try:
            return as_numbers(self._series(j).to_numpy(), self._title(j))
        except TypeError as error:
            raise TypeError(f"{error}. If its values are levels, make it categorical") from None

    def _matrix(
        self, columns: Columns, order: Sequence[int], codes: dict[int, Array], kept: Array | None
    ) -> Matrix:
        """Join the frame's columns in some order, given the codes of those that are factors."""
        stored = self._sparse
        if not (codes or stored):
            matrix = dense(self.numbers(order))
            return matrix if kept is None else matrix.most_rows(kept)
        first = dict(zip(order, np.searchsorted(columns.sources, range(len(order))), strict=True))
        factors = [
            Factor(codes[j], _feature_of_each_level(column, first[j]))
            for j, column in zip(order, columns.columns, strict=True)
            if j in codes
        ]
        full = [j for j in order if j not in codes and j not in stored]
        rows = slice(None) if kept is None else kept
        numbers = self.numbers(full)[rows]
        places = np.array([first[j] for j in full], np.intp)
        d = len(columns.sources)
        if not stored:
            return with_factors(numbers, places, factors, d)
        thin = [j for j in order if j in stored and j not in codes]
        values = self._frame[:, thin].to_native().sparse.to_coo().tocsr()[rows]
        joined = sparse.hstack([values, sparse.csr_array(numbers)] if full else [values], "csr")
        whole = joined @ sparse.eye_array(d, format="csr")[[first[j] for j in thin + full]]
        if factors:
            whole += Categorical.of(numbers[:, :0], places[:0], factors, d).as_sparse()
        return Sparse(whole, joined.dtype)

    def _series(self, j: int) -> Any:
        return self._frame.get_column(self._labels[j])

    def _title(self, j: int) -> str:
        return f"column {self.names[j]!r} of {self._name}"

    def _levels(self, j: int, kept: Array | None) -> tuple[list[Level], Array]:
        """Return the levels that the `kept` rows have, in order, and each row's place in them."""
        levels, codes = factorised(self._series(j))
        codes = codes if kept is None else codes[kept]
        if codes.min(initial=0) < 0:
            row = codes.argmin() if kept is None else kept[codes.argmin()]
            raise ValueError(
                f"{self._name} has a missing value at row {row}, column {self.names[j]!r}"
            )
        used = np.bincount(codes, minlength=len(levels)) > 0
        plain = [_plain(level) for level, present in zip(levels, used, strict=True) if present]
        return plain, codes if used.all() else (np.cumsum(used) - 1).astype(codes.dtype)[codes]

    def _recoded(self, j: int, fitted: tuple[Level, ...]) -> Array:
        """Return each row's place among the levels of a fit."""
        levels, codes = self._levels(j, None)
        places = {level: place for place, level in enumerate(fitted)}
        if unseen := [level for level in levels if level not in places]:
            raise ValueError(
                f"{self._title(j)} has levels that the fit did not see: {listed(unseen)}. It saw"
                f" {listed(fitted)}"
            )
        return np.array([places[level] for level in levels], np.int32)[codes]


def _leaves_out_zeros(dtype: Any) -> bool:
    """Say whether a pandas type is sparse, with zero as the value that is not stored."""
    return hasattr(dtype, "fill_value") and np.isscalar(dtype.fill_value) and dtype.fill_value == 0


def _feature_of_each_level(column: Column, first: int) -> Array:
    features = np.arange(first - column.reference, first + column.width)
    features[: column.reference] = -1
    return features


def factorised(series: Any) -> tuple[list[Any], Array]:
    """Return a Narwhals series' levels, and each row's place among them, or -1 if it is missing.

    Levels keep the order that pandas or an enum declares. Others have none, and are sorted.
    """
    import narwhals as nw

    if series.implementation.is_pandas():
        # Narwhals does not show pandas' codes, and finding them again would outlast a fit.
        native = series.to_native()
        coded = (native if native.dtype == "category" else native.astype("category")).array
        return coded.categories.tolist(), coded.codes
    if isinstance(series.dtype, nw.Enum):
        levels = list(series.dtype.categories)
    else:
        levels = sorted(series.drop_nulls().unique().to_list())
    if series.implementation.is_polars():
        series = series.cast(nw.String)  # some versions warn when categories are looked up
    codes = series.replace_strict(levels, [*range(len(levels))], return_dtype=nw.Int32)
    return levels, codes.fill_null(-1).to_numpy()


def in_declared_order(y: Any, classes: Array, labels: Array) -> tuple[Array, Array]:
    """Put sorted classes in the order of y's levels, if it is an ordered categorical or an enum."""
    dtype: Any = (
        next(iter(y.dtypes)) if is_frame(y) and hasattr(y, "dtypes") else getattr(y, "dtype", None)
    )
    if not (getattr(dtype, "ordered", False) or type(dtype).__name__ == "Enum"):
        return classes, labels
    ranks = {level: rank for rank, level in enumerate(np.asarray(dtype.categories).tolist())}
    order = np.argsort([ranks[label] for label in classes.tolist()])
    return classes[order], np.argsort(order).astype(labels.dtype)[labels]


def _plain(level: Any) -> Level:
    """Return a level as a value that a saved fit can hold."""
    level = level.item() if isinstance(level, np.number | np.bool_) else level
    exact = isinstance(level, int) or (isinstance(level, float) and math.isfinite(level))
    return level if exact else str(level)


def check_index(X: Any, values: Any, name: str) -> None:
    """Refuse a pandas object whose index holds X's labels in another order."""
    ours, theirs = getattr(X, "index", None), getattr(values, "index", None)
    if ours is None or theirs is None or not all(hasattr(i, "is_unique") for i in (ours, theirs)):
        return
    if len(ours) != len(theirs) or ours.nlevels != theirs.nlevels or ours.equals(theirs):
        return
    if ours.isin(theirs).all() and theirs.isin(ours).all():
        raise ValueError(
            f"the index of {name} holds X's labels in another order. To match rows by label, pass"
            f" {name}.loc[X.index]; to match them by position, pass {name}.to_numpy()"
        )
