"""These numbers change only how fast a function is minimised."""

VARIABLES_PER_STEP = 10
"""A tabulated Hessian serves one step for every so many variables, and L-BFGS updates it."""

LOOSEST, EXACT = 0.1, 1e-6
"""The relative residuals at which conjugate gradients stop, far from the minimum and near it."""
