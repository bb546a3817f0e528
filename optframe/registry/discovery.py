"""Finding plugins, and keeping the table of what they offer."""

import inspect
import os
import re
import sys
import threading
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING

from optframe.registry.hooks import HOOKS, Factory, Offer, read_offers, suggestion

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

_READING: ContextVar[frozenset[str]] = ContextVar("reading", default=frozenset())


def canonical(name: str) -> str:
    """Return a name in the form in which installers compare distributions."""
    return re.sub(r"[-_.]+", "-", name.strip()).lower()


@dataclass(frozen=True, eq=False)
class Plugin:
    """An entry point of a distribution, or a registered object, which has no distribution."""

    name: str
    distribution: str | None = None
    version: str | None = None
    offers: Mapping[str, Offer] = field(default_factory=dict, repr=False)
    error: str | None = None
    """Why it failed to load, if it did."""
    blocked: bool = False

    @property
    def label(self) -> str:
        """`distribution/name`, or the name under which it was registered."""
        return f"{self.distribution}/{self.name}" if self.distribution else self.name

    @property
    def absence(self) -> str | None:
        """A sentence on why its parts are missing, if they are."""
        if self.error:
            return f"Plugin {self.label} failed to load: {self.error}"
        return f"Plugin {self.label} is blocked." if self.blocked else None

    @cached_property
    def aliases(self) -> frozenset[str]:
        """The canonical names that pick this plugin out."""
        return frozenset(map(canonical, (self.label, self.name, self.distribution or self.name)))


@dataclass(frozen=True, eq=False)
class Entry:
    """One named part that a plugin offers."""

    kind: str
    name: str
    factory: Factory
    plugin: Plugin

    @property
    def parameters(self) -> list[inspect.Parameter]:
        """The factory's parameters, without annotations."""
        try:
            found = inspect.signature(self.factory).parameters.values()
        except ValueError:  # a compiled factory may not describe itself
            return [inspect.Parameter("params", inspect.Parameter.VAR_KEYWORD)]
        return [parameter.replace(annotation=parameter.empty) for parameter in found]

    @property
    def usage(self) -> str:
        """The name and parameters, as in `huber(delta)`."""
        return f"{self.name}({', '.join(map(str, self.parameters))})"


class Table:
    """The plugins at one moment, and their entries by kind and name."""

    def __init__(self, plugins: list[Plugin]) -> None:
        self.plugins = tuple(plugins)
        self.entries: dict[str, dict[str, list[Entry]]] = {kind: {} for kind in HOOKS}
        for plugin in plugins:
            for kind, offer in plugin.offers.items():
                for name, factory in offer.items():
                    self.entries[kind].setdefault(name, []).append(
                        Entry(kind, name, factory, plugin)
                    )


class Catalogue:
    """The installed and registered plugins, loaded when first needed.

    No plugin's code runs under the lock: a thread that is importing a plugin may itself look a
    name up, and the two would wait for each other.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._loaded: dict[str, Plugin] = {}
        self._registered: dict[str, Plugin] = {}
        self._blocked = frozenset(map(canonical, os.environ.get("OPTFRAME_BLOCK", "").split(",")))
        self._table: Table | None = None
        self._changes = 0

    @cached_property
    def _installed(self) -> list[tuple[Plugin, "EntryPoint"]]:
        from importlib.metadata import entry_points  # slow to import, and often never needed

        found = [
            (Plugin(point.name, point.dist.name, point.dist.version), point)
            for point in entry_points(group="optframe")
            if point.dist is not None
        ]
        return sorted(found, key=lambda pair: canonical(pair[0].label))

    def table(self) -> Table:
        """Return the current table, loading whatever has not been tried."""
        if (table := self._table) is not None:
            return table
        with self._lock:
            changes, blocked, known = self._changes, self._blocked, list(self._known())
        plugins, settled = [], True
        for plugin, point in known:
            if plugin.aliases & blocked:
                plugin = replace(plugin, offers={}, blocked=True)
            elif point is not None:
                plugin = self._loaded.get(plugin.label) or self._load(plugin, point)
                settled &= plugin.label in self._loaded
            plugins.append(plugin)
        table = Table(plugins)
        with self._lock:
            if settled and changes == self._changes:
                self._table = table
        return table

    def _known(self) -> Iterator[tuple[Plugin, "EntryPoint | None"]]:
        yield from self._installed
        yield from ((self._registered[name], None) for name in sorted(self._registered))

    def _load(self, plugin: Plugin, point: "EntryPoint") -> Plugin:
        """Load a plugin. One that is itself asking for a name is unfinished, and is tried again."""
        if plugin.label in _READING.get():
            return plugin
        token = _READING.set(_READING.get() | {plugin.label})
        try:
            plugin = replace(plugin, offers=read_offers(point.load()))
        except (Exception, SystemExit) as error:
            plugin = replace(plugin, error=f"{type(error).__name__}: {error}")
        finally:
            _READING.reset(token)
        if _half_imported(point.value.partition(":")[0].strip()):
            return plugin
        return self._loaded.setdefault(plugin.label, plugin)

    def register(self, name: str, plugin: object) -> None:
        """Add a plugin, in place of any that was registered under this name."""
        new = Plugin(name, offers=read_offers(plugin))
        with self._lock:
            self._registered[name] = new
            self._changed()

    def unregister(self, name: str) -> None:
        """Remove a registered plugin."""
        with self._lock:
            if self._registered.pop(name, None) is None:
                hint = suggestion(name, self._registered)
                raise ValueError(f"no plugin was registered as {name!r}.{hint}")
            self._changed()

    def set_blocked(self, name: str, blocked: bool) -> None:
        """Block or unblock the plugins that go by this name."""
        alias = canonical(name)
        with self._lock:
            aliases = {known for plugin, _ in self._known() for known in plugin.aliases}
            if alias not in aliases | self._blocked:
                raise ValueError(f"no plugin is called {name!r}.{suggestion(alias, aliases)}")
            self._blocked = self._blocked | {alias} if blocked else self._blocked - {alias}
            self._changed()

    def _changed(self) -> None:
        self._table, self._changes = None, self._changes + 1


def _half_imported(module: str) -> bool:
    """Say whether the import of a module, or of a package above it, is still under way."""
    names = accumulate(module.split("."), "{}.{}".format)
    specs = (getattr(sys.modules.get(name), "__spec__", None) for name in names)
    return any(getattr(spec, "_initializing", False) for spec in specs)
