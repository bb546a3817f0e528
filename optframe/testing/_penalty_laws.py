"""The laws of a penalty. Each term is tested through the outer function that step rules see."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from hypothesis import strategies as st

from optframe.numerics.algebra import Array, inner, norm, per_row
from optframe.numerics.curvature import GroupCurvature, SecondDerivative
from optframe.parts.penalty import Penalty, Split, split
from optframe.testing import strategies
from optframe.testing._calculus import CALCULUS, Conditions, applicable, require_below
from optframe.testing._conic_law import CONIC
from optframe.testing._contract import Calls, Method, contract_laws
from optframe.testing._duality import DUALITY
from optframe.testing._function import PenaltyFunction, along, supplies
from optframe.testing._law import Cases, Law, Skipped, needs, require, rule, show
from optframe.testing._limits import AGREEMENT, INEXACT
from optframe.testing._runs import Problems, Shape
from optframe.testing._segment import Segment, segments

# An operator may be held in single precision, so its adjoint may be off by this share.
_ADJOINT_ERROR = 1e-5
# Kinks are sought in so many entries of W, by second differences over a wide and a narrow step.
_KINK_ENTRIES, _KINK_STEPS = 8, (1e-4, 1e-5)
# A change of slope below this share of the value may be those differences' rounding.
_FAINTEST_KINK = 1e-8


def _methods(penalty: Penalty) -> list[Method]:
    def bend(W: Array) -> Array:
        found = penalty.curvature(W)
        require(isinstance(found, SecondDerivative), "curvature must be a SecondDerivative")
        return (found.on_face() if isinstance(found, GroupCurvature) else found).apply(W * 0 + 1)

    methods = [
        Method("value", penalty.value, real=True),
        Method("gradient", penalty.gradient),
        Method("curvature", bend),
        Method("prox", lambda W: penalty.prox(W, 0.5)),
        Method("conjugate", penalty.conjugate, real=True),
        Method("majorizer", lambda W: penalty.majorizer(W).value(W), real=True),
    ]
    return [
        method for method in methods if method.name == "value" or supplies(penalty, method.name)
    ]


def _require_equal(case: Segment, left: float, right: float, complaint: str) -> None:
    slack = INEXACT * case.function.rounding(case.a[None], np.array(abs(left)))[0]
    same = left == right or abs(left - right) <= slack < np.inf
    require(same, f"{complaint}: {left:.10g} against {right:.10g}")


@rule("terms", "`terms` must add up to `value`, with the strength and factors in each term.")
def terms(case: Segment) -> None:
    penalty, W = case.function.part, case.start
    total = sum(part.outer.value(part.forward(W.copy())) for part in map(split, penalty.terms()))
    _require_equal(case, penalty.value(W.copy()), total, "the value is not the sum of the terms")


@rule("adjoint", "an operator's adjoint is its conjugate transpose, not its transpose.")
def adjoint(case: Segment) -> None:
    for part in map(split, case.function.part.terms()):
        image = part.forward(case.start.copy())
        Z = np.resize(case.end, image.shape).astype(image.dtype)
        back = part.adjoint(Z.copy())
        there, here = inner(image, Z), inner(case.start, back)
        size = norm(image) * norm(Z) + norm(case.start) * norm(back)
        require(
            abs(there - here) <= _ADJOINT_ERROR * size,
            f"with Z = {show(Z)}, inner(D W, Z) is {there} but inner(W, D^H Z) is {here}",
        )


@rule(
    "kinks",
    "a penalty with kinks returns a `GroupCurvature` whose `across` is infinite exactly on them,"
    " and on the boundary of a constraint.",
)
def kinks(case: Segment) -> None:
    # A search would land within rounding of a kink, where either answer is right.
    f, W = case.function, replace(case, seek_kink=False).a
    bend, here = f.curvature(W), f.at("value", W)
    require(isinstance(bend, GroupCurvature), f"the curvature is a {type(bend).__name__}")
    needs(np.isfinite(here))
    for entry in range(min(W.size, _KINK_ENTRIES)):
        axis = (np.arange(W.size) == entry).reshape(W.shape)
        # The change of slope across a kink stays as the step shrinks; any other fades.
        wide, narrow = (
            abs(f.each("value", along(W, axis, [h, -h])).sum() - 2 * here) / h for h in _KINK_STEPS
        )
        kinked = narrow == np.inf or narrow > wide / 2 + _FAINTEST_KINK * (f.unit + abs(here))
        truth = "on a kink, but not marked" if kinked else "marked, but on no kink"
        require(bend.pinned.flat[entry] == kinked, f"entry {entry} of {show(W)} is {truth}")


@rule(
    "majorization",
    "up to a constant, `majorizer(W)` is convex, lies above the penalty and touches it at W. For a"
    " concave function of |W|, that is an l1 penalty weighted by its slope.",
)
def majorization(case: Segment) -> None:
    f, W = case.function, case.a
    bound = f.part.majorizer(W.copy())
    require(isinstance(bound, Penalty) and bound.convex, f"{bound!r} is not a convex penalty")
    here = f.at("value", W)
    needs(np.isfinite(here))
    g, points = PenaltyFunction(bound, f.centre), case.around(W)
    values, heights, touching = f.each("value", points), g.each("value", points), g.at("value", W)
    slack = INEXACT * f.rounding(points, np.abs(values) + np.abs(heights) + abs(touching))
    require_below(f, points, values, heights - touching + here, slack, ("the value", "the bound"))


@rule(
    "majorizer's laws", "rules minimise what `majorizer` returns, so run `check_penalty` on that."
)
def majorizers_laws(case: Segment) -> None:
    for term in map(split, case.function.part.majorizer(case.end.copy()).terms()):
        bound = replace(case, function=PenaltyFunction(term.outer, case.function.centre))
        for law, applies in (*DUALITY, *CONIC, *_STRUCTURE) if term.operator is None else ():
            with suppress(Skipped):
                if applies(term.outer) and law is not majorizers_laws:
                    law.test(bound)


def _some_blocks(case: Segment) -> Array:
    """Return which features lie in about half of the blocks."""
    blocks = np.asarray(case.function.part.blocks(len(case.start)))
    valid = blocks.shape == case.start.shape[:1] and blocks.dtype.kind in "iu"
    require(valid and blocks.min() >= 0, f"the blocks are {show(blocks)}")
    labels = np.unique(blocks)
    return np.isin(blocks, labels[int(case.step > 1) % len(labels) :: 2])


@rule(
    "blocks",
    "features that interact belong in one block, and `prox` must then take one step per feature:"
    " use `of.per_row(step, W)`.",
)
def blocks(case: Segment) -> None:
    f, chosen, a, b = case.function, _some_blocks(case), case.a, case.b
    mask = per_row(chosen, a)
    plain = f.each("value", np.array([a, b])).sum()
    swapped = f.each("value", np.array([np.where(mask, a, b), np.where(mask, b, a)])).sum()
    _require_equal(case, plain, swapped, "swapping blocks between two points changes their sum")
    if f.provides("prox"):
        W, steps = case.start, np.where(chosen, case.step, 0.1)
        expected = np.where(mask, f.at("prox", W, case.step), f.at("prox", W, 0.1))
        found = f.at("prox", W, steps)
        require(
            np.allclose(found, expected, AGREEMENT, AGREEMENT),
            f"with steps {show(steps)}, {show(W)} maps to {show(found)}, not {show(expected)}",
        )


@rule("block strengths", "supply `block_strengths` only for a sum of multiples of blocks' norms.")
def block_strengths(case: Segment) -> None:
    f, W = case.function, case.a
    if W.ndim > 1:
        return
    norms = np.sqrt(np.bincount(f.part.blocks(len(W)), np.abs(W) ** 2))
    strengths = np.asarray(f.part.block_strengths(len(W)))
    require(strengths.shape == norms.shape, f"the strengths are {show(strengths)}")
    complaint = f"at {show(W)} the value is not what the strengths give"
    _require_equal(case, f.at("value", W), strengths @ norms, complaint)


@rule("bounds", "supply `bounds` only for a penalty that is zero between them, and else infinite.")
def bounds(case: Segment) -> None:
    f = case.function
    lower, upper = f.part.bounds(case.start.shape)
    require(lower.shape == upper.shape == case.start.shape, "the bounds are not shaped like W")
    edge = case.start.clip(lower, upper)
    beyond = (
        np.where(case.end > 0, limit, edge) for limit in (lower - AGREEMENT, upper + AGREEMENT)
    )
    for W in (case.start, edge, *(np.where(np.isfinite(each), each, edge) for each in beyond)):
        value, inside = f.at("value", W), ((lower <= W) & (upper >= W)).all()
        require(value == (0 if inside else np.inf), f"at {show(W)} the value is {value}")


@rule("restrict", "every parameter that has an entry per feature or group must be cut to match.")
def restrict(case: Segment) -> None:
    f, chosen = case.function, _some_blocks(case)
    part = f.part.restrict(np.flatnonzero(chosen))
    whole = f.each("value", np.array([case.a, case.b]) * per_row(chosen, case.a))
    if not np.isfinite(whole).all():
        # The other features cannot be zero, so they are held where they are.
        whole = f.each(
            "value", np.array([case.a, np.where(per_row(chosen, case.a), case.b, case.a)])
        )
    needs(np.isfinite(whole).all())
    cut = part.value(case.a[chosen]) - part.value(case.b[chosen])
    complaint = f"on the features {show(np.flatnonzero(chosen))} the value changes differently"
    _require_equal(case, whole.sum(), cut + 2 * whole[1], complaint)


@rule("recession", "mark a feature only if it can go that way for ever at no cost.")
def recession(case: Segment) -> None:
    f, W = case.function, case.a
    down, up = (per_row(np.asarray(side), W) for side in f.part.recession(len(W)))
    way = case.end * (down & up) + case.end.real * np.where(case.end.real > 0, up, down)
    points = along(W, way, [0.0, 1.0, 1e3])
    values = f.each("value", points)
    names = "the value", "the value before the move"
    require_below(f, points, values, np.full(3, values[0]), f.rounding(points, values), names)


@rule("with_strength", "return a copy that differs only in its strength, and leave this one alone.")
def with_strength(case: Segment) -> None:
    f, W = case.function, case.a
    own, before = f.part.strength, f.at("value", W)
    other = f.part.with_strength(2 * own + 1)
    require(np.isclose(other.strength, 2 * own + 1), f"the copy's strength is {other.strength}")
    _require_equal(case, before, f.at("value", W), "making a copy changed the value")
    back = other.with_strength(own).value(W.copy())
    _require_equal(case, before, back, "a copy with the same strength has another value")


def _segments(zeros: st.SearchStrategy[Array], terms: list[Split], extreme: bool = True) -> Cases:
    """Draw segments of some terms' outer functions."""
    return _functions(zeros, terms).flatmap(lambda f: segments(f, extreme))


