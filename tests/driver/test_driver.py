"""The driver: statuses, warnings, criteria, iteration, results, and faults inside a run."""

import pickle
import signal
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_wine

import optframe as of
from optframe.stop import (
    GradientNorm,
    MaxIterations,
    ObjectiveChange,
    Optimal,
    StepSize,
    TimeLimit,
)

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 3)) + 1
Y = X @ [1, -2, 0.5] + RNG.normal(size=60)
LABELS = np.where(np.median(Y) < Y + 2 * RNG.normal(size=60), "yes", "no")
RIDGE = of.penalty("ridge", strength=0.01)
REGRESSION = of.Problem(X, Y, "squared", RIDGE)
CLASSIFICATION = of.Problem(X, LABELS, "logistic", RIDGE)
SLOW = of.step("gd", rate=0.02)


def test_an_optimal_result_describes_itself():
    result = of.solve(CLASSIFICATION)
    p = X @ result.coef + result.intercept
    margins = np.where(LABELS == "yes", p, -p)
    objective = np.logaddexp(0, -margins).mean() + 0.01 * result.coef @ result.coef
    assert (result.status, result.converged) == ("optimal", True)
    assert result.objective == pytest.approx(objective, rel=1e-13)
    assert 0 <= result.gap <= 1e-8 * objective
    assert list(result.classes) == ["no", "yes"]
    assert_allclose(result.decision(X), p)
    assert_array_equal(result.predict(X), np.where(p > 0, "yes", "no"))
    assert all(word in str(result) for word in ("optimal", "objective", "gap", "iterations"))
    assert_array_equal(pickle.loads(pickle.dumps(result)).predict(X), result.predict(X))


def test_without_a_penalty_there_is_no_gap():
    result = of.solve(of.Problem(X, LABELS, "logistic"))
    assert result.converged
    assert result.gap is None
    assert np.isnan(result.history.gap).all()


def test_an_offset_is_needed_to_predict():
    offset = np.linspace(-1, 1, 60)
    result = of.solve(of.Problem(X, Y, "squared", RIDGE, offset=offset))
    plain = of.solve(of.Problem(X, Y - offset, "squared", RIDGE))
    assert_allclose(result.predict(X, offset), plain.predict(X) + offset)
    with pytest.raises(ValueError, match="offset"):
        result.predict(X)


def test_history_begins_at_the_start_and_matches_the_callback():
    states = []
    result = of.solve(CLASSIFICATION, "gd", callback=states.append)
    history = result.history
    assert [state.iteration for state in states] == list(range(1, result.iterations + 1))
    assert_allclose(history.objective, [np.log(2), *(state.objective for state in states)])
    assert (np.diff(history.objective) <= 0).all()
    assert (np.diff(history.time) >= 0).all()
    assert (history.gap >= history.objective - result.objective).all()
    assert (history.objective[-1], history.gap[-1]) == (result.objective, result.gap)


@pytest.mark.parametrize("step", ["newton", "gd", "mm", SLOW], ids=str)
def test_solve_and_iterate_take_the_same_steps(step):
    result = of.solve(CLASSIFICATION, step, MaxIterations(2))
    assert_array_equal(list(islice(of.iterate(CLASSIFICATION, step), 2))[-1].coef, result.coef)


@pytest.mark.parametrize("step", ["newton", "gd", "mm"])
@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_iterate_ends_by_itself_at_the_optimum(step, loss):
    problem = of.Problem(X[:12], Y[:12], loss, RIDGE)
    states = list(islice(of.iterate(problem, step), 10_000))
    assert len(states) < 10_000
    assert states[-1].objective == pytest.approx(of.solve(problem).objective, rel=1e-6)


def test_a_state_is_immutable():
    state = next(of.iterate(REGRESSION))
    with pytest.raises(AttributeError):
        state.objective = 0
    with pytest.raises(ValueError, match="read-only"):
        state.coef[0] = 0


