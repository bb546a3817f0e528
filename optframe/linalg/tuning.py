"""Which route a linear system takes. These numbers change only speed and memory."""

EXPLICIT_BYTES = 2**19
"""Up to this size a design keeps A as an array, since centring each product would cost more."""

SCALE_ROWS, SCALED_BY_SAMPLE = 256, 4096
"""Column scales are estimated from so many rows, once X has more than the second number."""
GLANCE = 8
"""So many rows show whether any column's mean may be outlying."""

VARIED_ROWS = 3
"""A column that varies in fewer of them is rare, and all scales are then measured exactly."""
MEASURED_OPERATOR = 4096
"""An operator with at most so many rows or columns can have its column scales measured."""

SMALL_GRAM, LARGEST_GRAM = 400, 4000
"""A Gram matrix of the first size is always affordable, and one above the second never is."""
LARGEST_COUPLED = 2000
"""The most real unknowns for which a curvature that couples the outputs is factorised whole."""
MANY_OUTPUTS, SPARSE_OUTPUTS = 28, 8
"""With more outputs than the first, or on a sparse X the second, conjugate gradients cost less
than forming it, unless it is small."""
OUTPUT_BLOCK = 200
"""Otherwise each output gets a preconditioner of its own if it has at most so many unknowns."""
SHARED_ENTRIES, SHARED_COLUMNS = 2**16, 0.6
"""A subset of columns with more entries than the first number builds on the last subset's Gram
matrix, if more than the second number's share of its columns were in that subset."""
FAINT_COLUMNS = 8
"""Directions that a Gram matrix has lost are multiplied out so many at a time."""
PAIRED, PAIRED_EACH = 30, 2
"""A Gram matrix that couples the outputs is summed over pairs of features and of outputs, given at
most the first number of either, and at most the second number of features for each output."""
BENT_SHARE = 0.7
"""Rows without curvature are left out of a Gram matrix once the others are below this share."""
SINGLE_UNKNOWNS = 30
"""A rough Gram matrix of more unknowns than this is formed in single precision."""
WIDE_GRAM = 256
"""Above this size, a Gram matrix as large as X is not formed just to multiply by it."""
WELL_CONDITIONED = 1e7
"""Past this condition number, damping is added to each row, as each column's would slow Newton."""
RANK_ROWS_EACH, RANK_ROWS = 4, 100
"""A first look at the conditioning takes so many rows for each column, and so many more."""
SVD_ENTRIES = 2**24
"""The largest wide X whose rank is found by a singular value decomposition."""

CG_STEPS = 1000
"""The most conjugate gradient steps for one system."""
CG_STEPS_BEFORE_FACTOR, CG_STEPS_WITH_FACTOR = 150, 200
"""The same, where a sparse factor is there to fall back on, and with that factor."""
CG_STEPS_ON_FACE = 100
"""The same for some of the unknowns, which are about to change."""

SPARSE_FACTOR_COLUMNS, SPARSE_FACTOR_PRODUCTS = 8000, 3e7
"""The most columns of a sparse X to factorise, and the most products to form its Gram matrix."""
BORDER_COST = 0.5
"""The columns beside a factor may be held densely if that takes this share of X's cost."""
DENSE_FILL, DENSE_CONDITION = 0.25, 1e4
"""Columns of a sparse X that are this full are dense. Past this condition they are inverted as a
block, as a diagonal preconditioner would hide their weak directions."""
SAMPLED_PATTERN = 1000
"""The rows in which that is judged."""

FREE_FEATURE_RIDGE = 1e-6
"""The share of its curvature that the wide route's preconditioner lends an unpenalised feature."""
