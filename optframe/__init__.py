"""Minimise a loss of linear predictions plus a penalty, on real and complex data, with proof."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from optframe import linalg, registry, stop
from optframe.driver.loop import ConvergenceWarning, Interrupted
from optframe.driver.result import History, Result
from optframe.driver.state import State, Status
from optframe.driver.stored.read import load
from optframe.inputs.columns import Columns, has_names
from optframe.inputs.matrices import as_operator
from optframe.model.batch import Batch, Inverses
from optframe.model.bisection import with_bisected_prox
from optframe.model.course import Appraisal, Course, Proposal, Proposals
from optframe.model.local_model import LocalModel
from optframe.model.point import Line, Point
from optframe.model.problem import Problem
from optframe.model.quadratic_bound import Quadratic, QuadraticMajorizer
from optframe.model.relaxation import Relaxation
from optframe.model.separable import Separable
from optframe.model.subsolve import subsolve
from optframe.numerics.algebra import (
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
from optframe.numerics.checks import check_number, import_extra
from optframe.numerics.coupled import CoupledCurvature
from optframe.numerics.curvature import Curvature, GroupCurvature, SecondDerivative
from optframe.numerics.rounding import EPS, ROUNDING, no_higher
from optframe.parts.conic import Cone, Conic, Peak, Ramp
from optframe.parts.criterion import StoppingCriterion
from optframe.parts.domain import Domain
from optframe.parts.function import Function
from optframe.parts.likelihood import Likelihood
from optframe.parts.loss import Loss
from optframe.parts.majorizer import Majorizer, Surrogate
from optframe.parts.parameters import Parameters, Sensitivities
from optframe.parts.part import MissingCapability
from optframe.parts.penalty import Composed, Penalty, Sum, split
from optframe.parts.step import StepRule
from optframe.registry import criterion, hookimpl, loss, majorizer, penalty, step
from optframe.tasks.batch.results import BatchResults
from optframe.tasks.batch.task import solve_batch
from optframe.tasks.comparison.compare import Comparison, compare
from optframe.tasks.comparison.trace import Trace
from optframe.tasks.cross_validation import CrossValidation, cross_validate
from optframe.tasks.inference.summary import Inference
from optframe.tasks.inference.task import infer
from optframe.tasks.path import Path, path
from optframe.tasks.solve import iterate, solve
from optframe.tasks.within import fit_within
from optframe.version import __version__ as __version__

__all__ = [
    "EPS",
    "ROUNDING",
    "Appraisal",
    "Array",
    "Batch",
    "BatchResults",
    "Columns",
    "Comparison",
    "Composed",
    "Cone",
    "Conic",
    "ConvergenceWarning",
    "CoupledCurvature",
    "Course",
    "CrossValidation",
    "Curvature",
    "Domain",
    "Function",
    "GroupCurvature",
    "History",
    "Inference",
    "Interrupted",
    "Inverses",
    "Likelihood",
    "Line",
    "LocalModel",
    "Loss",
    "Majorizer",
    "MissingCapability",
    "Parameters",
    "Path",
    "Peak",
    "Penalty",
    "Point",
    "Problem",
    "Proposal",
    "Proposals",
    "Quadratic",
    "QuadraticMajorizer",
    "Ramp",
    "Relaxation",
    "Result",
    "SecondDerivative",
    "Sensitivities",
    "Separable",
    "State",
    "Status",
    "StepRule",
    "StoppingCriterion",
    "Sum",
    "Surrogate",
    "Trace",
    "as_operator",
    "check_number",
    "compare",
    "criterion",
    "cross_validate",
    "dot",
    "fit_within",
    "has_names",
    "hookimpl",
    "import_extra",
    "infer",
    "inner",
    "is_constant",
    "iterate",
    "linalg",
    "load",
    "loss",
    "majorizer",
    "no_higher",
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
    "solve_batch",
    "split",
    "spread_rows",
    "step",
    "stop",
    "subsolve",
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
