"""Parts with one deliberate bug each, and the law that is meant to catch it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

import optframe as of
from optframe.parts.conic import Ramp
from optframe.parts.likelihood import Likelihood
from optframe.storage.dense import Dense
from optframe_plugins.losses.binomial import Binomial
from optframe_plugins.losses.deviance import Poisson
from optframe_plugins.losses.margin import Hinge, Logistic, SquaredHinge
from optframe_plugins.losses.quantile import Quantile
from optframe_plugins.losses.radial import Absolute, Squared
from optframe_plugins.losses.robust.losses import Cauchy, Huber
from optframe_plugins.penalties.box import Box
from optframe_plugins.penalties.mcp import MCP
from optframe_plugins.penalties.norms import L1, Group
from optframe_plugins.penalties.ridge import Ridge
from tests.testing.test_harness_correct import (
    PHOTONS,
    SGD,
    Censored,
    CrossEntropy,
    FixedRate,
    Jensen,
    JensenSurrogate,
    Normal,
    Nuclear,
    Patient,
    RichardsonLucy,
    Simplex,
    Target,
    Variance,
    of_residual,
)
from tests.testing.test_harness_correct import Logistic as LogisticBound

BROKEN = []
"""Pairs of a law's name and a part, as `optframe.testing.laws` takes it."""


def breaks(law, *args, loss=None, **params):
    def add(cls):
        part = cls(*args, **params)
        BROKEN.append((law, part if loss is None else (part, loss)))
        return cls

    return add


# Losses


@breaks("shapes")
class SummedValue(Squared):
    def value(self, p, y):
        return super().value(p, y).sum()


@breaks("dtypes")
class ComplexValue(Squared):
    def value(self, p, y):
        return ((p - y) ** 2).reshape(len(p), -1).sum(axis=1)


@breaks("inputs_untouched")
class SubtractsInPlace(Squared):
    def gradient(self, p, y):
        p -= y
        return 2 * p


@breaks("finite")
class DividesByZero(Absolute):
    def gradient(self, p, y):
        return (p - y) / of.per_row(of.row_norm(p - y), p)


@breaks("single_precision")
class KnowsOneComplexType(Squared):
    def gradient(self, p, y):
        return 2 * (p - y if p.dtype == np.complex128 else (p - y).real)


@breaks("rowwise")
class AveragedGradient(Squared):
    def gradient(self, p, y):
        return 2 * (p - y) / len(p)


@breaks("continuity")
class HuberWithoutItsConstant(of.Loss):
    def value(self, p, y):
        return np.where(abs(p - y) <= 1, (p - y) ** 2 / 2, abs(p - y))

    def gradient(self, p, y):
        return np.clip(p - y, -1, 1)


@breaks("continuity")
class SmallJump(Cauchy):
    def value(self, p, y):
        return super().value(p, y) + 1e-3 * (of.row_norm(p - y) > 1.7)


@breaks("gradient")
class OnePercentOff(Logistic):
    def gradient(self, p, y):
        return 1.01 * super().gradient(p, y)


@breaks("gradient")
class OnePercentOffInOneTail(Quantile):
    def value(self, p, y):
        return abs(p - y) / 2

    def gradient(self, p, y):
        return np.where(p > y, 0.5, -0.495)


@breaks("gradient")
class ConjugatedGradient(Squared):
    def gradient(self, p, y):
        return 2 * (p - y).conj()


@breaks("gradient")
class WrongOnlyFarAway(Squared):
    def gradient(self, p, y):
        return 2 * (p - y) * of.per_row(np.minimum(1, of.ratio(500, of.row_norm(p - y), 1)), p)


@breaks("gradient")
class ForgetsItsOptionalData(Censored):
    def gradient(self, p, y, censored, precision=1):
        return super().gradient(p, y, censored)


@breaks("gradient")
class CouplesWithoutWeights(Variance):
    def gradient(self, p, y, weights):
        return 2 * (p - y - (p - y).mean())


@breaks("infimum")
class InfimumTooHigh(CrossEntropy):
    def infimum(self, y):
        return 1.01 * super().infimum(y)


@breaks("ignores_shift")
class ClaimsToIgnoreShifts(Huber):
    ignores_shift = True


@breaks("guess")
class GuessesZero(Normal):
    def guess(self, problem):
        return {"spread": 0.0, "centre": 0.0}


@breaks("sensitivities")
class ScoresInTheLogarithm(Normal):
    def guess(self, problem):
        return {"spread": 2.0, "centre": 0.0}

    def sensitivities(self, p, y, fields, weights):
        found = super().sensitivities(p, y, fields=fields, weights=weights)
        return found._replace(scores=found.scores * [[self.spread], [1]])


