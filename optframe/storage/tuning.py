"""Sizes and costs of the storage back ends. They change only speed and memory.

Costs are counted in entries of a dense matrix in memory, read by a product with a vector.
"""

BLOCK_ENTRIES = 2**16
"""Entries in a block of rows: small enough to stay in cache, large enough to keep BLAS busy."""

CONVERTED_ENTRIES = 2**19
"""The same for a block that is converted to double precision, which has more overhead to spread."""

SMALL_ENTRIES = 2**21
"""A matrix with no more entries than this may be copied in whatever form is fastest."""

LONG_COLUMN = 2**14
"""With more rows than this, copying a frame's column costs more than asking for it alone."""

SPARSE_ENTRY_COST = 5
"""A stored entry, which is reached through its index."""

SPARSE_ROW_COST = 10
"""The loop over one row's stored entries."""

SPARSE_GRAM_ENTRY_COST, SPARSE_PAIR_COST = 60, 4
"""In a product of two sparse matrices: each stored entry, and each pair of them in one row."""

DENSE_GROWTH = 2
"""Factors are written out as columns if that makes a table at most this many times as wide."""

JOINT_LEVELS = 256
"""Small factors are crossed into one of at most so many levels: two such fill a block."""

ALL_JOINT_LEVELS = 2048
"""Nor may crossing add more indicators than this in all, as their table is dense."""

USED_INDICATORS = 0.25
"""A choice of columns that needs less than this share of the indicators merges the others."""

TABLE_ROWS = 2**15
"""Rows are counted into contingency tables so many at a time, which keeps the work in cache."""

CONTINGENCY_COST = 6
"""Counting one row in the table of two factors."""

GRAM_COLUMN_COST = 10
"""Centring and weighting one entry of a block, before its Gram matrix is formed."""

MULTIPLY_ADDS_PER_ENTRY = 24
"""A product of matrices does so many in the time that one with a vector reads an entry."""

READ_COST = 10
"""Reading an entry from storage, or computing it."""

TASK_COST = 1e6
"""Scheduling one Dask task."""

OPERATOR_COST = 50
"""A guess for each entry of an operator's input and output: about that of an FFT."""

SHORT_ROW = 64
"""BLAS shares a row among its threads. With fewer entries than this, each would read all of X."""

STACKS_PER_BLOCK = 8
"""Short rows are multiplied in stacks, so many to a block, each too small for BLAS to share."""

COPIED_ROWS = 0.25
"""Up to this share of a large matrix's rows may be copied."""

MEASURED_COLUMNS = 512
"""Up to so many columns of an operator are read one by one, at a product each."""

PROBES = 8
"""Beyond that, their sizes are estimated from so many products with random signs."""

PROBE_NOISE = 1 / 100, 30
"""Estimates within these ratios to their median differ by no more than so few probes can."""

SPARSE_COLUMN = 64
"""A penalty's operator is stored as a sparse matrix if no column has more entries than this."""

SEARCHED_ENTRIES = 2**31
"""The size of the largest operator whose columns are read to find that out."""

QUICK_SEARCH, STENCIL = 2**24, 9
"""Above this size, the search is worth its products only for differences, which have so few."""

FAN_IN = 16
"""Summaries are added on the workers, so many at a time, so that the client gets only a few."""

HEARTBEAT = 0.2
"""Seconds between the tasks that show a scheduler that its workers are busy."""

CARRIED_SHARE = 1 / 16
"""A Dask graph that is this share of its array's size carries the data, and is sent only once."""

SMALL_GRAPH = 2**16
"""A graph of fewer bytes than this is not worth the trouble."""
