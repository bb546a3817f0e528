"""The primal-dual method and projected L-BFGS, which only multiply by their operators."""

import tracemalloc

import numpy as np
import pytest
from scipy import optimize, sparse

import optframe as of
from benchmarks import conic
from optframe.storage.operator import Operator
from optframe_plugins.steps.primal_dual import tuning
from optframe_plugins.steps.primal_dual.blocks import LossBlock, TermBlock
from optframe_plugins.steps.primal_dual.denoising import parabolas
from optframe_plugins.steps.primal_dual.iteration import Epoch, Splitting
from tests.signal_sweep import normal


class Counted(Operator):
    """Two functions as a matrix that is never tabulated, and counts its products."""

    def __init__(self, shape, dtype, forward, backward):
        super().__init__(shape, np.dtype(dtype), forward, backward)
        self.products = 0

    def apply(self, W):
        self.products += 1
        return super().apply(W)


def hidden(X):
    return Counted(X.shape, X.dtype, lambda w: X @ w, lambda u: X.conj().T @ u)


def scan(n):
    """Return an operator from images to a third of their spectra, and a noisy phantom's."""
    rng = np.random.default_rng(0)
    seen = (rng.random((n, n)) < 0.3) | (np.hypot(*np.meshgrid(*[np.fft.fftfreq(n)] * 2)) < 0.1)
    A = Counted(
        (n * n, n * n),
        complex,
        lambda w: (seen * np.fft.fft2(w.reshape(n, n), norm="ortho")).ravel(),
        lambda u: np.fft.ifft2(seen * u.reshape(n, n), norm="ortho").ravel(),
    )
    disc = np.hypot(*np.meshgrid(*[np.linspace(-1, 1, n)] * 2)) < 0.7
    y = A.apply(disc.ravel() + 0.02 * normal(rng, n * n, True))
    tv = of.penalty("tv", strength=0.02 / n**2, shape=(n, n))
    return of.Problem(A, y, "squared", tv, intercept=False), A


def test_an_image_from_k_space_is_proven_in_few_products(monkeypatch):
    monkeypatch.setattr(tuning, "LARGE", 1)
    problem, A = scan(32)
    result = of.solve(problem)
    assert result.converged
    assert result.gap <= 1e-8 * result.objective
    assert A.products < 5000


def test_an_image_takes_a_few_dozen_vectors():
    problem, _ = scan(96)
    of.solve(scan(48)[0], stop=of.stop.MaxIterations(1))  # loads what is loaded once
    tracemalloc.start()
    try:
        of.solve(problem, stop=of.stop.MaxIterations(4))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 60 * problem.zeros().nbytes


def noisy(form, n=12):
    """Return X, y and weights for denoising a disc."""
    rng, size = np.random.default_rng(0), n * n
    disc = np.hypot(*np.meshgrid(*[np.linspace(-1, 1, n)] * 2)).ravel() < 0.7
    X = {
        "unitary": np.fft.fft(np.eye(size), norm="ortho"),
        "gains": np.diag(rng.uniform(1, 30, size)),
        "twice": np.tile(np.eye(size), (2, 1)),
        "blurred": np.eye(size) + 1e-3 * np.eye(size, k=1),
        "holes": np.diag(1.0 * (np.arange(size) % 9 > 0)),
    }.get(form, np.eye(size))
    y = X @ (disc + 0.1 * normal(rng, (3, size) if form == "colour" else size, False)).T
    return X, y, rng.uniform(1, 3, len(y)) if form == "weighted" else None


