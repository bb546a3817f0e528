"""Correct third-party parts of every kind, none of which the harness may reject."""

import math
import threading
from dataclasses import dataclass, replace
from itertools import count
from types import MappingProxyType, SimpleNamespace

import numpy as np
import pytest
from scipy.special import entr

import optframe as of
from optframe.testing import parametrize_laws

ANY = of.Domain(complex=True, vector=True)
BINARY = of.Domain(target="binary")


class Formula(of.Loss):
    """A loss with only a value and a gradient."""

    def __init__(self, name, value, gradient, **declared):
        self.name, self._value, self._gradient = name, value, gradient
        vars(self).update(declared)

    @property
    def label(self):
        return self.name

    def value(self, p, y):
        return self._value(p, y)

    def gradient(self, p, y):
        return self._gradient(p, y)


def of_residual(name, value, gradient, **declared):
    return Formula(name, lambda p, y: value(p - y), lambda p, y: gradient(p - y), **declared)


def sigmoid(p):
    return 1 / (1 + np.exp(-p))


def naive_softmax(p):
    return np.exp(p) / np.exp(p).sum(axis=1, keepdims=True)


LOSSES = [
    of_residual(
        "asymmetric", lambda r: np.where(r < 0, 9, 1) * r**2, lambda r: np.where(r < 0, 18, 2) * r
    ),
    of_residual(
        "tube", lambda r: np.maximum(abs(r) - 0.3137, 0), lambda r: np.sign(r) * (abs(r) > 0.3137)
    ),
    of_residual(
        "modulus", of.row_norm, lambda r: of.ratio(r, of.per_row(of.row_norm(r), r)), domain=ANY
    ),
    of_residual("naive log cosh", lambda r: np.log(np.cosh(r)), np.tanh),
    of_residual(
        "wide pseudo-Huber",
        lambda r: 1e6 * (np.sqrt(1 + (r / 1e3) ** 2) - 1),
        lambda r: r / np.sqrt(1 + (r / 1e3) ** 2),
    ),
    of_residual("raised", lambda r: r**2 + 1e3, lambda r: 2 * r),
    of_residual("tiny", lambda r: 1e-12 * r**4, lambda r: 4e-12 * r**3),
    of_residual(
        "huge", lambda r: 1e12 * abs(r) ** 1.5, lambda r: 1.5e12 * np.sign(r) * abs(r) ** 0.5
    ),
    of_residual("linex", lambda r: np.exp(3 * r) - 3 * r - 1, lambda r: 3 * np.exp(3 * r) - 3),
    of_residual("math.cosh", np.vectorize(math.cosh), np.vectorize(math.sinh)),
    of_residual(
        "narrow well",
        lambda r: 1 - np.exp(-((100 * r) ** 2)),
        lambda r: 2e4 * r * np.exp(-((100 * r) ** 2)),
        convex=False,
    ),
    of_residual("circular", lambda r: 1 - np.cos(r), np.sin, convex=False),
    of_residual(
        "truncated", lambda r: np.minimum(r**2, 1), lambda r: 2 * r * (abs(r) < 1), convex=False
    ),
    of_residual(
        "cusp", lambda r: abs(r) ** 0.5, lambda r: of.ratio(abs(r) ** 0.5, 2 * r), convex=False
    ),
    Formula(
        "naive cross-entropy",
        lambda p, y: -np.log(np.where(y > 0, sigmoid(p), 1 - sigmoid(p))),
        lambda p, y: sigmoid(p) - (y > 0),
        domain=BINARY,
    ),
    Formula(
        "naive softmax",
        lambda p, y: -np.log((naive_softmax(p) * y).sum(axis=1)),
        lambda p, y: naive_softmax(p) - y,
        domain=of.Domain(vector=True, target="classes"),
    ),
    Formula(
        "Poisson likelihood",
        lambda p, y: np.exp(p) - y * p,
        lambda p, y: np.exp(p) - y,
        domain=of.Domain(target="nonnegative"),
    ),
    Formula(
        "capped exponential",
        lambda p, y: np.exp(np.minimum(-y * p, 30)),
        lambda p, y: -y * np.exp(np.minimum(-y * p, 30)),
        domain=BINARY,
    ),
    Formula(
        "identity link",
        lambda p, y: np.where(p > 0, p - y * np.log(p), np.inf),
        lambda p, y: 1 - y / p,
        domain=of.Domain(target="positive"),
    ),
    Formula(
        "phase retrieval",
        lambda p, y: (abs(p) ** 2 - y) ** 2,
        lambda p, y: 4 * (abs(p) ** 2 - y) * p,
        domain=of.Domain(complex=True, target="nonnegative"),
        convex=False,
    ),
]


