"""Numbers that change only the speed of the primal-dual method."""

LARGE = 2000
"""The default step hands over problems with at least so many coefficients, if they suit."""
PATIENCE = 170
"""After so many proposals it considers the interior-point method, if a factor is affordable."""
WEAK, PROXIMAL_PATIENCE = 0.03, 30
"""A lone proximal term that cancels less than this share of the gradient gets so many proposals
before Newton's method takes over. A stronger one gets none."""

LANCZOS_STEPS, NORM_MARGIN = 12, 1.04
"""The effort for an operator's squared norm, and the factor that covers what so few steps miss."""
EVEN = 4
"""Steps within this factor of each other become one number, which is cheaper to multiply by."""
CACHED_BYTES = 2**17
"""Iterates are anchored so much at a time, so that the passes over them stay in the cache."""

CHECK_EVERY = 10
"""Iterations between measurements of the fixed-point residual."""
RESTART_GAIN, RESTART_SHARE = 0.2, 0.3
"""An epoch ends when the residual falls to this share, or it has taken this share of the run."""
PROPOSE_EVERY = 50
"""The most iterations between proposals."""

HOPE = 0.1
"""A proof is worth trying once this share of the bound on the dual error is within tolerance."""

FIRST_STIFFNESS = 0.1
"""A block's first stiffness, as a share of the loss's own at the start."""
EARLY = 300
"""For so many iterations each restart takes the balance that it finds; later it goes halfway."""
HELD_FACTOR = 9
"""The change of balance after an epoch in which one side did not move at all."""
LEAST_SHARE = 0.1
"""No block's stiffness falls below this share of the largest: an idle one may be needed yet."""

POLISH_GOALS, POLISH_SPACING = (4e-7, 4e-9), 0.25
"""The dual point is polished when the primal error falls below these shares of the objective, which
are just under the usual tolerances, and then each time that it falls by this factor."""
POLISH_FACTOR, POLISH_EPOCHS = 3, 24
"""Polishing divides the stiffness by this factor for each of at most so many epochs..."""
POLISH_EPOCH, POLISH_SHARE = 60, 0.03
"""...which have so many iterations, or this share of the run's if that is more."""
POLISH_HARM = 3
"""It slows down while the primal error is this many times what it was."""

IMPLICIT_PASSES, IMPLICIT_ACCURACY = 30, 0.01
"""The effort for the proximal point of a smooth loss that supplies none."""

DENOISING_START = 3
"""The first primal step of the accelerated schedule, times the loss's curvature."""
DENOISING_STRIDE, DENOISING_PACE = 25, 500
"""The accelerated schedule proposes after so many iterations. It gives way to restarts once its
relative gap is above the second number over the cube of their count."""
DENOISING_EARLY = 100
"""Few fits are proven within so many iterations, so until then it proposes half as often."""
