"""The hook specifications, and reading what one plugin offers through them."""

import difflib
import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from types import SimpleNamespace
from typing import Any, TypeAlias

import pluggy

from optframe.parts.criterion import StoppingCriterion
from optframe.parts.loss import Loss
from optframe.parts.majorizer import Majorizer
from optframe.parts.penalty import Penalty
from optframe.parts.step import StepRule

hookspec = pluggy.HookspecMarker("optframe")
hookimpl = pluggy.HookimplMarker("optframe")

Factory: TypeAlias = Callable[..., Any]
Offer: TypeAlias = Mapping[str, Factory]


class Hooks:
    """Each hook maps names to classes, or to functions that build a part from keywords."""

    @hookspec
    def optframe_losses(self) -> Offer | None:
        """Offer losses."""

    @hookspec
    def optframe_penalties(self) -> Offer | None:
        """Offer penalties."""

    @hookspec
    def optframe_majorizers(self) -> Offer | None:
        """Offer majorizers."""

    @hookspec
    def optframe_steps(self) -> Offer | None:
        """Offer step rules."""

    @hookspec
    def optframe_criteria(self) -> Offer | None:
        """Offer stopping criteria."""


HOOKS = {
    "loss": "optframe_losses",
    "penalty": "optframe_penalties",
    "majorizer": "optframe_majorizers",
    "step": "optframe_steps",
    "criterion": "optframe_criteria",
}
INTERFACES: dict[str, type] = {
    "loss": Loss,
    "penalty": Penalty,
    "majorizer": Majorizer,
    "step": StepRule,
    "criterion": StoppingCriterion,
}


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return " Did you mean ...?" with the nearest known word, or nothing if none is near."""
    by_case = {option.lower(): option for option in known}
    nearest = difflib.get_close_matches(word.lower(), by_case, n=1)
    return f" Did you mean {by_case[nearest[0]]!r}?" if nearest else ""


def read_offers(plugin: object) -> dict[str, Offer]:
    """Call a plugin's hooks, and return its factories by kind and name. Raise on any fault."""
    if inspect.isfunction(plugin):
        plugin = SimpleNamespace(**{plugin.__name__: plugin})
    # With a manager to itself, a plugin can neither interrupt nor wrap another's hooks.
    manager = pluggy.PluginManager("optframe")
    manager.add_hookspecs(Hooks)
    manager.register(plugin, "plugin")
    marked = {caller.name for caller in manager.get_hookcallers(plugin) or ()}
    if unknown := min(marked - set(HOOKS.values()), default=None):
        hint = suggestion(unknown, HOOKS.values())
        raise ValueError(f"{unknown} is not a hook.{hint} Known: {', '.join(HOOKS.values())}.")
    for hook in HOOKS.values():
        if hook not in marked and hasattr(plugin, hook):
            raise ValueError(f"{hook} needs the decorator @optframe.hookimpl")
    if not marked:
        raise ValueError("it has no function marked with @optframe.hookimpl")
    return {
        kind: _checked(kind, getattr(manager.hook, hook)())
        for kind, hook in HOOKS.items()
        if hook in marked
    }


def _checked(kind: str, results: list[object]) -> Offer:
    hook, base = HOOKS[kind], INTERFACES[kind]
    if len(results) > 1:
        raise ValueError(f"{hook} is implemented {len(results)} times; merge them into one")
    offer = results[0] if results else None  # pluggy drops a result of None
    if not isinstance(offer, Mapping):
        raise TypeError(f"{hook} must return a dict from names to classes, not {offer!r}")
    for name, factory in offer.items():
        if not isinstance(name, str) or not re.fullmatch(r"[^\s:]+", name):
            raise ValueError(f"{hook} offers {name!r}; a name is a string with no space or colon")
        if not (issubclass(factory, base) if isinstance(factory, type) else callable(factory)):
            raise TypeError(
                f"{hook} offers {factory!r} as {name!r}; it must be a subclass of"
                f" optframe.{base.__name__}, or a function that builds one"
            )
    return dict(offer)
