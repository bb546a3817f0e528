"""`tv`, its operator, and other penalties of an operator."""

import numpy as np
import pytest

import optframe as of


def test_the_value_follows_the_definition():
    image = np.array([[0, 3j, 3j], [4, 3j, 0]])
    isotropic, plain = (
        of.penalty("tv", strength=2, shape=(2, 3), isotropic=kind).value(image.ravel())
        for kind in (True, False)
    )
    assert isotropic == pytest.approx(2 * (5 + 3 + 5 + 3))
    assert plain == pytest.approx(2 * (3 + 4 + 3 + 5 + 3))


@pytest.mark.parametrize("grid", [(5,), (3, 4), (2, 1, 3)])
def test_the_operator_agrees_with_its_entries(grid):
    D, rng = of.linalg.Differences(grid), np.random.default_rng(0)
    entries = D.as_sparse().toarray()
    W, U = (rng.normal(size=(size, 2, 2)) @ [1, 1j] for size in entries.shape[::-1])
    np.testing.assert_allclose(D.apply(W), entries @ W)
    np.testing.assert_allclose(D.adjoint(U), entries.T @ U)
    inverse = np.linalg.pinv(entries.T @ entries, 1e-10)
    np.testing.assert_allclose(D.solve_normal(W), inverse @ W, atol=1e-12)


def test_a_path_runs_from_a_flat_image_to_the_data():
    y = np.kron([[0.0, 1]], np.ones((3, 2))).ravel()
    tv = of.penalty("tv", strength=1, shape=(3, 4))
    problem = of.Problem(np.eye(12), y, "squared", tv, intercept=False)
    # An edge of 3 pixels between halves of 6 moves each half by 3 times the strength.
    fits = of.path(problem, [1, 0.1, 0.01])
    np.testing.assert_allclose([np.ptp(fit.coef) for fit in fits], [0, 0.4, 0.94], atol=1e-4)
    assert np.ptp(of.path(problem, count=3)[0].coef) < 1e-4


def test_composing_a_sum_that_has_operators_multiplies_them():
    rng = np.random.default_rng(0)
    B, W = rng.normal(size=(6, 4)), rng.normal(size=4)
    inner = of.penalty("tv", strength=2, shape=(2, 3)) + of.penalty("ridge", strength=1)
    terms = of.Composed(inner, B).with_strength(4).terms()
    assert [of.split(term).operator.shape for term in terms] == [(12, 4), (6, 4)]
    assert sum(term.value(W) for term in terms) == pytest.approx(2 * inner.value(B @ W))


@pytest.mark.parametrize("shape", [(2, 2), (0, 6), (2.0, 3), (), (10**6, 10**6)])
def test_a_wrong_shape_is_named(shape):
    with pytest.raises(ValueError, match="shape"):
        of.Problem(np.eye(6), np.ones(6), "squared", of.penalty("tv", strength=1, shape=shape))
