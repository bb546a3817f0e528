"""Parts by name: building them, listing them, and choosing which plugins offer them."""

import inspect
from typing import Any, cast

from optframe.parts.criterion import StoppingCriterion
from optframe.parts.loss import Loss
from optframe.parts.majorizer import Majorizer
from optframe.parts.penalty import Penalty
from optframe.parts.step import StepRule
from optframe.registry.discovery import Catalogue, Entry, Plugin, Table, canonical
from optframe.registry.hooks import HOOKS, INTERFACES, hookimpl, suggestion

__all__ = [
    "KINDS",
    "Entry",
    "Plugin",
    "block",
    "criterion",
    "entries",
    "hookimpl",
    "loss",
    "majorizer",
    "names",
    "penalty",
    "plugins",
    "register",
    "resolve",
    "step",
    "unblock",
    "unregister",
]

KINDS = tuple(HOOKS)
DEFAULT_STEP = "newton"

_catalogue = Catalogue()


def loss(name: str | Loss, /, **params: Any) -> Loss:
    """Build the loss of this name. A loss object is returned as it is."""
    return cast(Loss, resolve("loss", name, **params))


def penalty(name: str | Penalty, /, **params: Any) -> Penalty:
    """Build the penalty of this name. A penalty object is returned as it is."""
    return cast(Penalty, resolve("penalty", name, **params))


def majorizer(name: str | Majorizer, /, **params: Any) -> Majorizer:
    """Build the majorizer of this name. A majorizer object is returned as it is."""
    return cast(Majorizer, resolve("majorizer", name, **params))


def step(name: str | StepRule, /, **params: Any) -> StepRule:
    """Build the step rule of this name. A rule object is returned as it is."""
    return cast(StepRule, resolve("step", name, **params))


def criterion(name: str | StoppingCriterion, /, **params: Any) -> StoppingCriterion:
    """Build the stopping criterion of this name. A criterion object is returned as it is."""
    return cast(StoppingCriterion, resolve("criterion", name, **params))


def resolve(kind: str, part: Any, /, **params: Any) -> Any:
    """Return a part of one of the `KINDS`, given a name and parameters or the object itself.

    `"plugin:name"` picks one plugin's part, where several offer the name.
    """
    if isinstance(part, str):
        return _build(_find(_known_kind(kind), part), params)
    if not isinstance(part, INTERFACES[_known_kind(kind)]):
        raise TypeError(_why_not(kind, part))
    if params:
        raise TypeError(
            f"parameters ({', '.join(params)}) go with a name, but this {type(part).__name__} is"
            " already built; pass them to its class"
        )
    return part


def names(kind: str) -> list[str]:
    """Return the sorted names of the parts of one kind."""
    return sorted(_catalogue.table().entries[_known_kind(kind)])


def entries(kind: str) -> list[Entry]:
    """Return the parts of one kind, sorted by name, each with its factory and plugin."""
    by_name = _catalogue.table().entries[_known_kind(kind)]
    return [entry for name in sorted(by_name) for entry in by_name[name]]


def plugins() -> tuple[Plugin, ...]:
    """Return every plugin, including those that are blocked or failed to load."""
    return _catalogue.table().plugins


def register(plugin: object, name: str | None = None) -> None:
    """Add a plugin that is not installed: a hook function, or a module or object with hooks.

    It replaces any that was registered under the same `name`, which defaults to the plugin's
    `__name__` or its class's, so a notebook cell can be run again.
    """
    default = getattr(plugin, "__name__", type(plugin).__name__)
    _catalogue.register(_text(default if name is None else name), plugin)


def unregister(name: str) -> None:
    """Undo `register`."""
    _catalogue.unregister(_text(name))


def block(name: str) -> None:
    """Hide a plugin, or all those of a distribution. If it is not yet imported, it never is."""
    _catalogue.set_blocked(_text(name), True)


def unblock(name: str) -> None:
    """Undo `block`."""
    _catalogue.set_blocked(_text(name), False)


def _text(name: object) -> str:
    if not isinstance(name, str) or not name:
        raise TypeError(f"a plugin's name must be a non-empty string, not {name!r}")
    return name


def _known_kind(kind: str) -> str:
    if kind not in KINDS:
        raise ValueError(f"kind must be one of {KINDS}, not {kind!r}")
    return kind


def _find(kind: str, wanted: str) -> Entry:
    table = _catalogue.table()
    source, _, name = wanted.rpartition(":")
    found = table.entries[kind].get(name, [])
    if source:
        found = [entry for entry in found if canonical(source) in entry.plugin.aliases]
    if not found:
        raise ValueError(_not_found(table, kind, wanted, name))
    if any(entry.factory is not found[0].factory for entry in found[1:]):
        choices = " or ".join(repr(f"{entry.plugin.label}:{name}") for entry in found)
        raise ValueError(
            f"{len(found)} plugins offer a {kind} called {name!r}. Ask for {choices}, or hide one"
            " with optframe.registry.block"
        )
    return found[0]


def _not_found(table: Table, kind: str, wanted: str, name: str) -> str:
    known = table.entries[kind]
    if name in known:
        hint = suggestion(wanted, [f"{entry.plugin.label}:{name}" for entry in known[name]])
        hint = hint or f" {name!r} comes from {known[name][0].plugin.label}."
    else:
        others = [other for other in KINDS if name in table.entries[other]]
        hint = f" {name!r} is a {others[0]}." if others else suggestion(name, known)
    head = f"no {kind} is called {wanted!r}.{hint} Known: {', '.join(sorted(known)) or 'none'}."
    return "\n".join([head, *(plugin.absence for plugin in table.plugins if plugin.absence)])


def _build(entry: Entry, params: dict[str, Any]) -> Any:
    try:
        part = entry.factory(**params)
    except TypeError:
        if fault := _parameter_fault(entry, params):
            raise TypeError(f"the {entry.kind} {entry.usage} {fault}") from None
        raise
    base = INTERFACES[entry.kind]
    if not isinstance(part, base):
        raise TypeError(
            f"plugin {entry.plugin.label} built {part!r} for the {entry.kind} {entry.name!r},"
            f" not an optframe.{base.__name__}"
        )
    return part


def _parameter_fault(entry: Entry, params: dict[str, Any]) -> str | None:
    """Say which parameter is unknown or missing, if that is what a TypeError was about."""
    parameters = entry.parameters
    named = {p.name: p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
    unknown = [name for name in params if name not in named]
    if unknown and not any(p.kind is p.VAR_KEYWORD for p in parameters):
        return f"has no parameter {unknown[0]!r}.{suggestion(unknown[0], named)}"
    missing = [name for name, p in named.items() if p.default is p.empty and name not in params]
    if not missing:
        return None
    call = ", ".join([repr(entry.name), *(f"{name}=..." for name in (*params, *missing))])
    return f"needs {' and '.join(missing)}: write optframe.{entry.kind}({call})"


def _why_not(kind: str, part: object) -> str:
    base = INTERFACES[kind]
    if isinstance(part, type) and issubclass(part, base):
        return f"{part.__name__} is a class; pass an instance, as in {part.__name__}()"
    wanted = f"a {kind} must be a name or an instance of optframe.{base.__name__}"
    for other, other_base in INTERFACES.items():
        if isinstance(part, other_base):
            return f"{wanted}, but {type(part).__name__} is a {other}"
    if kind == "loss" and inspect.isroutine(part):
        return f'{wanted}; to make one from a function, write optframe.loss("autodiff", fn=...)'
    given = f"the class {part.__name__}" if isinstance(part, type) else type(part).__name__
    return f"{wanted}, not {given}"
