"""`Domain`: the data that a part accepts."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, get_args

from optframe.inputs.rows import Kind

Target = Literal[
    "numbers", "nonnegative", "positive", "proportions", "binary", "classes", "ordered"
]


@dataclass(frozen=True)
class Domain:
    """The data that a part accepts.

    `complex` allows complex predictions, and `vector` a row of several. `target` says what y holds:
    any `"numbers"`, `"nonnegative"` or `"positive"` ones, `"proportions"` from 0 to 1, two labels
    (`"binary"`) or any number of labels (`"classes"`). `"ordered"` labels keep the order of an
    ordered categorical, and are otherwise sorted like the rest.

    `data` names the further per-row arrays that a loss gets by keyword, each with its kind: a
    `"flag"`, a `"label"`, `"numbers"`, `"nonnegative"`, `"positive"`, `"proportions"`, or times
    `"earlier"` than y. A problem must have them all, except those that are `optional`.
    """

    complex: bool = False
    vector: bool = False
    target: Target = "numbers"
    data: Mapping[str, Kind] = field(default_factory=dict, hash=False)
    optional: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.target not in get_args(Target):
            raise ValueError(f"target must be one of {get_args(Target)}, not {self.target!r}")
        for name, kind in self.data.items():
            if kind not in get_args(Kind):
                raise ValueError(f"{name!r} must be of a kind in {get_args(Kind)}, not {kind!r}")
        if unknown := [name for name in self.optional if name not in self.data]:
            raise ValueError(f"{unknown[0]!r} is optional, but data does not give its kind")

    @property
    def labelled(self) -> bool:
        """Whether y holds class labels."""
        return self.target in ("binary", "classes", "ordered")
