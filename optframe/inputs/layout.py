"""`Layout`: how a problem's arrays relate to those that the user gave."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from optframe.inputs.columns import Columns
from optframe.inputs.formula import Formula
from optframe.numerics.algebra import Array
from optframe.numerics.lazy import lazy


@dataclass(frozen=True, eq=False)
class Layout:
    """What it takes to speak of a problem in the user's terms."""

    dtype: np.dtype[Any]
    """The type of the coefficients in a result."""
    outputs: tuple[int, ...]
    """The shape of one feature's coefficients in a result."""
    feature_names: tuple[str, ...] | None
    classes: Array | None
    """The sorted class labels, or None for a regression."""
    codes: Array | None
    """The target that stands for each class."""
    given_rows: int
    kept: Array | None
    """The numbers of the rows of X that have a positive weight, or None if all have."""
    standardize: bool
    """Whether the solvers see columns of unit variance."""
    units: Array | None = None
    """What each column of X was divided by, to that end or to bring it within range."""
    columns: Columns = field(default_factory=Columns)
    """The names and levels of X's columns, if it is a frame."""
    total_weight: float = 1.0
    """The sum of the weights as they were given, or the number of rows if there were none."""
    formula: Formula | None = None
    """The formula that made X from a frame, if one did."""

    @lazy
    def anonymous(self) -> "Layout":
        """The layout of a problem whose columns are not the user's, but are made from them."""
        return replace(
            self, feature_names=None, columns=Columns(), formula=None, standardize=False, units=None
        )

    def coded(self, labels: Array) -> Array:
        """Return the targets that stand for some places among `classes`."""
        assert self.codes is not None
        return self.codes.T.take(labels, axis=-1).T

    def user_coef(self, W: Array) -> Array:
        """Return coefficients of the design's columns as coefficients of X's."""
        return W if self.units is None else (W.T / self.units).T

    def model_coef(self, W: Array) -> Array:
        """Undo `user_coef`."""
        return W if self.units is None else (W.T * self.units).T
