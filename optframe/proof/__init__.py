"""What the driver judges by: duality gaps, optimality residuals and separation. Not public."""

from optframe.proof._gap import Certificate
from optframe.proof._multipliers import multipliers
from optframe.proof._residual import optimality_residual
from optframe.proof._separation import Separation
from optframe.proof._tolerance import rounding_floor, tolerance_scale

__all__ = [
    "Certificate",
    "Separation",
    "multipliers",
    "optimality_residual",
    "rounding_floor",
    "tolerance_scale",
]
