"""These numbers change only how fast MM converges."""

INNER_SHARE = 1e-4
"""A penalty's majorizer is renewed once less than this share of its gain is left."""

IDLE_ROUNDINGS = 100
"""A majorizer whose minimiser is within so many roundings of the last one ends the run."""
