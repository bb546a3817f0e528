"""Every storage answers the whole `Matrix` interface as the plain array does."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from optframe.linalg import Design
from optframe.numerics.curvature import Curvature
from optframe.storage import tuning
from optframe.storage.categorical import Categorical, Factor
from optframe.storage.dense import Blockwise, Dense
from optframe.storage.matrix import Scaled, hermitian_gram
from optframe.storage.operator import Operator
from optframe.storage.sparse import Sparse

N, D = 90, 18
PLACES = np.array([0, 7])
LEVELS = [np.array([-1, 1, 2]), np.array([3, 4]), np.array([5, 6]), np.arange(8, 18)]


def normal(rng, shape, is_complex):
    return rng.normal(size=shape) + (1j * rng.normal(size=shape) if is_complex else 0)


def table(is_complex):
    """Return two columns of numbers among four factors, and the array that they stand for."""
    rng, X = np.random.default_rng(0), np.zeros((N, D + 1), complex if is_complex else float)
    X[:, PLACES] = normal(rng, (N, 2), is_complex) + 3
    factors = [Factor(rng.integers(len(columns), size=N), columns) for columns in LEVELS]
    for factor in factors:
        X[np.arange(N), factor.columns[factor.codes]] = 1
    return Categorical.of(X[:, PLACES], PLACES, factors, D), X[:, :D].copy()


STORAGES = {
    "dense": Dense,
    "blockwise": lambda X: Blockwise(X, None, in_memory=True),
    "by rows": lambda X: Sparse(sparse.csr_array(X)),
    "by columns": lambda X: Sparse(sparse.csc_array(X)),
    "operator": lambda X: Operator(X.shape, X.dtype, X.dot, X.conj().T.dot),
    "scaled": lambda X: Scaled(Dense(X / 4), np.full(D, 4.0)),
    "categorical": lambda X: table(X.dtype.kind == "c")[0],
}
SHIFT, FACTORS = np.isin(np.arange(D), [0, 3]) * 2.0, np.linspace(0.5, 9, D)
ROWS, COLUMNS = np.flatnonzero(np.arange(N) % 4), np.array([1, 3, 7, 9, 10])
VIEWS = {
    "whole": (lambda M: M, lambda X: X),
    "scaled": (lambda M: M.shifted(SHIFT).scaled(FACTORS), lambda X: (X - SHIFT) * FACTORS),
    "part": (
        lambda M: M.scaled(FACTORS).most_rows(ROWS).columns(COLUMNS),
        lambda X: (X * FACTORS)[ROWS][:, COLUMNS],
    ),
}


@pytest.fixture(autouse=True)
def nothing_is_small(monkeypatch):
    sizes = {"SMALL_ENTRIES": 200, "BLOCK_ENTRIES": 50, "TABLE_ROWS": 40, "USED_INDICATORS": 0.9}
    costs = ("CONTINGENCY_COST", "SPARSE_ENTRY_COST", "SPARSE_GRAM_ENTRY_COST", "SPARSE_PAIR_COST")
    for name, value in (sizes | dict.fromkeys(costs, 0)).items():
        monkeypatch.setattr(tuning, name, value)


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("storage", STORAGES)
def test_every_operation_matches_the_array(storage, view, is_complex):
    rng, X = np.random.default_rng(1), table(is_complex)[1]
    matrix, X = VIEWS[view][0](STORAGES[storage](X)), VIEWS[view][1](X)
    (n, d), some = X.shape, np.array([0, 5, 41])
    W, U = normal(rng, (d, 2), True), normal(rng, (n, 2), True)
    weights, across, centre = rng.random(n), rng.random(d), X.mean(axis=0)
    squares, columns = np.abs(X - centre) ** 2, matrix.by_columns(weights)
    for found, expected in (
        (matrix.apply(W), X @ W),
        (matrix.apply(W[:, 0].real), X @ W[:, 0].real),
        (matrix.adjoint(U), X.conj().T @ U),
        (matrix.column_sums(weights), weights @ X),
        (matrix.block(some), X[some]),
        (matrix.gram(), X.conj().T @ X),
        (matrix.column_squares(weights, centre), weights @ squares),
        (matrix.column_squares(np.ones(n), centre), squares.sum(axis=0)),
        (matrix.column_squares(weights[some], centre, some), weights[some] @ squares[some]),
        (matrix.row_squares(across), np.abs(X) ** 2 @ across),
        (matrix.outer_gram(across, centre), (X - centre) * across @ (X - centre).conj().T),
        (columns.toarray() if sparse.issparse(columns) else columns, X * weights[:, None]),
        (matrix.piecewise(lambda piece, u: piece.adjoint(u), 7, U), X.conj().T @ U),
    ):
        assert_allclose(found, expected, rtol=1e-11, atol=1e-10)


def designs(is_complex, storage="categorical"):
    X = table(is_complex)[1]
    return [Design.of(M, np.full(N, 1 / N), True) for M in (STORAGES[storage](X), Dense(X))]


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("rows", [None, ROWS])
@pytest.mark.parametrize("storage", ["categorical", "by rows", "by columns"])
def test_a_weighted_gram_matrix_needs_no_dense_block(storage, rows, is_complex):
    weights = np.random.default_rng(1).random(N if rows is None else len(rows))
    design, plain = designs(is_complex, storage)
    found = design.matrix.structured_gram(weights, design.centre, rows)
    assert_allclose(found, plain.gram(weights, rows), atol=1e-11)


def test_a_direction_in_which_levels_cancel_keeps_its_digits():
    design, _ = designs(False)
    basis = np.eye(D + 1)[:, :3]
    basis[[3, 4], 2] = 1e8  # the two levels of one factor sum to a constant, which centring removes
    expected = hermitian_gram(design.block(slice(None))[:, :3]) / N
    assert_allclose(design.gram(design.weights, basis=basis), expected, atol=1e-6)


def test_several_outputs_take_a_table_for_each_pair(monkeypatch):
    rng, (design, plain) = np.random.default_rng(1), designs(False)
    curvature = Curvature(rng.random((N, 3)), ((rng.random(N), rng.normal(size=(N, 3))),))
    expected = plain.real_gram(curvature, None, like := np.zeros((D + 1, 3)))
    monkeypatch.setattr(Categorical, "block", None)
    assert_allclose(design.real_gram(curvature, None, like), expected, atol=1e-10)