@pytest.mark.parametrize("more", [[], [("box", {"lower": 0.1, "upper": 0.9})]])
@pytest.mark.parametrize(
    "form", ["plain", "unitary", "gains", "twice", "colour", "weighted", "blurred", "holes"]
)
def test_denoising_agrees_with_clarabel(form, more):
    X, y, weights = noisy(form)
    terms = [("tv", {"strength": 1e-3, "shape": (12, 12)}), *more]
    penalty = of.Sum(tuple(of.penalty(name, **given) for name, given in terms))
    options = {"intercept": False, "weights": weights, "real": form == "unitary"}
    problem = of.Problem(X, y, "squared", penalty, **options)
    result = of.solve(problem, "primal_dual")
    assert result.converged
    optimum = conic.solve(X, y, ("squared", {}), terms, **options)[0]
    assert result.objective == pytest.approx(optimum, rel=1e-7)
    if not more:
        found = parabolas(Splitting(problem.point()))
        assert (found is None) == (form in ("blurred", "holes"))


def test_denoising_proves_five_digits_in_few_iterations(monkeypatch):
    image = np.hypot(*np.meshgrid(*[np.linspace(-1, 1, 64)] * 2)).ravel() < 0.7
    y = image + 0.1 * np.random.default_rng(0).normal(size=64**2)
    tv = of.penalty("tv", strength=0.1 / 64**2, shape=(64, 64))
    monkeypatch.delattr(Epoch, "advance")
    problem = of.Problem(sparse.eye_array(64**2), y, "squared", tv, intercept=False)
    result = of.solve(problem, stop=of.stop.Optimal(1e-5))
    assert result.converged
    assert result.iterations * tuning.DENOISING_STRIDE <= 250


def test_an_operators_norm_is_not_underestimated():
    tv = of.penalty("tv", strength=1, shape=(40, 40))
    problem = of.Problem(sparse.eye_array(1600), np.ones(1600), "squared", tv, intercept=False)
    block = TermBlock(problem, problem.terms[0], np.ones(1600))
    exact = 8 * np.sin(np.pi * 39 / 80) ** 2 / block.unit
    assert exact <= block.squared_norm(problem.zeros(), 1.0) <= 1.1 * exact


def test_a_smooth_loss_gets_a_proximal_map():
    rng = np.random.default_rng(0)
    problem = of.Problem(np.eye(20), rng.poisson(3, 20), "poisson", intercept=False)
    block, p = LossBlock(problem.point()), 10 * rng.normal(size=20)
    near = [block.prox(p, 2.0) for _ in range(10)][-1]
    np.testing.assert_allclose(near + 2 * (np.exp(near) - problem.y), p, atol=1e-6)


def test_a_loss_that_is_not_convex_is_refused():
    with pytest.raises(of.MissingCapability, match="convex"):
        of.solve(of.Problem(np.eye(3), np.ones(3), "amplitude"), "primal_dual")


def blurred(size=80):
    rng = np.random.default_rng(0)
    X = np.exp(-(np.subtract.outer(*[np.arange(size)] * 2) ** 2) / 3)
    return X, X @ (rng.exponential(100, size) * (rng.random(size) < 0.08)), rng


def test_non_negative_deconvolution_agrees_with_nnls():
    X, clean, rng = blurred()
    y, A = clean + rng.normal(size=len(X)), hidden(X)
    result = of.solve(of.Problem(A, y, "squared", of.penalty("box", lower=0), intercept=False))
    exact, residual = optimize.nnls(X, y)
    assert result.converged
    assert result.objective == pytest.approx(residual**2 / len(y), rel=1e-8)
    assert np.array_equal(result.coef > 0, exact > 0)
    assert A.products < 1500


@pytest.mark.parametrize("strength", [0, 0.003])
def test_counts_with_no_background_agree_with_clarabel(strength):
    X, clean, rng = blurred()
    y, loss = rng.poisson(clean) * 1.0, ("poisson", {"link": "identity"})
    terms = [("box", {"lower": 0}), ("l1", {"strength": strength})]
    penalty = of.Sum(tuple(of.penalty(name, **given) for name, given in terms))
    problem = of.Problem(hidden(X), y, of.loss(loss[0], **loss[1]), penalty, intercept=False)
    result, optimum = of.solve(problem), conic.solve(X, y, loss, terms, intercept=False)[0]
    assert result.converged
    assert result.objective == pytest.approx(optimum, rel=1e-6)
