"""When Newton's method samples, reuses or damps its Hessian. These numbers change only speed."""

# Small problems

SMALL_COST = 3e6
"""Up to so many multiply-adds, an exact Hessian costs less than deciding what else to use."""
UNDAMPED_LENGTH = 0.01
"""A step that must be cut to less than this needs damping."""
UNDAMPED_CONTRACTION = 0.5
"""Steps are taken unseen while each promises at most this share of what the one before did."""
NEAR_MINIMUM = 1e-2
"""Without convexity, that waits for a step that promises less than this share of the objective."""
POLISH_FROM, POLISH_TO = 1e-7, 1e-18
"""An objective good to 1e-8 leaves coefficients good to 1e-4. Between these relative errors, one
more exact step comes before the point is proposed, which squares that."""

# Costs, counted in entries of X read by a product

STEP_OVERHEAD = 1e6
"""Of the Python in one step."""
ROW_COST = 40
"""Of the loss, for each real prediction."""
SAMPLED_ROW_COST, SAMPLED_ENTRY_COST = 160, 10
"""Of drawing a row, and of copying and scaling each of its entries."""
MULTIPLY_ADDS_PER_ENTRY = 24
"""What a product of matrices does in the time that one of a matrix and a vector reads an entry."""

# The sample

SAMPLE_SHARE = 0.5
"""A sampled Hessian may cost this share of a step."""
LEAST_ROWS, LEAST_ROWS_EACH, MOST_ROWS_EACH = 500, 20, 1000
"""Its rows in all, and for each unknown. Past the last it errs less than the quadratic model."""
OUTPUTS_PER_ROW = 3
"""A row tells of about so many outputs."""
LEAST_SAVING = 2
"""A sample is taken only if it has this many times fewer rows than those with curvature."""
SAMPLE_GROWTH = 4
"""The factor by which a sample that has proved too small is enlarged."""
LEAST_CHANCE = 0.3
"""A row is drawn as if it had this share of the mean curvature and leverage, besides its own, or
it would count hugely when drawn."""
POOL_SIZE, POOL_SAVING = 3, 8
"""A sample is drawn from a pool of the first times its size, if X has the second times its rows."""
POOL_SPREAD = 0.23
"""A pool suffices while the curvature is in effect spread over this share of it."""
EVEN_PRODUCTS = 12.6
"""Equal curvatures are worth the exact Gram matrix if it costs at most so many products."""

# Reuse

DRIFT = 0.3
"""A Hessian is out of date once the rows' curvatures have changed by this share."""
MOST_REUSES = 2
"""A sample whose steps work is kept unseen for so many more."""
WORKING_CONTRACTION, WORKING_LENGTH = 0.01, 1.25
"""A step works if it leaves this share of the error, and its length is within this factor of 1."""
POOR_CONTRACTION, POOR_LENGTH, POOR_STEPS = 0.25, 0.1, 2
"""A sample is too small after so many steps that leave more of the error, or are shorter."""

# Damping

DAMPING = 0.03
"""Along a flat direction, a step goes at most the radius over this."""
LONG_LENGTH, RADIUS_GROWTH = 0.7, 4
"""After a longer step, the radius grows by this factor."""
RADIUS_ROWS = 31
"""The rows that give the first radius."""
KINK_PROBE = 1e-3
"""The share of the point's size by which it is moved, to see what a kink withstands."""

# Iterative solves

LOOSEST_SOLVE, TIGHTEST_SOLVE, QUADRATIC_SOLVE = 0.1, 1e-3, 1e-7
"""The range of the forcing term, and its value where the model is exact."""

# The proof

DUAL_FROM = 1e-5
"""The relative error from which a sampled Hessian's dual point is worth its product."""
PROOF_SHARE = 1 / 12
"""About the share of the rows on which the driver measures a residual."""

# The coarse start

COARSE_FACTOR, COARSE_POWER = 9, 0.6
"""Of n rows it takes `FACTOR * n^POWER`: a sixth of 20,000, and a thirtieth of a million."""
COARSE_ROWS_EACH, COARSE_SHARE = 40, 0.2
"""It needs so many rows for each row of theta, or its fit is noise, and at most this share."""
COARSE_STEPS, COARSE_ACCURACY = 6, 0.1
"""Its steps end once the error is this share of what sampling leaves anyway."""

# Refinement of least squares

TINY_COST = 4000
"""On no more entries than this, compensated products cost next to nothing."""
TINY_CONDITION, LARGE_CONDITION = 100, 1e9
"""They are used past these condition numbers, on such an X and on a larger one."""
LARGE_ACCURACY = 1e-11
"""On a larger X, a relative correction below this is not worth another pass."""
CORRECTIONS, CORRECTION_SHRINK = 8, 4
"""The most corrections, and the factor by which each must be smaller than the last."""

MOST_PROXIMAL_STEPS = 200
"""Enough for a loss to flatten beside one huge row, and fewer than the driver takes for a stall."""
MISSCALED = 10
"""Columns whose sizes differ by more than this factor cannot share one proximal step."""
TRACE = 1e-14
"""The share of a typical curvature that a textbook model gets beside a penalty with kinks."""
