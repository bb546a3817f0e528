"""The numbers that decide whether `infer` answers or refuses. docs/inference.md states them."""

MOST_PARAMETERS = 5000
"""The covariance is a dense matrix, of which a few of this size take a gigabyte."""

FEWEST_CLUSTERS = 5
"""With fewer, a variance among clusters is itself too uncertain to report."""

MOST_COUPLED_WORK = 10**8
"""Rows times clusters, for a loss that couples rows and must be evaluated for each cluster."""

ALIASED = 1e-11
"""A column is aliased if the earlier ones leave this share of it, as in R's `glm`."""

FLAT, FLAT_BY_DIFFERENCES = 1e-12, 1e-8
"""The Hessian is singular if a direction bends by this share of the most: some hundred times the
error of a formula's Hessian, and of one from differences."""

SETTLED = 1e-6
"""A fit is at the optimum if Newton's step is this share of a typical residual."""

NEWTON_STEPS = 8
"""Near an optimum each step doubles the digits, so more steps would be of no use."""

JITTER = 1e-2
"""After those, rounding may still move a row by this share. Separation moves some by about one."""

SAME_OBJECTIVE = 1e-6
"""A result is another problem's if its objective here differs by this share."""

KINK = 0.25
"""A loss has a kink if a longer difference changes its mean curvature by this share."""

SAME_PREDICTION = 1e-4
"""Two quantile fits meet at a row if they are this share of a typical residual apart."""
