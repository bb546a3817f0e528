"""The criteria of `optframe.stop`, by name."""

from collections.abc import Callable

import optframe as of


@of.hookimpl
def optframe_criteria() -> dict[str, Callable[..., of.StoppingCriterion]]:
    return {
        "gradient_norm": of.stop.GradientNorm,
        "max_iterations": of.stop.MaxIterations,
        "objective_change": of.stop.ObjectiveChange,
        "optimal": of.stop.Optimal,
        "step_size": of.stop.StepSize,
        "time_limit": of.stop.TimeLimit,
    }
