"""The S-estimate: the fit whose residuals have the least bisquare M-scale.

It withstands any outliers, in X as in y, that are fewer than half of the rows (Rousseeuw and Yohai,
1984). The search is fast-S (Salibian-Barrera and Yohai, 2006), on a sample of the rows.
"""

import math
from collections.abc import Callable

import numpy as np

import optframe as of
from optframe import EPS, Array
from optframe_plugins.losses.robust import residuals, tuning
from optframe_plugins.losses.robust.residuals import ACCURACY

# The bisquare's radius, in scales, at which a mean of one half is consistent for normal errors.
_RADIUS = 1.548
# An outlier keeps this much of its weight in least absolute deviations. So a factor's rare level,
# whose rows may all look like outliers at first, is still drawn to their median.
_TRACE = 1e-3
# Relative to the largest, a singular value below this is rounding error.
_FAINTEST = 4096 * EPS


def s_estimate(
    problem: of.Problem,
    bisquare: Callable[[float], of.Loss],
    convex_fit: Callable[[of.Problem], of.Point],
) -> tuple[of.Point, float]:
    """Return the S-estimate, shrunk by any penalty, and the M-scale of its residuals.

    With too many coefficients for a search it descends from the `convex_fit`. With too few rows
    even for that, it is the penalised `convex_fit` itself.
    """
    design, bare = problem.design, problem.replace(penalty=None)
    floor = residuals.spread_and_floor(problem, residuals.level(problem))[1]
    if design.n < 2 * design.size:
        point = convex_fit(problem)
        return point, _Scale(design.weights, 0, floor).of(point)
    if design.size > tuning.MOST_SEARCHED:
        scale, point = _Scale(design.weights, design.size, floor), convex_fit(bare)
    else:
        sample = _Sample(bare, floor)
        scale = _Scale(design.weights, sample.rank, floor)
        point = min((of.Point(bare, theta) for theta in sample.search()), key=scale.of)
    # The scale is stationary at the optimum, so alternating converges quadratically.
    size = scale.of(point)
    for _ in range(tuning.MOST_FITS):
        at = point.on(bare.replace(loss=bisquare(_RADIUS * size)))
        point = of.subsolve(at, tuning.SCALE_FORCING * ACCURACY * size**2)
        before, size = size, scale.of(point)
        if size >= before * (1 - math.sqrt(ACCURACY)):
            break
    if problem.terms:
        # At the unshrunk scale a bisquare could not resist the penalty, and would give up all rows.
        point = _least_squares(point.on(problem), _weights(residuals.sizes(point), size, 0))
        size = scale.of(point)
    return point, size


def _least_squares(point: of.Point, weights: Array) -> of.Point:
    """Return the penalised least-squares fit, with these further weights on the rows."""
    problem, p = point.problem, point.prediction
    weights = weights / problem.design.mean(weights)
    slope = of.per_row(weights, p) * (p - problem.y)
    return of.LocalModel(p, slope, of.Curvature(weights)).minimize(problem.feasible(point))


def _rho(sizes: Array, scale: Array | float) -> Array:
    """Return Tukey's bisquare, which rises from 0 to 1."""
    rest = 1 - np.minimum(sizes / (_RADIUS * scale), 1) ** 2
    return np.asarray(1 - rest * rest * rest)


def _weights(sizes: Array, scale: Array | float, trace: Array | float) -> Array:
    """Return the bisquare's weights, with a trace of those of least absolute deviations."""
    share = sizes / (_RADIUS * scale)
    return np.asarray((1 - np.minimum(share, 1) ** 2) ** 2 + trace / np.maximum(share, 1))


