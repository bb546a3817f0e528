"""Fits for a loss that is a multiple of the squared error: they need only the Gram matrix."""

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins.steps.active_set.columns import columns_of
from optframe_plugins.steps.active_set.entries import EntrySolver
from optframe_plugins.steps.active_set.groups import GroupSolver
from optframe_plugins.steps.active_set.trail import Trail
from optframe_plugins.steps.active_set.working_set import WorkingSet, on_coordinates

# Residuals whose mean is at most this many times their spread cost a product few digits.
_NEAR = 10


class QuadraticFitter:
    """Fits at many strengths with no pass over the rows, given the loss's constant curvature."""

    def __init__(
        self, start: of.Point, penalty: of.Separable, bend: float, gram: Array | None
    ) -> None:
        problem = start.problem
        self._problem, self._penalty, self._bend, self._whole = problem, penalty, bend, gram
        design, u = problem.design, problem.point().derivative
        self._complex = u.dtype.kind == "c"
        # The columns are centred, so the intercept is the same in every fit.
        mean = design.weights @ u if design.intercept else 0 * u[0]
        self._intercept = np.reshape(-mean / bend, -1)
        self._u = u - mean
        self.slope: Array | None = None
        """The gradient at the empty model, if that is the start."""
        if not start.coef.any():
            # Whoever comes next can use the start's own gradient too.
            near = design.rms(start.derivative) <= _NEAR * design.rms(self._u)
            gradient = start.loss_gradient if near else design.weighted_adjoint(self._u)
            self.slope = gradient[: design.d].T.reshape(-1, design.d)

    def _slope_of(self, features: Array) -> Array:
        if self.slope is not None:
            return np.asarray(self.slope[:, features])
        gradient = self._problem.design.columns(features).weighted_adjoint(self._u)
        return gradient[: len(features)].T.reshape(len(self._intercept), -1)

    def coordinates(self, working: WorkingSet) -> int:
        """Return the size of a working set's Hessian."""
        return len(working.features) * (1 + self._complex)

    def use(self, working: WorkingSet) -> None:
        """Go over to another working set."""
        self._working, owners = working, working.owners
        gram, grouped = self._gram_of(working.features), self._penalty.groups is not None
        if grouped:
            gram = gram.take(working.columns, 0).take(working.columns, 1)
        self._hessian = self._bend * gram
        if self._complex:
            self._hessian = of.linalg.real_matrix(self._hessian, np.zeros(1, complex))
            owners, grouped = owners.repeat(2), True
        self._empty_slope = self._reals(self._slope_of(working.features))
        penalty = on_coordinates(self._penalty, working.blocks, owners, grouped)
        self._solver = (GroupSolver if grouped else EntrySolver)(self._hessian, penalty)

    def _reals(self, theta: Array) -> Array:
        reals: Array = np.ascontiguousarray(theta.take(self._working.columns, axis=1)).view(float)
        return reals

    def _gram_of(self, features: Array) -> Array:
        design, whole, count = self._problem.design, self._whole, len(features)
        if whole is not None:
            return whole if count == design.d else whole[np.ix_(features, features)]
        if design.matrix.is_sparse and not self._complex:
            return columns_of(design, features).gram(design.weights)[:count, :count]
        return design.columns(features).full_gram[:count, :count]

    def fit(self, numbers: Array, trail: Trail, aim: float, duals: bool) -> of.Proposal | None:
        """Return the fits at some strengths, whose gradients are right to the share `aim`."""
        working, intercept = self._working, self._problem.design.intercept
        w = self._reals(trail.nearest(numbers[0], working.features))
        slope = self._empty_slope + w @ self._hessian
        fits = self._solver.minimize(trail.strengths[numbers], w, slope, aim)
        thetas = np.empty((*fits.shape[:2], len(working.features) + intercept), self._u.dtype)
        thetas[..., working.columns] = fits.view(thetas.dtype)
        if intercept:
            thetas[..., -1] = self._intercept
        trail.record(numbers, working.features, thetas)
        return of.Proposal(numbers, working.features, thetas)