def test_a_run_starts_from_coefficients_a_state_or_a_result():
    result, state = of.solve(CLASSIFICATION), next(of.iterate(CLASSIFICATION))
    for start in (result, state):
        first = of.solve(CLASSIFICATION, start=start).history.objective[0]
        assert first == pytest.approx(start.objective, rel=1e-12)
    first = of.solve(REGRESSION, start=[1, 0, 0]).history.objective[0]
    assert first == pytest.approx(np.mean((X[:, 0] - Y) ** 2) + 0.01)


@pytest.mark.parametrize("step", ["newton", "gd", "mm"])
@pytest.mark.parametrize("loss", ["squared", "huber", "absolute"])
@pytest.mark.parametrize("penalty", [None, RIDGE])
def test_starting_at_the_optimum_converges(step, loss, penalty):
    problem = of.Problem(X[:15], Y[:15], loss, penalty)
    assert of.solve(problem, step, start=of.solve(problem)).converged


def test_a_warm_start_with_no_loss_left_reaches_the_same_optimum():
    features, y = load_wine(return_X_y=True)
    features = np.c_[features, np.random.default_rng(0).normal(size=(len(y), 30))]
    features = (features - features.mean(axis=0)) / features.std(axis=0)
    warm = None
    for strength in np.geomspace(0.3, 0.003, 7):
        problem = of.Problem(features[::2], y[::2], "vda", of.penalty("group", strength=strength))
        warm = of.solve(problem, stop=MaxIterations(60), start=warm)
        assert warm.objective == pytest.approx(of.solve(problem).objective, rel=2e-8)


@pytest.mark.parametrize("start", [[1, 2], [0, np.nan, 0], [1j, 0, 0], "zero"])
def test_a_bad_start_is_refused(start):
    with pytest.raises((ValueError, TypeError), match="start"):
        of.solve(REGRESSION, start=start)


def relative(new, old):
    return np.linalg.norm(new - old) / max(np.linalg.norm(new), np.linalg.norm(old))


def parameters(state):
    return np.r_[state.coef, state.intercept]


def gradient_norm(state):
    r = 2 * (X @ state.coef + state.intercept - Y) / len(Y)
    return np.linalg.norm(np.r_[X.T @ r + 0.02 * state.coef, r.sum()])


@pytest.mark.parametrize(
    ("criterion", "measure"),
    [
        (ObjectiveChange, lambda new, old: relative(new.objective, old.objective)),
        (StepSize, lambda new, old: relative(parameters(new), parameters(old))),
        (GradientNorm, lambda new, old: gradient_norm(new)),
    ],
)
def test_a_small_change_stops_on_time_and_never_grants_convergence(criterion, measure):
    states = []
    result = of.solve(REGRESSION, SLOW, criterion(0.01), callback=states.append)
    assert measure(states[-1], states[-2]) <= 0.01 < measure(states[-2], states[-3])
    assert (result.status, result.converged) == ("stopped", False)
    assert "0.01" in result.message


@dataclass(frozen=True)
class Hesitant(of.StepRule):
    """Proposes the start, then a worse point, and only then gets going."""

    def steps(self, problem, start):
        yield from (start, problem.point([100, 100, 100]))
        yield from of.step("newton").steps(problem, start)


def test_small_change_rules_skip_steps_that_leave_the_point_alone():
    result = of.solve(REGRESSION, Hesitant(), ObjectiveChange(1e-3) | StepSize(1e-3))
    assert result.converged
    assert_array_equal(result.history.objective[:3], [result.history.objective[0]] * 3)


def test_criteria_combine():
    three, five = MaxIterations(3), MaxIterations(5)
    assert of.solve(REGRESSION, SLOW, three | five).iterations == 3
    assert of.solve(REGRESSION, SLOW, three & five).iterations == 5
    assert of.solve(REGRESSION, SLOW, (three & five) | MaxIterations(4)).iterations == 4
    assert of.solve(REGRESSION, SLOW, of.criterion(MaxIterations(0))).iterations == 0
    with pytest.raises(TypeError, match=r"\|"):
        _ = three or five


