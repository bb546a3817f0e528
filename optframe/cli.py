"""The `optframe` command."""

import argparse
import ast
import sys
import traceback
from collections.abc import Sequence
from textwrap import indent
from typing import TYPE_CHECKING, Any

from optframe import registry
from optframe.registry.hooks import HOOKS, suggestion

if TYPE_CHECKING:
    from optframe.testing import Law


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command. Return 0 for success, 1 for a broken law and 2 for a bad request."""
    options = _parser().parse_args(arguments)
    if options.command == "plugins":
        print("\n".join(_listing()))
        return 0
    try:
        part = _requested_part(options)
        from optframe.testing import laws  # only this command needs hypothesis

        to_check = laws(part, seed=options.seed, shape=options.shape)
    except (ImportError, TypeError, ValueError) as error:
        print(f"optframe check: {error}", file=sys.stderr)
        return 2
    broken = sum(not _holds(law) for law in to_check)
    print(f"{options.name}: {len(to_check) - broken} passed, {broken} failed")
    return 1 if broken else 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("optframe", description="List and test optframe's plugins.")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("plugins", help="list each part, and what failed to load")
    check = commands.add_parser(
        "check",
        help="test a part against the laws of its interface",
        usage="%(prog)s NAME [KEY=VALUE ...] [--loss NAME [KEY=VALUE ...]] [options]",
        epilog="example: optframe check epsilon_insensitive epsilon=0.5",
    )
    check.add_argument("name", metavar="NAME", help="the part, as `optframe plugins` lists it")
    check.add_argument(
        "params", nargs="*", default=[], metavar="KEY=VALUE", help="a Python literal, or else text"
    )
    check.add_argument("--kind", choices=registry.KINDS, help="if several kinds have this name")
    check.add_argument("--loss", nargs="+", help="the loss that a majorizer bounds")
    check.add_argument("--shape", type=_shape, help="of W, as in 12 or 12,3")
    check.add_argument("--seed", type=int, default=0, help="of the search for counterexamples")
    return parser


def _shape(text: str) -> tuple[int, ...]:
    try:
        return tuple(int(size) for size in text.strip("(),").replace("x", ",").split(","))
    except ValueError:
        raise argparse.ArgumentTypeError(f"write it as 12 or 12,3, not {text!r}") from None


def _listing() -> list[str]:
    lines = []
    for kind in registry.KINDS:
        entries = registry.entries(kind)
        names = [entry.name for entry in entries]
        lines.append(HOOKS[kind].removeprefix("optframe_"))
        for entry in entries:
            plugin = entry.plugin
            source = (
                f"{plugin.distribution} {plugin.version}" if plugin.distribution else plugin.name
            )
            if names.count(entry.name) > 1:
                source += f" (shared name: ask for {plugin.label}:{entry.name})"
            lines.append(f"  {entry.usage:<56}  {source}")
        if not entries:
            lines.append("  (none)")
    plugins = registry.plugins()
    if failed := [indent(f"{p.label}: {p.error}", "  ") for p in plugins if p.error]:
        lines += ["failed to load", *failed]
    if blocked := [f"  {p.label}" for p in plugins if p.blocked]:
        lines += ["blocked", *blocked]
    return lines


def _requested_part(options: argparse.Namespace) -> Any:
    """Build what the command line names: a part, or a majorizer with its loss."""
    kind = options.kind or _kind_of(options.name, has_loss=bool(options.loss))
    if kind == "majorizer" and not options.loss:
        raise ValueError(f"say which loss {options.name!r} bounds, with --loss NAME")
    if kind != "majorizer" and options.loss:
        raise ValueError(f"--loss goes with a majorizer, but {options.name!r} is a {kind}")
    part = registry.resolve(kind, options.name, **_keywords(options.params))
    if not options.loss:
        return part
    return part, registry.loss(options.loss[0], **_keywords(options.loss[1:]))


def _kind_of(wanted: str, has_loss: bool) -> str:
    name = wanted.rpartition(":")[2]
    kinds = [kind for kind in registry.KINDS if name in registry.names(kind)]
    if has_loss and "majorizer" in kinds:
        return "majorizer"
    if len(kinds) > 1:
        raise ValueError(f"{name!r} is a {' and a '.join(kinds)}; choose one with --kind")
    if not kinds:
        known = [name for kind in registry.KINDS for name in registry.names(kind)]
        absent = [plugin.absence for plugin in registry.plugins() if plugin.absence]
        raise ValueError(
            "\n".join([f"no part is called {name!r}.{suggestion(name, known)}", *absent])
        )
    return kinds[0]


def _keywords(pairs: Sequence[str]) -> dict[str, Any]:
    keywords = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not equals or not key.isidentifier():
            raise ValueError(f"a parameter is written KEY=VALUE, as in epsilon=0.5, not {pair!r}")
        try:
            keywords[key] = ast.literal_eval(text)
        except (SyntaxError, ValueError):
            keywords[key] = text
    return keywords


def _holds(law: "Law") -> bool:
    """Run one law and print its outcome."""
    try:
        line = law.report()
    except AssertionError as error:
        crash = traceback.format_exception(error.__cause__) if error.__cause__ else []
        print(f"FAILED  {law.name}", indent("".join([*crash, str(error)]), " " * 8), sep="\n")
        return False
    print(line, flush=True)
    return True
