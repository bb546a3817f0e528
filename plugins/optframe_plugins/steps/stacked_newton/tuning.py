"""These numbers change only speed: a member that is left unproven is solved on its own."""

STEPS, HALVINGS = 100, 30
"""The most steps, and the most halvings of one."""
LAST_GAIN = 1e-19
"""A step that promises this share of the objective is the last. The proof needs a gradient of nine
digits, which is a gain of eighteen."""
UNSEEN_GAIN = 1e-6
"""Steps that promise less than this share are taken without a look at the objective."""
CONTRACTION = 1e-5
"""Real Hessians are kept while a step promises less than this share of the one before."""
COMPLEX_REFRESH = 2, 8, 16, 24
"""The steps before which complex Hessians are rebuilt."""
DAMPING = 1e-6
"""Every row gets this share of the mean curvature."""
