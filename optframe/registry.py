"""Finding parts by name."""

import difflib
from functools import cache
from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    from optframe._loss import Loss
    from optframe._majorizer import Majorizer
    from optframe._penalty import Penalty
    from optframe._step import StepRule
    from optframe.stop import StoppingCriterion

hookimpl = pluggy.HookimplMarker("optframe")

HOOKS = {
    "loss": "optframe_losses",
    "penalty": "optframe_penalties",
    "majorizer": "optframe_majorizers",
    "step": "optframe_steps",
    "criterion": "optframe_criteria",
}


@cache
def _table(kind: str) -> dict[str, Any]:
    manager = pluggy.PluginManager("optframe")
    manager.load_setuptools_entrypoints("optframe")
    return {k: v for offer in getattr(manager.hook, HOOKS[kind])() for k, v in offer.items()}


def resolve(kind: str, part: Any, /, **params: Any) -> Any:
    if not isinstance(part, str):
        return part
    table = _table(kind)
    if part not in table:
        raise ValueError(f"no {kind} {part!r}: {difflib.get_close_matches(part, table)}")
    return table[part](**params)


def loss(name: "str | Loss", /, **params: Any) -> "Loss":
    return resolve("loss", name, **params)


def penalty(name: "str | Penalty", /, **params: Any) -> "Penalty":
    return resolve("penalty", name, **params)


def majorizer(name: "str | Majorizer", /, **params: Any) -> "Majorizer":
    return resolve("majorizer", name, **params)


def step(name: "str | StepRule", /, **params: Any) -> "StepRule":
    return resolve("step", name, **params)


def criterion(name: "str | StoppingCriterion", /, **params: Any) -> "StoppingCriterion":
    return resolve("criterion", name, **params)
