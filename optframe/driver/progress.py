"""A live bar with the gap, in a terminal or a notebook."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from optframe.driver.result import Result
from optframe.driver.state import State
from optframe.numerics.checks import import_extra


@dataclass(frozen=True)
class Bar:
    """A tqdm bar, or nothing."""

    display: Any = None

    def advance(self, state: State | Result) -> None:
        """Count one step or one fit, and show how it stands."""
        if self.display is not None:
            gap = "none" if state.gap is None else f"{state.gap:.1e}"
            self.display.set_postfix_str(f"objective={state.objective:.8g}, gap={gap}", False)
            self.display.update()


@contextmanager
def progress_bar(
    shown: bool, title: str = "solve", total: int | None = None, unit: str = "step"
) -> Iterator[Bar]:
    """Open a bar if it is to be `shown`."""
    if not shown:
        yield Bar()
        return
    tqdm = import_extra("tqdm.auto", "tqdm", "progress=True").tqdm
    with tqdm(desc=title, total=total, unit=unit) as display:
        yield Bar(display)
