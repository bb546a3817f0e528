"""The laws of a loss."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
from hypothesis import strategies as st

from optframe.model.point import Point
from optframe.numerics.algebra import Array, dot, norm
from optframe.numerics.curvature import Curvature
from optframe.numerics.rounding import HUGE
from optframe.parts.likelihood import Likelihood
from optframe.parts.loss import Loss
from optframe.testing import _calculus, strategies
from optframe.testing._conic_law import CONIC
from optframe.testing._contract import Method, contract_laws, loss_calls, rowwise
from optframe.testing._duality import DUALITY, require_proximal
from optframe.testing._function import CoupledFunction, LossFunction, along, dots, supplies
from optframe.testing._law import Law, Skipped, needs, require, rule, show
from optframe.testing._likelihood_laws import likelihood_laws
from optframe.testing._limits import AGREEMENT, ARGUMENT_ERROR, INEXACT
from optframe.testing._majorizer_laws import majorizer_laws
from optframe.testing._parameter_laws import parameter_laws, settled
from optframe.testing._runs import Problems, Run, require_point, runs
from optframe.testing._segment import Segment, loss_segments

# The search for a loss's lowest value takes this many steps, each the best of these lengths.
_DESCENTS, _LENGTHS = 6, np.r_[0, 2.0 ** np.arange(-8, 4)]
# The lengths shrink by this factor at each step, so that none is tried twice.
_SHORTENING = 1.3


def _methods(loss: Loss) -> list[Method]:
    def bend(p: Array, y: Array, **data: Array) -> Array:
        found = loss.curvature(p, y, **data)
        require(isinstance(found, Curvature), "curvature must return an optframe.Curvature")
        shape = np.shape(found.diagonal)
        require(shape in (p.shape, p.shape[:1]), f"curvature's diagonal has shape {shape}")
        return found.apply(np.ones_like(p))

    methods = [
        Method("value", loss.value, real=True),
        Method("gradient", loss.gradient),
        Method("curvature", bend),
        Method("prox", lambda p, y, **data: loss.prox(p, y, 0.5, **data)),
        Method("infimum", lambda p, y, **data: loss.infimum(y, **data), real=True),
        Method("conjugate", loss.conjugate, real=True),
    ]
    return [method for method in methods if supplies(loss, method.name)]


def _loss(case: Segment) -> LossFunction | CoupledFunction:
    assert isinstance(case.function, LossFunction | CoupledFunction)
    return case.function


@rule(
    "envelope",
    "with q = prox(p, y, width), its value is value(q) + |p - q|^2 / (2 width) and its gradient"
    " (p - q) / width.",
)
def envelope(case: Segment) -> None:
    sharp, p, width = _loss(case), case.start, case.step
    rounded = replace(sharp, part=sharp.part.envelope(width))
    slope = rounded.at("gradient", p)
    q = np.asarray(p - width * slope)
    if sharp.provides("prox"):
        # The subtraction can round a point on the edge of the domain to just outside it.
        exact = np.asarray(sharp.at("prox", p, width), p.dtype)
        q = exact if norm(exact - q) <= ARGUMENT_ERROR * norm(p) else q
    require_proximal(case, p, q)
    expected, claimed = sharp.at("value", q) + width * dot(slope, slope) / 2, rounded.at("value", p)
    require(
        abs(claimed - expected) <= INEXACT * sharp.rounding(p[None], expected)[0],
        f"with width {width} the envelope's value at {show(p)} is {claimed}, not {expected}",
    )
    if rounded.provides("curvature") and sharp.part.convex:
        with suppress(Skipped):
            _calculus.curvature.test(replace(case, function=rounded))


@rule("infimum", "it is a lower bound at every prediction; keep the value's constants in it.")
def infimum(case: Segment) -> None:
    f = _loss(case)
    least = f.infimum()
    require(least < np.inf, f"the infimum is {least}")
    needs(np.isfinite(f.at("value", case.a)))
    points, share = case.around(case.a), 1.0
    for _ in range(_DESCENTS):
        values = f.each("value", points)
        slack = INEXACT * f.rounding(points, values)
        names = "the infimum", "the value"
        _calculus.require_below(f, points, np.full(len(points), least), values, slack, names)
        lowest = points[np.where(np.isnan(values), np.inf, values).argmin()]
        slope = f.at("gradient", lowest)
        points = along(lowest, -slope / (norm(slope) or 1), share * _LENGTHS)
        share /= _SHORTENING


@rule(
    "recession",
    "M @ d >= 0 must admit only directions in which the loss never rises, and a positive entry"
    " only those in which it falls for ever. Return None for a loss that reaches its minimum.",
)
def recession(case: Segment) -> None:
    f, a = case.row, case.start
    if (cone := f.part.recession(f.targets(1), **f.keywords(1))) is None:
        return
    require(cone.shape[1] == a.size, f"the matrix has {cone.shape[1]} columns, not {a.size}")
    for way in (sign * way.real for way in (f.y, *case.directions(a)) for sign in (1, -1)):
        image = cone @ np.ravel(way)
        if not norm(way) > AGREEMENT or (image < 0).any():
            continue
        points = along(a, way / norm(way), [0.0, 1.0, 2.0, 4.0, 8.0])
        values = f.each("value", points)
        slack = f.rounding(points, values)[1:]
        names = "the value", f"the one before it along {show(way)}"
        _calculus.require_below(f, points[1:], values[1:], values[:-1], slack, names)
        if (image > AGREEMENT).any():
            ray = along(a, way / norm(way), np.linspace(0, 8, 65))
            slopes = np.abs(dots(f.each("gradient", ray), np.asarray(way)[None]))
            # A slope may underflow to zero, but only after it has all but vanished.
            falls = slopes.any() and (slopes[-1] > 0 or slopes[slopes > 0][-1] < 1 / HUGE)
            require(falls, f"the loss stops falling along {show(way)}")


@rule("ignores_shift", "declare it only if adding one number to a whole row changes no value.")
def ignores_shift(case: Segment) -> None:
    f, a = case.function, case.start
    shift = np.ravel(case.end)[0] + 1
    points = np.array([a, a + shift])
    before, after = values = f.each("value", points)
    needs(np.isfinite(before))
    require(
        abs(after - before) <= INEXACT * f.rounding(points, values)[0],
        f"adding {show(shift)} changes the value from {before:.10g} to {after:.10g}",
    )


@rule("absorb", "the new loss at p is the old one at p + intercept; check the sign of the shift.")
def absorb(case: Segment) -> None:
    f, shift = case.row, float(np.ravel(case.end)[0].real)
    moved = np.asarray(case.start + shift)
    expected = f.at("value", moved)
    found = replace(f, part=f.part.absorb(shift)).at("value", case.start)
    needs(np.isfinite(expected))
    require(
        abs(found - expected) <= INEXACT * f.rounding(moved[None], expected)[0],
        f"having absorbed {shift}, the value is {found:.10g}, not {expected:.10g}",
    )


@rule("mean", "`mean` turns each row of predictions into a finite target, on its own.")
def mean(case: Segment) -> None:
    f, p = case.row, np.array([case.start, case.end])
    needs(np.isfinite(f.each("value", p)).all())
    both, alone = (np.asarray(f.part.mean(rows.copy())) for rows in (p, p[:1]))
    valid = both.shape == p.shape and np.allclose(both[:1], alone, AGREEMENT, 0)
    require(valid, f"the means of {show(p)} are {show(both)}, and of the first row {show(alone)}")


@rule(
    "labels",
    "`codes` gives one distinct target per class, `classify` a class number per row, and"
    " `probabilities` a row that sums to one.",
)
def labels(case: Segment) -> None:
    f = case.row
    loss, p = f.part, np.array([case.start, case.end])
    for count in strategies.class_counts(loss):
        codes = np.asarray(loss.codes(count))
        distinct = len(np.unique(codes, axis=0))
        require(len(codes) == distinct == count, f"{count} classes have the codes {show(codes)}")
        if codes.shape[1:] != f.y.shape:
            continue
        picked = np.asarray(loss.classify(p.copy(), count))
        valid = picked.shape == (2,) and picked.dtype.kind in "iu"
        require(valid and set(picked) <= set(range(count)), f"classify gives {show(picked)}")
        if f.provides("probabilities"):
            shares = f.part.probabilities(p.copy())
            valid = shares.ndim == 2 and len(shares) == 2 and shares.min() >= 0
            require(valid and np.allclose(shares.sum(1), 1), f"probabilities are {show(shares)}")


@rule("start", "`start` names a convex loss that takes the same data.")
def start(loss: Loss) -> None:
    first = loss.start()
    require(isinstance(first, Loss) and first.convex, f"{first!r} is not a convex loss")
    for form in ("complex", "vector"):
        narrower = getattr(loss.domain, form) and not getattr(first.domain, form)
        require(not narrower, f"{first.label} takes no {form} data")


@rule("extension", "it is a smooth convex loss, with this one's value wherever that is finite.")
def extension(case: Segment) -> None:
    f = _loss(case)
    wider, points = replace(f, part=f.part.extension()), case.around(case.a)
    require(wider.part.smooth and wider.part.convex, f"{wider.part!r} is not smooth and convex")
    values = f.each("value", points)
    inside = np.isfinite(values)
    needs(inside.any())
    errors = np.abs(wider.each("value", points) - values)
    wrong = inside & ~(errors <= INEXACT * f.rounding(points, values))
    require(not wrong.any(), f"at {f.describe(points[wrong.argmax()])} the two values differ")


@rule("initial", "it returns a point of the problem that it is given, with a finite loss.")
def initial(run: Run) -> None:
    point = run.part.initial(run.problem)
    require_point(point, run.problem)
    require(np.isfinite(point.mean_loss), f"at coef = {show(point.coef)} the loss is not finite")


@rule("admit", "it returns a point inside the loss's domain, or gives up and returns its argument.")
def admit(run: Run) -> None:
    outside = Point(run.problem, -run.theta)
    needs(outside.mean_loss == np.inf, "the point is inside the domain already")
    point = run.part.admit(outside)
    require_point(point, run.problem)
    require(
        point is outside or point.mean_loss < np.inf,
        f"at coef = {show(point.coef)} the loss is still infinite",
    )


@rule("arrange", "what it returns may depend on y and the data, but not on p or the weights.")
def arrange(run: Run) -> None:
    p, y, data = run.start.prediction, run.problem.y, dict(run.problem.loss_data)
    data.pop("arranged", None)
    arranged = run.part.arrange(y, **{name: data[name] for name in data if name != "weights"})
    for method in (run.part.value, run.part.gradient):
        fresh, kept = method(p, y, **data), method(p, y, arranged=arranged, **data)
        same = np.allclose(fresh, kept, AGREEMENT, AGREEMENT)
        require(same, f"{method.__name__} is {show(fresh)}, but with `arranged` {show(kept)}")


def loss_laws(loss: Loss, problems: Problems | None = None) -> Iterator[Law]:
    """Yield the laws that follow from what a loss declares and supplies."""
    yield from parameter_laws(loss, problems)
    loss = settled(loss, problems)
    calls = partial(loss_calls, loss, _methods, loss, problems)
    segments, ordinary = (loss_segments(loss, problems, extreme) for extreme in (True, False))
    families = [segments]
    if loss.domain.vector and not loss.domain.labelled and problems is None:
        # The plainest counterexamples come first.
        families.insert(0, loss_segments(loss, problems, scalar=True))
    by_rows = not loss.couples_rows
    yield from contract_laws(calls, loss.portable)
    if by_rows:
        yield rowwise.over(calls((64,)), 20)
    yield from _calculus.applicable(
        _calculus.CALCULUS + DUALITY + CONIC, [loss], lambda _: families
    )
    whole = runs(loss, strategies.problems(loss) if problems is None else problems)
    optional = [
        (loss.provides(Loss.initial), initial.over(whole, 10)),
        (loss.provides(Loss.extension), extension.over(ordinary, 20)),
        (loss.provides(Loss.admit), admit.over(whole, 10)),
        (loss.provides(Loss.arrange), arrange.over(whole, 10)),
        (loss.provides(Loss.envelope), envelope.over(segments)),
        (loss.provides(Loss.infimum), infimum.over(segments)),
        (loss.provides(Loss.absorb) and by_rows, absorb.over(ordinary, 10)),
        (loss.ignores_shift, ignores_shift.over(ordinary, 20)),
        (loss.provides(Loss.recession) and by_rows, recession.over(ordinary, 30)),
        (loss.provides(Loss.mean) and by_rows, mean.over(ordinary, 10)),
        (loss.domain.labelled and by_rows, labels.over(ordinary, 15)),
        (loss.provides(Loss.start), start.over(st.just(loss), 1)),
    ]
    yield from (law for applies, law in optional if applies)
    if isinstance(loss, Likelihood) and by_rows:
        yield from likelihood_laws(loss, ordinary)
    if loss.provides(Loss.majorizer):
        yield from majorizer_laws(loss.majorizer(), loss, problems)