def _functions(zeros: st.SearchStrategy[Array], terms: list[Split]) -> Cases:
    def outer(W: Array, term: Split) -> PenaltyFunction:
        return PenaltyFunction(term.outer, np.zeros(term.forward(W).shape, W.dtype))

    return st.builds(outer, zeros, st.sampled_from(terms))


def _zeros(
    penalty: Penalty, shape: Shape | None, problems: Problems | None
) -> list[st.SearchStrategy[Array]]:
    """Draw a zero W in double precision. Each shape has its own strategy, so none is missed."""
    if problems is not None:
        return [problems.map(lambda problem: problem.point().coef)]
    if shape is not None:
        penalty.check(shape)
    shapes = strategies.coefficient_shapes(penalty) if shape is None else [shape]
    dtypes = strategies.dtypes(penalty.domain, bits=(64,))
    return [dtypes.map(partial(np.zeros, shape)) for shape in shapes]


_STRUCTURE: Conditions = [
    (kinks, lambda part: supplies(part, "curvature") and not part.smooth),
    (blocks, lambda part: supplies(part, "blocks")),
    (block_strengths, lambda part: supplies(part, "block_strengths")),
    (majorizers_laws, lambda part: supplies(part, "majorizer")),
    (bounds, lambda part: supplies(part, "bounds")),
    (restrict, lambda part: supplies(part, "blocks") and supplies(part, "restrict")),
    (recession, lambda part: supplies(part, "recession")),
    (with_strength, lambda part: supplies(part, "with_strength") and hasattr(part, "strength")),
]


