"""The rows of the benchmark. Peers are listed with the likely fastest first."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from benchmarks import datasets
from benchmarks import peers as p
from benchmarks.case import Case, Spec
from benchmarks.inputs import Recipe, blurred, cosines, dense, differences, public, text

Input = tuple[str, Recipe]
Rule = Callable[[Case], Spec]
"""A loss or a penalty whose parameters depend on the data."""


@dataclass(frozen=True)
class Workload:
    name: str
    data: Recipe
    loss: str | Spec | Rule
    penalties: list[Spec | Rule]
    peers: tuple[p.Peer, ...]
    target: float | None = None
    """The ratio to reach, where one is set."""
    intercept: bool = True
    """False where a peer has no intercept, or penalises it."""
    path: int = 0
    """The number of strengths, from the one that empties the model down to the penalty's."""

    def case(self, seed: int, quick: bool) -> Case:
        X, y = self.data(np.random.default_rng(seed), quick)
        miniature = None if quick else self.case(seed, quick=True)
        case = Case(X, y, ("squared", {}), intercept=self.intercept, miniature=miniature)
        loss = (self.loss, {}) if isinstance(self.loss, str) else self.loss
        case = replace(case, loss=loss(case) if callable(loss) else loss)
        terms = tuple(term(case) if callable(term) else term for term in self.penalties)
        if not self.path:
            return replace(case, penalties=terms)
        [(_, given)] = terms
        strengths = np.geomspace(_emptying(case, given.get("groups")), given["strength"], self.path)
        return replace(case, penalties=terms, strengths=strengths)


def _emptying(case: Case, groups: np.ndarray | None = None) -> float:
    """Return the strength of `l1` or `group` from which all coefficients are zero."""
    y = case.y - case.intercept * case.y.mean()
    pull = np.abs(case.X.T @ y) * {"squared": 2, "logistic": 0.5}[case.loss[0]] / case.n
    return float((pull if groups is None else np.sqrt(np.bincount(groups, pull**2))).max())


def ridge(times: float) -> Rule:
    """A strength of `times / n`. A half is scikit-learn's default, C = 1."""
    return lambda case: ("ridge", {"strength": times / case.n})


