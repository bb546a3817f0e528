"""The `optframe` command."""

import os
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

import pytest

import optframe as of
from optframe.cli import main
from optframe.registry.discovery import Catalogue


@dataclass(frozen=True)
class Square(of.Loss):
    slope: float = 2

    def value(self, p, y):
        return (p - y) ** 2

    def gradient(self, p, y):
        return self.slope * (p - y)


@dataclass(frozen=True)
class Bound(of.QuadraticMajorizer):
    weight: float = 1

    def majorize(self, p, y):
        return of.Quadratic(p, (p - y) ** 2, 2 * (p - y), self.weight)


class Crashes(Square):
    def gradient(self, p, y):
        raise KeyError("forgotten")


class Mine:
    @of.hookimpl
    def optframe_losses(self):
        return {"square": Square, "crashes": Crashes, "twin": Square, "huber": Square}

    @of.hookimpl
    def optframe_majorizers(self):
        return {"bound": Bound, "twin": Bound}


@pytest.fixture
def run(monkeypatch, capsys):
    monkeypatch.setattr(of.registry, "_catalogue", Catalogue())
    of.registry.register(Mine())

    def run(line):
        code = main(line.split())
        return code, "".join(capsys.readouterr())

    return run


def test_plugins_lists_parameters_and_distributions(run):
    code, output = run("plugins")
    lines = [" ".join(line.split()) for line in output.splitlines()]
    assert code == 0
    assert any(line.startswith("epsilon_insensitive(epsilon) optframe-mm ") for line in lines)
    assert lines.index("losses") < lines.index("square(slope=2) Mine") < lines.index("penalties")
    assert "huber(slope=2) Mine (shared name: ask for Mine:huber)" in lines
    assert "failed to load" not in lines


def test_plugins_lists_what_is_blocked(run):
    of.registry.block("Mine")
    output = run("plugins")[1]
    assert output.endswith("blocked\n  Mine\n")
    assert "square(" not in output


def test_both_launchers_report_a_plugin_that_failed(tmp_path):
    info = tmp_path / "faulty-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: faulty\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[optframe]\nplugin = faulty\n")
    (tmp_path / "faulty.py").write_text("raise RuntimeError('no licence')")
    env = os.environ | {"PYTHONPATH": str(tmp_path)}
    script = Path(sysconfig.get_path("scripts"), "optframe")
    listing, check = (
        subprocess.run(command, capture_output=True, text=True, env=env)
        for command in ([script, "plugins"], [sys.executable, "-m", "optframe", "check", "mine"])
    )
    assert listing.returncode == 0
    assert "failed to load\n  faulty/plugin: RuntimeError: no licence" in listing.stdout
    assert "squared()" in listing.stdout
    assert check.returncode == 2
    assert "no licence" in check.stderr


@pytest.mark.parametrize(
    "line",
    [
        "epsilon_insensitive epsilon=0.5",
        "Mine:huber",
        "max_iterations n=3 --shape 5,2",
        "l1 factors=[1,2,0] --shape 3",
        "bound weight=1.5 --loss square slope=2",
        "twin --loss square",
        "twin --kind loss",
    ],
)
def test_a_correct_part_passes(run, line):
    code, output = run(f"check {line}")
    assert code == 0, output
    assert output.startswith("ok ")
    assert output.endswith(" passed, 0 failed\n")


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("square slope=1", "gradient"),
        ("bound weight=0.5 --loss square", "majoriz"),
        ("square slope=1 --seed 7", "seed=7"),
        ("crashes", 'raise KeyError("forgotten")'),
    ],
)
def test_a_broken_part_exits_with_one(run, line, reason):
    code, output = run(f"check {line}")
    assert code == 1
    assert reason in output.partition("FAILED")[2]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sqaure", "Did you mean 'square'"),
        ("epsilon_insensitive", "needs epsilon"),
        ("epsilon_insensitive 0.5", "KEY=VALUE"),
        ("epsilon_insensitive epsilon=half", "one real number, not 'half'"),
        ("epsilon_insensitive epsilon=", "one real number, not ''"),
        ("mm majorizer=bond", "Did you mean 'bound'"),
        ("l1 factors=[1,2,0] --shape 4", "needs 4 factors"),
        ("square --shape 4", "a shape goes with"),
        ("bound", "--loss NAME"),
        ("square --loss square", "goes with a majorizer"),
        ("twin", "--kind"),
        ("huber", "2 plugins offer"),
    ],
)
def test_a_bad_request_exits_with_two(run, line, message):
    code, output = run(f"check {line}")
    assert code == 2
    assert message in output
    assert "Traceback" not in output
