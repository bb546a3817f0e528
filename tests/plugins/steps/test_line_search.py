"""The line search by itself, on lines whose minimum is known."""

import numpy as np
import pytest

import optframe as of
from optframe_plugins.steps.lbfgs import tuning
from optframe_plugins.steps.lbfgs.line_search import line_search, whole_step


def origin(loss, y, penalty=None):
    return of.Problem(np.ones((1, 1)), [y], loss, penalty, intercept=False).point()


@pytest.mark.parametrize("stride", [1e-12, 1e-3, 1, 40, 1e6, 1e30])
def test_the_slope_is_flattened_however_long_the_direction_is(stride):
    start = origin("poisson", 50.0)
    with np.errstate(all="ignore"):
        point, length = line_search(start, np.array([stride]))
    assert point.theta == pytest.approx(length * stride)
    assert abs(np.exp(point.theta[0]) - 50) <= tuning.FLATNESS * 49


def test_a_direction_that_rises_is_refused():
    assert line_search(origin("squared", 1.0), np.array([-1.0])) is None
    assert whole_step(origin("squared", 1.0), np.array([-1.0])) is None


@pytest.mark.parametrize(("stride", "taken"), [(0.2, False), (0.9, True), (1.8, False)])
def test_a_whole_step_is_taken_only_near_the_minimum(stride, taken):
    assert bool(whole_step(origin("squared", 1.0), np.array([stride]))) == taken


@pytest.mark.parametrize(("target", "expected"), [(0.1, 0.1), (3.0, 0.75)])
def test_a_search_stops_at_its_target_and_counts_a_kinked_penalty(target, expected):
    start = origin("squared", 1.0, of.penalty("l1", strength=0.5))
    point, _ = line_search(start, np.array([target]), np.array([target]))
    assert point.theta[0] == pytest.approx(expected)
