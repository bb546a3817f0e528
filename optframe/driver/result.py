"""`Result`: a fitted model and what is proven of it."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from optframe.driver.state import Status
from optframe.driver.stored.write import write
from optframe.inputs.arrays import as_offset, name_column
from optframe.inputs.columns import Columns
from optframe.inputs.formula import Formula
from optframe.inputs.frames import check_index, is_frame
from optframe.inputs.lazy_rows import map_rows
from optframe.inputs.matrices import as_new_rows
from optframe.linalg import Matrix
from optframe.model.validation import non_finite_entry
from optframe.numerics.algebra import Array, row_norm
from optframe.parts.loss import Loss
from optframe.parts.part import MissingCapability
from optframe.storage.chunked import is_dask
from optframe.storage.matrix import double

# How many coefficients, and how many outputs of each, a printed result shows.
_SHOWN = 5


@dataclass(frozen=True, eq=False)
class History:
    """One entry per iteration, the start first.

    Each `gap` is measured against the run's best bound, and is NaN where there is none.
    """

    objective: Array
    gap: Array
    time: Array


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The outcome of `solve`. It holds no reference to the data."""

    coef: Array
    intercept: Any
    objective: float
    gap: float | None
    """A proven upper bound on `objective - optimum`, or None where there can be none."""
    status: Status
    message: str
    iterations: int
    history: History
    loss: Loss
    classes: Array | None
    feature_names: tuple[str, ...] | None
    needs_offset: bool
    columns: Columns = field(default_factory=Columns)
    """The names and levels of the frame that was fitted."""
    formula: Formula | None = None
    """If the problem came from a formula: how a raw frame becomes X."""

    @property
    def converged(self) -> bool:
        """Whether the status is `optimal`."""
        return self.status is Status.OPTIMAL

    def decision(self, X: Any, offset: Any = None) -> Any:
        """Return the raw predictions `X @ coef + intercept + offset`. For Dask they are lazy."""
        return self._evaluate(X, offset, lambda p: p)

    def predict(self, X: Any, offset: Any = None) -> Any:
        """Return a classifier's labels, a generalised linear model's means, or else `decision`."""
        return self._evaluate(X, offset, self._targets)

    def probabilities(self, X: Any, offset: Any = None) -> Any:
        """Return each row's probability of each of `classes`, as (n, classes)."""
        if not self.loss.provides(Loss.probabilities):
            raise MissingCapability(
                f"{self.loss.label} gives no probabilities; 'logistic' and 'multinomial' do"
            )
        return self._evaluate(X, offset, self.loss.probabilities)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file that `optframe.load` reads in this release and every later one."""
        write(self, path)

    def _targets(self, p: Array) -> Array:
        if self.classes is None:
            return self.loss.mean(p)
        return self.classes[self.loss.classify(p, len(self.classes))]

    def _evaluate(self, X: Any, offset: Any, finish: Callable[[Array], Array]) -> Any:
        check_index(X, offset, "offset")
        if self.formula is not None and is_frame(X):
            X, offset = self.formula.applied(X, offset)
        if self.needs_offset and offset is None:
            raise ValueError("this model was fitted with an offset, so predicting needs one too")
        X, coef = as_new_rows(X, self.columns), self.coef
        if X.shape[1] != len(coef):
            raise ValueError(f"X has {X.shape[1]} columns, but the fit had {len(coef)}")

        def of_rows(matrix: Matrix, offset: Any, first: int) -> Array:
            dtype = np.result_type(coef, matrix.dtype if matrix.dtype.kind in "fc" else np.float64)
            with np.errstate(all="ignore"):
                p = matrix.apply(coef.astype(double(dtype)))
                if not np.isfinite(p).all():
                    raise non_finite_entry(matrix, first + np.arange(len(p)), self.feature_names)
            p += self.intercept
            if offset is not None:
                p = p + as_offset(offset, p.shape)
            return finish(p.astype(dtype if p.dtype == double(dtype) else p.dtype, copy=False))

        return map_rows(of_rows, X, offset, coef.shape[1:]) if is_dask(X) else of_rows(X, offset, 0)

    def __repr__(self) -> str:
        # Those of a function may have any number of axes.
        coef = self.coef if self.coef.ndim in (1, 2) else self.coef.ravel()
        sizes = row_norm(coef)
        largest = [
            f"{name_column(j, self.feature_names)}: {_short(coef[j])}"
            for j in np.argsort(-sizes, kind="stable")[:_SHOWN]
            if sizes[j] > 0
        ]
        lines = {
            "status": f"{self.status} ({self.message})",
            "objective": f"{self.objective:.10g}",
            "gap": "none" if self.gap is None else f"{self.gap:.2g}",
            "iterations": self.iterations,
            "time": f"{self.history.time[-1]:.3g} s",
            "intercept": _short(self.intercept if np.ndim(self.intercept) < 2 else 0),
            "largest coef": f"\n{'':14}".join(largest) or "all zero",
            "non-zero": f"{np.count_nonzero(sizes)} of {len(sizes)} features",
        }
        return "\n".join(f"{name:<14}{text}" for name, text in lines.items())


def _short(values: Any) -> str:
    if np.ndim(values) == 0:
        return f"{values:.6g}"
    rest = ", ..." * (len(values) > _SHOWN)
    return f"[{', '.join(f'{value:.4g}' for value in values[:_SHOWN])}{rest}]"
