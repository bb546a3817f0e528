"""Fits for a loss that is a multiple of the squared error: they need only the Gram matrix."""

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins.steps.active_set.columns import columns_of
from optframe_plugins.steps.active_set.entries import EntrySolver
from optframe_plugins.steps.active_set.groups import GroupSolver
from optframe_plugins.steps.active_set.trail import Trail
from optframe_plugins.steps.active_set.working_set import (
    WorkingSet,
    independent_parts,
    on_coordinates,
)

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
        self._features = features = working.features
        hessian, slope = self._bend * self._gram_of(features), self._slope_of(features)
        self._models = [
            _Model(hessian, slope, self._penalty, outputs, part)
            for outputs, part in independent_parts(working, self._penalty, self._problem.design.d)
        ]

    def _gram_of(self, features: Array) -> Array:
        design, whole, count = self._problem.design, self._whole, len(features)
        if whole is not None:
            return whole if count == design.d else whole[np.ix_(features, features)]
        if design.matrix.is_sparse and not self._complex:
            return columns_of(design, features).gram(design.weights)[:count, :count]
        return design.columns(features).full_gram[:count, :count]

    def fit(self, numbers: Array, trail: Trail, aim: float, duals: bool) -> of.Proposal | None:
        """Return the fits at some strengths, whose gradients are right to the share `aim`."""
        features, intercept = self._features, self._problem.design.intercept
        start = trail.nearest(numbers[0], features)
        thetas = np.zeros((len(numbers), *start.shape), self._u.dtype)
        for model in self._models:
            thetas[:, model.outputs, model.columns] = model.fits(
                start, trail.strengths[numbers], aim
            )
        if intercept:
            thetas[..., -1] = self._intercept
        trail.record(numbers, features, thetas)
        return of.Proposal(numbers, features, thetas)


class _Model:
    """The quadratic on the real coordinates of some outputs, with their part of a working set."""

    def __init__(
        self, hessian: Array, slope: Array, penalty: of.Separable, outputs: slice, part: WorkingSet
    ) -> None:
        self.outputs, self.columns = outputs, part.columns
        owners, grouped = part.owners, penalty.groups is not None
        if grouped or len(self.columns) < len(hessian):
            hessian = hessian.take(self.columns, 0).take(self.columns, 1)
        if slope.dtype.kind == "c":
            hessian = of.linalg.real_matrix(hessian, np.zeros(1, complex))
            owners, grouped = owners.repeat(2), True
        self._hessian, self._empty_slope = hessian, self._reals(slope)
        own = on_coordinates(penalty, part.blocks, owners, grouped)
        self._solver = (GroupSolver if grouped else EntrySolver)(hessian, own)

    def _reals(self, theta: Array) -> Array:
        reals: Array = np.ascontiguousarray(theta[self.outputs].take(self.columns, 1)).view(float)
        return reals

    def fits(self, start: Array, strengths: Array, aim: float) -> Array:
        """Return the coefficients at each strength."""
        w = self._reals(start)
        slope = self._empty_slope + w @ self._hessian
        return self._solver.minimize(strengths, w, slope, aim).view(start.dtype)
