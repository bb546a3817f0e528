"""`compare` shows each rule's own work, against one optimum."""

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

import optframe as of
from optframe.tasks.comparison.trace import linear_rate

rng = np.random.default_rng(0)
X, Y = rng.normal(size=(40, 3)) * [1, 2, 3], rng.normal(size=40)
PROBLEM = of.Problem(X, Y, "squared", intercept=False)
LEAST = np.mean((X @ np.linalg.lstsq(X, Y)[0] - Y) ** 2)
GD = of.step("gd", rate=0.05)


class Zigzag(of.StepRule):
    """Reads a quarter of the rows at each step, and climbs at every other."""

    def steps(self, problem, start):
        for k in range(1, 7):
            problem.design.rows(np.arange(10)).apply(start.theta + 1)
            yield problem.point((-1) ** k * np.full(3, 1 / k))


def test_the_optimum_is_shared_and_the_rate_is_that_of_the_theory():
    found = of.compare(
        PROBLEM, {"slow": of.step("gd", rate=0.02), "fast": GD}, of.stop.Optimal(1e-7)
    )
    assert found.optimum == pytest.approx(LEAST, rel=1e-14)
    assert all(result.objective > LEAST * (1 + 1e-10) for result in found.values())
    flattest = 2 * np.linalg.eigvalsh(X.T @ X / 40)[0]
    for name, rate in (("slow", 0.02), ("fast", 0.05)):
        assert found.rates[name] == pytest.approx((1 - rate * flattest) ** 2, rel=1e-4)
    np.testing.assert_allclose(
        found["fast"].coef, of.solve(PROBLEM, GD, of.stop.Optimal(1e-7)).coef
    )
    assert [line.split()[0] for line in str(found).splitlines()] == [
        "status",
        "slow",
        "fast",
        "optimum:",
    ]


def test_only_a_linear_rate_is_reported():
    k = np.arange(1, 200)
    assert linear_rate(1 + 0.9**k, 1) == pytest.approx(0.9)
    assert linear_rate(1 + 1 / k**2, 1) is None
    assert linear_rate(0.9 ** (2.0 ** k[:9]), 0) is None
    assert linear_rate(1.1**k, 0) is None


@pytest.mark.parametrize("stored", [np.asarray, sparse.csr_array, aslinearoperator])
def test_passes_are_the_rules_own(stored):
    problem = of.Problem(stored(X), Y, "squared", of.penalty("ridge"), intercept=False)
    record = {"gap": lambda state: state.gap}
    trace = of.compare(
        problem, {"gd": GD}, of.stop.MaxIterations(4), record, start=np.ones(3)
    ).traces["gd"]
    assert trace.passes.tolist() == [0, 2, 4, 6, 8]
    assert len(trace.records["gap"]) == 5
    assert (np.diff(trace.time) > 0).all()


def test_a_trace_keeps_proposals_that_climb():
    found = of.compare(PROBLEM, {"zigzag": Zigzag()})
    own = [np.mean((X.sum(axis=1) * (-1) ** k / k - Y) ** 2) for k in range(1, 7)]
    np.testing.assert_allclose(found.traces["zigzag"].objective, [np.mean(Y**2), *own])
    np.testing.assert_allclose(found.traces["zigzag"].passes, np.arange(7) / 4)
    assert found["zigzag"].status == "stalled"


def test_all_rules_meet_the_same_estimated_loss_from_the_same_start():
    found = of.compare(of.Problem(X, Y, "huber"), {name: name for name in ("newton", "gd", "mm")})
    assert len({(result.loss, result.history.objective[0]) for result in found.values()}) == 1
    assert all(0 <= result.objective - found.optimum < 1e-8 for result in found.values())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((["gd"],), "dict from names"),
        (({"a": "gdd"},), "gd"),
        (({"a": "gd"}, None, {"b": 1}), "functions"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        of.compare(PROBLEM, *arguments)
