"""The factorisations, on matrices whose answers are known."""

import numpy as np
import pytest

from optframe.linalg.conjugate_gradients import conjugate_gradients
from optframe.linalg.factor import Cholesky, whiten


@pytest.mark.parametrize("unit", [1, 1j])
@pytest.mark.parametrize("size", [5, 80])
def test_cholesky_is_blind_to_units_and_leaves_a_zero_row_at_zero(size, unit):
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(3 * size, size)) + unit * rng.normal(size=(3 * size, size))
    scales = 10 ** rng.uniform(-60, 60, size)
    x = rng.normal(size=(size, 2)) / scales[:, None]
    Z[:, 2], x[2] = 0, 0
    gram = (Z * scales).conj().T @ (Z * scales)
    factor = Cholesky(gram)
    np.testing.assert_allclose(factor.solve(gram @ x), x, rtol=1e-9)
    np.testing.assert_allclose(factor.solve(gram @ x[:, 0]), x[:, 0], rtol=1e-9)
    assert factor.condition < 1e3


def test_an_attempt_refuses_ill_conditioning_and_jitter_accepts_singularity():
    close = np.array([[1, 1 - 1e-8], [1 - 1e-8, 1]])
    assert Cholesky.attempt(close, 1e7) is None
    assert Cholesky.attempt(close, 1e9).condition == pytest.approx(1e8, rel=0.01)
    assert Cholesky.jittered(np.ones((2, 2)), 1e-20).solve(np.ones(2)).sum() == pytest.approx(1)
    with pytest.raises(FloatingPointError, match="not finite"):
        Cholesky(np.diag([1, np.nan]))


def test_whitening_tells_a_faint_direction_from_a_null_one():
    rng = np.random.default_rng(0)
    left, right = (np.linalg.qr(rng.normal(size=(rows, 4)))[0] for rows in (50, 4))
    Z = left * [1, 1e-5, 1e-11, 0] @ right.T
    found = whiten(Z.T @ Z, lambda B: (Z @ B).T @ (Z @ B), np.full(4, 1e-14))
    np.testing.assert_allclose((Z @ found.basis).T @ (Z @ found.basis), np.eye(3), atol=1e-3)
    np.testing.assert_allclose(found.project(right[:, 3]), 0, atol=1e-3)


def test_conjugate_gradients_take_a_step_for_each_distinct_eigenvalue():
    diagonal = np.repeat([1.0, 10, 100], 20)
    for limit, finished in ((2, False), (3, True)):
        x, solved = conjugate_gradients(lambda v: diagonal * v, np.copy, np.ones(60), 1e-9, limit)
        assert solved == finished == np.allclose(x, 1 / diagonal)
