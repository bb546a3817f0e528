"""The numbers that decide how a run ends. docs/statuses.md lists them for users."""

TOLERANCE, SINGLE_TOLERANCE = 1e-8, 1e-5
"""Of `Optimal()`, for results in double and in single precision."""

ITERATION_CAP = 10_000
"""The most steps, unless the caller gives a count or a time limit."""

PATIENCE, PATIENCE_SHARE = 300, 0.25
"""A run has stalled when neither bound improves for so many steps, and this share of all so far."""

RUNAWAY = 1e8
"""A textbook rule has diverged once the objective has risen by this many times its first value."""

NET_RISE = 0.01
"""One that ends by itself has diverged, not stalled, if it ends this share above its start."""
