"""What one pass over X tells of a point, in a form that adds up over pieces of the rows."""

from dataclasses import dataclass

from optframe._algebra import Array


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Some pieces' shares of a point's attributes."""

    predictions: dict[int, Array]
    """Each piece's, by its first row, if they were asked for."""
    mean_loss: float
    largest_loss: float
    loss_gradient: Array
    squared_force: float

    def __add__(self, other: "Evaluation") -> "Evaluation":
        return Evaluation(
            self.predictions | other.predictions,
            self.mean_loss + other.mean_loss,
            max(self.largest_loss, other.largest_loss),
            self.loss_gradient + other.loss_gradient,
            self.squared_force + other.squared_force,
        )
