"""What passes between the core and a step rule that follows a whole path in one run."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import TypeAlias

from optframe.model.point import Point
from optframe.model.separable import Separable
from optframe.numerics.algebra import Array


@dataclass(frozen=True, eq=False)
class Course:
    """A path to follow: the start's problem, with its penalty multiplied by each strength."""

    start: Point
    penalty: Separable
    strengths: Array
    """Positive, strongest first."""
    tolerance: float
    """The relative gap that proves a fit."""
    batch: int
    """The most fits that one proposal may hold."""
    gram: Array | None = None
    """`A^H diag(weights) A` for the design's features, if the core has formed it."""


@dataclass(frozen=True, eq=False)
class Proposal:
    """Fits at some of the course's strengths."""

    numbers: Array
    """Their places among the strengths."""
    features: Array
    """The features that may be non-zero, in increasing order."""
    thetas: Array
    """Shaped (fits, outputs, features), with any intercept's row of theta as one more feature."""
    duals: Array | None = None
    """Guesses at the loss's optimal gradients, as (fits, outputs, n). They are not relied on."""


@dataclass(frozen=True, eq=False)
class Appraisal:
    """What the core found of each fit in a proposal."""

    proven: Array
    pulls: Array
    """`penalty.pulls` of the loss's gradient over the strength, as (fits, blocks)."""


Proposals: TypeAlias = Generator[Proposal, Appraisal, None]
