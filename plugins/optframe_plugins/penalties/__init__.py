"""The built-in penalties."""

from collections.abc import Callable

import optframe as of
from optframe_plugins.penalties.box import Box
from optframe_plugins.penalties.constraints import Ball, Equal
from optframe_plugins.penalties.mcp import MCP
from optframe_plugins.penalties.norms import L1, Group
from optframe_plugins.penalties.nuclear import Nuclear
from optframe_plugins.penalties.ridge import Ridge
from optframe_plugins.penalties.scad import SCAD
from optframe_plugins.penalties.slope import Slope
from optframe_plugins.penalties.total_variation import TotalVariation


@of.hookimpl
def optframe_penalties() -> dict[str, Callable[..., of.Penalty]]:
    return {
        "ball": Ball,
        "box": Box,
        "equal": Equal,
        "group": Group,
        "l1": L1,
        "mcp": MCP,
        "nuclear": Nuclear,
        "ridge": Ridge,
        "scad": SCAD,
        "slope": Slope,
        "tv": TotalVariation,
    }
