"""The sizes of a design's columns, which are the units of its parameters."""

from typing import NamedTuple

import numpy as np

from optframe.numerics.algebra import Array


class Scales(NamedTuple):
    """About the weighted root mean square of each column of A."""

    rough: Array
    """It is zero only for a column that is."""
    unit: Array
    """The same, with a typical value for zero columns."""
    exact: bool
    """Whether `rough` is no estimate."""

    @classmethod
    def of(cls, rough: Array, exact: bool) -> "Scales":
        """Return the scales of columns with these sizes."""
        if (alive := rough > 0).all():
            return cls(rough, rough, exact)
        typical = np.median(rough[alive]) if alive.any() else 1
        return cls(rough, np.where(alive, rough, typical), exact)