def test_optimal_applies_unless_the_caller_has_their_own():
    default = of.solve(REGRESSION, SLOW, MaxIterations(10**6))
    loose = of.solve(REGRESSION, SLOW, Optimal(1e-3))
    assert default.converged
    assert loose.converged
    assert default.gap <= 1.001e-8 * default.objective < loose.gap <= 1e-3 * loose.objective


def test_a_tolerance_of_zero_still_ends():
    assert of.solve(CLASSIFICATION, stop=Optimal(0)).gap < 1e-13


def test_the_iteration_cap_warns_unless_the_caller_set_a_count():
    problem = of.Problem([[1.0]], [1.0], "squared", intercept=False)
    crawl = of.step("gd", rate=1e-6)
    with pytest.warns(of.ConvergenceWarning, match="10000") as caught:
        result = of.solve(problem, crawl)
    assert (result.status, result.iterations) == ("stopped", 10_000)
    assert caught[0].filename == __file__
    assert of.solve(problem, crawl, MaxIterations(10_001)).iterations == 10_001


def test_a_time_limit_ends_the_first_step_that_passes_it():
    result = of.solve(REGRESSION, of.step("gd", rate=1e-7), TimeLimit(0.05))
    assert result.status == "stopped"
    assert (result.history.time[:-1] < 0.05).all()
    assert result.history.time[-1] >= 0.05


class Below(of.StoppingCriterion):
    def check(self, state):
        return f"gap {state.gap}" if state.gap < 0.5 else None


def test_a_users_criterion_sees_the_gap():
    result = of.solve(REGRESSION, SLOW, Below())
    assert result.status == "stopped"
    assert result.gap < 0.5
    assert result.message.startswith("gap")


@pytest.mark.parametrize("problem", [REGRESSION, of.Problem(X, LABELS, "exponential")], ids=str)
def test_too_large_a_rate_diverges(problem):
    with pytest.warns(of.ConvergenceWarning, match="rate"):
        result = of.solve(problem, of.step("gd", rate=10), MaxIterations(1000))
    assert result.status == "diverged"
    assert np.isfinite(result.coef).all()


@dataclass(frozen=True)
class Repeats(of.StepRule):
    change: object = np.copy
    times: int = 10**6

    def steps(self, problem, start):
        return (of.Point(problem, self.change(start.theta)) for _ in range(self.times))


@pytest.mark.parametrize("times", [0, 10**6])
def test_a_rule_that_gets_nowhere_stalls(times):
    with pytest.warns(of.ConvergenceWarning, match="stalled"):
        result = of.solve(REGRESSION, Repeats(times=times))
    assert result.status == "stalled"
    assert result.iterations < 1000
    assert result.gap >= result.objective - of.solve(REGRESSION).objective


def test_ctrl_c_leaves_the_last_iterate_reachable():
    states = []

    def press(state):
        states.append(state)
        if state.iteration == 3:
            signal.default_int_handler(signal.SIGINT, None)

    with pytest.raises(KeyboardInterrupt) as caught:
        of.solve(REGRESSION, SLOW, callback=press)
    result = caught.value.result
    assert (result.status, result.iterations) == ("stopped", 3)
    assert_array_equal(result.coef, states[-1].coef)
    assert of.solve(REGRESSION, start=result).converged


@pytest.mark.parametrize("name", ["newton", "gd", "mm"])
def test_threads_may_share_problems_and_components(name):
    step, stop, loss = of.step(name), Optimal(1e-6) | MaxIterations(60), of.loss("absolute")

    def problems():
        return [of.Problem(X, Y * factor, loss, RIDGE) for factor in (1, -3)]

    alone = [of.solve(problem, step, stop) for problem in problems()]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda problem: of.solve(problem, step, stop), problems() * 2))
    for one, other in zip(alone * 2, together, strict=True):
        assert_allclose(other.history.objective, one.history.objective, rtol=1e-12)


