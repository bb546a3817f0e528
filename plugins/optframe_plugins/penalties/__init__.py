"""The built-in penalties."""

from collections.abc import Callable

import optframe as of
from optframe_plugins.penalties.box import Box
from optframe_plugins.penalties.mcp import MCP
from optframe_plugins.penalties.norms import L1, Group
from optframe_plugins.penalties.ridge import Ridge


@of.hookimpl
def optframe_penalties() -> dict[str, Callable[..., of.Penalty]]:
    return {"box": Box, "group": Group, "l1": L1, "mcp": MCP, "ridge": Ridge}
