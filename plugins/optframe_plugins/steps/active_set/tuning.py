"""Numbers that change only how fast the active-set method is."""

MOST_COORDINATES = 2000
"""Past so many, sweeps over the columns are faster."""

GROUPED_COORDINATES = 500
"""A group lasso so wide that it may end up with the sweeps goes to them from a set this large."""

SINGLE_COORDINATES = 400
"""A single wide fit that may need more is left to those sweeps, which find its support sooner."""

COUPLED_COORDINATES = 150, 500
"""A single fit whose loss couples several outputs is left to proximal Newton once its set has half
of the coordinates, within these bounds. Its Hessian takes a product for each pair of outputs."""

SAMPLED_ROWS_EACH, SAMPLED_COST = 200, 4e6
"""A single fit is left to sampling if it has so many rows for each column, and so many entries
times the square of its outputs."""

LIFTED_COST = 1e6
"""A product of so many entries is dearer than setting up a problem on the working set."""

MOST_OUTPUTS = 32
"""A Hessian that couples outputs takes a product for each pair of them."""

FEW_BLOCKS, GRAM_SHARE = 40, 0.08
"""A set may always grow by so many blocks, or by those whose Gram costs this share of a proof."""

GROWTH = 0.5
"""Otherwise it grows by at most this share of the blocks in use."""

SINGLE_PACE = 2
"""A single fit's sets grow so many times as fast, since each costs two passes over X."""

NEARLY = 0.9
"""A block is a candidate if its pull is this share of what would free it at a batch's end."""

LOOK_AHEAD, REPEATS = 8, 0.25
"""Candidates sorted for each place in a working set, and the share that apparent twins may take."""

WHOLE_GRAM = 500
"""With at most so many features, and more rows, a path ends up needing the whole Gram matrix."""

CHEAP_GRAM = 1e7
"""A whole Gram matrix of so many products costs a single fit less than a second working set."""

BATCH, QUADRATIC_BATCH = 9, 26
"""Strengths that share a working set, and the same under the squared loss."""

QUADRATIC_PACE = 2
"""Under that loss, the sets grow so many times as fast."""

DEGREE = 3
"""Of the polynomial through the last fits, from which the next one starts."""

MARGIN, TIGHTER = 0.3, 0.01
"""Fits aim at this share of the tolerance, and each retry at this share of the last aim."""

MOST_LEEWAY = 1000
"""Under a faint penalty, a gradient may miss its kink by up to this many times that aim."""

BALANCE = 3e-10
"""A gradient that has no kink must be this small, since a proof cannot then repair it."""

DUAL_MARGIN = 5
"""A dual point's gap is usually below the last step's decrement by more than this factor."""

RETRIES = 2
"""Times that a fit is proposed again although its working set was right."""

ROUGH, FINE = 1e-2, (1e-9, 1e-12)
"""A single fit's accuracy while its working set is changing, and in its last steps."""

FEW_MISSING = 4
"""If no more blocks were missing from the last set, the next is likely to be the final one."""

STALE = 0.02
"""The Hessian is rebuilt once a step's decrement is more than this share of the last one's."""

OVERSHOOT = 1.5
"""The line is searched if the loss bends this many times as much as the model along a step."""

MOST_STEPS, MOST_HALVINGS = 50, 12
"""Newton steps for one fit, and halvings of one step, before a more patient method takes over."""

GRAM_ENTRIES = 2**16
"""Entries of the columns that are weighted at a time, so that they stay in the cache."""

COPIED_ENTRIES = 2**19
"""Entries of X that are gathered at a time. Memory of that size is reused, not mapped afresh."""

LEAST_ROWS = 32
"""Fewer columns at a time would not keep a matrix product busy."""

SAMPLE_ROWS, SPARSE_SHARE = 63, 0.15
"""Dense columns are held as sparse if, in so many rows, at most this share is not the median."""

SPARSE_COST = 1.5
"""Sparse columns are held as dense if their product costs this many times as much as that."""

USUAL_SWEEPS = 4
"""Iterations that a model of groups needs even with a fresh Newton system."""

SWEEPS_PER_FACTOR, SWEEPS_PER_COORDINATE = 4, 0.03
"""Iterations that cost as much as factorising that system: so many, and so many more for each."""

MOST_FACTORS = 30
"""Factorisations for one model of groups."""
