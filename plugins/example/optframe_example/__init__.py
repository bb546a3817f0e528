"""An optframe plugin. The entry point in pyproject.toml leads optframe to these hooks."""

import optframe as of
from optframe_example.jensen import Jensen
from optframe_example.log_cosh import LogCosh
from optframe_example.objective_below import ObjectiveBelow
from optframe_example.squarem import Squarem

__all__ = ["Jensen", "LogCosh", "ObjectiveBelow", "Squarem"]


@of.hookimpl
def optframe_losses() -> dict[str, type[of.Loss]]:
    return {"log_cosh": LogCosh}


@of.hookimpl
def optframe_majorizers() -> dict[str, type[of.Majorizer]]:
    return {"jensen": Jensen}


@of.hookimpl
def optframe_steps() -> dict[str, type[of.StepRule]]:
    return {"squarem": Squarem}


@of.hookimpl
def optframe_criteria() -> dict[str, type[of.StoppingCriterion]]:
    return {"objective_below": ObjectiveBelow}
