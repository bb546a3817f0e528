"""Numbers that change only the speed and the memory of paths."""

BATCH_SHARE = 1 / 8
"""The predictions or the gradients of a batch of fits may take this share of X's memory."""

BATCH_PREDICTIONS, BATCH_GRADIENTS = 2**16, 2**18
"""Or so many entries, if that is more. A proof holds several arrays of the first size."""

GRAM_STRENGTHS, GRAM_FEATURES = 5, 500
"""A path of at least so many strengths, on at most so many features, repays the Gram matrix."""

SHARED_GRAM_FEATURES = 1000
"""With more features, the folds' working sets cost less than one whole Gram matrix."""
