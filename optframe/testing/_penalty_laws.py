"""The laws of a penalty. Each term is tested through the outer function that step rules see."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from hypothesis import strategies as st

from optframe.numerics.algebra import Array, inner, norm, per_row
from optframe.numerics.curvature import GroupCurvature, SecondDerivative
from optframe.parts.penalty import Penalty, split
from optframe.testing import strategies
from optframe.testing._calculus import INEXACT, calculus_laws, require_below
from optframe.testing._contract import Calls, Method, contract_laws
from optframe.testing._function import PenaltyFunction, along, supplies
from optframe.testing._law import Law, require, rule, show
from optframe.testing._segment import Segment, segments

Shape = tuple[int, ...]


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
        require(
            abs(there - here) <= 1e-5 * (norm(image) * norm(Z) + norm(case.start) * norm(back)),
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
    for entry in range(min(W.size, 8) if np.isfinite(here) else 0):
        axis = (np.arange(W.size) == entry).reshape(W.shape)
        # The change of slope across a kink stays as the step shrinks; any other fades.
        wide, narrow = (
            abs(f.each("value", along(W, axis, [h, -h])).sum() - 2 * here) / h for h in (1e-4, 1e-5)
        )
        kinked = narrow == np.inf or narrow > wide / 2 + 1e-8 * (f.unit + abs(here))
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
    if not np.isfinite(here := f.at("value", W)):
        return
    g, points = PenaltyFunction(bound, f.centre), case.around(W)
    values, heights, touching = f.each("value", points), g.each("value", points), g.at("value", W)
    slack = INEXACT * f.rounding(points, np.abs(values) + np.abs(heights) + abs(touching))
    require_below(f, points, values, heights - touching + here, slack, ("the value", "the bound"))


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
            np.allclose(found, expected, 1e-6, 1e-6),
            f"with steps {show(steps)}, {show(W)} maps to {show(found)}, not {show(expected)}",
        )


@rule("block strengths", "supply `block_strengths` only for a sum of multiples of blocks' norms.")
def block_strengths(case: Segment) -> None:
    f, W = case.function, case.a
    if W.ndim == 1:
        norms = np.sqrt(np.bincount(f.part.blocks(len(W)), np.abs(W) ** 2))
        strengths = np.asarray(f.part.block_strengths(len(W)))
        require(strengths.shape == norms.shape, f"the strengths are {show(strengths)}")
        value, claimed = f.at("value", W), strengths @ norms
        complaint = f"at {show(W)} the value is {show(value)}, but the strengths give {claimed:g}"
        require(bool(np.isclose(value, claimed, 1e-9, 1e-100)), complaint)


@rule("restrict", "every parameter that has an entry per feature or group must be cut to match.")
def restrict(case: Segment) -> None:
    f, chosen = case.function, _some_blocks(case)
    part = f.part.restrict(np.flatnonzero(chosen))
    whole = f.each("value", np.array([case.a, case.b]) * per_row(chosen, case.a))
    if np.isfinite(whole).all():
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


@dataclass(frozen=True)
class _Subjects:
    """A penalty and its terms' outer functions, each with the shapes of its argument."""

    penalty: Penalty
    shapes: list[Shape]
    outers: list[tuple[Penalty, list[Shape]]]

    @staticmethod
    def of(penalty: Penalty, shapes: list[Shape]) -> "_Subjects":
        outers = [
            (part.outer, [part.forward(np.zeros(shape)).shape for shape in shapes])
            for part in map(split, penalty.terms())
        ]
        return _Subjects(penalty, shapes, outers)

    def _zeros(self, parts: list[Any], bits: tuple[int, ...]) -> st.SearchStrategy[Any]:
        known = [*self.outers, (self.penalty, self.shapes)]
        shapes = {id(part): options for part, options in reversed(known)}
        forms = [(part, shape) for part in parts for shape in shapes[id(part)]]
        dtypes = strategies.dtypes(self.penalty.domain, bits=bits)
        return st.builds(
            lambda form, dtype: PenaltyFunction(form[0], np.zeros(form[1], dtype)),
            st.sampled_from(forms),
            dtypes,
        )

    def segments(self, parts: list[Any], extreme: bool = True) -> st.SearchStrategy[Segment]:
        return self._zeros(parts, (64,)).flatmap(lambda f: segments(f, extreme))

    def calls(self, bits: tuple[int, ...]) -> st.SearchStrategy[Calls]:
        def of(f: PenaltyFunction) -> st.SearchStrategy[Calls]:
            arrays = strategies.arrays(f.centre.shape, f.centre.dtype)
            return arrays.map(lambda W: Calls(_methods(f.part), {"W": W}))

        return self._zeros([outer for outer, _ in self.outers], bits).flatmap(of)


def penalty_laws(penalty: Penalty, shape: Shape | None = None) -> Iterator[Law]:
    """Yield the laws that follow from what a penalty's terms declare and supply."""
    if shape is not None:
        penalty.check(shape)
    shapes = strategies.coefficient_shapes(penalty) if shape is None else [shape]
    subjects = _Subjects.of(penalty, shapes)
    outers = [outer for outer, _ in subjects.outers]
    yield from contract_laws(subjects.calls)
    if len(outers) != 1 or outers[0] is not penalty:
        whole = subjects.segments([penalty], extreme=False)
        yield from (terms.over(whole, 20), adjoint.over(whole, 20))
    for law in calculus_laws(outers, subjects.segments):
        yield replace(law, examples=law.examples * 3 // 5)
    needs = [
        (kinks, [p for p in outers if supplies(p, "curvature") and not p.smooth]),
        (majorization, [p for p in outers if supplies(p, "majorizer")]),
        (blocks, [p for p in outers if supplies(p, "blocks")]),
        (block_strengths, [p for p in outers if supplies(p, "block_strengths")]),
        (restrict, [p for p in outers if supplies(p, "blocks") and supplies(p, "restrict")]),
        (recession, [p for p in outers if supplies(p, "recession")]),
    ]
    for needed, parts in needs:
        if parts:
            yield needed.over(subjects.segments(parts, needed is majorization), 30 * len(parts))