class Logistic(of.QuadraticMajorizer):
    weight = 1 / 8

    def majorize(self, p, y):
        loss = of.loss("logistic")
        return of.Quadratic(p, loss.value(p, y), loss.gradient(p, y), self.weight)


class Jensen(of.Majorizer):
    """The separable bound on the exponential loss, for real problems without a penalty."""

    def surrogate(self, problem, point):
        if problem.terms or problem.dtype.kind == "c":
            raise of.MissingCapability("Jensen takes real problems without a penalty")
        return JensenSurrogate(point)


class JensenSurrogate:
    spread, lift, sign = 1, 0, 1

    def __init__(self, point):
        problem, design = point.problem, point.problem.design
        margins = problem.y[:, None] * np.array([design.apply(e) for e in np.eye(design.size)]).T
        self.point, self.reach = point, self.spread * abs(margins).sum(axis=1).max()
        pull = design.weights * problem.losses(point.prediction) / self.reach
        self.up, self.down = pull @ np.maximum(margins, 0), pull @ np.maximum(-margins, 0)

    def value(self, point):
        move = self.reach * (point.theta - self.point.theta)
        return (
            self.point.objective
            + self.lift
            + self.up @ np.expm1(-move)
            + self.down @ np.expm1(move)
        )

    def minimize(self):
        return self.point.moved(self.sign * np.log(self.up / self.down) / (2 * self.reach))


PHOTONS = next(loss for loss in LOSSES if loss.label == "identity link")


class RichardsonLucy(of.Majorizer):
    """Jensen's bound on photon counts, for positive X and W."""

    normalised = True

    def surrogate(self, problem, point):
        if problem.terms or problem.design.intercept:
            raise of.MissingCapability("no penalty and no intercept")
        X, w, W = (
            problem.design.block(np.arange(problem.design.n)),
            problem.design.weights,
            point.coef,
        )
        seen, counts = w @ X, W * ((w * problem.y / point.prediction) @ X)
        return SimpleNamespace(
            value=lambda at: point.objective + seen @ (at.coef - W) - counts @ np.log(at.coef / W),
            minimize=lambda: point.with_coef(counts / (seen if self.normalised else seen / 8)),
        )


class Simplex(of.Penalty):
    domain = of.Domain()

    def value(self, W):
        return 0.0 if W.min() >= 0 and abs(W.sum() - 1) <= 1e-6 else np.inf

    def prox(self, W, step):
        levels = (np.sort(W)[::-1].cumsum() - 1) / np.arange(1, len(W) + 1, dtype=W.dtype)
        return (W - levels.max()).clip(0)

    def conjugate(self, Z):
        return Z.max()


class Ball(of.Penalty):
    """A constraint that is not separable, and has no gradient."""

    def value(self, W):
        return 0.0 if of.norm(W) <= 1 + 1e-12 else np.inf

    def prox(self, W, step):
        return W / max(1, of.norm(W))

    def conjugate(self, Z):
        return of.norm(Z)


