"""The model's tuning. These numbers change how fast a problem is solved, and nothing else."""

LOSS_BLOCK = 2**14
"""Predictions in one call of a loss, so that its temporaries stay in the cache."""

PIECE_ENTRIES, PIECE_ROWS = 2**19, 2**14
"""A piece's entries stay in the cache between two products, and so do its vectors."""
REMOTE_PIECE_ROWS = 2**12
"""Fewer on Dask's workers, which would give longer vectors' memory back after each piece."""

REMOTE_PREDICTION_ROWS, REMOTE_PREDICTION_COLUMNS = 200_000, 50
"""With at least these rows and at most these columns in a cluster's memory, fetching every
prediction costs more than computing the few that are wanted again."""

LOCAL_MODEL_STEPS = 200
"""The most steps of the subsolver on one local model with kinks."""

PINNED_ROUNDS = 8
"""Steps towards the constraints that leave exact zeros and bounds alone, before all may move."""
PLANAR_ROUNDS = 4
"""Steps in which a curved constraint counts as its tangent plane."""
WHOLE_STEP_GAIN, LENGTH_ACCURACY = 0.25, 1e-2
"""A step towards the constraints is taken whole if it leaves this share of the squared distance;
otherwise its best length is found to this accuracy."""

GATHERED_ENTRIES = 2**20
"""The columns that a stack of fits uses are copied about so many entries at a time."""

BATCH_ENTRIES = 2**18
"""A batch is solved a few members at a time, whose arrays of this size stay in the cache."""