@breaks("absorb")
class AbsorbsBackwards(Normal):
    def absorb(self, intercept):
        return super().absorb(-intercept)


@breaks("calibrate")
class ScaleWithAFloor(Huber):
    def calibrate(self, problem):
        fit = super().calibrate(problem)
        return fit.on(problem.replace(loss=Huber(max(fit.problem.loss.delta, 0.01))))


@breaks("deviance")
class DevianceOfAnotherModel(CrossEntropy, Likelihood):
    def deviance(self, p, y):
        return (p - y) ** 2


@breaks("density")
class NormalWithoutItsConstant(Normal, Likelihood):
    pass


@breaks("density")
class PoissonWithoutItsFactorial(Poisson):
    def log_likelihood(self, p, y, weights, counts):
        return float(weights @ (y * p - np.exp(p)))


@breaks("density", link="probit")
class InformationOfAnotherLink(Binomial):
    def information(self, p, y):
        return Binomial().curvature(p, y)


@breaks("conic", 0.2)
class RampsSwapped(Quantile):
    def conic(self, y):
        return (Ramp(y, self.tau - 1, self.tau),)


@breaks("initial")
class StartsOutside(Squared):
    def initial(self, problem):
        return of.Point(problem, problem.zeros() + np.nan)


@breaks("admit", "identity link", PHOTONS.value, PHOTONS.gradient, domain=PHOTONS.domain)
class AdmitsHalfWay(type(PHOTONS)):
    def admit(self, point):
        return point.moved(point.theta, -0.5)


@breaks("arrange")
class ArrangesWithoutWeights(Variance):
    def arrange(self, y):
        return y.mean()

    def value(self, p, y, weights, arranged=None):
        return (p - y - weights @ p + (weights @ y if arranged is None else arranged)) ** 2

    def gradient(self, p, y, weights, arranged=None):
        return super().gradient(p, y, weights)


@breaks("extension")
class ExtendedByAnotherLoss(Huber):
    def extension(self):
        return Squared()


@breaks("mean")
class CentredMean(Squared):
    def mean(self, p):
        return p - p.mean(axis=0)


@breaks("portable")
class HoldsAFunction(Squared):
    portable = True

    def __init__(self):
        object.__setattr__(self, "hook", lambda: None)


@breaks("conjugate")
class DomainTooWide(Absolute):
    def conjugate(self, u, y):
        return np.where(of.row_norm(u) <= 1.02, of.row_dot(u, y), np.inf)


@breaks("conjugate")
class SmoothDomainTooWide(Huber):
    def conjugate(self, u, y):
        inside = super().conjugate(u / 1.02, y) < np.inf
        return np.where(inside, Squared().conjugate(u, y) + of.row_dot(u, u) / 4, np.inf)


@breaks("convexity")
class ClaimsConvexity(Cauchy):
    convex = True


@breaks("subgradient")
class BothBranchesOnTheKink(Quantile):
    def gradient(self, p, y):
        return super().gradient(p, y) - (p == y)


@breaks("smoothness")
class KinkWithCurvature(Hinge):
    def curvature(self, p, y):
        return of.Curvature(np.zeros(len(p)))


@breaks("curvature")
class HolomorphicCurvature(Huber):
    def curvature(self, p, y):
        return of.Curvature(self.bend(of.row_norm(p - y)))


@breaks("quadratic")
class ClaimsToBeQuadratic(Huber):
    quadratic = True


@breaks("prox")
class ProxWithHalfTheStep(Absolute):
    def prox(self, p, y, step):
        return super().prox(p, y, step / 2)


@breaks("conjugate")
class ConjugateWithoutTarget(Squared):
    def conjugate(self, u, y):
        return of.row_dot(u, u) / 4


@breaks("conjugate")
class ConjugateWithoutDomain(Absolute):
    def conjugate(self, u, y):
        return of.row_dot(u, y)


@breaks("envelope")
class EnvelopeTooWide(Quantile):
    def envelope(self, width):
        return super().envelope(2 * width)


@breaks("recession")
class ClaimsToFallForEver(SquaredHinge):
    def recession(self, y):
        return sparse.diags_array(y)


@breaks("labels")
class UnnormalisedProbabilities(Logistic):
    def probabilities(self, p):
        return np.exp(np.c_[-p.real, p.real])


@breaks("start")
class StartsFromItself(Cauchy):
    def start(self):
        return self


# Majorizers


@breaks("majorization", loss="logistic")
class HalfTheCurvature(LogisticBound):
    weight = 1 / 16


@breaks("majorization", loss="exponential")
class NoRadius(of.QuadraticMajorizer):
    def majorize(self, p, y):
        return replace(of.loss("exponential").majorizer().majorize(p, y), radius=np.inf)


