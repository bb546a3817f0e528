"""The numbers that decide whether a law holds. docs/testing.md says what they imply."""

FEWEST_CASES = 5
"""A law that could judge fewer cases than this has shown nothing, and fails."""

VALUE_ERROR, ARGUMENT_ERROR = 1e-9, 1e-12
"""A value may be off by these shares of its own size, and of its argument's: room for a formula
that cancels half its digits."""
INEXACT = 100
"""How many times that error an iterated or safeguarded answer may be off."""
OBJECTIVE_ERROR = INEXACT * VALUE_ERROR
"""The same for a whole objective or surrogate, relative to its size."""
AGREEMENT = 1e-6
"""How closely two ways to compute one array must agree, relative to its size."""
DIFFERENCE_ERROR = 1e-3
"""The same, if one of the ways takes differences or iterates."""

ORDINARY, SATURATED = 20, 1e10
"""Beyond an argument of the first size, values past the second may have been capped, so a failure
beside them is excused."""

BUDGET = 400
"""The steps in which a rule must reach the optimum, or else still be gaining."""
REACHED = 1e-4
"""It has reached it when this share of the start's excess is left."""
DRIFT = 20
"""A rule that hovers stays within this many of its own steps of where it belongs."""