def test_the_callers_numpy_error_state_is_kept():
    with np.errstate(all="raise"):
        for _ in islice(of.iterate(CLASSIFICATION), 2):
            assert set(np.geterr().values()) == {"raise"}
        assert of.solve(CLASSIFICATION, start=[1e3, 1e3, 1e3]).converged


@pytest.mark.parametrize("step", ["newton", "gd", "mm"])
def test_an_offset_that_overflows_the_start_is_recovered_from(step):
    counts = np.round(np.exp(Y / 3))
    plain = of.solve(of.Problem(X, counts, "poisson"))
    shifted = of.solve(of.Problem(X, counts, "poisson", offset=np.full(60, 800.0)), step)
    assert_allclose(shifted.coef, plain.coef, atol=1e-3)


FAULTS = {
    "shape": lambda v: np.stack([v, v], axis=-1),
    "dtype": lambda v: v + 1j,
    "nan": lambda v: v * np.nan,
}


@dataclass(frozen=True)
class BrokenLoss(of.Loss):
    on_value: object = np.asarray
    on_gradient: object = np.asarray

    def value(self, p, y):
        return self.on_value((p - y) ** 2)

    def gradient(self, p, y):
        return self.on_gradient(2 * (p - y))


@dataclass(frozen=True)
class BrokenPenalty(of.Penalty):
    on_value: object = np.asarray
    on_gradient: object = np.asarray

    def value(self, W):
        return self.on_value(W @ W)

    def gradient(self, W):
        return self.on_gradient(2 * W)


@dataclass(frozen=True)
class BrokenProx(of.Penalty):
    fault: object

    def value(self, W):
        return np.abs(W).sum()

    def prox(self, W, step):
        return self.fault(np.sign(W) * np.maximum(np.abs(W) - step, 0))


@dataclass(frozen=True)
class BrokenBound(of.QuadraticMajorizer):
    on_gradient: object = np.asarray
    on_weight: object = np.asarray

    def majorize(self, p, y):
        gradient, weight = self.on_gradient(2 * (p - y)), self.on_weight(np.ones(len(p)))
        return of.Quadratic(at=p, value=(p - y) ** 2, gradient=gradient, weight=weight)


def assert_blamed(part, loss="squared", penalty=None, step="newton"):
    """The part is named, in an error or in the warning that ends the run."""
    with pytest.raises((ValueError, TypeError, of.ConvergenceWarning), match=type(part).__name__):
        of.solve(of.Problem(X, Y, loss, penalty), step)


@pytest.mark.filterwarnings("error::optframe.ConvergenceWarning")
@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
class TestAFaultyPluginIsNamed:
    @pytest.mark.parametrize("step", ["newton", "gd"])
    @pytest.mark.parametrize("where", ["on_value", "on_gradient"])
    def test_loss(self, fault, where, step):
        assert_blamed(loss := BrokenLoss(**{where: fault}), loss=loss, step=step)

    @pytest.mark.parametrize("step", ["newton", "gd", "mm"])
    @pytest.mark.parametrize("where", ["on_value", "on_gradient"])
    def test_penalty(self, fault, where, step):
        assert_blamed(penalty := BrokenPenalty(**{where: fault}), penalty=penalty, step=step)

    @pytest.mark.parametrize("step", ["newton", "gd", "mm"])
    def test_proximal_map(self, fault, step):
        assert_blamed(penalty := BrokenProx(fault), penalty=penalty, step=step)

    @pytest.mark.parametrize("where", ["on_gradient", "on_weight"])
    def test_majorizer(self, fault, where):
        assert_blamed(bound := BrokenBound(**{where: fault}), step=of.step("mm", majorizer=bound))

    def test_step_rule(self, fault):
        assert_blamed(rule := Repeats(fault), step=rule)
