"""The built-in step rules, and the majorizers that `mm` takes by name."""

from collections.abc import Callable

import optframe as of
from optframe_plugins.majorizers import optframe_majorizers as optframe_majorizers
from optframe_plugins.steps.gradient_descent.rule import GradientDescent
from optframe_plugins.steps.mm.rule import MM
from optframe_plugins.steps.newton.rule import Newton
from optframe_plugins.steps.primal_dual.rule import PrimalDual


@of.hookimpl
def optframe_steps() -> dict[str, Callable[..., of.StepRule]]:
    return {"gd": GradientDescent, "mm": MM, "newton": Newton, "primal_dual": PrimalDual}
