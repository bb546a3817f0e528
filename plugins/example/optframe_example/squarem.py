"""A step rule that wraps another: SQUAREM, Varadhan and Roland's squared extrapolation."""

from collections.abc import Iterator
from dataclasses import dataclass

import optframe as of

# The limit on a leap's length grows by this factor after a success, and shrinks after a failure.
_GROWTH = 4.0
# A length of 1 is just the two plain steps, so the limit stays above that.
_LEAST_LIMIT = 2.0


@dataclass(frozen=True)
class Squarem(of.StepRule):
    """Take two steps of `inner`, leap along the curve through them, and steady that with a third.

    `inner` is a rule or its name, and defaults to plain `mm`. A leap is kept only if it ends lower
    than the two steps alone.
    """

    inner: of.StepRule | str | None = None

    def __post_init__(self) -> None:
        self._rule()  # so that a wrong name is refused at once

    def _rule(self) -> of.StepRule:
        return of.step("mm", accelerate=False) if self.inner is None else of.step(self.inner)

    @property
    def monotone(self) -> bool:
        return self._rule().monotone

    def check(self, problem: of.Problem) -> None:
        self._rule().check(problem)
        if not problem.loss.smooth:
            raise of.MissingCapability(
                f"Squarem needs a smooth loss, but {problem.loss.label} has kinks, where plain"
                ' steps freeze; step="mm" rounds them'
            )

    def steps(self, problem: of.Problem, start: of.Point) -> Iterator[of.Point]:
        rule, point, longest = self._rule(), start, _GROWTH
        scale = of.per_row(problem.design.scale, start.theta)

        def advance(point: of.Point) -> of.Point:
            return next(rule.steps(problem, point), point)

        while True:
            first = advance(point)
            best = advance(first)
            velocity = first.theta - point.theta
            if not velocity.any():
                return
            turn = best.theta - first.theta - velocity
            length = min(longest, float(of.ratio(of.norm(scale * velocity), of.norm(scale * turn))))
            if length > 1:
                leap = problem.feasible(point.moved(2 * length * velocity + length**2 * turn))
                if leap.objective < float("inf"):
                    leap = advance(leap)
                if leap.objective <= best.objective:
                    best, longest = leap, max(longest, _GROWTH * length)
                else:
                    longest = max(_LEAST_LIMIT, length / _GROWTH)
            point = best
            yield point
