import numpy as np
import pytest
from numpy.testing import assert_allclose

import optframe as of

rng = np.random.default_rng(0)
X, Y, OFFSET = rng.normal(size=(12, 3)) + 5, rng.normal(size=12), rng.normal(size=12)
PROBLEM = of.Problem(X, Y, "squared", "l1", offset=OFFSET, weights=np.arange(1, 13))
W = np.array([1.0, 0, -2])


def predictions(point):
    return X @ point.coef + point.intercept + OFFSET


def test_a_point_knows_the_users_coordinates():
    point = PROBLEM.point(W, 0.5)
    assert point.intercept == pytest.approx(0.5)
    assert_allclose(point.prediction, X @ W + 0.5 + OFFSET)
    losses = (X @ W + 0.5 + OFFSET - Y) ** 2
    assert point.objective == pytest.approx(np.average(losses, weights=np.arange(1, 13)) + 3)


def test_theta_cannot_change_under_a_point():
    theta = PROBLEM.zeros()
    point = of.Point(PROBLEM, theta)
    theta += 1
    assert not point.theta.any()
    with pytest.raises(ValueError, match="read-only"):
        point.theta[0] = 1


@pytest.mark.parametrize("length", [0.3, 1, 7])
def test_a_lines_points_have_true_predictions(length):
    point = PROBLEM.point(W, 1).line(np.array([1.0, 2, 3, 4])).at(length)
    assert point.vouched() is point
    assert_allclose(point.prediction, predictions(point))


def test_a_line_ends_exactly_on_its_target():
    target = np.array([0, 0.1, 0, 0.3])
    assert list(PROBLEM.point(W / 3, 1).line_to(target).at(1).theta) == list(target)


def test_restricting_and_lifting_keep_the_point():
    point, features = PROBLEM.point(W, 1), np.array([0, 2])
    lifted = point.restricted(features).lifted(PROBLEM, features)
    assert lifted.vouched() is lifted
    assert_allclose(lifted.prediction, predictions(point))


@pytest.mark.parametrize(("out", "back"), [([0, 1], [0, 1]), ([0, 2], [0, 1])])
def test_the_wrong_features_are_not_vouched_for(out, back):
    point = PROBLEM.point(W, 1).evaluated()
    assert np.isfinite(point.objective)
    lifted = point.restricted(np.array(out)).lifted(PROBLEM, np.array(back)).vouched()
    assert_allclose(lifted.prediction, predictions(lifted))


def test_rows_slice_themselves():
    rows = PROBLEM.rows[np.array([1, 4])]
    assert_allclose([rows.y, rows.offset, 78 * rows.weights], [Y[[1, 4]], OFFSET[[1, 4]], [2, 5]])
