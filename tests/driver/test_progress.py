import re

import numpy as np
import pytest

import optframe as of

rng = np.random.default_rng(0)
X = rng.normal(size=(40, 3))
PROBLEM = of.Problem(X, X[:, 0] + rng.normal(size=40), "huber", of.penalty("l1", strength=0.01))


def last_line(capsys):
    captured = capsys.readouterr()
    assert captured.out == ""
    assert captured.err.endswith("\n")
    return captured.err.strip().split("\r")[-1]


def test_solve_counts_steps_and_shows_the_gap(capsys):
    result = of.solve(PROBLEM, "gd", progress=True)
    line = last_line(capsys)
    assert line.startswith(f"solve: {result.iterations}step")
    assert f"objective={result.objective:.8g}, gap={result.gap:.1e}" in line


def test_no_gap_is_shown_where_there_is_none(capsys):
    of.solve(of.Problem(X, X[:, 0] ** 2, "cauchy"), progress=True)
    assert "gap=none" in last_line(capsys)


def test_path_counts_fits(capsys):
    path = of.path(PROBLEM, count=4, progress=True)
    assert re.match(
        rf"path: 100%.* 4/4 .*objective={path[-1].objective:.8g}, gap=\d", last_line(capsys)
    )


def test_cross_validate_counts_every_fold_and_the_refit(capsys):
    of.cross_validate(PROBLEM, folds=3, count=4, progress=True)
    assert re.match(r"cross_validate: 100%.* 13/13 .*gap=\d", last_line(capsys))


def test_the_bar_is_closed_after_an_error(capsys):
    with pytest.raises(ZeroDivisionError):
        of.cross_validate(PROBLEM, [0.1], score=lambda y, p: 1 / 0, progress=True)
    assert " 1/6 " in last_line(capsys)


def test_nothing_is_printed_unless_asked(capsys):
    of.solve(PROBLEM), of.path(PROBLEM, count=2), of.cross_validate(PROBLEM, count=2)
    assert capsys.readouterr() == ("", "")
