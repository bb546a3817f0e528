"""Draw the manual's pictures from its own code: python docs/figures.py

A picture that follows a Python block is the last figure that the block made.
"""

import io
import re
from collections.abc import Iterator
from pathlib import Path

from matplotlib import pyplot, rc_context
from matplotlib.figure import Figure
from PIL import Image

DOCS = Path(__file__).parent
BLOCK = re.compile(
    r"^```python\n(.*?)^```\n(?:\n!\[[^]]*]\((figures/\S+)\))?", re.DOTALL | re.MULTILINE
)


def figures(page: Path) -> Iterator[tuple[str, Figure]]:
    """Run a page, and yield each picture's address with its figure."""
    namespace = {"__name__": "__main__"}
    for code, address in BLOCK.findall(page.read_text("utf-8")):
        exec(code, namespace)
        if address:
            yield address, pyplot.figure(pyplot.get_fignums()[-1])
        pyplot.close("all")


def save(figure: Figure, path: Path) -> None:
    """Write a small PNG, with a palette."""
    figure.savefig(raw := io.BytesIO(), dpi=100)
    Image.open(raw).convert("RGB").quantize(64, Image.Quantize.FASTOCTREE).save(path, optimize=True)


if __name__ == "__main__":
    with rc_context({"backend": "Agg", "figure.figsize": (5.6, 3.6)}):
        for page in sorted(DOCS.glob("*.md")):
            if "](figures/" in page.read_text("utf-8"):
                for address, figure in figures(page):
                    save(figure, DOCS / address)
