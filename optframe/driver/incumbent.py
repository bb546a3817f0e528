"""The incumbent: the point that a run would report if it ended now."""

from optframe.driver import tuning
from optframe.model.point import Point
from optframe.numerics.rounding import ROUNDING
from optframe.proof.tolerance import Yardstick


class Incumbent:
    """The lowest proposal so far, or a `textbook` rule's latest."""

    def __init__(self, start: Point, textbook: bool) -> None:
        self._textbook = textbook
        self.point = self.latest = start
        self.yardstick = Yardstick(start)
        self.first = self.lowest = start.objective

    @property
    def objective(self) -> float:
        """What a state reports. Unless the rule is a textbook one, it never rises."""
        return self.point.objective if self._textbook else self.lowest

    @property
    def near_zero(self) -> bool:
        """Whether the objective has fallen so far that its rounding floor may matter."""
        return self.lowest <= tuning.NEAR_ZERO * abs(self.first)

    def offer(self, proposal: Point) -> bool:
        """Take a proposal if it is no worse, and say whether it is clearly better."""
        excess, rounding = proposal.objective - self.lowest, ROUNDING * abs(proposal.objective)
        self.latest, self.lowest = proposal, min(self.lowest, proposal.objective)
        # Objectives within rounding of each other cannot be ranked; the later point knows more.
        tied = excess <= rounding or (
            excess <= tuning.NEAR_ZERO * abs(self.first) and excess <= self.yardstick.noise
        )
        if tied or self._textbook:
            self.point, self.yardstick = proposal, Yardstick(proposal)
        return excess < -rounding
