"""The numbers that steer dual coordinate descent. They change only its speed."""

FEWEST_ENTRIES = 20_000
"""A matrix with fewer is not worth loading Numba for."""
PASSES = 10.0
"""Each round may visit this many times as many duals as there are rows."""
SHRINKING = 0.1
"""A dual on its bound is set aside if pressed there by this share of the largest violation."""
ROUND_GAIN = 0.02
"""A round ends early once the largest violation is down to this share of its first."""
PROMISING = 0.25
"""Where Newton's systems are cheap, they are the quicker way if the first round leaves more of a
relative gap than this."""
PATIENCE = 3
"""The method gives up once so many rounds have not halved the gap."""
INTERCEPT = 0.02
"""The intercept yields to the duals' sum as a column would with this share of a row's squares."""
