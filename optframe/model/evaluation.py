"""What has been computed at one value of the parameters."""

from dataclasses import dataclass

from optframe.numerics.algebra import Array


@dataclass(slots=True, eq=False)
class Evaluation:
    """A point's memo. Points that differ only in a rule's estimates share one."""

    # These depend on the design and the offset alone.
    prediction: Array | None = None
    travelled: float = 0.0
    """The sum of the sizes of the points through which `prediction` was updated."""
    claimed: bool = False
    """Whether `prediction` rests on a rule's word, so that the driver must compute it again."""
    # These depend on the loss too.
    mean_loss: float | None = None
    largest_loss: float | None = None
    derivative: Array | None = None
    force: float | None = None
    loss_gradient: Array | None = None
    # These depend on the penalty too, or on which features the problem has.
    objective: float | None = None
    penalty_gradient: Array | None = None
    gradient: Array | None = None
    size: float | None = None
    pull: float | None = None

    def of_predictions(self) -> "Evaluation":
        """Return what still holds under another loss."""
        return Evaluation(self.prediction, self.travelled, self.claimed)

    def of_loss(self, loss_gradient: Array | None) -> "Evaluation":
        """Return what still holds under another penalty, or without features that are zero."""
        return Evaluation(
            self.prediction,
            self.travelled,
            self.claimed,
            self.mean_loss,
            self.largest_loss,
            self.derivative,
            self.force,
            loss_gradient,
        )


@dataclass(frozen=True, eq=False)
class Shares:
    """What one pass over X tells of a point, in a form that adds up over pieces of the rows."""

    predictions: dict[int, Array]
    """Each piece's by its first row, if they were asked for."""
    mean_loss: float
    largest_loss: float
    loss_gradient: Array
    squared_force: float

    def __add__(self, other: "Shares") -> "Shares":
        return Shares(
            self.predictions | other.predictions,
            self.mean_loss + other.mean_loss,
            max(self.largest_loss, other.largest_loss),
            self.loss_gradient + other.loss_gradient,
            self.squared_force + other.squared_force,
        )
