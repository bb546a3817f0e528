"""The manual runs: every Python block, every example, the generated page and the site."""

import re
import runpy
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from matplotlib import pyplot

import optframe as of

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
BLOCK = re.compile(r"^( *)```python\n(.*?)^\1```", re.DOTALL | re.MULTILINE)
PAGES = [
    p
    for p in (ROOT / "README.md", *sorted(DOCS.rglob("*.md")))
    if "```python" in p.read_text("utf-8")
]
EXAMPLES = sorted((DOCS / "examples").glob("*.py"))
# The libraries that the `test` extra leaves out. Any other failed import is a fault.
OPTIONAL = {"dask", "distributed", "jax", "optframe_example", "pyarrow", "pylops", "torch", "zarr"}


def run_page(page):
    """Run a page's blocks in one namespace, under their own line numbers."""
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        padding = "\n" * text.count("\n", 0, block.start(2))
        exec(compile(padding + textwrap.dedent(block[2]), page, "exec"), namespace)


@pytest.fixture
def sandbox(tmp_path, monkeypatch):
    """Keep a page's files, windows and registered plugins away from everything else."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    before = {plugin.name for plugin in of.registry.plugins()}
    yield
    pyplot.close("all")
    for name in {plugin.name for plugin in of.registry.plugins()} - before:
        of.registry.unregister(name)


@pytest.mark.usefixtures("sandbox")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_python_block_runs(page):
    try:
        run_page(page)
    except ModuleNotFoundError as error:
        if error.name not in OPTIONAL:
            raise
        pytest.skip(f"the rest of the page needs {error.name}")


def test_a_failing_block_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```python\nx = 0\n```\n\n- item\n\n    ```python\n    1 / x\n    ```\n")
    with pytest.raises(ZeroDivisionError):
        run_page(page)


@pytest.mark.usefixtures("sandbox")
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_every_example_runs_and_is_listed(example, capsys):
    runpy.run_path(str(example), run_name="__main__")
    assert capsys.readouterr().out
    assert f"(examples/{example.name})" in (DOCS / "examples.md").read_text("utf-8")


def test_the_catalogue_is_current():
    page = runpy.run_path(str(DOCS / "catalogue.py"))["page"]()
    assert page == (DOCS / "catalogue.md").read_text("utf-8"), "run: python docs/catalogue.py"


def test_the_reference_covers_every_public_name():
    reference = (DOCS / "api.md").read_text("utf-8")
    names = [*of.__all__, *of.stop.__all__]
    assert [name for name in names if not re.search(rf"`(\w+\.)*{name}\b", reference)] == []


def test_the_site_builds_strictly(tmp_path):
    pytest.importorskip("mkdocs")
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    built = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
