"""The harness catches every planted bug, and says so in a way that helps."""

import copy
import re
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import find, given, settings
from hypothesis import strategies as st

import optframe as of
from optframe import testing
from optframe.testing import strategies
from tests.plugins.test_builtins import DIFFERENCES, PARTS
from tests.testing import broken_plugins as broken
from tests.testing.test_harness_correct import (
    PHOTONS,
    SGD,
    FixedRate,
    Prior,
    RichardsonLucy,
    Validated,
)

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=30)


def failure(check, *args, **options):
    with pytest.raises(AssertionError) as caught:
        check(*args, **options)
    return str(caught.value)


@pytest.mark.parametrize("seeds", [[0], pytest.param(range(1, 6), marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("name", "part"),
    broken.BROKEN,
    ids=[f"{testing.laws(part)[0].part}-{name}" for name, part in broken.BROKEN],
)
def test_a_bug_is_caught_by_its_law(name, part, seeds):
    for seed in seeds:
        laws = testing.laws(copy.deepcopy(part), seed=seed, shrink=False)
        (law,) = (law for law in laws if law.name == name)
        assert f"breaks the law {name!r}" in failure(law)


def test_every_law_has_a_bug_to_catch():
    parts = [*PARTS, *(part for _, part in broken.BROKEN)]
    names = {law.name for part in parts for law in testing.laws(part)}
    assert names == {name for name, _ in broken.BROKEN}


def test_every_member_of_an_interface_has_a_law():
    under_another_name = {
        "value": "shapes",
        "convex": "convexity",
        "smooth": "smoothness",
        "majorizer": "majorization",
        "codes": "labels",
        "classify": "labels",
        "probabilities": "labels",
        "couples_rows": "rowwise",
        "fitted": "guess",
        "unknown": "guess",
        "block_strengths": "block strengths",
        "steps": "optimum",
    }
    # These choose the cases or the laws, or the driver relies on nothing that they say.
    exempt = {
        "domain",
        "check",
        "bind",
        "textbook",
        "subsolver",
        "follow",
        "together",
        "label",
        "provides",
        "tested",
    }
    members = {name for kind in (of.Loss, of.Penalty, of.StepRule) for name in dir(kind)}
    wanted = {under_another_name.get(name, name) for name in members - exempt if name[0] != "_"}
    assert wanted - {name for name, _ in broken.BROKEN} == set()


@pytest.mark.parametrize(
    ("check", "args", "name"),
    [
        (testing.check_loss, [broken.HuberWithoutItsConstant()], "continuity"),
        (testing.check_loss, [broken.OnePercentOff()], "gradient"),
        (testing.check_majorizer, [broken.HalfTheCurvature(), "logistic"], "majorization"),
        (testing.check_penalty, [broken.ThresholdsPartsApart()], "prox"),
        (testing.check_step, [broken.Climbs()], "optimum"),
        (testing.check_criterion, [broken.RemembersTheBest()], "stateless"),
        (testing.check_inner_product, [np.vdot], "linearity"),
    ],
)
def test_a_check_names_the_law_with_a_counterexample_and_a_hint(check, args, name):
    message = failure(check, *args, seed=3)
    assert re.search(rf"(?s)breaks the law '{name}'.*Counterexample \(seed=3\).*Hint: \w", message)


def test_check_loss_includes_the_losses_own_majorizer():
    class Loose(type(of.loss("logistic"))):
        def majorizer(self):
            return broken.HalfTheCurvature()

    assert "Loose breaks the law 'majorization'" in failure(testing.check_loss, Loose())


def test_a_counterexample_is_shrunk_and_repeatable():
    message = failure(testing.check_loss, broken.ConjugatedGradient(), seed=1)
    assert "p = [0j], y = [0j], towards 1j, in complex128" in message
    assert message == failure(testing.check_loss, broken.ConjugatedGradient(), seed=1)


def test_an_exception_in_the_part_is_the_cause_of_the_failure():
    with pytest.raises(AssertionError, match="it raised TypeError") as caught:
        testing.check_criterion(broken.AssumesAGap())
    assert isinstance(caught.value.__cause__, TypeError)


def test_a_rule_that_refuses_everything_does_not_pass():
    class Picky(FixedRate):
        def check(self, problem):
            if problem.loss.label != "Gamma":
                raise of.MissingCapability("gamma only")

    message = failure(testing.check_step, Picky())
    assert "refused every problem, the last with: gamma only" in message
    assert "pass `problems=`" in message
    testing.check_step(Picky(), problems=strategies.problems("gamma"))


@pytest.mark.parametrize(
    ("domain", "names"),
    [
        (of.Domain(), {"float32", "float64"}),
        (of.Domain(True, True), {"float32", "float64", "complex64", "complex128"}),
    ],
)
def test_a_loss_sees_the_whole_of_its_domain_and_no_more(domain, names):
    seen = []

    class Watched(of.Loss):
        def value(self, p, y):
            seen.append((p.dtype.name, p.ndim, abs(p).max()))
            return of.row_dot(p - y, p - y)

        def gradient(self, p, y):
            return 2 * (p - y)

    Watched.domain = domain
    testing.check_loss(Watched())
    dtypes, dimensions, sizes = zip(*seen, strict=True)
    assert set(dtypes) == names
    assert set(dimensions) == ({1, 2} if domain.vector else {1})
    assert max(sizes) > 1e5


@pytest.mark.parametrize(
    ("part", "error", "message"),
    [
        ("hubber", ValueError, "huber"),
        (broken.OnePercentOff, TypeError, "give an instance"),
        (broken.HalfTheCurvature(), TypeError, "needs its loss"),
        (3, TypeError, "is no loss"),
    ],
)
def test_what_is_not_a_part_is_refused(part, error, message):
    with pytest.raises(error, match=message):
        testing.laws(part)


def test_laws_follow_from_capabilities():
    smooth, kinked = ({law.name for law in testing.laws(name)} for name in ("huber", "absolute"))
    assert smooth - kinked == {"smoothness", "curvature", "calibrate"}
    assert kinked - smooth == {"prox", "envelope"}
    assert "monotone" in {law.name for law in testing.laws("mm")}


def test_a_penalty_is_tested_at_a_shape_that_it_takes():
    assert strategies.coefficient_shapes(Prior()) == [(7,)]
    with pytest.raises(ValueError, match="needs 9 factors"):
        testing.check_penalty(of.penalty("l1", factors=[1, 2]), shape=(9,))


def test_a_report_counts_the_cases_that_each_law_judged():
    report = testing.check_loss(PHOTONS)
    assert report["shapes"] == 30
    assert 5 <= report["subgradient"] <= 50
    assert re.search(rf"gradient +{report['gradient']} cases", str(report))


def test_a_law_with_too_few_cases_fails():
    (part,) = (part for _, part in broken.BROKEN if "NeverBuilt" in repr(part))
    assert "only 0 cases could be judged" in failure(testing.check_majorizer, *part)


def test_a_weight_that_is_nan_is_not_said_to_bend_too_little():
    message = failure(testing.check_majorizer, broken.WeightIsNaN(), "absolute")
    assert "0 / 0" in message
    assert "bends" not in message


def test_every_check_takes_problems():
    rng = np.random.default_rng(0)
    X, seen = rng.uniform(size=(12, 5)), []
    photons = of.Problem(X, 1 + rng.poisson(X.sum(axis=1)), PHOTONS, intercept=False)
    plain = of.Problem(X, photons.y, "squared")

    class Watched(type(of.penalty("ridge"))):
        def gradient(self, W):
            seen.append(W.shape)
            return super().gradient(W)

    next(law for law in testing.laws(Watched(), problems=[plain]) if law.name == "finite")()
    assert set(seen) == {(5,)}
    assert testing.check_loss(PHOTONS, problems=photons)["gradient"] > 50
    assert testing.check_majorizer(RichardsonLucy(), problems=photons)["descent"] == 20
    assert testing.check_step(SGD(0.01), problems=plain)["optimum"] == 20
    assert testing.check_criterion(Validated(X, plain.y), problems=plain)["reasons"] == 10
    assert testing.check_inner_product(problems=plain)["norm"] == 50
    wrong = broken.UnnormalisedRichardsonLucy()
    assert "'descent'" in failure(testing.check_majorizer, wrong, problems=photons)
    with pytest.raises(TypeError, match="problems must be"):
        testing.check_step("gd", problems=X)


def test_the_checks_need_no_pytest_and_leave_no_files(tmp_path):
    code = (
        "import sys; sys.modules['pytest'] = None\n"
        "from optframe.testing import check_criterion; check_criterion('optimal')"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=tmp_path)
    assert list(tmp_path.iterdir()) == []


@SEEDED
@given(strategies.problems("exponential"))
def test_drawn_classes_are_not_separable(problem):
    assert of.solve(problem).converged


@SEEDED
@given(st.data())
def test_drawn_data_respect_the_parts(data):
    p, y = data.draw(strategies.rows("gamma", extreme=True))
    assert p.shape == y.shape
    assert y.dtype.kind == "f"
    assert y.min() > 0
    problem = data.draw(strategies.problems("huber", of.penalty("l1", operator=DIFFERENCES)))
    assert problem.coef_shape[0] == 4
    bounded = data.draw(strategies.problems("squared", of.penalty("box", lower=0.5)))
    assert data.draw(strategies.points(bounded)).coef.min() >= 0.5


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
def test_arrays_and_problems_come_in_every_type(dtype):
    assert find(strategies.arrays((2, 3)), lambda a: a.dtype == dtype, settings=SEEDED).shape == (
        2,
        3,
    )
    assert find(strategies.problems(), lambda p: p.dtype == dtype, settings=SEEDED).design.n == 4
