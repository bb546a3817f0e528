"""How long L-BFGS remembers, and how closely it searches. These numbers change only speed."""

MEMORY = 12
"""The steps that are remembered."""
TRUSTED_LENGTHS = 0.6, 2
"""After a step whose length was between these, the next is tried whole before any search."""

FLATNESS, WHOLE_FLATNESS = 0.2, 0.5
"""Wolfe's curvature condition: the share of the slope that may be left after a search, and after a
whole step, which is cheaper."""
SUFFICIENT_DECREASE = 0.01
"""Armijo's condition: the share of the gain at the first slope that a step must make."""
LEAP = 4
"""A step of this many times the point's size must meet that even on a convex function."""
TRIALS = 80
"""The most lengths to try."""

LEAST_GROWTH, MOST_GROWTH = 1.2, 4.0
"""Until the slope turns, a length grows by between these factors; the second compounds."""
MARGIN = 0.1
"""A trial keeps this share of the bracket from either end."""
NARROW_BRACKET = 1e-9
"""One of less relative width holds a jump in the slope, and the search ends."""
