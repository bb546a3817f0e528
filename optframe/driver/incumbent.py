"""The incumbent: the point that a run would report if it ended now."""

import math

from optframe.model.point import Point
from optframe.numerics.rounding import ROUNDING
from optframe.proof.tolerance import Yardstick


class Incumbent:
    """The lowest proposal so far, or a `textbook` rule's latest."""

    def __init__(self, start: Point, textbook: bool) -> None:
        self._textbook = textbook
        self.best = self.latest = Yardstick(start)
        self.first = start.objective
        self.objective = start.objective
        """That of `point`, but for a last digit that would make it rise."""
        self.change = math.inf
        """How far the latest proposal's objective is from that of the one before."""

    @property
    def point(self) -> Point:
        return self.best.point

    def offer(self, proposal: Yardstick) -> bool:
        """Take a proposal if it is no worse, and say whether it is clearly better."""
        objective = proposal.point.objective
        self.change = abs(objective - self.latest.point.objective)
        self.latest = proposal
        excess, rounding = objective - self.objective, ROUNDING * abs(objective)
        # Objectives within rounding of each other cannot be ranked; the later point knows more.
        if excess <= rounding or self._textbook:
            self.best = proposal
            self.objective = objective if self._textbook else min(self.objective, objective)
        return excess < -rounding

    def sharpen(self, enough: float) -> None:
        """Evaluate both points again if cancellation blurs their objectives, and rank them anew."""
        if not self.latest.blurred(enough) and not self.best.blurred(enough):
            return
        same, latest = self.best is self.latest, self.latest.sharpened()
        self.best = latest if same else self.best.sharpened()
        self.objective = self.point.objective
        change = self.change
        self.offer(latest)
        self.change = change
