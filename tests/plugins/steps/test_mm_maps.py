"""A user's own MM or EM map, plain and accelerated."""

import numpy as np
import pytest

import optframe as of
from benchmarks import maps
from benchmarks.acceleration import evaluations, least_value
from optframe.testing import check_step

DEATHS = maps.poisson_mixture()
MIXTURE = of.Problem.from_function(DEATHS.value, DEATHS.start)


def test_hasselblads_mixture_takes_few_evaluations():
    least = least_value(DEATHS)
    assert least == pytest.approx(1989.94586, abs=1e-5)
    assert evaluations(DEATHS, "optframe", least)[0] <= 20


@pytest.mark.parametrize("name", ["probit", "multivariate t", "Bradley-Terry", "normal mixture"])
def test_classic_maps_need_fewer_evaluations_than_under_squarem(name):
    case = maps.MAPS[name]()
    least = least_value(case)
    assert evaluations(case, "optframe", least)[0] < evaluations(case, "SQUAREM", least)[0]


def test_the_plain_form_is_the_map_and_the_accelerated_one_gives_its_results():
    x, given = DEATHS.start, []
    for _, state in zip(
        range(5),
        of.iterate(MIXTURE, of.step("mm", update=DEATHS.update, accelerate=False)),
        strict=False,
    ):
        np.testing.assert_array_equal(state.coef, x := DEATHS.update(x))

    def update(x):
        given.append(DEATHS.update(x))
        return given[-1]

    found = of.compare(MIXTURE, {"em": of.step("mm", update=update)})
    assert found["em"].converged
    assert any((found["em"].coef == x).all() for x in given)
    assert (np.diff(found.traces["em"].objective) <= 1e-11).all()


def test_equal_components_are_parted():
    same = of.solve(MIXTURE, of.step("mm", update=DEATHS.update), start=[0.5, 2, 2])
    assert same.objective == pytest.approx(1989.94586, abs=1e-4)


def test_a_map_on_an_ordinary_problem_has_a_gap():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 8)), rng.normal(size=40)
    problem = of.Problem(X, y, "squared", of.penalty("l1", strength=0.1), intercept=False)
    rate = 20 / np.linalg.norm(X, 2) ** 2

    def ista(w):
        w -= rate * X.T @ (X @ w - y) / 20
        return np.sign(w) * np.maximum(abs(w) - 0.1 * rate, 0)

    result, best = of.solve(problem, of.step("mm", update=ista)), of.solve(problem)
    assert result.gap < 1e-8
    np.testing.assert_array_equal(result.coef == 0, best.coef == 0)
    with pytest.raises(of.MissingCapability, match="intercept=False"):
        of.solve(of.Problem(X, y, "squared"), of.step("mm", update=ista))


@pytest.mark.parametrize("accelerate", [True, False])
@pytest.mark.parametrize(
    ("rule", "blame"),
    [
        ({"update": lambda w: w - 1}, "`update` is no MM map"),
        ({"majorizer": of.majorizer("lipschitz", constant=0.1)}, "check_majorizer"),
    ],
)
def test_a_step_that_climbs_is_blamed_on_the_map(rule, blame, accelerate):
    problem = of.Problem(np.ones((2, 1)), [1, 2], "squared", intercept=False)
    with pytest.warns(of.ConvergenceWarning, match=blame):
        result = of.solve(problem, of.step("mm", accelerate=accelerate, **rule))
    assert result.objective == 2.5
    assert "rate" not in result.message


@pytest.mark.parametrize(
    ("update", "law"),
    [
        (lambda x: DEATHS.update(x) * [1, 1, 1.02], "monotone"),
        (lambda x: np.r_[x[0], DEATHS.update(x)[1:]], "optimum"),
    ],
)
def test_the_harness_finds_a_wrong_map(update, law):
    with pytest.raises(AssertionError, match=f"'{law}'"):
        check_step(of.step("mm", update=update), problems=MIXTURE)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"update": 3}, "must be a function"),
        ({"update": abs, "majorizer": "irls"}, "not both"),
        ({"update": np.sum}, "returned shape"),
        ({"update": lambda x: 1j * x}, "returned dtype"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        of.solve(MIXTURE, of.step("mm", **options))
