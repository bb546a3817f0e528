"""`Fit`: a problem at its optimum, with the derivatives there that a covariance is made of."""

from typing import Self

import numpy as np

from optframe.model.point import Point
from optframe.numerics.algebra import Array, flat_real
from optframe.numerics.coupled import CoupledCurvature
from optframe.numerics.curvature import Curvature
from optframe.numerics.lazy import lazy
from optframe.numerics.rounding import SUM_ROUNDING
from optframe.parts.likelihood import Likelihood
from optframe.parts.loss import Loss
from optframe.parts.parameters import Parameters, Sensitivities
from optframe.storage.tuning import SMALL_ENTRIES
from optframe.tasks.inference import thresholds
from optframe.tasks.inference.basis import Basis
from optframe.tasks.inference.coordinates import Coordinates
from optframe.tasks.inference.curvature import (
    gradient_change,
    has_exact_curvature,
    row_curvature,
    typical_residual,
)


class Fit:
    """A point, with the `fields` of its loss that were fitted beside it by maximum likelihood.

    Vectors and matrices are in the `coordinates` and then those parameters. They belong to the
    objective, which is a weighted mean over the rows.
    """

    def __init__(self, point: Point, fields: tuple[str, ...], coordinates: Coordinates) -> None:
        self.point, self.fields, self.coordinates = point, fields, coordinates
        self.problem, self.loss = point.problem, point.problem.loss
        self.weights = point.problem.design.weights
        self.parameters = Parameters(self.loss, fields)
        self.values = self.parameters.values if fields else np.zeros(0)
        self.size = coordinates.size + len(self.values)
        self.width = flat_real(point.prediction[:1]).size
        """How many real numbers a row's prediction has."""

    @classmethod
    def at(cls, point: Point, fields: tuple[str, ...]) -> Self:
        """Return the fit, in coordinates that suit it."""
        problem, design = point.problem, point.problem.design
        shrinkage = np.zeros(design.size)
        for term in problem.smooth_terms:
            shrinkage[: design.d] += term.curvature(point.coef).level(point.coef)
        if shrinkage.any() and problem.loss.smooth:
            p = point.prediction
            shrinkage /= design.mean(problem.curvature(p).level(p)) or 1
        # With thresholds that were given, not fitted, the intercept is a parameter like any other.
        absorbs = design.intercept and problem.loss.provides(Loss.absorb)
        absorbs = absorbs and bool(fields or problem.loss.absorb(1.0) == problem.loss)
        return cls(point, fields, Coordinates(problem, Basis.of(design, shrinkage), absorbs))

    # In the user's terms

    def names(self) -> tuple[str, ...]:
        """Return the name of each of the `estimates`."""
        return *self.coordinates.names(), *self.parameters.names

    def estimates(self) -> Array:
        """Return the intercept, the coefficients and the loss's parameters."""
        coefficients, absorbed = self.coordinates.estimates(self.point.theta)
        return np.concatenate([coefficients, self.values + absorbed * self._absorption])

    def user_covariance(self, cov: Array) -> Array:
        """Return the covariance of the `estimates`, given that of the coordinates."""
        matrix, absorbed = self.coordinates.to_user()
        m = len(self.values)
        jacobian = np.block(
            [
                [matrix, np.zeros((len(matrix), m))],
                [np.outer(self._absorption, absorbed), np.eye(m)],
            ]
        )
        return np.asarray(jacobian @ cov @ jacobian.T)

    @lazy
    def _absorption(self) -> Array:
        """How the loss's parameters change when they take in an intercept of one."""
        if not (self.fields and self.loss.provides(Loss.absorb)):
            return np.zeros(len(self.values))
        return np.asarray(Parameters(self.loss.absorb(1.0), self.fields).values - self.values)

    # Derivatives

    @lazy
    def sensitivities(self) -> Sensitivities:
        """The loss's derivatives in its fitted parameters."""
        p, data = self.point.prediction, {**self.problem.loss_data, "weights": self.weights}
        if not self.fields:
            return Sensitivities(np.zeros((0, len(p))), np.zeros((0, *p.shape)), np.zeros((0, 0)))
        return self.loss.sensitivities(p, self.problem.y, fields=self.fields, **data)

    @property
    def gradient(self) -> Array:
        """The objective's gradient."""
        in_coordinates = flat_real(self.point.gradient) @ self.coordinates.to_theta
        return np.concatenate([in_coordinates, self.sensitivities.scores @ self.weights])

    @lazy
    def curvature(self) -> Curvature:
        """The loss's curvature. If it couples rows and gives none, this is a rough stand-in."""
        if self.loss.couples_rows:
            return self.problem.curvature(self.point.prediction)
        return row_curvature(self.point)

    def weighted_adjoint(self, U: Array, weights: Array) -> Array:
        """Return the weighted sum of the rows' gradients U, in the coordinates."""
        return self.coordinates.adjoint((U.T * weights).T)

    def bordered(self, block: Array, sides: Array, weights: Array, corner: Array) -> Array:
        """Extend a matrix in the coordinates by the loss's parameters, given their rows' terms."""
        side = np.zeros((len(sides), len(block)))
        for j, U in enumerate(sides):
            side[j] = self.weighted_adjoint(U, weights)
        return np.block([[block, side.T], [side, corner]])

    @lazy
    def loss_hessian(self) -> Array:
        """The observed second derivative of the mean loss."""
        if self.loss.couples_rows:
            block = self._coupled_hessian()
        else:
            block = self.coordinates.gram(self.curvature.scaled(self.weights))
        found = self.sensitivities
        return self.bordered(block, found.mixed, self.weights, found.hessian)

    @lazy
    def expected_curvature(self) -> Curvature:
        """Each row's expected curvature if the loss gives it, as in R's `glm`, or else its own."""
        loss, problem = self.loss, self.problem
        if isinstance(loss, Likelihood) and loss.provides(Likelihood.information):
            return loss.information(self.point.prediction, problem.y, **problem.loss_data)
        return self.curvature

    @lazy
    def information(self) -> Array:
        """`loss_hessian`, with expected values wherever a likelihood gives them."""
        if not isinstance(self.loss, Likelihood) or self.loss.couples_rows:
            return self.loss_hessian
        block = self.coordinates.gram(self.expected_curvature.scaled(self.weights))
        found = self.sensitivities
        sides = found.mixed * (not self.loss.orthogonal)
        return self.bordered(block, sides, self.weights, found.hessian)

    def _coupled_hessian(self) -> Array:
        coordinates, curvature, size = self.coordinates, self.curvature, self.coordinates.size
        matrix = np.zeros((size, size))
        if isinstance(curvature, CoupledCurvature) and has_exact_curvature(self.loss):
            batch = max(SMALL_ENTRIES // len(self.weights), 1)
            for span in (slice(first, first + batch) for first in range(0, size, batch)):
                pulls = self.problem.design.weighted_adjoint(
                    curvature.apply(coordinates.columns(span))
                )
                matrix[span] = pulls.T @ coordinates.to_theta
        else:
            change = gradient_change(self.point, typical_residual(self.point, curvature))
            for j, unit in enumerate(np.eye(size)):
                matrix[j] = self.weighted_adjoint(change(self.predicted(unit)), self.weights)
        return (matrix + matrix.T) / 2

    def predicted(self, step: Array) -> Array:
        """Return the change in the predictions for a step in the coordinates."""
        return self.problem.design.apply(self.coordinates.direction(step))

    @lazy
    def penalty_hessian(self) -> Array:
        """The second derivative of the penalty."""
        W, size = self.point.coef, self.coordinates.size
        matrix, to_coef = np.zeros((self.size,) * 2), self.coordinates.to_theta[: flat_real(W).size]
        for term in self.problem.smooth_terms:
            matrix[:size, :size] += to_coef.T @ term.curvature(W).real_matrix(W) @ to_coef
        return matrix

    def inverse(self, loss_hessian: Array) -> Array:
        """Invert a Hessian of the loss plus the penalty's, or refuse a fit that is not isolated."""
        hessian, size = loss_hessian + self.penalty_hessian, self.coordinates.size
        # The coordinates share a unit, so a direction that is flat stands out.
        bends = hessian.diagonal().copy()
        bends[:size] = bends[:size].max(initial=0)
        if not (np.isfinite(hessian).all() and bends.min() > 0):
            raise ValueError(f"{self.loss.label} has no finite, positive curvature at this fit")
        units = np.outer(bends**-0.5, bends**-0.5)
        values, vectors = np.linalg.eigh(hessian * units)
        if values[0] <= self._flat * values[-1]:
            raise ValueError(
                f"the fit does not determine {self.most_moved(vectors[:, 0] * bends**-0.5)!r}: the"
                " objective does not curve upward along it, as with separation or a parameter that"
                " is not identified"
            )
        return np.asarray((vectors / values) @ vectors.T * units)

    @property
    def _flat(self) -> float:
        """The share of the greatest curvature that the Hessian's own errors could explain."""
        if self.fields or not has_exact_curvature(self.loss):
            return thresholds.FLAT_BY_DIFFERENCES
        return max(thresholds.FLAT, SUM_ROUNDING * (self.coordinates.basis.gram_condition or 1))

    def most_moved(self, step: Array) -> str:
        """Name the parameter that a step moves most, beside its spread under a unit covariance."""
        moved = self.user_covariance(np.outer(step, step)).diagonal()
        spread = self.user_covariance(np.eye(self.size)).diagonal()
        return self.names()[int(np.argmax(moved / np.where(spread > 0, spread, np.inf)))]
