"""Stopping criteria. They hold no run state, and combine with `|` and `&`."""

from optframe.driver.criteria import (
    GradientNorm,
    MaxIterations,
    ObjectiveChange,
    Optimal,
    StepSize,
    TimeLimit,
)
from optframe.parts.criterion import StoppingCriterion

__all__ = [
    "GradientNorm",
    "MaxIterations",
    "ObjectiveChange",
    "Optimal",
    "StepSize",
    "StoppingCriterion",
    "TimeLimit",
]
