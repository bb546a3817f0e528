"""The parts to mutate, and the fits by which a mutant is seen to change a result."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from typing import Any

import numpy as np

import optframe as of
from optframe_example import Jensen, LogCosh, Squarem

_STEPS = of.stop.MaxIterations(200)


class Effect(IntEnum):
    NONE = 0
    CHANGED = 1
    """A fit differs, but may be right for the function that the mutant defines."""
    WRONG = 2
    """A fit fails, or the mutant's own objective is lower at the original's coefficients."""


@dataclass(frozen=True)
class Subject:
    name: str
    build: Callable[[], Any]
    """Gives what `optframe.testing.laws` takes."""
    folders: tuple[str, ...]


def _built(kind: Callable[..., Any], folder: str, **forms: dict[str, Any]) -> list[Subject]:
    return [
        Subject(name, partial(kind, name, **params), (folder,)) for name, params in forms.items()
    ]


SUBJECTS = [
    *_built(
        of.loss,
        "optframe_plugins/losses",
        absolute={},
        amplitude={},
        binomial={"link": "probit"},
        cauchy={"scale": 0.7},
        chebyshev={},
        cox={},
        epsilon_insensitive={"epsilon": 0.5},
        exponential={},
        gamma={},
        hinge={},
        huber={"delta": 1.5},
        logistic={},
        multinomial={},
        negative_binomial={"theta": 2.5},
        ordinal={"thresholds": (-0.5, 0.7)},
        poisson={},
        quantile={"tau": 0.2},
        squared={},
        squared_epsilon_insensitive={"epsilon": 0.5},
        squared_hinge={},
        tukey={"scale": 3.0},
        tweedie={"power": 1.5},
        vda={},
    ),
    *_built(
        of.penalty,
        "optframe_plugins/penalties",
        ball={"radius": 0.7},
        box={"lower": -0.3, "upper": 0.5},
        group={"strength": 0.2, "groups": [0, 1, 0, 1]},
        l1={"strength": 0.2},
        mcp={"strength": 0.2},
        nuclear={"strength": 0.2},
        ridge={"strength": 0.2},
        scad={"strength": 0.2},
        slope={"strength": 0.1},
    ),
    Subject("gd with a rate", partial(of.step, "gd", rate=1.5), ("steps/gradient_descent",)),
    Subject("mm", partial(of.step, "mm"), ("steps/mm", "steps/anderson")),
    Subject("log_cosh", partial(LogCosh, 1.5), ("optframe_example",)),
    Subject("jensen", lambda: (Jensen(), of.loss("exponential")), ("optframe_example",)),
    Subject("squarem", Squarem, ("optframe_example",)),
]


def _data(loss: of.Loss, kind: type, columns: tuple[int, ...] = ()) -> dict[str, Any]:
    rng, n = np.random.default_rng(0), 40
    X = rng.normal(size=(n, 4, 2)) @ ([1, 0] if kind is float else [0.7, 0.7j])
    y = (X @ rng.normal(size=(4, *columns)) + rng.normal(size=(n, *columns))) * 0.7
    targets = {
        "numbers": y,
        "nonnegative": abs(y).round(1),
        "positive": abs(y),
        "proportions": 1 / (1 + np.exp(y.real)),
        "binary": y.real > 0,
    }
    data = {"event": rng.random(n) < 0.7} if "event" in loss.domain.data else None
    y = targets.get(loss.domain.target, y.real.round().clip(-1, 1))
    return {"X": X, "y": y, "loss": loss, "data": data, "weights": rng.integers(1, 4, n)}


def _runs(part: Any) -> list[tuple[of.Problem, Any]]:
    ridge, l1 = (of.penalty(name, strength=0.05) for name in ("ridge", "l1"))
    if isinstance(part, of.Penalty):
        forms = [(float, ()), (complex if part.domain.complex else float, (3,))]
        problems = [of.Problem(**_data(of.loss("squared"), *form), penalty=part) for form in forms]
        return [(problem, step) for problem in problems for step in ("newton", "gd")]
    if isinstance(part, of.Loss):
        steps = ["newton", "mm" if part.provides(of.Loss.majorizer) else "gd"]
        last = complex if part.domain.complex else float
        problems = [
            of.Problem(**_data(part, float), penalty=ridge),
            of.Problem(**_data(part, last), penalty=l1),
        ]
        return [(problem, step) for problem in problems for step in steps]
    rule, loss = (
        (part, of.loss("logistic"))
        if isinstance(part, of.StepRule)
        else (of.step("mm", majorizer=part[0]), part[1])
    )
    return [
        (of.Problem(**_data(loss, kind), penalty=penalty), rule)
        for kind, penalty in ((float, l1), (complex, ridge))
    ]


def fits(subject: Subject) -> Iterator[tuple[of.Problem, of.Result]]:
    """Yield the subject's problems with their results."""
    return ((problem, of.solve(problem, step, _STEPS)) for problem, step in _runs(subject.build()))


def effect(subject: Subject, right: list[of.Result]) -> Effect:
    """Say what the mutant that is in force does to the fits. Being slower is no effect."""
    found = Effect.NONE
    for known, (problem, result) in zip(right, fits(subject), strict=True):
        if not known.converged or result.status == "stopped":
            continue
        slack = 1e-6 * abs(known.objective)
        rival = problem.point(known.coef, known.intercept).objective if problem.convex else np.inf
        if not result.converged or rival < result.objective - slack:
            return Effect.WRONG
        found = Effect.CHANGED if abs(result.objective - known.objective) > slack else found
    return found
