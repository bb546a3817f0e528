"""Write catalogue.md by trying each built-in part on a tiny problem: python docs/catalogue.py"""

import inspect
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

import optframe as of

RNG = np.random.default_rng(0)
X = RNG.normal(size=(12, 2))
TWO, THREE = np.arange(12) % 2, np.arange(12) % 3
POSITIVE = RNG.uniform(1, 2, 12)
STEPS = {
    "`newton`": of.step("newton"),
    "`mm`": of.step("mm"),
    "`gd`": of.step("gd"),
    "`primal_dual`": of.step("primal_dual"),
    "`newton` with a rate": of.step("newton", rate=0.5),
    "plain `mm`": of.step("mm", accelerate=False),
    "`gd` with a rate": of.step("gd", rate=0.01),
}
TARGETS = {
    "numbers": "numbers",
    "nonnegative": "numbers ≥ 0",
    "positive": "numbers > 0",
    "proportions": "0 to 1",
    "binary": "two labels",
    "ordered": "ordered labels",
    "classes": "labels",
}

# What stands for a required parameter that is not a number.
REQUIRED = {"operator": np.ones((1, 2)), "value": 0, "shape": (2,)}


def built_in(kind: str) -> dict[str, Any]:
    """Build each part that ships with optframe, keyed by its signature."""
    parts = {}
    for entry in of.registry.entries(kind):
        if entry.factory.__module__.startswith("optframe_plugins") and entry.name != "autodiff":
            parameters = inspect.signature(entry.factory).parameters.values()
            needed = {p.name: REQUIRED.get(p.name, 0.5) for p in parameters if p.default is p.empty}
            shown = (p.name if p.name in needed else f"{p.name}={p.default}" for p in parameters)
            parts[f"{entry.name}({', '.join(shown)})".removesuffix("()")] = entry.factory(**needed)
    return parts


def targets(loss: of.Loss) -> Any:
    if loss.domain.labelled:
        return TWO
    return POSITIVE - 1 if loss.domain.target == "proportions" else POSITIVE


def problem(loss: of.Loss, penalty: Any, X: Any = X, y: Any = None) -> of.Problem:
    data = {"event": np.ones(12, bool)} if "event" in loss.domain.data else None
    return of.Problem(X, targets(loss) if y is None else y, loss, penalty, data=data)


def works(
    loss: of.Loss, penalty: Any = None, step: Any = "newton", X: Any = X, y: Any = None
) -> bool:
    """Say whether a first step can be taken, or none is needed."""
    try:
        tiny = problem(loss, penalty, X, y)
        return next(of.iterate(tiny, step), None) is not None or of.solve(tiny, step).converged
    except (TypeError, ValueError):
        return False


def has_gap(loss: of.Loss, penalty: of.Penalty | None) -> bool:
    return of.solve(problem(loss, penalty), stop=of.stop.MaxIterations(1)).gap is not None


def table(
    parts: dict[str, Any], columns: dict[str, Callable[[Any], bool | str]], merge: bool = False
) -> str:
    """Tabulate each probe of each part. With `merge`, parts with the same answers share a row."""

    def line(cells: Iterable[bool | str]) -> str:
        words = (cell if isinstance(cell, str) else "yes" if cell else "no" for cell in cells)
        return f"| {' | '.join(words)} |"

    names: dict[tuple[str, tuple[bool | str, ...]], list[str]] = {}
    for name, part in parts.items():
        answers = tuple(probe(part) for probe in columns.values())
        names.setdefault(("" if merge else name, answers), []).append(f"`{name}`")
    rows = (line([", ".join(alike), *answers]) for (_, answers), alike in names.items())
    return "\n".join([line(["", *columns]), "|---" * (len(columns) + 1) + "|", *rows])


def by_name(parts: dict[str, Any]) -> dict[str, Any]:
    return {signature.partition("(")[0]: part for signature, part in parts.items()}


def pairing(penalty: of.Penalty | None) -> Callable[[of.Loss], str]:
    def probe(loss: of.Loss) -> str:
        if not works(loss, penalty):
            return "no"
        return "gap" if has_gap(loss, penalty) else "residual"

    return probe


def page() -> str:
    losses, penalties, squared = built_in("loss"), built_in("penalty"), of.loss("squared")
    pair = np.c_[POSITIVE, POSITIVE[::-1]]
    loss_columns = {
        "y": lambda loss: TARGETS[loss.domain.target],
        "complex": lambda loss: works(loss, X=X + 1j * X[::-1]),
        "several outputs": lambda loss: works(loss, y=THREE if loss.domain.labelled else pair),
        "convex": lambda loss: loss.convex,
        "smooth": lambda loss: loss.smooth,
        "probabilities": lambda loss: loss.provides(of.Loss.probabilities),
    }
    penalty_columns = {
        "complex": lambda penalty: works(squared, penalty, X=X + 1j * X[::-1]),
        "several outputs": lambda penalty: works(squared, penalty, y=pair),
        "convex": lambda penalty: penalty.convex,
        "smooth": lambda penalty: penalty.smooth,
    }
    weak = {
        name: part.with_strength(0.01) if hasattr(part, "strength") else part
        for name, part in by_name(penalties).items()
    } | {"box": of.penalty("box", lower=-1, upper=1)}
    weak["l1 + ridge"] = weak["l1"] + weak["ridge"]
    pairings = {"none": pairing(None)} | {f"`{name}`": pairing(p) for name, p in weak.items()}
    steps = {name: lambda loss, step=step: works(loss, step=step) for name, step in STEPS.items()}
    return f"""\
# What works with what

`python docs/catalogue.py` writes this page by trying each built-in part at its default parameters.
The formulas are under [Mathematics](mathematics.md).

## Losses

"Several outputs" means a 2-D `y`, or more than two classes.

{table(losses, loss_columns)}

## Penalties

{table(penalties, penalty_columns)}

## Losses with penalties

An entry names what [decides convergence](statuses.md) under the default step: a proven gap, or the
optimality residual.

{table(by_name(losses), pairings, merge=True)}

## Losses with steps

The last three columns are the [textbook forms](composing.md#step-rules).

{table(by_name(losses), steps, merge=True)}
"""


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(page(), "utf-8")
