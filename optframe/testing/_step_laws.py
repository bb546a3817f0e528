"""The laws of a step rule, judged on its own proposals and not on what the driver lets through."""

import copy
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np

from optframe import registry
from optframe.model.point import Point
from optframe.numerics.algebra import norm
from optframe.parts.step import StepRule
from optframe.testing._law import Law, require, rule, show
from optframe.testing._limits import AGREEMENT, ARGUMENT_ERROR, FEWEST_CASES, VALUE_ERROR
from optframe.testing._optimum import optimum
from optframe.testing._parameter_laws import with_known_loss
from optframe.testing._proposals import ASCENT, objective_at, proposals_of
from optframe.testing._runs import Problems, Run, Shape, runs, standard, untouched

# The steps that each law watches. A fault of form shows at once, but a rise may come late.
_PROPOSAL_STEPS, _UNTOUCHED_STEPS, _STATELESS_STEPS, _MONOTONE_STEPS = 8, 5, 4, 25
# Runs are compared to so many decimals. Among so many copies, a random rule's are not all alike.
_DECIMALS, _COPIES = 8, 12


def _standard_problems(shape: Shape | None) -> list[Problems]:
    """Return families of convex problems, with smooth and kinked losses and penalties."""
    ridge, l1 = (registry.penalty(name, strength=0.25) for name in ("ridge", "l1"))
    box = registry.penalty("box", lower=-0.25, upper=0.5)
    tube = registry.loss("epsilon_insensitive", epsilon=0.25)
    pairs: list[tuple[Any, Any]] = [
        ("squared", None),
        ("squared", ridge),
        ("exponential", None),
        ("logistic", ridge),
        ("squared", l1),
        (tube, ridge),
        (registry.loss("huber", delta=1), None),
        ("poisson", ridge),
        ("squared", box),
        ("multinomial", ridge),
        ("hinge", l1 + ridge),
    ]
    if shape is not None:
        return standard(pairs, shape, float)
    # A lost conjugate must not depend on luck to meet complex data.
    return standard(pairs) + standard(pairs[:2], dtype=complex)


@rule(
    "proposals",
    "yield `optframe.Point`s. In `point.moved(direction, length, change)`, `change` is"
    " `design.apply(direction)`, and a dual estimate is shaped like the predictions.",
)
def proposals(run: Run) -> None:
    reach = norm(run.start.prediction)
    for point in proposals_of(run, _PROPOSAL_STEPS):
        true = Point(run.problem, point.theta).prediction
        carried, reach = point.on(run.problem).prediction, max(reach, norm(true))
        require(
            not norm(carried - true) > AGREEMENT * reach + ARGUMENT_ERROR,
            f"a point carries the predictions {show(carried)}, but its theta gives {show(true)}",
        )
        shape = true.shape if point.dual is None else np.shape(point.dual)
        require(shape == true.shape, f"a dual estimate has shape {shape}, not {true.shape}")


@rule(
    "inputs_untouched",
    "`*=` or `out=` on a point's gradient or predictions changes the point; build a new array.",
)
def inputs_untouched(run: Run) -> None:
    start = run.start
    with ExitStack() as watched:
        watched.enter_context(untouched(start))
        for point in proposals_of(run, _UNTOUCHED_STEPS, start):
            watched.enter_context(untouched(point))


@rule("stateless", "keep a run's state in the generator's local variables, not on the rule.")
def stateless(run: Run) -> None:
    def path(part: StepRule) -> bytes:
        points = proposals_of(replace(run, part=part), _STATELESS_STEPS)
        thetas = [point.theta.round(_DECIMALS) + 0 for point in points]  # adding 0 turns -0 into 0
        return np.array(thetas).tobytes()

    try:
        used, *fresh = (copy.deepcopy(run.part) for _ in range(_COPIES))
    except TypeError:
        return  # it holds something like a lock, so there is no unused rule to compare with
    if (first := path(used)) != path(used):
        # Copies that differ among themselves belong to a rule that draws random numbers.
        random = any(path(part) != first for part in fresh)
        require(random, "a second run from the same point takes other steps than the first")


@rule("monotone", ASCENT)
def monotone(run: Run) -> None:
    first = before = run.start.objective
    # Only a rule that may climb has any business where numbers overflow.
    for number, point in enumerate(proposals_of(run, _MONOTONE_STEPS, may_fail=False), 1):
        after = objective_at(run, point)
        require(
            after <= before + VALUE_ERROR * abs(before) + ARGUMENT_ERROR * abs(first),
            f"step {number} raised the objective from {before:.12g} to {after:.12g}",
        )
        before = after


def step_laws(
    step: StepRule, shape: Shape | None = None, problems: Problems | None = None
) -> Iterator[Law]:
    """Yield the laws of a step rule, on the problems that it accepts."""
    families = _standard_problems(shape) if problems is None else [problems.map(with_known_loss)]
    cases = [runs(step, family) for family in families]
    examples = max(20 // len(families), FEWEST_CASES)
    yield from (law.over(cases, examples - 2) for law in (stateless, proposals, inputs_untouched))
    if step.monotone:
        yield monotone.over(cases, examples - 2)
    yield optimum.over(cases, examples)
