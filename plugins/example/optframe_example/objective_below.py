"""A stopping criterion. It keeps nothing between calls, so one object serves any number of runs."""

import math
from dataclasses import dataclass

import optframe as of


@dataclass(frozen=True)
class ObjectiveBelow(of.StoppingCriterion):
    """The objective is at most `level`, such as the noise level of the data."""

    level: float

    def __post_init__(self) -> None:
        of.check_number("level", self.level, low=-math.inf)

    def check(self, state: of.State) -> str | None:
        if state.objective <= self.level:
            return f"the objective {state.objective:.4g} is at most {self.level:g}"
        return None
