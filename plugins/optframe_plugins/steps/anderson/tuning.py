"""These numbers change only how fast an accelerated map converges."""

MEMORY = 10
"""How many earlier steps an extrapolation combines."""

RIDGE = 1e-10
"""Added to the correlations of those steps, which become collinear as the map converges."""
