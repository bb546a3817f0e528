"""Compensated products, against rational arithmetic."""

from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse

import optframe as of
from optframe.linalg.compensated import compensated_apply, compensated_weighted_adjoint
from optframe.numerics.compensated import product

exact = np.vectorize(Fraction, otypes=[object])


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_a_complex_product_keeps_thirty_digits(store):
    rng = np.random.default_rng(0)
    M = rng.normal(size=(6, 9, 2)) @ [1, 1j] * 10 ** rng.uniform(-8, 8, (6, 9))
    M[2], V = 0, rng.normal(size=(9, 2, 2)) @ [1, 1j]
    found, (a, b, c, d) = product(store(M), V), map(exact, (M.real, M.imag, V.real, V.imag))
    for part, expected in ((np.real, a @ c - b @ d), (np.imag, a @ d + b @ c)):
        error = exact(part(found.high)) + exact(part(found.low)) - expected
        assert (np.abs(error.astype(float)) <= 1e-29 * np.abs(M) @ np.abs(V)).all()


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_a_designs_products_are_rounded_once_though_their_terms_cancel(store, weighted):
    rng = np.random.default_rng(1)
    years = rng.uniform(1990, 2020, 40)
    X, weights = years[:, None] ** np.arange(1, 5), rng.random(40) if weighted else None
    design = of.Problem(store(X), years, "squared", weights=weights).design
    A = np.c_[exact(X) - exact(design.origin), exact(np.ones(40))]
    theta = np.append(np.poly([1995, 2000, 2010, 2015])[3::-1], 1.0)
    p = compensated_apply(design, theta).high
    np.testing.assert_allclose(p, (A @ exact(theta)).astype(float), rtol=1e-15)
    basis = np.linalg.qr(A.astype(float))[0]
    U = (np.sin(years) - basis @ (np.sin(years) @ basis)) / design.weights
    expected = (A.T @ (exact(design.weights) * exact(U))).astype(float)
    np.testing.assert_allclose(compensated_weighted_adjoint(design, U), expected, rtol=1e-11)
