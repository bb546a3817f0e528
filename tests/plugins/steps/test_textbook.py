"""The exact forms of the three methods, step for step against their formulas."""

from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose

import optframe as of

N, D, STRENGTH = 40, 3, 0.05
# The formulas act on the coefficients with the intercept appended, which ridge leaves alone.
RIDGE = STRENGTH * np.diag([1.0] * D + [0.0])


def draw(rng, shape, is_complex):
    return rng.normal(size=shape) + (1j * rng.normal(size=shape) if is_complex else 0)


class Data:
    """Uncentred, unequally scaled columns, with weights and an offset."""

    def __init__(self, is_complex=False, labels=False, outputs=()):
        rng = np.random.default_rng(0)
        self.X = draw(rng, (N, D), is_complex) * [1, 2, 0.5] + [0, 1, -1]
        self.y = self.X @ draw(rng, (D, *outputs), is_complex) + draw(
            rng, (N, *outputs), is_complex
        )
        if labels:
            self.y = np.sign(self.y.real - np.median(self.y.real) + 2 * rng.normal(size=N))
        self.weights, self.offset = rng.uniform(0.5, 2, N), rng.normal(size=self.y.shape) / 5
        self.A, self.s = np.c_[self.X, np.ones(N)], self.weights / self.weights.sum()
        self.zero = np.zeros((D + 1, *outputs), self.X.dtype)

    def problem(self, loss, penalty="ridge"):
        penalty = of.penalty(penalty, strength=STRENGTH)
        return of.Problem(self.X, self.y, loss, penalty, weights=self.weights, offset=self.offset)

    def predict(self, w):
        return self.A @ w + self.offset

    def regress(self, weight, target):
        """Minimise the weighted mean of `weight |p - target|^2`, plus ridge."""
        weighted = self.A.conj().T * (self.s * weight)
        return np.linalg.solve(weighted @ self.A + RIDGE, weighted @ (target - self.offset))


def assert_follows(problem, step, w, update, count=6):
    states = list(islice(of.iterate(problem, step, start=w[:-1]), count))
    assert len(states) == count
    for state in states:
        w = update(w)
        assert_allclose(state.coef, w[:-1], rtol=1e-8, atol=1e-11)
        assert_allclose(state.intercept, w[-1], rtol=1e-8, atol=1e-11)


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("loss", ["squared", "exponential"])
def test_gradient_descent(loss, is_complex):
    data = Data(is_complex, labels=loss == "exponential")

    def update(w):
        p, y = data.predict(w), data.y
        derivative = 2 * (p - y) if loss == "squared" else -y * np.exp(-y * p.real)
        return w - 0.03 * (data.A.conj().T @ (data.s * derivative) + 2 * RIDGE @ w)

    assert_follows(data.problem(loss), of.step("gd", rate=0.03), data.zero, update)


@pytest.mark.parametrize("is_complex", [False, True])
def test_proximal_gradient(is_complex):
    data = Data(is_complex)

    def update(w):
        w = w - 0.03 * data.A.conj().T @ (data.s * 2 * (data.predict(w) - data.y))
        w[:-1] *= np.maximum(1 - 0.03 * STRENGTH / np.abs(w[:-1]), 0)
        return w

    assert_follows(data.problem("squared", "l1"), of.step("gd", rate=0.03), data.zero, update)


@pytest.mark.parametrize("rate", [0.3, 1.0])
def test_newton_is_a_relaxed_least_squares_fit(rate):
    data = Data(labels=True)

    def update(w):
        p = data.predict(w)
        return (1 - rate) * w + rate * data.regress(np.exp(-data.y * p) / 2, p + data.y)

    assert_follows(data.problem("exponential"), of.step("newton", rate=rate), data.zero, update, 4)


def test_newton_bends_a_complex_residual_differently_along_and_across():
    data, delta = Data(is_complex=True), 2.0
    real_form = np.stack([np.c_[data.A.real, -data.A.imag], np.c_[data.A.imag, data.A.real]], 1)

    def update(w):
        hessian = 2 * np.kron(np.eye(2), RIDGE)
        gradient = hessian @ np.r_[w.real, w.imag]
        for rows, s, r in zip(real_form, data.s, data.predict(w) - data.y, strict=True):
            size, r = abs(r), np.array([r.real, r.imag])
            across = min(1, delta / size)
            bend = across * (np.eye(2) - (size > delta) * np.outer(r, r) / size**2)
            hessian += s * rows.T @ bend @ rows
            gradient += s * across * rows.T @ r
        return w - 0.5 * ([1, 1j] @ np.linalg.solve(hessian, gradient).reshape(2, -1))

    problem = data.problem(of.loss("huber", delta=delta))
    assert_follows(problem, of.step("newton", rate=0.5), data.zero, update)


@pytest.mark.parametrize("is_complex", [False, True])
def test_one_full_newton_step_solves_least_squares(is_complex):
    data = Data(is_complex)
    step, exact = of.step("newton", rate=1), data.regress(1, data.y)
    assert_follows(data.problem("squared"), step, data.zero, lambda w: exact, count=1)


def test_newton_takes_the_least_norm_step_on_collinear_columns():
    problem = of.Problem([[1, 1], [2, 2], [3, 3]], [2, 4, 6], "squared", intercept=False)
    assert_allclose(next(of.iterate(problem, of.step("newton", rate=1))).coef, [1, 1])


@pytest.mark.parametrize("outputs", [(), (2,)])
@pytest.mark.parametrize("is_complex", [False, True])
def test_mm_on_the_epsilon_insensitive_loss(is_complex, outputs):
    data, e, regions = Data(is_complex, outputs=outputs), 1.0, set()

    def update(w):
        z = data.predict(w) - data.y
        t = np.linalg.norm(z.reshape(N, -1), axis=1)
        regions.update(np.digitize(t, [e, 2 * e]))
        weight = np.select([t >= 2 * e, t > e], [2 * t, 4 * (t - e)], 4 * (e - t)) ** -1
        centre = np.select([t >= 2 * e, t > e], [0, 2 * e / t - 1], 1)
        return data.regress(weight, data.y + (centre * z.T).T)

    problem = data.problem(of.loss("epsilon_insensitive", epsilon=e))
    assert_follows(problem, of.step("mm", accelerate=False), data.zero, update)
    assert regions == {0, 1, 2}


def test_mm_on_the_exponential_loss_stays_within_a_radius_of_one():
    data, reaches = Data(labels=True), []

    def update(w):
        p = data.predict(w)
        weight = np.exp(-data.y * p) * (np.e - 2)
        step = data.regress(weight, p + data.y / (2 * (np.e - 2))) - w
        reaches.append(np.abs(data.A @ step).max())
        return w + step / max(1, reaches[-1])

    far = np.array([1.0, 0.5, -1, 0])
    assert_follows(data.problem("exponential"), of.step("mm", accelerate=False), far, update)
    assert min(reaches) < 1 < max(reaches)


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize(
    "step",
    [
        "gd",
        "mm",
        of.step("gd", rate=0.05),
        of.step("newton", rate=0.5),
        of.step("mm", accelerate=False),
    ],
    ids=str,
)
def test_the_steps_agree_on_the_exponential_loss(step, is_complex):
    problem = Data(is_complex, labels=True).problem("exponential")
    newton, other = (of.solve(problem, rule, of.stop.Optimal(1e-13)) for rule in ("newton", step))
    assert other.objective == pytest.approx(newton.objective, rel=1e-12)
    assert_allclose(other.coef, newton.coef, atol=1e-6)