class Nuclear(of.Penalty):
    def value(self, W):
        return np.linalg.svd(W.reshape(len(W), -1), compute_uv=False).sum()

    def prox(self, W, step):
        u, s, vh = np.linalg.svd(W.reshape(len(W), -1), full_matrices=False)
        return ((u * np.maximum(s - step, 0)) @ vh).reshape(W.shape)

    def conjugate(self, Z):
        return 0.0 if np.linalg.norm(Z.reshape(len(Z), -1), 2) <= 1 else np.inf


class Count(of.Penalty):
    """The number of non-zero entries, which jumps."""

    convex = False

    def value(self, W):
        return np.count_nonzero(W)

    def prox(self, W, step):
        return W * (abs(W) ** 2 > 2 * step)


class Prior(of.Penalty):
    """A penalty of seven features that does not say so."""

    domain = of.Domain()

    def value(self, W):
        return ((W - np.arange(7)) ** 2).sum()

    def gradient(self, W):
        return 2 * (W - np.arange(7))


class LogSum(of.Penalty):
    convex = False

    def value(self, W):
        return np.log1p(abs(W)).sum()

    def majorizer(self, W):
        return of.penalty("l1", factors=1 / (1 + abs(W)))


@dataclass(frozen=True)
class FixedRate(of.StepRule):
    rate: float = 0.2
    textbook: bool = True

    def check(self, problem):
        if problem.kinked_terms:
            raise TypeError("smooth penalties only")

    def steps(self, problem, start):
        point = start
        while True:
            point = point.moved(self.direction(point), self.rate)
            yield point

    def direction(self, point):
        return -point.gradient


class RandomCoordinate(FixedRate):
    def direction(self, point):
        return -point.gradient * np.random.default_rng().integers(2, size=point.theta.shape)


