"""Stopping criteria. They combine with `|` and `&`."""

from optframe.driver.criteria import (
    GradientNorm,
    MaxIterations,
    ObjectiveChange,
    Optimal,
    StepSize,
    TimeLimit,
)
from optframe.driver.held_out import HeldOut
from optframe.parts.criterion import StoppingCriterion

__all__ = [
    "GradientNorm",
    "HeldOut",
    "MaxIterations",
    "ObjectiveChange",
    "Optimal",
    "StepSize",
    "StoppingCriterion",
    "TimeLimit",
]
