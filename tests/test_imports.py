import subprocess
import sys

import pytest

import optframe as of

OPTIONAL = {
    *("autograd", "cvxpy", "dask", "hypothesis", "jax", "matplotlib", "numba", "pandas", "polars"),
    *("pyarrow", "pytest", "sklearn", "torch", "tqdm", "zarr"),
}
PRELUDE = """
import optframe as of
problem = of.Problem([[0], [1], [2], [3]], [0, 1, 1, 3], "squared", "l1")
"""


def run(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)


@pytest.mark.parametrize(("penalty", "needed"), [("ridge", set()), ("l1", {"numba"})])
def test_importing_and_solving_load_no_optional_library(penalty, needed):
    ran = run(
        f"{PRELUDE.replace('l1', penalty)}from optframe import *\n"
        "of.solve(problem), of.path(problem, [1, 0.1])\n"
        "of.cross_validate(problem, [1, 0.1], folds=2)\n"
        "import sys; print(*sys.modules)"
    )
    assert ran.returncode == 0, ran.stderr
    assert "optframe_plugins" in ran.stdout.split()
    assert OPTIONAL & set(ran.stdout.split()) == needed


def test_optional_modules_resolve_as_attributes():
    ran = run(f"{PRELUDE}print(of.estimators.VDA(), of.plot.__name__, of.testing.__name__)")
    assert ran.stdout == "VDA() optframe.plot optframe.testing\n", ran.stderr


@pytest.mark.parametrize(
    ("module", "package", "use"),
    [
        ("sklearn", "scikit-learn", "from optframe.estimators import VDA"),
        ("matplotlib", "matplotlib", "of.plot.convergence(of.solve(problem))"),
        ("tqdm", "tqdm", "of.path(problem, progress=True)"),
    ],
)
def test_a_missing_extra_names_its_package(module, package, use):
    ran = run(f"import sys; sys.modules[{module!r}] = None{PRELUDE}{use}")
    error = ran.stderr.splitlines()[-1]
    assert error.startswith("ImportError")
    assert error.endswith(f"pip install {package}")


def test_public_names_exist_and_others_do_not():
    assert all(hasattr(of, name) for name in of.__all__)
    assert not hasattr(of, "plots")