@breaks("tangency", loss="logistic")
class Floats(LogisticBound):
    def majorize(self, p, y):
        bound = super().majorize(p, y)
        return replace(bound, value=bound.value + 0.01)


@breaks("tangency", loss="logistic")
class Tilted(LogisticBound):
    def majorize(self, p, y):
        bound = super().majorize(p, y)
        return replace(bound, gradient=1.01 * bound.gradient)


@breaks("bound_shapes", loss="logistic")
class ColumnOfWeights(LogisticBound):
    def majorize(self, p, y):
        return replace(super().majorize(p, y), weight=np.ones((len(p), 1)))


@breaks("bound_dtypes", loss="logistic")
class ComplexWeights(LogisticBound):
    def majorize(self, p, y):
        return replace(super().majorize(p, y), weight=1 + p * p.conj())


@breaks("bound_inputs_untouched", loss="logistic")
class MarginInPlace(LogisticBound):
    def majorize(self, p, y):
        p *= y
        return super().majorize(p * y, y)


@breaks("majorization", "spread", 0.3, loss="exponential")
@breaks("tangency", "lift", 0.01, loss="exponential")
@breaks("progress", "sign", 0, loss="exponential")
@breaks("descent", "sign", -1, loss="exponential")
@dataclass
class AlteredJensen(Jensen):
    attribute: str
    number: float

    def surrogate(self, problem, point):
        super().surrogate(problem, point)
        return type("Altered", (JensenSurrogate,), {self.attribute: self.number})(point)


@breaks("surrogate_inputs_untouched", loss="exponential")
class MovesThePoint(Jensen):
    def surrogate(self, problem, point):
        point.theta += 1
        return super().surrogate(problem, point)


@breaks("descent", loss=PHOTONS)
class UnnormalisedRichardsonLucy(RichardsonLucy):
    normalised = False


@breaks("tangency", loss=of_residual("far away", lambda r: np.where(r > 1e7, r, np.inf), np.sign))
class NeverBuilt(Jensen):
    """Nothing is wrong that a law could see, and that is no pass."""


@breaks("majorization", loss="absolute")
class WeightIsNaN(of.QuadraticMajorizer):
    def majorize(self, p, y):
        size = of.row_norm(p - y)
        return of.Quadratic(p, size, Absolute().gradient(p, y), size / (2 * size**2))


# Penalties


@breaks("prox")
class ClipsAndRenormalises(Simplex):
    def prox(self, W, step):
        return W.clip(0) / W.clip(0).sum() if W.max() > 0 else np.full_like(W, 1 / W.size)


@breaks("prox")
class RescalesIntoTheBall(of.Penalty):
    def value(self, W):
        return 0.0 if abs(W).sum() <= 1 + 1e-9 else np.inf

    def prox(self, W, step):
        return W / max(1, abs(W).sum())


@breaks("conjugate", np.linalg.norm)
@breaks("conjugate", lambda Z: np.linalg.norm(Z, axis=0).max())
@breaks("conjugate", lambda Z: np.linalg.norm(Z, 2) / 1.02)
@dataclass
class WrongDualNorm(Nuclear):
    dual_norm: object

    def conjugate(self, Z):
        return 0.0 if self.dual_norm(Z.reshape(len(Z), -1)) <= 1 + 1e-9 else np.inf


@breaks("shapes")
class TakesOnlyOneColumn(Nuclear):
    def check(self, shape):
        pass

    def value(self, W):
        return super().value(W.reshape(len(W), 1))


@breaks("conjugate")
class BoxTooWide(L1):
    def conjugate(self, Z):
        return super().conjugate(Z / 1.02)


@breaks("bounds", lower=-1, upper=2)
class BoundsTooWide(Box):
    def bounds(self, shape):
        return tuple(1.02 * bound for bound in super().bounds(shape))


@breaks("with_strength", factors=[1, 2, 3, 4])
class StrengthLosesTheFactors(L1):
    def with_strength(self, strength):
        return type(self)(strength)


@breaks("prox")
class ThresholdsPartsApart(L1):
    def prox(self, W, step):
        soft = super().prox
        return (
            soft(W.real, step) + 1j * soft(W.imag, step) if W.dtype.kind == "c" else soft(W, step)
        )


@breaks("gradient")
class RidgeWithAHalf(Ridge):
    def gradient(self, W):
        return super().gradient(W) / 2


@breaks("curvature")
class NormBendsAlongItself(Group):
    def curvature(self, W):
        return of.GroupCurvature(super().curvature(W).across)


@breaks("kinks")
class UnmarkedKinks(L1):
    def curvature(self, W):
        return super().curvature(W).on_face()


@breaks("kinks", lower=0)
class UnmarkedBoundary(Box):
    def curvature(self, W):
        return super().curvature(W).on_face()


