"""How much effort a proof gets. These numbers change its cost or its tightness, never its truth."""

TYPICAL_ROWS = 255
"""The rows from which a median is taken."""

ROUGH_GAP = 1e-3
"""Unless a proof is thorough, the first dual point whose relative gap is below this will do."""
REPAIR_ROUNDS = 4
"""How often the rows and the operators take turns at balancing a dual point."""
REPAIR_TOLERANCE = 1e-14
"""Of an iterative solve in such a round."""
JOINT_TOLERANCE = 1e-6
"""Of one that lets the rows and all terms move, from a point that is already nearly balanced."""
FEW_FREE = 32
"""So many free directions take conjugate gradients no more products than a few steps do."""
NEARLY_BALANCED = 1e-3
"""A dear repair is tried only on a dual point whose relative imbalance is below this."""
CANCELLATION = 16
"""Compensated arithmetic gains digits only if a sum's terms are this many times the sum."""
BLUR_SHARE = 0.25
"""It is used once plain arithmetic's rounding takes this share of the tolerance."""
FAR = 1e3
"""A failed proof is retried without flat rows whose prediction is this many times the median."""

FLOOR_REACH = 1e3
"""The floor is found, row by row, only for an error within this many times its rough size."""

DENSE_COLUMNS = 600
"""An operator's null space is found by an SVD if it acts on no more features than this..."""
MOST_NULL = 12
"""...and otherwise by inverse iteration on this many vectors, which must outnumber it."""
INVERSE_ROUNDS = 4
"""Of that iteration, and of the refinement of each solve with its factor."""
EXPLICIT_ENTRIES = 2**24
"""The columns that a null space predicts are stored if they take no more than this, or than X."""

SAMPLE_SHARE = 1 / 12
"""A residual is first measured on this share of the rows, which can only overstate it..."""
SAMPLE_ROWS_EACH, LEAST_SAMPLE = 20, 600
"""...with at least so many rows for each unknown and in all..."""
SMALLEST_HOPE = 1 / 8
"""...and before that on a sample down to this share of it, if the rule promises enough."""
HOPE_MARGIN, WORTH_HOPING = 1.5, 0.7
"""That sample is this much larger than the promise asks, and is skipped above this share."""
LARGEST_SAMPLE = 1 / 3
"""From this share of the rows, a sample is not worth its risk of failing."""
ITERATIVE_DAMPING = 1e-12
"""Relative curvature that keeps conjugate gradients from following rounding along a null space."""
DECREMENT_TOLERANCE = 1e-6
"""Of an iterative solve for the Newton decrement."""
FADING_ROUNDS = 4
"""How often the decrement is measured again without the rows whose curvature faded."""
PROBE_LENGTHS = 1e-3, 1.0
"""Of the proximal step that makes subgradients of a guess, relative to the predictions. A short one
disturbs a curved kink's multipliers least. A long one, tried last, is less moved by rounding."""
PROBE_STIFFNESS = 10
"""The same step for a penalty moves the coefficients by about their size over this."""

FIRST_MARGINS_EACH, FIRST_MARGINS = 4, 200
"""The search for separation starts with so many constraints for each unknown, and these..."""
CUTTING_ROUNDS = 60
"""...and at most doubles them this often."""

SPOT_ROWS = 256
"""The rows on which a loss is spot-checked."""
KRYLOV_STEPS = 30
"""Of the search for negative curvature at a stationary start."""
