"""Gram matrices of curvatures that couple outputs, against the map that they stand for."""

import numpy as np
import pytest

import optframe as of
from optframe.linalg import tuning
from optframe.numerics.algebra import flat_real, from_real


@pytest.mark.parametrize("paired", [0, 30])
@pytest.mark.parametrize("unit", [1, 1j])
@pytest.mark.parametrize("diagonal", [(50,), (50, 3)])
def test_a_coupled_gram_matrix_applies_the_curvature(monkeypatch, diagonal, unit, paired):
    monkeypatch.setattr(tuning, "PAIRED", paired)
    rng = np.random.default_rng(0)
    X, axis, theta = (rng.normal(size=(*s, 2)) @ [1, unit] for s in ((50, 4), (50, 3), (5, 3)))
    design = of.Problem(X, np.ones(50), "squared").design
    curvature = of.Curvature(rng.random(diagonal) + 30, ((rng.normal(size=50), axis),))
    found = from_real(design.real_gram(curvature, None, theta) @ flat_real(theta), theta)
    np.testing.assert_allclose(found, design.adjoint(curvature.apply(design.apply(theta))))
