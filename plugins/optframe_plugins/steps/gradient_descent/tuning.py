"""These numbers change only how fast tuned gradient descent converges."""

GROWTH = 1.1
"""Each proximal step is first tried this much longer than the last."""

GENTLE_CUTS, GENTLE_CUT, HARD_CUT = 5, 0.5, 0.1
"""A step that is too long is cut by the first factor so many times, and then by the second."""

MOST_CUTS = 100
"""By then any step has vanished."""