def sparsity(name: str, share: float, **given: Any) -> Rule:
    """A share of the strength that empties the model. Groups are runs of five features."""

    def rule(case: Case) -> Spec:
        groups = {"groups": np.arange(case.X.shape[1]) // 5} if name == "group" else {}
        return name, {"strength": share * _emptying(case, **groups), **groups, **given}

    return rule


def total_variation(case: Case) -> Spec:
    return "l1", {"strength": 0.004 / case.n, "operator": differences(math.isqrt(case.n))}


def huber(case: Case) -> Spec:
    return "huber", {"delta": p.huber_threshold(case.X, case.y)}


def box(lower: float, upper: float) -> Spec:
    return "box", {"lower": lower, "upper": upper}


def rows(family: str, inputs: Iterable[Input], *arguments: Any, **options: Any) -> list[Workload]:
    return [Workload(f"{family} {name}", data, *arguments, **options) for name, data in inputs]


def shapes(target: str, *sizes: tuple[int, int, str], **options: Any) -> list[Input]:
    return [(f"{n}x{d} {kind}", dense(n, d, kind, target, **options)) for n, d, kind in sizes]


def uci(*names: str) -> list[Input]:
    return [(name, public(datasets.classification, name)) for name in names]


def documents(n: int, d: int) -> list[Input]:
    return [(f"{n}x{d} text", text(n, d, 60))]


C, H, S = "correlated", "heavy", "scaled"
BROAD, MIDDLE, TALL = (50_000, 500, C), (200_000, 100, S), (1_000_000, 20, H)
KINKED, WIDE, LONG = ((10_000, 50, C), (50_000, 20, H)), (1000, 10_000, C), (20_000, 500, H)
AMPLIFIER = [("amplifier", public(datasets.amplifier))]
SVMLIGHT = [(name, public(datasets.svmlight, name)) for name in ("a9a", "w8a")]

EPSILON, QUANTILE = ("epsilon_insensitive", {"epsilon": 0.2}), ("quantile", {"tau": 0.8})
RIDGE, L1, GROUP = ridge(0.5), sparsity("l1", 0.02), sparsity("group", 0.02)

GLM, SOFTMAX = (p.CHOLESKY, p.LBFGS, p.GLUM), (p.LBFGS, p.NEWTON_CG, p.CHOLESKY)
LOGISTIC = *GLM, p.NEWTON_CG, p.SKGLM_GLM
DUAL, CONIC = (p.REHLINE, p.LIBLINEAR_DUAL), (p.CLARABEL, p.SCS)
SPARSE = p.LIBLINEAR_LOGISTIC, p.LIBLINEAR_LOGISTIC_DUAL, p.NEWTON_CG, p.LBFGS, p.SAGA
LASSO, PATHS = (p.SKGLM, p.CELER, p.SKLEARN), (p.SKLEARN_PATH, p.CELER_PATH, p.SKGLM_PATH)

# Each family: its name and inputs, and then its loss, penalties, peers and target.
# fmt: off
WORKLOADS = [
    *rows("logistic", shapes("signs", BROAD, MIDDLE, TALL),
          "logistic", [RIDGE], LOGISTIC, 4),
    *rows("poisson", shapes("counts", BROAD, (1_000_000, 20, S)),
          "poisson", [RIDGE], (*GLM, p.SKGLM_GLM), 4),
    *rows("multinomial", shapes("classes", (50_000, 100, C), (300_000, 20, H), classes=5),
          "multinomial", [RIDGE], SOFTMAX, 4),
    *rows("multinomial", uci("letter"),
          "multinomial", [RIDGE], SOFTMAX, 4),
    *rows("exponential", shapes("signs", (200_000, 100, C)),
          "exponential", [RIDGE], (p.L_BFGS_B, p.TRUST_NCG), 4),

    *rows("epsilon-insensitive", shapes("outliers", *KINKED),
          EPSILON, [RIDGE], DUAL, 10, intercept=False),
    *rows("hinge", shapes("signs", *KINKED),
          "hinge", [RIDGE], DUAL, 10, intercept=False),
    *rows("quantile", shapes("outliers", (10_000, 50, C), (20_000, 20, S)),
          QUANTILE, [RIDGE], (p.REHLINE,), 10, intercept=False),
    *rows("vda", uci("segment", "satimage"),
          "vda", [ridge(1)], CONIC, 20),
    *rows("complex epsilon-insensitive", shapes("outliers", (3000, 20, C), is_complex=True),
          EPSILON, [RIDGE], CONIC, 20),
    *rows("complex absolute with l1", shapes("outliers", (2000, 30, H), is_complex=True),
          "absolute", [("l1", {"strength": 0.02})], CONIC, 20),

    *rows("complex least squares", shapes("numbers", (10**5, 100, S), is_complex=True) + AMPLIFIER,
          "squared", [], p.LAPACK, 4, intercept=False),
    *rows("complex huber", AMPLIFIER,
          ("huber", {"delta": 0.005}), [], (p.L_BFGS_B, p.CLARABEL), 10, intercept=False),
    *rows("ridge", shapes("numbers", BROAD, MIDDLE, TALL),
          "squared", [ridge(1)], p.RIDGE, 2),
    *rows("huber", shapes("outliers", (50_000, 100, C), (200_000, 20, H)),
          huber, [], (p.HUBER,), 4),

    *rows("sparse logistic", SVMLIGHT,
          "logistic", [RIDGE], (*SPARSE, p.CHOLESKY), 2, intercept=False),
    *rows("sparse logistic", documents(50_000, 200_000),
          "logistic", [RIDGE], SPARSE, 2, intercept=False),

    *rows("lasso", shapes("numbers", WIDE, (500, 5000, S), active=50),
          "squared", [L1], LASSO, 2),
    *rows("lasso", shapes("numbers", LONG, active=50),
          "squared", [L1], (p.SKLEARN_GRAM, *LASSO), 2),
    *rows("group lasso", shapes("numbers", WIDE, LONG, active=50),
          "squared", [GROUP], (p.SKGLM, p.CELER), 2),
    *rows("lasso path", shapes("numbers", (500, 5000, C), LONG, active=50),
          "squared", [L1], PATHS, 2, intercept=False, path=30),
    *rows("group lasso path", shapes("numbers", (500, 5000, C), (5000, 500, H), active=50),
          "squared", [GROUP], (p.CELER_PATH, p.SKGLM_PATH), 2, intercept=False, path=30),

    *rows("small logistic", shapes("signs", (100, 5, C), (1000, 20, S)),
          "logistic", [RIDGE], LOGISTIC, 1),
    *rows("small poisson", shapes("counts", (500, 10, H)),
          "poisson", [RIDGE], (*GLM, p.SKGLM_GLM), 1),
    *rows("small multinomial", uci("wine"),
          "multinomial", [RIDGE], SOFTMAX, 1),
    *rows("small ridge", shapes("numbers", (300, 20, C)),
          "squared", [ridge(1)], p.RIDGE, 1),
    *rows("small huber", shapes("outliers", (500, 10, H)),
          huber, [], (p.HUBER,), 1),
    *rows("small lasso", shapes("numbers", (100, 200, C), (1000, 50, H), active=10),
          "squared", [L1], (p.SKLEARN_GRAM, *LASSO), 1),
    *rows("small hinge", shapes("signs", (500, 10, C)),
          "hinge", [RIDGE], DUAL, 1, intercept=False),
    *rows("small quantile", shapes("outliers", (1000, 10, H)),
          QUANTILE, [RIDGE], (p.REHLINE,), 1, intercept=False),
    *rows("small vda", uci("iris"),
          "vda", [ridge(1)], CONIC, 1),

    *rows("gamma", shapes("amounts", (100_000, 50, C)),
          "gamma", [RIDGE], GLM),
    *rows("tweedie", shapes("claims", (100_000, 50, S)),
          ("tweedie", {"power": 1.5}), [RIDGE], GLM),
    *rows("squared hinge", shapes("signs", (50_000, 50, C)),
          "squared_hinge", [RIDGE], (p.LIBLINEAR, p.LIBLINEAR_DUAL), intercept=False),
    *rows("elastic net", shapes("numbers", WIDE, active=50),
          "squared", [L1, ("ridge", {"strength": 0.01})], LASSO),
    *rows("sparse logistic with l1", documents(20_000, 50_000),
          "logistic", [L1], (p.LIBLINEAR_LOGISTIC, p.CELER_LOGISTIC, p.SKGLM_GLM), intercept=False),
    *rows("non-negative least squares", shapes("numbers", (10_000, 300, C)),
          "squared", [box(0, np.inf)], (p.L_BFGS_B, p.NNLS), intercept=False),
    *rows("box", shapes("numbers", (10_000, 100, H)),
          "squared", [box(-0.1, 0.1)], (p.L_BFGS_B, p.BVLS), intercept=False),
    *rows("mcp", shapes("numbers", (2000, 5000, H), active=20),
          "squared", [sparsity("mcp", 0.1, gamma=3.0)], (p.SKGLM,)),
    *rows("cauchy", shapes("outliers", (50_000, 50, C)),
          ("cauchy", {"scale": 1.0}), [], (p.L_BFGS_B, p.LEAST_SQUARES)),
    *rows("total variation", [("48x48 image", blurred(48))],
          "squared", [total_variation], CONIC, intercept=False),
    *rows("operator lasso", [("16384x65536 cosines", cosines(2**16))],
          "squared", [L1], (p.FISTA,), intercept=False),
]
# fmt: on
