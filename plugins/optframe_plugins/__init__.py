"""The built-in losses, penalties and step rules. They use optframe's public names only."""

from optframe_plugins.losses.amplitude import Amplitude
from optframe_plugins.losses.autodiff import Autodiff
from optframe_plugins.losses.binomial import Binomial
from optframe_plugins.losses.chebyshev import Chebyshev
from optframe_plugins.losses.cox.loss import Cox
from optframe_plugins.losses.deviance import Gamma, Poisson, Tweedie
from optframe_plugins.losses.margin import (
    Exponential,
    Hinge,
    Logistic,
    MarginLoss,
    SmoothMarginLoss,
    SquaredHinge,
)
from optframe_plugins.losses.multinomial import Multinomial
from optframe_plugins.losses.negative_binomial import NegativeBinomial
from optframe_plugins.losses.ordinal import Ordinal
from optframe_plugins.losses.photons import IdentityPoisson
from optframe_plugins.losses.quantile import Quantile
from optframe_plugins.losses.radial import (
    Absolute,
    EpsilonInsensitive,
    RadialLoss,
    SmoothRadialLoss,
    Squared,
    SquaredEpsilonInsensitive,
)
from optframe_plugins.losses.robust.losses import Cauchy, Huber, Tukey
from optframe_plugins.losses.vda import VDA
from optframe_plugins.penalties.box import Box
from optframe_plugins.penalties.constraints import Ball, Equal
from optframe_plugins.penalties.mcp import MCP
from optframe_plugins.penalties.norms import L1, Group
from optframe_plugins.penalties.nuclear import Nuclear
from optframe_plugins.penalties.ridge import Ridge
from optframe_plugins.penalties.scad import SCAD
from optframe_plugins.penalties.slope import Slope
from optframe_plugins.penalties.total_variation import TotalVariation
from optframe_plugins.steps.gradient_descent.rule import GradientDescent
from optframe_plugins.steps.mm.rule import MM
from optframe_plugins.steps.newton.rule import Newton
from optframe_plugins.steps.primal_dual.rule import PrimalDual

__all__ = [
    "L1",
    "MCP",
    "MM",
    "SCAD",
    "VDA",
    "Absolute",
    "Amplitude",
    "Autodiff",
    "Ball",
    "Binomial",
    "Box",
    "Cauchy",
    "Chebyshev",
    "Cox",
    "EpsilonInsensitive",
    "Equal",
    "Exponential",
    "Gamma",
    "GradientDescent",
    "Group",
    "Hinge",
    "Huber",
    "IdentityPoisson",
    "Logistic",
    "MarginLoss",
    "Multinomial",
    "NegativeBinomial",
    "Newton",
    "Nuclear",
    "Ordinal",
    "Poisson",
    "PrimalDual",
    "Quantile",
    "RadialLoss",
    "Ridge",
    "Slope",
    "SmoothMarginLoss",
    "SmoothRadialLoss",
    "Squared",
    "SquaredEpsilonInsensitive",
    "SquaredHinge",
    "TotalVariation",
    "Tukey",
    "Tweedie",
]
