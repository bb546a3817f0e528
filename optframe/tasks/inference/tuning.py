"""Numbers that change only how fast `infer` is."""

GRAM_CONDITION = 1e6
"""Up to this condition number a Gram matrix keeps ten digits, and spares a QR factorisation."""

SCORING_STEPS = 2
"""So many steps use the expected Hessian, which the errors need in any case: Fisher's scoring."""

CHORD_STEPS, CHORD_RATE = 6, 0.2
"""The most steps with one Hessian. They go on while each is this share of the one before."""