@dataclass(frozen=True)
class SGD(FixedRate):
    seed: int | None = None
    batch: int = 1
    decay: float = 0
    epochs: bool = False

    def steps(self, problem, start):
        rng, point, design = np.random.default_rng(self.seed), start, problem.design
        for k in count():
            for _ in range(design.n // self.batch if self.epochs else 1):
                rows = np.sort(rng.choice(design.n, self.batch, p=self.shares(design)))
                point = point.moved(self.direction(point, rows), self.rate / (1 + self.decay * k))
            yield point

    def shares(self, design):
        return design.weights

    def direction(self, point, rows):
        A = point.problem.design.block(rows)
        return -self.adjoint(A) @ point.derivative_of(rows) / len(rows) - point.penalty_gradient

    def adjoint(self, A):
        return A.conj().T


class Backtracking(of.StepRule):
    monotone = True

    def check(self, problem):
        if problem.kinked_terms:
            raise of.MissingCapability("smooth penalties only")

    def steps(self, problem, start):
        point = start
        while True:
            trials = (point.moved(-point.gradient, 0.5**cuts) for cuts in range(40))
            slope = of.norm(point.gradient) / 4
            point = next(
                (
                    new
                    for new in trials
                    if new.objective < point.objective - slope * of.norm(new.theta - point.theta)
                ),
                None,
            )
            if point is None:
                return
            yield point


@dataclass(frozen=True)
class Restarted(of.StepRule):
    """One step of another rule at a time."""

    inner: of.StepRule

    def check(self, problem):
        self.inner.check(problem)

    def steps(self, problem, start):
        point = start
        while point := next(self.inner.steps(problem, point), None):
            yield point


class Target(of.StoppingCriterion):
    def check(self, state):
        return state.objective < 0.5 and f"the objective is {state.objective}"


@dataclass
class Patient(of.StoppingCriterion):
    lowest: float = math.inf

    def for_run(self, problem):
        return Patient()

    def check(self, state):
        improved, self.lowest = state.objective < self.lowest, min(self.lowest, state.objective)
        return None if improved else "no improvement"


@dataclass(frozen=True, eq=False)
class Validated(of.StoppingCriterion):
    X: np.ndarray
    y: np.ndarray

    def check(self, state):
        error = of.norm(self.X @ state.coef + state.intercept - self.y)
        return f"the error is {error:.3g}" if error < 1 else None


class Cancelled(of.StoppingCriterion):
    def __init__(self):
        self.event = threading.Event()

    def check(self, state):
        return "cancelled" if self.event.is_set() else None


class Censored(of.Loss):
    """Squares, but a censored target is only a lower limit."""

    domain = of.Domain(data={"censored": "flag", "precision": "positive"}, optional=("precision",))

    def value(self, p, y, censored, precision=1):
        return precision * np.where(censored & (p > y), 0, p - y) ** 2

    def gradient(self, p, y, censored, precision=1):
        return 2 * precision * np.where(censored & (p > y), 0, p - y)


class CrossEntropy(of.Loss):
    domain = of.Domain(target="proportions")

    def value(self, p, y):
        return np.logaddexp(0, p) - y * p

    def gradient(self, p, y):
        return sigmoid(p) - y

    def infimum(self, y):
        return entr(y) + entr(1 - y)


@dataclass(frozen=True)
class Normal(of.Loss):
    """A likelihood with a fitted spread and centre."""

    spread: float | None = None
    centre: float | None = None

    fitted = MappingProxyType({"spread": "positive", "centre": "number"})

    def value(self, p, y):
        return ((p + self.centre - y) / self.spread) ** 2 / 2 + np.log(self.spread)

    def gradient(self, p, y):
        return (p + self.centre - y) / self.spread**2

    def absorb(self, intercept):
        return replace(self, centre=self.centre + intercept)


class Logarithmic(of.Likelihood):
    """A density on the line with a kink, and tails so heavy that it has no mean."""

    convex = smooth = False

    def value(self, p, y):
        return 2 * np.log1p(abs(p - y)) + np.log(2)

    def gradient(self, p, y):
        return 2 * np.sign(p - y) / (1 + abs(p - y))


class WaitingTime(of.Likelihood):
    domain = of.Domain(target="nonnegative")

    def value(self, p, y):
        return p + y * np.exp(-p)

    def gradient(self, p, y):
        return 1 - y * np.exp(-p)


class Variance(of.Loss):
    """The squared distance of each residual from their mean."""

    couples_rows = True

    def value(self, p, y, weights):
        return (p - y - weights @ (p - y)) ** 2

    def gradient(self, p, y, weights):
        return 2 * (p - y - weights @ (p - y))

    def prox(self, p, y, step, weights):
        return p - step / (1 + 2 * step) * self.gradient(p, y, weights)

    def infimum(self, y, weights):
        return np.zeros(len(y))


CORRECT = [
    *LOSSES,
    Censored(),
    CrossEntropy(),
    Variance(),
    Normal(),
    Logarithmic(),
    WaitingTime(),
    (Logistic(), "logistic"),
    (Jensen(), "exponential"),
    (RichardsonLucy(), PHOTONS),
    Simplex(),
    Ball(),
    Nuclear(),
    Count(),
    Prior(),
    LogSum(),
    FixedRate(1e-4),
    FixedRate(50.0),
    FixedRate(0.05, textbook=False),
    RandomCoordinate(),
    SGD(0.05),
    SGD(0.3, textbook=False, seed=0, batch=2, decay=0.1),
    Backtracking(),
    Restarted(of.step("mm", accelerate=False)),
    Target(),
    Patient(),
    Validated(np.ones((5, 7)), np.ones(5)),
    Validated(np.ones((5, 6)), np.ones((5, 3))),
    Cancelled(),
    of.stop.Optimal() & of.stop.MaxIterations(2),
]


# One of each kind runs always.
QUICK = [
    LOSSES[1],
    Variance(),
    Normal(),
    (RichardsonLucy(), PHOTONS),
    Simplex(),
    SGD(0.05),
    Patient(),
]


@parametrize_laws(*QUICK)
def test_a_correct_part_is_accepted(law):
    law()


@pytest.mark.slow
@parametrize_laws(*CORRECT, seed=1)
def test_no_correct_part_is_rejected(law):
    law()
