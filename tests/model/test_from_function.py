"""Any function is minimised by the ordinary rules, and no more is claimed of it than is known."""

import math

import autograd.numpy as anp
import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der

import optframe as of

F = of.Problem.from_function
rng = np.random.default_rng(0)
TENSOR = rng.normal(size=(2, 3, 2))
A, Z = rng.normal(size=(30, 4, 2)) @ [1, 1j], rng.normal(size=(4, 2)) @ [1, 1j]
UNITS, BENDS = np.array([1e6, 1e-6]), np.logspace(0, 2, 300)


def powell(x):
    squares = (x[0] + 10 * x[1]) ** 2 + 5 * (x[2] - x[3]) ** 2
    return squares + (x[1] - 2 * x[2]) ** 4 + 10 * (x[0] - x[3]) ** 4


# The arguments of `from_function`, and the minimiser.
KNOWN = {
    "Rosenbrock": ((rosen, [-1.2, 1], rosen_der), [1, 1]),
    "a number": ((lambda x: (x - 3) ** 2 + 1, 0), 3),
    "a complex root": ((lambda z: abs(z * z + 4) ** 2, 1 + 1j), 2j),
    "three axes": ((lambda x: anp.log(anp.cosh(x - TENSOR)).sum(), 0 * TENSOR), TENSOR),
    "unlike units": (
        (lambda x: rosen(x * UNITS), [0, 0], lambda x: rosen_der(x * UNITS) * UNITS),
        1 / UNITS,
    ),
    "a start far too large": ((lambda x: (x - 1) ** 2 + 1, 1e15), 1),
    "a start very high up": ((lambda x: anp.cosh(x - 1).sum(), [70, -2]), [1, 1]),
    "a minimum that cancels": ((lambda x: x @ x - 2 * x @ np.array([3, 4]) + 25, [0, 0]), [3, 4]),
    "a domain": ((lambda x: 1e3 * x - math.log(x), 5, lambda x: 1e3 - 1 / x), 1e-3),
    "many variables": (
        (lambda x: BENDS @ (x - 1) ** 2, 0 * BENDS, lambda x: 2 * BENDS * (x - 1)),
        1 + 0 * BENDS,
    ),
}


@pytest.mark.parametrize("step", ["newton", "gd"])
@pytest.mark.parametrize(("arguments", "minimiser"), KNOWN.values(), ids=KNOWN)
def test_the_minimiser_is_found(arguments, minimiser, step):
    result = of.solve(F(*arguments), step)
    assert result.converged
    assert result.gap is None
    np.testing.assert_allclose(result.coef, minimiser, rtol=1e-3, strict=False)
    assert result.coef.shape == np.shape(minimiser)
    assert "stationary" in repr(result)


@pytest.mark.parametrize("step", ["newton", "gd"])
def test_minima_that_are_singular_or_not_unique(step):
    singular = of.solve(F(powell, [3, -1, 0, 1], convex=True), step)
    assert singular.converged
    assert singular.objective < 1e-20
    assert singular.iterations < 500
    assert "stationary" not in singular.message
    phases = of.solve(F(lambda z: ((abs(A @ z) ** 2 - abs(A @ Z) ** 2) ** 2).sum(), Z + 0.3), step)
    assert phases.converged
    np.testing.assert_allclose(abs(phases.coef), abs(Z))


def test_the_textbook_forms_are_exact():
    problem = F(lambda x: anp.exp(x) - 2 * x, 1.5)
    (gd, newton) = (
        next(of.iterate(problem, of.step(name, rate=0.5))).coef for name in ("gd", "newton")
    )
    assert gd == pytest.approx(1.5 - 0.5 * (math.exp(1.5) - 2))
    assert newton == pytest.approx(1.5 - 0.5 * (1 - 2 / math.exp(1.5)))
    assert of.solve(F(lambda x: x @ x, [1, 2]), of.step("gd", rate=0.1)).converged


def test_a_saddle_on_the_way_is_left_or_else_not_called_optimal():
    problem = F(lambda x: x[0] ** 2 + (x[1] ** 2 - 1) ** 2, [1, 0])
    for step in ("newton", "gd"):
        np.testing.assert_allclose(abs(of.solve(problem, step).coef), [0, 1], atol=1e-8)
    with pytest.warns(of.ConvergenceWarning, match="saddle"):
        assert of.solve(problem, of.step("gd", rate=0.5)).objective == 1


@pytest.mark.parametrize(
    ("arguments", "least"),
    [
        ((lambda x: x.sum(), [1, 2]), -np.inf),
        ((lambda x: -x @ x, [1, 2]), -np.inf),
        ((lambda x: -anp.log(x), 1), -np.inf),
        ((lambda x: (x + 1) @ (x + 1) if x.min() >= 0 else np.inf, [1, 2]), 2),
        ((lambda x: abs(x[0] - 1) + 30 * abs(x[1] - x[0]) + 1e4, [5, 5 + 1e-9]), 1e4),
    ],
)
@pytest.mark.parametrize("step", ["newton", "gd"])
@pytest.mark.filterwarnings("ignore::optframe.ConvergenceWarning")
def test_no_other_point_is_called_optimal(arguments, least, step):
    result = of.solve(F(*arguments), step, of.stop.MaxIterations(50))
    assert not result.converged or result.objective == pytest.approx(least, rel=2e-8)


def test_a_solution_is_a_start():
    problem = F(lambda x: ((x - TENSOR) ** 2).sum() + 1, 0 * TENSOR)
    for start in (of.solve(problem), TENSOR + 1):
        np.testing.assert_allclose(of.solve(problem, "gd", start=start).coef, TENSOR, atol=1e-4)


def test_the_callers_arrays_are_left_alone():
    def value(x):
        x -= 1
        return x @ x

    start = np.array([3.0, 4.0])
    result = of.solve(F(value, start, lambda x: 2 * (x - 1)))
    np.testing.assert_allclose(result.coef, 1)
    assert start.tolist() == [3, 4]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((3, [1]), "value must be a function"),
        ((lambda x: x, [1, 2]), "one number"),
        ((lambda z: z * z, 1j), "square abs"),
        ((lambda x: np.inf, 1), "inf at the start"),
        ((abs, [np.nan]), "no NaN"),
        ((abs, []), "at least one"),
        ((np.sum, [1, 2], np.sum), r"gradient returned shape \(\)"),
        ((np.sum, [1, 2], lambda x: 1j * x), "complex start"),
        ((lambda x: x @ x, [1, 2], lambda x: x), "not the gradient"),
        ((lambda x: math.exp(x), 1), "autograd.numpy"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        of.solve(F(*arguments))
