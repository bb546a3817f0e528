"""The laws of a `Likelihood`: what `infer` reports must belong to the model that the loss fits."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from optframe.numerics.algebra import Array, norm
from optframe.parts.likelihood import Likelihood
from optframe.testing import strategies
from optframe.testing._function import along
from optframe.testing._law import Cases, Law, Violation, needs, require, rule, show
from optframe.testing._limits import DIFFERENCE_ERROR, INEXACT
from optframe.testing._segment import Segment

# Densities are integrated by the trapezoid rule in the logarithm of a distance, at these nodes.
_LOGS, _SPACING = np.linspace(-30, 30, 601, retstep=True)
# Every small count is an outcome, and each large one stands for its neighbours.
_COUNTS = np.unique(np.r_[0, np.geomspace(1, 1e9, 800).round()])
# Predictions are kept this small, so that the nodes are close wherever the probability lies.
_MODERATE = 2.0
# A mean curvature may be off by this many times the error of the total probability.
_MEAN_MARGIN = 3


class _Measure(NamedTuple):
    outcomes: Array
    widths: Array
    discrete: bool = False


@rule("deviance", "up to a term in y alone, it is a positive multiple of the value.")
def deviance(case: Segment) -> None:
    f = case.row
    points = along(case.start, case.end - case.start, [0.0, 0.4, 1.0])
    values, deviances = (f.each(method, points) for method in ("value", "deviance"))
    needs(np.isfinite(values).all())
    (a, b), (c, d) = np.diff(values), np.diff(deviances)
    slack = INEXACT * f.rounding(points, values).max() * (f.unit + np.abs(deviances).max())
    require(
        abs(a * d - b * c) <= slack and a * c + b * d >= -slack,
        f"where the values are {show(values)}, the deviances are {show(deviances)}",
    )


def _measures(loss: Likelihood, p: Array) -> Iterator[_Measure]:
    """Yield each sense in which the loss could be a density."""
    target, distances = loss.domain.target, np.exp(_LOGS)
    if loss.domain.labelled:
        for codes in map(loss.codes, strategies.class_counts(loss)):
            if np.shape(codes)[1:] == p.shape:
                yield _Measure(np.asarray(codes, float), np.ones(len(codes)), discrete=True)
        return
    inside, widths, counts, edges = distances, _SPACING * distances, _COUNTS, np.zeros(0)
    match target:
        case "numbers":
            inside, widths = p + np.r_[-distances, distances], np.tile(widths, 2)
            counts = np.r_[-counts[:0:-1], counts]
        case "proportions":
            inside, widths = expit(_LOGS), _SPACING * expit(_LOGS) * expit(-_LOGS)
            edges = counts = np.array([0.0, 1.0])
        case "nonnegative":
            edges = counts[:1]
        case "positive":
            counts = counts[1:]
    yield _Measure(counts, np.gradient(counts), discrete=True)
    yield _Measure(inside, widths)
    if len(edges):
        yield _Measure(np.r_[edges, inside], np.r_[np.ones(len(edges)), widths])


def _distribution(loss: Likelihood, p: Array) -> tuple[Array, Array, float]:
    """Return outcomes at one prediction, probabilities that add up to one, and the sum's error."""
    one, totals = np.ones(1), []
    for outcomes, widths, discrete in _measures(loss, p):
        logs = [loss.log_likelihood(p[None].copy(), y[None].copy(), one, one) for y in outcomes]
        masses = np.nan_to_num(widths * np.exp(logs))
        total = masses.sum()
        totals.append(total)
        # Where a density has a kink or a jump, the odd and the even nodes disagree.
        roughness = 0 if discrete else abs(total - 2 * masses[::2].sum())
        error = DIFFERENCE_ERROR + roughness
        if abs(total - 1) <= error < _SPACING:
            return outcomes[masses > 0], masses[masses > 0], error
    raise Violation(f"at p = {show(p)} the probabilities of all targets add up to {show(totals)}")


@rule(
    "density",
    "the value must keep every constant of the density, or else supply `log_likelihood`; and"
    " `information` is the mean of `curvature` over the targets that the model would give.",
)
def density(case: Segment) -> None:
    f, p = case.row, np.asarray(case.start.real.clip(-_MODERATE, _MODERATE))
    needs(np.isfinite(f.at("value", p)))
    loss, one = f.part, np.ones(1)
    assert isinstance(loss, Likelihood)
    if np.isnan(loss.log_likelihood(p[None].copy(), f.targets(1), one, one)):
        return  # it has no formula
    outcomes, masses, error = _distribution(loss, p)
    if loss.provides(Likelihood.information) and f.provides("curvature"):
        rows = np.repeat(p[None], len(outcomes), axis=0)
        way = np.broadcast_to(1 + case.end.real**2, rows.shape).copy()
        expected = masses @ loss.curvature(rows.copy(), outcomes).apply(way)
        claimed = loss.information(rows, outcomes).apply(way)[0]
        require(
            norm(claimed - expected) <= _MEAN_MARGIN * error * norm(expected),
            f"at p = {show(p)} the information is {show(claimed)}, not {show(expected)}",
        )


def likelihood_laws(loss: Likelihood, cases: Cases) -> Iterator[Law]:
    """Yield the laws of a likelihood of independent rows."""
    yield deviance.over(cases, 10)
    # A dispersion is unknown, and further data such as censoring change what the outcomes are.
    domain = loss.domain
    plain = domain.labelled or not (domain.vector or domain.complex)
    if plain and not (loss.dispersed or domain.data):
        yield density.over(cases, 6)