def _draw(design: of.linalg.Design, like: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return some rows, and weights with which they stand for all.

    Half are drawn by their leverage, so that each rare level of a factor is among them.
    """
    count = max(tuning.SAMPLE_ROWS, tuning.SAMPLE_ROWS_EACH * design.size)
    if design.n <= count:
        return np.arange(design.n), design.weights
    # A row's leverage is the variance of its fitted value when the targets are pure noise.
    noise = rng.standard_normal((tuning.PROBES, design.n)).T / np.sqrt(design.weights)[:, None]
    pull = design.weighted_adjoint(noise.astype(like.dtype, copy=False))
    system = of.linalg.LeastSquares(design, pull, of.Curvature(np.ones(design.n)))
    leverage = design.weights * of.row_norm(design.apply(system.solve(pull))) ** 2
    chances = np.minimum(count / 2 * (design.weights + of.ratio(leverage, leverage.sum())), 1)
    rows = np.flatnonzero(rng.random(design.n) < chances)
    weights = design.weights[rows] / chances[rows]
    return rows, weights / weights.sum()


class _Scale:
    """The M-scale, at which the mean bisquare is a half, less the degrees of freedom used."""

    def __init__(self, weights: Array, rank: int, floor: float) -> None:
        # The lightest row counts as one observation, so that integer weights repeat rows.
        self.mean = (1 - rank * float(weights.min())) / 2
        self._weights, self._floor = weights, floor

    def of(self, point: of.Point) -> float:
        from scipy.optimize import brentq

        sizes = residuals.sizes(point)

        def excess(logarithm: float) -> float:
            return float(self._weights @ _rho(sizes, math.exp(logarithm))) - self.mean

        low = math.log(self._floor)
        if not excess(low) > 0:
            return self._floor
        # At three times the largest residual, no row's bisquare is as much as a quarter.
        return math.exp(brentq(excess, low, math.log(3 * sizes.max()), xtol=ACCURACY**2))


class _Sample:
    """Some rows of a problem, dense and in a basis that outliers in X do not distort.

    Its methods take a batch of candidates along the first axis.
    """

    def __init__(self, problem: of.Problem, floor: float) -> None:
        design, self._like, self._floor = problem.design, problem.zeros(), floor
        self._rng = np.random.default_rng(0)
        rows, self._shares = _draw(design, self._like, self._rng)
        self._y = residuals.targets(problem)[rows].reshape(len(rows), -1)
        self._basis, block = np.diag(1 / design.scale), design.block(rows)
        for _ in range(tuning.WHITENINGS):
            Z = block @ self._basis
            directions = Z * of.ratio(1, of.row_norm(Z))[:, None]
            _, values, vectors = np.linalg.svd(self._for_theta(directions), full_matrices=False)
            kept = values > _FAINTEST * values.max(initial=0)
            self._basis = self._basis @ (vectors[kept].conj().T / values[kept])
        self._Z, self.rank = block @ self._basis, self._basis.shape[1]
        self._lengths = of.row_norm(self._Z)
        remoteness = np.maximum(self._lengths / (of.typical(self._lengths) or 1), 1)
        self._trace = _TRACE / (remoteness**2 * len(rows) * self._shares)
        self._mean = _Scale(design.weights, self.rank, floor).mean

    def search(self) -> list[Array]:
        """Return the few best values of theta."""
        if not self.rank:
            return [self._like]
        starts = self._starts()
        batches = np.array_split(starts, 1 + starts.size * self.rank // tuning.BATCH_ENTRIES)
        found = [self._descend(batch, tuning.FIRST_STEPS) for batch in batches if len(batch)]
        fits, scales = map(np.concatenate, zip(*found, strict=True))
        best = np.argsort(scales)[: tuning.FINALISTS]
        sizes = self._sizes(fits[best])
        fits, _ = self._descend(_weights(sizes, scales[best, None], self._trace), tuning.LAST_STEPS)
        return [(self._basis @ fit).reshape(self._like.shape) for fit in fits]

    def _starts(self) -> Array:
        """Return the weights of the first fits: all rows, the central half, and random subsets."""
        n = len(self._Z)
        count = min(tuning.SUBSETS, int(tuning.SEARCH_COST / (n * self.rank**2)) + 1)
        draws = self._rng.exponential(size=(count, n)) / self._shares
        elemental = draws <= np.partition(draws, self.rank - 1)[:, self.rank - 1, None]
        chosen = np.vstack([np.ones(n), self._lengths <= np.median(self._lengths), elemental])
        return np.asarray(chosen + _TRACE**2 * self._trace)

    def _descend(self, weights: Array, steps: int) -> tuple[Array, Array]:
        """Return the fits that reweighting reaches from these weights, and about their scales."""
        fits = self._fit(weights)
        sizes = self._sizes(fits)
        scales = np.median(sizes, axis=1) / residuals.NORMAL_MEDIAN
        for _ in range(steps):
            scales = self._improved(sizes, scales)
            fits = self._fit(_weights(sizes, scales[:, None], self._trace))
            sizes = self._sizes(fits)
        return fits, self._improved(sizes, self._improved(sizes, scales))

    def _improved(self, sizes: Array, scales: Array) -> Array:
        """Take one step towards each candidate's M-scale."""
        scales = np.maximum(scales, self._floor)
        excess = _rho(sizes, scales[:, None]) @ self._shares / self._mean
        return np.asarray(np.maximum(scales * np.sqrt(excess), self._floor))

    def _sizes(self, fits: Array) -> Array:
        misses = np.tensordot(fits, self._Z, (1, 1)) - self._y.T
        return np.asarray(np.linalg.norm(misses, axis=1))

    def _fit(self, weights: Array) -> Array:
        """Return weighted least-squares fits, by QR, since the weights span too much for a Gram."""
        columns = np.hstack([self._Z, self._y]).T * np.sqrt(weights * self._shares)[:, None]
        R = np.asarray(np.linalg.qr(self._for_theta(columns.swapaxes(1, 2)), "r"))[:, : self.rank]
        return np.asarray(np.linalg.solve(R[..., : self.rank], R[..., self.rank :]))

    def _for_theta(self, rows: Array) -> Array:
        """Split complex rows in two if the coefficients are real."""
        if rows.dtype.kind != "c" or self._like.dtype.kind == "c":
            return rows
        return np.concatenate([rows.real, rows.imag], axis=-2)
