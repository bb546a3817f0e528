"""The installed example plugin: discovered, checked by its own tests, and solving."""

import ast
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

import optframe as of
from optframe.cli import main

ROOT = Path(__file__).parents[2] / "plugins" / "example"
PENALTIES = {
    "none": None,
    "ridge": of.penalty("ridge", strength=0.05),
    "elastic net": of.penalty("l1", strength=0.05) + of.penalty("ridge", strength=0.01),
}


@pytest.fixture
def example():
    return pytest.importorskip("optframe_example", reason="pip install ./plugins/example")


def data(dtype, columns=()):
    rng = np.random.default_rng(0)

    def draw(*shape):
        real = rng.normal(size=shape)
        return real + 1j * rng.normal(size=shape) if dtype is complex else real

    X = draw(60, 3)
    return X, X @ draw(3, *columns) + 3 * draw(60, *columns)


def jensen_mm(**params):
    return of.step("mm", majorizer="jensen", **params)


def test_installing_it_fetches_no_optframe():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    requirements = project["project"]["dependencies"] + project["build-system"]["requires"]
    assert not [name for name in requirements if "optframe" in name]


def test_it_uses_public_names_only():
    used = set()
    for path in (ROOT / "optframe_example").glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Attribute) and ast.unparse(node.value) != "self":
                assert not node.attr.startswith("_"), (path.name, node.attr)
                used |= {node.attr} if ast.unparse(node.value) == "of" else set()
            elif isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "optframe":
                assert node.module == "optframe"
                used |= {alias.name for alias in node.names}
    assert {"Loss", "Majorizer", "StepRule", "StoppingCriterion"} <= used <= set(of.__all__)


def test_it_is_discovered(example, capsys):
    assert type(of.loss("optframe-example:log_cosh")) is example.LogCosh
    main(["plugins"])
    lines = [line for line in capsys.readouterr().out.splitlines() if "optframe-example" in line]
    names = [line.split("(")[0].strip() for line in lines]
    assert names == ["log_cosh", "jensen", "squarem", "objective_below"]


@pytest.mark.slow
def test_its_own_tests_pass(example):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", ROOT]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_its_readme_runs(example):
    code = (ROOT / "README.md").read_text().split("```python")[1].split("```")[0]
    *setup, last = code.strip().splitlines()
    namespace = {}
    exec("\n".join(setup), namespace)
    assert eval(last, namespace).converged


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("penalty", PENALTIES.values(), ids=PENALTIES)
@pytest.mark.parametrize("route", ["plain", "momentum", "squarem"])
def test_jensen_descends_to_newtons_optimum(example, dtype, penalty, route):
    X, y = data(dtype)
    weights = np.arange(60) % 3
    problem = of.Problem(
        X + 2, y.real > 0, "exponential", penalty, weights=weights, offset=y.real / 9
    )
    rule = jensen_mm(accelerate=route == "momentum")
    result = of.solve(problem, step=of.step("squarem", inner=rule) if route == "squarem" else rule)
    assert result.converged
    assert penalty is None or result.gap <= 1e-8 * result.objective
    assert result.objective == pytest.approx(of.solve(problem).objective, rel=1e-7)
    assert np.diff(result.history.objective).max() <= 1e-14


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_jensen_finds_the_closed_form_in_any_units(example, unit):
    X = np.array([[0, 5]] * 3 + [[unit, 5]] * 3)
    result = of.solve(of.Problem(X, [1, -1, -1, 1, 1, -1], "exponential"), step=jensen_mm())
    assert result.coef == pytest.approx([np.log(2) / unit, 0], rel=1e-3)


def test_jensens_bound_is_the_textbook_one(example):
    # Rows of unit 1-norm and columns of one size give Collins, Schapire and Singer's bound.
    X, y = np.array([[0.25, 0.75], [0.75, -0.25]]), np.array([1, -1])
    problem, step = of.Problem(X, y, "exponential", intercept=False), np.array([2.0, -1.0])
    expected = (abs(X) * np.exp(-np.sign(y[:, None] * X) * step)).sum(axis=1).mean()
    surrogate = of.majorizer("jensen").surrogate(problem, problem.point())
    assert surrogate.value(problem.point(step)) == pytest.approx(expected, rel=1e-14)


@pytest.mark.parametrize(("dtype", "columns"), [(float, ()), (complex, ()), (complex, (2,))])
@pytest.mark.parametrize("penalty", PENALTIES.values(), ids=PENALTIES)
def test_squarem_certifies_log_cosh(example, dtype, columns, penalty):
    problem = of.Problem(*data(dtype, columns), of.loss("log_cosh", scale=0.3), penalty)
    result = of.solve(problem, step="squarem")
    assert result.converged
    assert penalty is None or result.gap <= 1e-8 * result.objective
    assert result.objective == pytest.approx(of.solve(problem).objective, rel=1e-7)


def test_squarem_refuses_kinks(example):
    with pytest.raises(of.MissingCapability, match="Absolute has kinks"):
        of.solve(of.Problem(*data(float), "absolute"), step="squarem")