@breaks("kinks")
class EverythingPinned(L1):
    def curvature(self, W):
        return of.GroupCurvature(np.full(W.shape, np.inf))


@breaks("majorization")
class ReweightsTooFast(MCP):
    def majorizer(self, W):
        return super().majorizer(2 * W)


@breaks("majorizer's laws")
class BoundHasAWrongProx(MCP):
    def majorizer(self, W):
        return ThresholdsPartsApart(factors=super().majorizer(W).factors)


@breaks("blocks")
class ClaimsSeparability(of.Penalty):
    def value(self, W):
        return of.norm(W)

    def blocks(self, d):
        return np.arange(d)


@breaks("block strengths", factors=[1, 2, 3, 4])
class StrengthsWithoutFactors(L1):
    def block_strengths(self, d):
        return np.full(d, self.strength)


@breaks("restrict", factors=[1, 2, 3, 4])
class KeepsTheFirstFactors(L1):
    def restrict(self, features):
        return super().restrict(np.arange(len(features)))


@breaks("recession", lower=0)
class SwappedRecession(Box):
    def recession(self, d):
        return super().recession(d)[::-1]


@breaks("terms", 0.5, operator=np.diff(np.eye(4), axis=0))
class TermsLoseTheStrength(L1):
    def terms(self):
        return (of.Composed(L1(), self.operator),)


_D = np.array([[1, 1j, 0], [0, 2, -1j]])


class _Transposed(Dense):
    def _adjoint(self, U):
        return _D.T @ U


@breaks("adjoint")
class TransposeForAdjoint(of.Penalty):
    def value(self, W):
        return abs(_D @ W).sum()

    def terms(self):
        return (of.Composed(L1(), _Transposed(_D)),)


# Step rules


@breaks("proposals")
class YieldsArrays(FixedRate):
    def steps(self, problem, start):
        return (point.theta for point in super().steps(problem, start))


@breaks("proposals")
class StalePredictions(FixedRate):
    def steps(self, problem, start):
        yield of.Point(problem, start.theta - 0.1 * start.gradient, start.prediction)


@breaks("inputs_untouched")
class NegatesTheGradientInPlace(FixedRate):
    def direction(self, point):
        return np.negative(point.gradient, out=point.gradient)


@breaks("stateless")
class RemembersItsRate(of.StepRule):
    rate = 0.2

    def steps(self, problem, start):
        while True:
            self.rate *= 0.99
            yield (start := start.moved(-start.gradient, self.rate))


@breaks("monotone", 1.5)
class ClaimsMonotony(FixedRate):
    monotone = True


@breaks("optimum")
class Climbs(FixedRate):
    def direction(self, point):
        return point.gradient


@breaks("optimum")
class IgnoresThePenalty(FixedRate):
    def direction(self, point):
        return -point.loss_gradient


@breaks("optimum", textbook=False)
class MovesOnlyRealParts(FixedRate):
    def direction(self, point):
        return -point.gradient.real


@breaks("optimum", 0.05)
@breaks("optimum", 1e-3, textbook=False, seed=0)
class SampledWithoutPenalty(SGD):
    def direction(self, point, rows):
        return super().direction(point, rows) + point.penalty_gradient


@breaks("optimum", 0.05)
@breaks("optimum", 1e-3, textbook=False, seed=0)
class SampledWithoutConjugate(SGD):
    def adjoint(self, A):
        return A.T


@breaks("optimum", 0.05)
@breaks("optimum", 1e-3, textbook=False, seed=0)
class SampledWithoutWeights(SGD):
    def shares(self, design):
        return None


@breaks("optimum")
class GivesUp(of.StepRule):
    def steps(self, problem, start):
        yield next(of.step("gd").steps(problem, start), start)


# Criteria


@breaks("reasons")
class ReturnsTrue(Target):
    def check(self, state):
        return state.iteration > 2


@breaks("reasons")
class AssumesAGap(Target):
    def check(self, state):
        return "small gap" if state.gap < 1e-3 else None


@breaks("stateless")
class RemembersTheBest(Target):
    best = np.inf

    def check(self, state):
        improved, self.best = state.objective < self.best, min(self.best, state.objective)
        return None if improved else "no improvement"


@breaks("stateless")
class SharesItsMemory(Patient):
    def for_run(self, problem):
        return self


@breaks("inputs_untouched")
class ScalesTheGradient(Target):
    def check(self, state):
        state.point.gradient[...] *= 2


@breaks("combination")
class ShortCircuits(Target):
    def __or__(self, other):
        return self


# Inner products

BROKEN += [
    ("hermitian", (lambda a, b: (a * b).sum(), of.norm)),
    ("linearity", (np.vdot, of.norm)),
    ("norm", (of.inner, lambda a: abs(np.sqrt((a * a).sum() + 0j)))),
]
