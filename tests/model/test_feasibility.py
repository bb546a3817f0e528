"""Moving a point inside constraints."""

import numpy as np
import pytest
from scipy import sparse

import optframe as of


def moved(penalty, W):
    problem = of.Problem(np.eye(len(W)), W, "squared", penalty, intercept=False)
    point = problem.feasible(problem.point(W))
    assert problem.penalty_value(point.coef) < np.inf
    return point.coef


@pytest.mark.parametrize("stored", [np.asarray, sparse.csr_array])
def test_equations_move_a_point_the_shortest_way(stored):
    rng = np.random.default_rng(0)
    A, W = rng.normal(size=(3, 8, 2)) @ [1, 1j], rng.normal(size=(8, 2, 2)) @ [1, 1j]
    found = moved(of.penalty("equal", operator=stored(A), value=1j), W)
    np.testing.assert_allclose(found, W - np.linalg.pinv(A) @ (A @ W - 1j), atol=1e-12)


def test_a_slight_violation_costs_a_slight_move_and_no_zeros():
    W = np.array([0, 0, 0.25, 0.25 - 1e-9, 0.5 + 3e-9])
    rising = of.penalty("box", lower=0, operator=np.diff(np.eye(5), axis=0))
    total = of.penalty("equal", operator=np.ones(5), value=1)
    found = moved(of.penalty("l1") + rising + total, W)
    assert np.abs(found - W).max() < 1e-8
    assert not found[:2].any()


def test_a_ball_that_barely_meets_the_operators_range_is_found():
    rng = np.random.default_rng(0)
    A = rng.normal(size=(30, 6)) * np.logspace(0, -4, 6) @ rng.normal(size=(6, 6))
    centre = rng.normal(size=30)
    radius = 1.00001 * np.sqrt(np.linalg.lstsq(A, centre)[1][0])
    found = moved(of.penalty("ball", radius=radius, operator=A, centre=centre), np.zeros(6))
    assert np.linalg.norm(A @ found - centre) <= radius * (1 + 1e-11)


class Discs(of.Penalty):
    """Every entry has a modulus of at most one."""

    def value(self, W):
        return 0.0 if np.abs(W).max() <= 1 + 1e-15 else np.inf

    def prox(self, W, step):
        return W / np.maximum(np.abs(W), 1)

    def blocks(self, d):
        return np.arange(d)


def test_a_users_own_constraint_needs_only_its_projection():
    rng = np.random.default_rng(0)
    A, W = rng.normal(size=(20, 5, 2)) @ [1, 1j], rng.normal(size=(5, 2)) @ [1, 1j]
    assert np.abs(A @ moved(of.Composed(Discs(), A), W)).max() <= 1 + 1e-13
