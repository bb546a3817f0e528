"""The numbers that steer the interior-point method. They change only its speed."""

STALL, GRADED_STALL = 25, 100
"""The method, and its graded form, give up once so many iterations have not halved the gap."""
DESCENT = 6
"""While a smooth part is still descending, a run may last this many times as long as that."""
DETOUR = 32
"""Predictions are computed afresh once they have shrunk by this factor."""
TO_BOUNDARY, GRADED_TO_BOUNDARY = 0.99, 0.9
"""The share of the way to the nearest boundary that a step may go, and a graded step."""
OFF_CENTRE = 10
"""The gap is held open at no more than this many times a centring step's decrement."""
TRUSTED = 0.1
"""After a shorter predictor step than this, its second-order term is scaled down."""
CAUTION = 1e6
"""The first gap is the objective, or under constraints this many times that. A constraint's dual
has no known size, and one that starts too small takes far longer to recover than one too large."""
WIDEST_RANGE = 1e30
"""In the graded form it is larger still, by the range of a column's entries up to this factor."""
LEAST_FIRST_GAP = 1e-4
"""A least-squares start that fits exactly is taken to leave this share of the objective before."""
TILT = 0.1
"""The slope that holds v near a lone bound, as a share of the first dual. It fades with the gap."""
REACH, EQUALITY_REACH = 1e8, 1e2
"""An infinite slope becomes this many times a cautious dual. Such a penalty is exact."""

PROPOSE_BELOW = 1e-6
"""Every iterate is proposed once its gap is below this share of the objective..."""
PROPOSE_EVERY = 15
"""...and until then, one in so many."""
VANISHING = 0.6, 0.01, 0.0
"""An entry is on its kink if a full predictor step leaves less than this share of its distance.
The share tends to 0 on a kink, to 1/2 on one that only just holds, and to 1 elsewhere."""
LAST_GAP = 1e-10
"""Below this relative gap the later shares serve, if the first costs more than that."""

MODEL_ERROR = 0.75
"""A step is halved until the smooth parts' curvature undoes less than this share of its gain."""
MOST_HALVINGS = 40
"""After so many, a step is too short to matter."""

DENSE_WORK = 3e7
"""Up to this work for an iteration, sparse matrices are made dense."""
DENSE_SHARE = 0.03
"""A sparse system with this share of its entries would fill in, so it is factorised as dense."""
MOST_ENTRIES, MOST_QR_ENTRIES = 2**23, 2**24
"""The most entries in a matrix of each iteration, and in the one that QR may need."""
LIFT = 1e-13
"""The share by which a sparse system's diagonal is raised, since it may be singular."""
SCALING_ROUNDS = 8
"""Each round of equilibration halves the logarithm of the rows' spread."""
WIDEST_BAND = 40
"""A sparse system that can be ordered into a narrower band is factorised as a band."""
LEAST_LEVEL = 1e-12
"""In choosing a basis, each row of a smooth part counts for at least this share of the stiffest."""

WELL_CONDITIONED = 1e8
"""Up to this condition number of the scaled Gram matrix, its Cholesky factor gives the basis."""
LEAST_PIVOT = 1e-12
"""A Cholesky factor with a smaller pivot, relative to the largest entry, gives way to QR."""
DAMPING = 1e-15
"""What QR then adds in every direction, as a share of the first stiffness."""

GRADED_DAMPING = 1e-12
"""What the graded system adds to each unknown, as a share of a typical row's stiffness in it."""

ENTRY_WORK, SPARSE_ENTRY_WORK = 1000, 2000
"""What an iteration spends on each row, and on a sparse entry, in dense multiplications."""
QUICK_WORK, FAIR_WORK, MOST_WORK = 4e6, 2e9, 2e10
"""The work of an iteration up to which it goes first on easy problems, on others, or at all."""
SMOOTH_SHARE = 0.25
"""If only the penalty has kinks, multipliers are quick, and the second is this share as large."""
TALL = 30
"""Data are tall with more than so many rows for each column."""
PATIENCE, LAST_PATIENCE = 30, 60
"""Another method's proposals before this one takes over, and before the last resort."""

GRADED_WORK = 1e9
"""The most work of an iteration for that last resort."""

WILD = 1e6
"""Before that, rows with an entry this many times its column's median are left out..."""
RELAXED_STEPS, RELAXED_GAP = 150, 1e-10
"""...for at most so many steps, or until it shows at this relative gap which of them matter."""

ROUGH_GAP = 1e-3
"""A working set of rows is chosen once another method promises this relative gap..."""
PASS_WORK = 10
"""...and an iteration on it takes little more than this much work for each entry of X."""
MARGIN = 2
"""It has this many times as many rows as there are unknowns and rows with undecided duals..."""
MOST_GROWTH = 4
"""...and is given up once it has grown by this factor."""
RESIDUAL_PER_GAP = 30
"""With no penalty the proof is a residual, which is about this many times such a set's gap."""
