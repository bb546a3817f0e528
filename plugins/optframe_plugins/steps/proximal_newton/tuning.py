"""Numbers that change only how fast proximal Newton and its working sets are."""

# Working sets

SMALLEST_SET = 64
"""Fewer features cost no less to solve for. A set grows by at least half as many."""

MANY_SETS = 6
"""Sets pay if X has so many smallest sets."""

MOST_OF_ALL = 0.8
"""A set with this share of the features gives way to all of them."""

SPARSE_SHARE, DENSE_ROOTS = 0.1, 5
"""Features that cost as much to solve for as all do to check: a share of d, or of its root."""

SPARE_SHARE, NEARLY = 0.25, 1.2
"""A set has this share of its support to spare, for features that so many times the pull moves."""

BLOCKS_PER_TARGET = 1.7
"""An optimum needs no more blocks than there are targets. Any far beyond are about to leave."""

NEARLY_SOLVED = 1e-6
"""The relative promise at which a patient run looks at the other features again."""

GAP_PER_ROOT = 0.03
"""At a kink the gap is about this share of the root of the violation times the objective."""

# Accuracy of a model's solution, as the factor by which its violation shrinks

LOOSEST, TIGHTEST, TIGHTEST_QUADRATIC = 1e-2, 1e-4, 1e-12
"""Bounds on that factor."""

TALL, EXACT = 20, 1e-14
"""With so many rows for each unknown, a quadratic loss's model gets this factor at once, since it
costs far less than another pass over X."""

PAUSE, LAST_STEP = 1e-15, 1e-5
"""A step stops at the relative violation that may prove six digits, and then gains the second."""

STALE, STALE_SAMPLE = 0.25, 0.5
"""An exact and a sampled Hessian are rebuilt once a step leaves these shares of the violation."""

IDLE_STEPS = 3
"""Steps in a row that gain nothing, after which the method ends."""

# First-order steps on a model

FIRST_STEPS, FIRST_SWEEPS, MOST_STEPS, MOST_ROUNDS = 6, 20, 200, 25
"""A round's gradient steps or sweeps, which double up to the third number, and the most rounds."""

SLOWEST_RATE = 1e-9
"""The rate assumed where there was no progress."""

LIPSCHITZ_GROWTH = 1.3
"""The least factor by which a gradient step that overshoots is shortened."""

SWEEP_UNKNOWNS, SWEEP_COST = 128, 5e4
"""Smaller problems are solved in a fraction of the time that it takes to compile the sweeps."""

WIDEST_BLOCK = 32
"""Sweeps keep each block's part of the Hessian, and minimise over it only roughly."""

SWEEPS_PER_EXTRAPOLATION = 5
"""Anderson's extrapolation combines so many."""

UNKNOWNS_PER_SWEEP, UNKNOWNS_PER_ROW = 16, 1.25
"""Sweeps go over to the Hessian itself if it has fewer unknowns than both of these allow."""

# Newton's steps on a face, with costs counted in first-order steps

EARLIEST_SHARE = 0.2
"""A descent waits until first-order steps have cost this share of it."""

SPARSE_DESCENT, ITERATIVE_DESCENT = 40, 300
"""Its cost by conjugate gradients. Those shrug off the large eigenvalue of uncentred sparse
features, which shortens every gradient step."""

SOLVE_COST, SOLVE_SQUARE, SOLVE_CUBE, GRAM_COST = 6e5, 30, 0.08, 1 / 16
"""Its cost by factorising, in entries of a product: fixed, by powers of the face, and to form H."""

STEP_OVERHEAD, SWEEP_OVERHEAD = 1e5, 1e4
"""What a first-order step costs besides its product, in the same unit."""

FACE_STEPS, FACE_ACCURACY, FACE_GAIN = 30, 1e-3, 1e-6
"""Steps besides those that meet a kink; their solves' accuracy; the least share of the gain."""

SEARCH_STEPS, SEARCH_WIDTH, SEARCH_SHRINK = 40, 0.05, 3
"""Trials along a step, the relative bracket that ends them, and the factor of each retreat."""
