"""Numbers that change only the speed of projected L-BFGS."""

MEMORY = 5
"""The steps that are remembered. On deconvolution, more save no products."""
PROPOSE_EVERY = 10
"""Iterations between proposals."""
SUFFICIENT, BACKTRACK, TRIALS = 1e-4, 0.4, 40
"""Armijo's search: the share of the slope to be gained, the cut after a miss, and the most cuts."""
NEAR_BOUND = 0.01
"""In the scaling for counts, a coefficient is at least this share of the mean from its bound."""