def penalty_laws(
    penalty: Penalty, shape: Shape | None = None, problems: Problems | None = None
) -> Iterator[Law]:
    """Yield the laws that follow from what a penalty's terms declare and supply."""
    forms = _zeros(penalty, shape, problems)
    zeros, summands = st.one_of(forms), [split(term) for term in penalty.terms()]
    outers = [term.outer for term in summands]

    @st.composite
    def calls(draw: st.DrawFn, bits: tuple[int, ...]) -> Calls:
        f, size = draw(_functions(zeros, summands)), draw(st.sampled_from(bits))
        dtype = f"complex{2 * size}" if f.centre.dtype.kind == "c" else f"float{size}"
        return Calls(f.part, _methods, {"W": draw(strategies.arrays(f.centre.shape, dtype))})

    def of(parts: list[Any], extreme: bool = True) -> list[Cases]:
        chosen = [term for term in summands if any(term.outer is part for part in parts)]
        return [_segments(form, chosen, extreme) for form in forms]

    yield from contract_laws(calls, all(outer.portable for outer in outers))
    whole = _segments(zeros, [Split(penalty, None)], extreme=False)
    if len(outers) != 1 or outers[0] is not penalty:
        yield from (terms.over(whole, 20), adjoint.over(whole, 20))
    bounded = (majorization, lambda part: supplies(part, "majorizer"))
    found = [
        *applicable([*CALCULUS, *DUALITY, *CONIC, bounded], outers, of),
        *applicable(_STRUCTURE, outers, partial(of, extreme=False)),
    ]
    # A penalty is called once for each point, where a loss takes them all at once.
    yield from (replace(law, examples=law.examples * 4 // 5) for law in found)
