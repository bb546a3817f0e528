"""The effort that goes into estimating a scale."""

FORCING = 1e-3
"""A Huber fit on the way is solved to this share of the last change in its threshold."""
FINEST = 1e-5
"""But to no less than this share of the threshold. Each takes a Newton step, which squares that."""
MOST_FACTOR = 100.0
"""The most by which one step multiplies or divides that threshold."""
MOST_FITS = 60
"""The most fits that either estimate takes. A handful is usual."""

SCALE_FORCING = 1e-2
"""A bisquare fit on the way is solved to this share of the accuracy that the scale needs."""
MOST_SEARCHED = 200
"""The most coefficients for which an S-estimate is searched for. Each candidate costs a square."""
SAMPLE_ROWS, SAMPLE_ROWS_EACH = 1000, 20
"""The search sees this many rows, or this many for each coefficient if that is more."""
SUBSETS, SEARCH_COST = 500, 6e7
"""It tries this many elemental subsets, or fewer if a step of all would take more multiply-adds."""
FIRST_STEPS, FINALISTS, LAST_STEPS = 2, 5, 25
"""Every candidate takes a few reweighting steps, and the best few take many more."""
PROBES = 12
"""The random targets from which each row's leverage is estimated, to about 40%."""
WHITENINGS = 3
"""The steps towards Tyler's scatter matrix, in whose basis the search works."""
BATCH_ENTRIES = 2**20
"""The size of the search's temporary arrays."""
