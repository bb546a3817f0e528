"""When the driver spends time on a check. These numbers change only how soon it finds out."""

SLOW_DECREASE = 100
"""With no promise from the rule, the residual is measured once a step gains less than this many
times the tolerance..."""
RESIDUAL_SPACING = 0.1
"""...and then again after this share of the steps so far."""

THOROUGH_SPACING = 1.5
"""The dear ways to a gap are tried after one miss, and again when the misses have grown so much."""
SPENT, SPENT_MISSES = 1e-4, 4
"""The dearest waits until a step gains less than this share of the tolerance, and for so many
misses: it costs many steps, and those that gain nothing may still close the gap."""

SEPARATION_STEP = 60
"""A run that is still going at this step is searched for separation."""
SEPARATION_FALL = 0.01
"""Below this share of the first objective, the point's own direction is tested now and then."""

START_STEPS, START_ACCURACY = 100, 1e-3
"""The effort for the convex fit from which a loss that is not convex starts."""
