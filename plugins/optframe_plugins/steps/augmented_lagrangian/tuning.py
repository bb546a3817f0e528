"""The numbers that steer the augmented Lagrangian method. They change only its speed."""

# A round: one smooth problem

SOLVED, ROUGHLY_SOLVED = 0.015, 0.05
"""A round ends once Newton's method, or any other, promises this share of the multipliers' move."""
SLOPE_SHARE = 0.02
"""What is left of the gradient is taken to act over this share of the point's size."""
LOOSEST_SOLVE = 0.2
"""The tolerance of a Newton system. The model changes at each kink that a step crosses."""
DETOUR = 32
"""Predictions are computed afresh once the point has shrunk by this factor."""

# The width of the envelopes

WIDTH_ROWS = 500
"""The rows from which the first width is estimated."""
NARROWEST, FEWEST_OFF_KINKS = 0.01, 0.05
"""A row whose width is below this share of the predictions' spread is on its kink; and the share
of rows that must be off theirs, to suggest a width."""
VANISHING_CURVATURE = 1e-3
"""A smooth loss counts as kinked if it bends less than this share of a parabola with its slope."""
PENALTY_MARGIN, WIDEST = 10, 1e12
"""Where the penalty sets the multipliers' size, it is taken to be this many times its estimate; and
the most by which that widens the envelopes."""
FIRST_ORDER_WIDENING = 100
"""How much wider than natural a first-order method's envelopes may stay after the first round."""
JITTER, REGROWTH, QUIET_ROUNDS = 1e4, 30, 8
"""A move within this factor of its rounding error widens the envelopes by this factor, and after so
many such rounds the method ends."""

# The coarse start

COARSE_ROWS, COARSE_SHARE, COARSE_ROWS_EACH = 20_000, 1 / 12, 100
"""From so many rows, this share of them is fitted first, if it leaves so many for each unknown."""
COARSE_GAP = 1e-2
"""The relative gap to which the sample is fitted."""

# Undeclared kinks

KINK_CHECK = 8
"""The steps between two looks for a kink."""
KINK_REACH, KINK_ZOOM, LEAST_JUMP = 1e-5, 10, 1e-6
"""A gradient jumps if, within this share of the predictions' size, a step this many times shorter
gives most of the change, and that is at least this share of the gradient's size."""
