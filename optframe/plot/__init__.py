"""Plots. Each draws on `ax`, or on a new figure, and returns the axes."""

from optframe.plot._boundary import boundary
from optframe.plot._convergence import convergence
from optframe.plot._iterates import iterates
from optframe.plot._paths import cross_validation, path
from optframe.plot._simplex import simplex
from optframe.plot._surrogates import majorizer, newton, surrogates

__all__ = [
    "boundary",
    "convergence",
    "cross_validation",
    "iterates",
    "majorizer",
    "newton",
    "path",
    "simplex",
    "surrogates",
]
