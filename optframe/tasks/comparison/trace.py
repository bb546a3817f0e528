"""`Trace`: a rule's own iterates, and the rate at which they converge."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from optframe.numerics.algebra import Array
from optframe.numerics.rounding import SUM_ROUNDING

# A rate is measured on at least this many iterates, each this many times further from the optimum
# than that is in doubt. It is linear if its logarithm keeps within this factor from half to half.
_FEWEST, _CLEAR, _STEADY = 6, 30, 1.5


@dataclass(frozen=True, eq=False)
class Trace:
    """One entry for each of a rule's proposals, the start first, whether it was lower or not."""

    objective: Array
    time: Array
    """The seconds spent in the rule, which leaves out the driver's proofs."""
    passes: Array
    """How often the rule has read X."""
    records: Mapping[str, Array]
    """What each function of `record` gave."""


def linear_rate(objectives: Array, optimum: float, doubt: float = 0.0) -> float | None:
    """Return the factor by which a step shrinks `objective - optimum` late in a run.

    The answer is None unless that factor is steady, so for superlinear and sublinear convergence.
    """
    excess = objectives - optimum
    unclear = ~(excess > _CLEAR * max(doubt, SUM_ROUNDING * abs(optimum)))
    count = int(unclear.argmax()) if unclear.any() else len(excess)
    if count < _FEWEST:
        return None
    logs, first = np.log(excess[:count]), min(count // 3, count - _FEWEST)
    early, late = (
        np.polyfit(np.arange(start, end + 1), logs[start : end + 1], 1)[0]
        for start, end in pairwise([first, (first + count - 1) // 2, count - 1])
    )
    steady = _STEADY * early < late < early / _STEADY
    return float(np.exp(late)) if steady else None
