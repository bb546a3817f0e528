"""Minimise a loss of linear predictions plus a penalty, on real and complex data, with proof."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from optframe import linalg, registry, stop
from optframe._algebra import (
    Array,
    dot,
    inner,
    is_constant,
    norm,
    per_row,
    ratio,
    row_dot,
    row_norm,
    row_sum,
    spread_rows,
    typical,
)
from optframe._bisected import with_bisected_prox
from optframe._cross_validation import CrossValidation, cross_validate
from optframe._curvature import Curvature, GroupCurvature, SecondDerivative
from optframe._driver import ConvergenceWarning, Interrupted, iterate, solve
from optframe._loss import Domain, Loss
from optframe._majorizer import LocalModel, Majorizer, Quadratic, QuadraticMajorizer, Surrogate
from optframe._part import MissingCapability, check_number, import_extra
from optframe._path import Path, path
from optframe._penalty import Composed, Penalty, Sum, split
from optframe._point import Point
from optframe._problem import Problem
from optframe._result import History, Result
from optframe._state import State, Status
from optframe._step import StepRule
from optframe.registry import criterion, hookimpl, loss, majorizer, penalty, step
from optframe.stop import StoppingCriterion

__all__ = [
    "Array",
    "Composed",
    "ConvergenceWarning",
    "CrossValidation",
    "Curvature",
    "Domain",
    "GroupCurvature",
    "History",
    "Interrupted",
    "LocalModel",
    "Loss",
    "Majorizer",
    "MissingCapability",
    "Path",
    "Penalty",
    "Point",
    "Problem",
    "Quadratic",
    "QuadraticMajorizer",
    "Result",
    "SecondDerivative",
    "State",
    "Status",
    "StepRule",
    "StoppingCriterion",
    "Sum",
    "Surrogate",
    "check_number",
    "criterion",
    "cross_validate",
    "dot",
    "hookimpl",
    "import_extra",
    "inner",
    "is_constant",
    "iterate",
    "linalg",
    "loss",
    "majorizer",
    "norm",
    "path",
    "penalty",
    "per_row",
    "ratio",
    "registry",
    "row_dot",
    "row_norm",
    "row_sum",
    "solve",
    "split",
    "spread_rows",
    "step",
    "stop",
    "typical",
    "with_bisected_prox",
]

# These need optional libraries, so they load on first use and stay out of `import *`.
if TYPE_CHECKING:
    from optframe import estimators as estimators
    from optframe import plot as plot
    from optframe import testing as testing
else:

    def __getattr__(name: str) -> ModuleType:
        if name in ("estimators", "plot", "testing"):
            return importlib.import_module(f"optframe.{name}")
        raise AttributeError(f"module 'optframe' has no attribute {name!r}")
