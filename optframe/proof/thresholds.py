"""The numbers that decide what counts as proven. docs/statuses.md lists them for users."""

FEASIBILITY = 1e-9
"""The most of the dual constraint that may be left, relative to the terms that should cancel. The
gap pays for what is left at an estimated price, so a dual point that leaves more gives no gap."""

OUTLIER = 100
"""In the scale of a tolerance, no row's loss counts for more than this many typical rows'."""

CANCELLED, EXACT_FIT = 1e-6, 1e-8
"""Rounding among coefficients that cancel excuses at most the first share of the objective, unless
the fit matches its targets to the second."""

NEGLIGIBLE = 1e-24
"""An error of this share of a constant prediction's typical loss counts as none. It ends fits
whose loss underflows on its way to zero, and is a squared residual of twelve digits."""

LASTING = 0.6
"""The residual trusts a row's curvature only if this share of it lasts through a Newton step."""

WRONG_SLOPE = 1e-3
"""A gradient is not its value's if the two differ by this share, at every magnification."""

WELL_CONDITIONED, FAINT = 1e7, 1e-9
"""A Hessian bends in every direction if its scaled condition number is below the first, and no
column's curvature is below the second times the largest. Only then may a sample stand for it. If it
does not, and some row's curvature is as faint, the fit is searched for separation."""

KINK_STRETCH, KINK_FADE = 16, 4
"""Curvature that shrinks by the second factor when its differences are stretched by the first comes
from a kink that the loss does not declare, and is not trusted."""
