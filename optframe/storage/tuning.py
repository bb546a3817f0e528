"""Sizes and costs of the storage back ends. They change only speed and memory.

Costs are counted in entries of a dense matrix in memory, read by a product with a vector.
"""

BLOCK_ENTRIES = 2**16
"""Entries in a block of rows: small enough to stay in cache, large enough to keep BLAS busy."""

SMALL_ENTRIES = 2**21
"""A matrix with no more entries than this may be copied in whatever form is fastest."""

SPARSE_ENTRY_COST = 5
"""A stored entry, which is reached through its index."""

SPARSE_ROW_COST = 10
"""The loop over one row's stored entries."""

JOINT_LEVELS = 256
"""Small factors are crossed into one of at most so many levels: two such fill a block."""
