"""Newton's method as least squares."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

import optframe as of
from optframe_plugins.steps.active_set import active_set, active_set_path
from optframe_plugins.steps.augmented_lagrangian.hidden_kinks import minding_kinks
from optframe_plugins.steps.augmented_lagrangian.method import needs_multipliers
from optframe_plugins.steps.augmented_lagrangian.semismooth_newton import semismooth_newton
from optframe_plugins.steps.common import RatedRule, check_penalty, negligible, passed_on
from optframe_plugins.steps.extension import extended_first
from optframe_plugins.steps.interior_point.route import interior_point_second
from optframe_plugins.steps.kinks import through_kinks
from optframe_plugins.steps.matrix_free import matrix_free_first
from optframe_plugins.steps.mm.reweighting import reweighted
from optframe_plugins.steps.modified_newton.method import modified_newton, textbook_newton
from optframe_plugins.steps.newton import tuning
from optframe_plugins.steps.newton.smooth import smooth_newton
from optframe_plugins.steps.proximal_newton.method import proximal_newton
from optframe_plugins.steps.proximal_newton.working_set import suits_working_sets, working_sets
from optframe_plugins.steps.stacked_newton.method import newton_together


class Newton(RatedRule):
    """Minimise the local quadratic, which is a weighted least-squares problem.

    With a `rate`, each step is exactly `w <- (1 - rate) w + rate w~`, where `w~` minimises the
    loss's quadratic plus the penalty. Without one, it searches the line, samples the Hessian of
    large problems, and goes through kinks by an interior point or an augmented Lagrangian.
    """

    @property
    def subsolver(self) -> of.StepRule:
        return self if self.rate is None else Newton()

    def together(self, batch: of.Batch) -> of.Array:
        return newton_together(batch)

    def check(self, problem: of.Problem) -> None:
        check_penalty(self, problem)
        if self.textbook and not problem.loss.smooth:
            raise of.MissingCapability(
                f"{self.label} with a rate needs curvature, but {problem.loss.label} has kinks;"
                ' step="newton" without a rate handles them'
            )

    def steps(self, problem: of.Problem, start: of.Point) -> Iterator[of.Point]:
        if isinstance(function := problem.loss, of.Function):
            if self.rate is None:
                return modified_newton(function, start)
            return textbook_newton(function, start, self.rate)
        if self.rate is None:
            inner = partial(extended_first, inner=_convex_penalty)
            return reweighted(problem, start, partial(minding_kinks, inner=inner))
        return _textbook(start, self.rate)

    def follow(self, course: of.Course) -> of.Proposals:
        if self.rate is None:
            yield from active_set_path(course)


def _textbook(point: of.Point, rate: float) -> Iterator[of.Point]:
    while True:
        p, problem = point.prediction, point.problem
        curvature = problem.curvature(p)
        if problem.kinked_terms:
            # A trace of curvature sends a model without a minimum far off at once, which ends it.
            typical = point.force**2 / (abs(point.mean_loss) or 1)
            curvature = curvature.lifted(tuning.TRACE * typical)
        target = of.LocalModel(p, point.derivative, curvature).minimize(point)
        step = target.theta - point.theta
        point = target if rate == 1 else point.moved(step, rate)
        yield point
        if negligible(step, point):
            return


def _convex_penalty(problem: of.Problem, start: of.Point) -> Iterator[of.Point]:
    """Try the active-set method, and go on from the lowest point that it reaches."""
    start = yield from passed_on(start, active_set(problem, start))
    yield from matrix_free_first(problem, start, _any_penalty)


def _any_penalty(problem: of.Problem, point: of.Point) -> Iterator[of.Point]:
    if suits_working_sets(problem):
        return working_sets(problem, point, _all_features)
    return _all_features(problem, point)


def _all_features(problem: of.Problem, point: of.Point) -> Iterator[of.Point]:
    direct = problem.design.affords_gram
    if needs_multipliers(problem) or _misscaled(problem):
        return through_kinks(problem, point)
    if not problem.kinked_terms:
        return interior_point_second(problem, point, smooth_newton)
    return interior_point_second(problem, point, _proximal_first if direct else proximal_newton)


def _proximal_first(problem: of.Problem, point: of.Point) -> Iterator[of.Point]:
    """Try proximal Newton, and leave to multipliers what is too ill conditioned for it."""
    reached = None
    for reached in islice(proximal_newton(problem, point), tuning.MOST_PROXIMAL_STEPS):
        yield reached
    if reached is not None:
        yield from semismooth_newton(problem, reached)


def _misscaled(problem: of.Problem) -> bool:
    """Say whether a penalty's proximal map needs one step for columns of very unlike sizes."""
    if all(term.provides(of.Penalty.blocks) for term in problem.kinked_terms):
        return False
    scale = problem.design.scale[: problem.design.d]
    return bool(scale.max() > tuning.MISSCALED * scale.min())
