"""Fits for any smooth convex loss of real predictions, by proximal Newton steps.

The method is that of Lee, Sun and Saunders (2014), with a Hessian that is kept, from step to step
and from strength to strength, for as long as it works well.
"""

import math

import numpy as np

import optframe as of
from optframe import Array
from optframe_plugins.steps.active_set import tuning
from optframe_plugins.steps.active_set.columns import columns_of
from optframe_plugins.steps.active_set.entries import EntrySolver
from optframe_plugins.steps.active_set.groups import GroupSolver
from optframe_plugins.steps.active_set.trail import Trail
from optframe_plugins.steps.active_set.working_set import WorkingSet, on_coordinates

# A softmax's Hessian is singular, and where it is confident, cancellation makes it indefinite.
# Coordinates with no kink to stop them get this much more stiffness.
_DAMPING = math.sqrt(of.EPS)


class SmoothFitter:
    """Works on vectors of coordinates, each of which is one output's entry for one column."""

    def __init__(self, problem: of.Problem, penalty: of.Separable, leeway: bool) -> None:
        """With `leeway`, fits aim at a slightly lower strength, so that no pull passes its kink.

        Without a conjugate, a pull that does costs a share of the loss, and not of the penalty.
        """
        self._leeway, self._size = leeway, 0.0
        self._problem, self._whole_penalty = problem, penalty
        self._outputs, self._weights = math.prod(problem.y.shape[1:]), problem.design.weights.copy()
        self._solver: EntrySolver | GroupSolver | None = None

    def coordinates(self, working: WorkingSet) -> int:
        """Return the size of a working set's Hessian, less any intercept."""
        return len(working.columns) * (1 if self._whole_penalty.groups is None else self._outputs)

    def use(self, working: WorkingSet) -> None:
        """Go over to another working set."""
        design, penalty, count = self._problem.design, self._whole_penalty, self._outputs
        columns, owners, grouped = working.columns, working.owners, penalty.groups is not None
        if grouped:
            outputs = np.tile(np.arange(count), len(columns))
            columns, owners = columns.repeat(count), owners.repeat(count)
        else:
            outputs = working.blocks // design.d
        free, width = count * design.intercept, len(working.features) + design.intercept
        self._features, self._shape = working.features, (count, width)
        self._output = np.append(outputs, np.arange(free))
        self._column = np.append(columns, np.full(free, width - 1))
        self._places = self._output * width + self._column
        self._in_order = count == 1 and not grouped
        self._penalty = on_coordinates(penalty, working.blocks, owners, grouped, free)
        self._columns, self._solver = columns_of(design, working.features), None
        self._scales = design.scale[design.parameters(working.features)][self._column]

    def fit(self, numbers: Array, trail: Trail, aim: float, duals: bool) -> of.Proposal | None:
        """Return the fits at some strengths, or None if one is beyond this method.

        With `duals`, each comes with a dual point whose relative gap is about `aim`. Otherwise its
        gradient is right to that share.
        """
        thetas = np.empty((len(numbers), *self._shape))
        guesses = np.empty((len(numbers), self._outputs, len(self._weights))) if duals else None
        for b, number in enumerate(numbers.tolist()):
            w = trail.guess(number, self._features).take(self._places)[None]
            if self._penalty.lower is not None:
                w = w.clip(self._penalty.lower, self._penalty.upper)
            strength, allowed = trail.strengths[number : number + 1], aim
            if self._leeway and (penalty := strength[0] * self._penalty.values(w[None])[0]):
                allowed = min(max(aim * self._size / penalty, aim), tuning.MOST_LEEWAY * aim)
                strength = strength * (1 - allowed)
            if (found := self._solve(w, strength, allowed, duals)) is None:
                return None
            thetas[b] = self._theta(found[0])
            if guesses is not None:
                guesses[b] = found[1].T
            trail.record(numbers[b : b + 1], self._features, thetas[b : b + 1])
        return of.Proposal(numbers, self._features, thetas, guesses)

    def _theta(self, w: Array) -> Array:
        if self._in_order:
            return w
        theta = np.zeros(self._shape)
        theta.put(self._places, w)
        return theta

    def _apply(self, w: Array) -> Array:
        p = self._columns.apply(self._theta(w))
        return p.T if self._problem.y.ndim == 2 else p[0]

    def _gradient(self, u: Array) -> Array:
        image = self._columns.adjoint(u.T.reshape(self._outputs, -1) * self._weights)
        return image if self._in_order else image.take(self._places)[None]

    def _objective(self, w: Array, p: Array, strength: Array) -> float:
        penalty = strength[0] * self._penalty.values(w[None])[0]
        return float(self._weights @ self._problem.losses(p) + penalty)

    def _solve(
        self, w: Array, strength: Array, aim: float, duals: bool
    ) -> tuple[Array, Array] | None:
        """Return the minimiser, and a dual point."""
        problem, last = self._problem, np.inf
        p = self._apply(w) if problem.offset is None else self._apply(w) + problem.offset
        u = problem.derivative(p)
        slope = self._gradient(u)
        for _ in range(tuning.MOST_STEPS):
            fresh = self._solver is None
            solver = self._solver = self._solver or self._rebuilt(w, p, u, strength)
            target, modelled = w.copy(), slope.copy()
            solver.minimize(strength, target, modelled, aim / 2)
            step = target - w
            decrement = of.dot(step, modelled - slope)
            # This step should shrink the error as the last did, or as any usable Hessian does.
            shrink = min(abs(decrement) / last, 1) if 0 < last < np.inf else tuning.STALE
            if not duals and self._error(slope - modelled, strength, aim) ** 2 * shrink <= aim**2:
                return target, u
            change = self._apply(step)
            if duals and abs(decrement) <= tuning.DUAL_MARGIN * aim * self._size:
                # The model's gradient meets the penalty exactly, however old its Hessian. As a dual
                # point it leaves a gap of the order of the error's square, not of the error.
                return target, u + self._curvature.apply(change)
            u = problem.derivative(p + change)
            before, slope = slope, self._gradient(u)
            noise = of.EPS * self._size
            if not of.dot(step, slope - before) <= tuning.OVERSHOOT * decrement + noise:
                length = self._length(w, p, step, change, strength)
                self._solver = None
                if not length and fresh:
                    return None
                if length < 1:
                    target, change, decrement = w + length * step, length * change, np.inf
                    u = problem.derivative(p + change)
                    slope = self._gradient(u)
            elif fresh and last <= decrement <= noise:
                return target, u  # rounding errors allow no better
            if decrement > tuning.STALE * last:
                self._solver = None
            w, p, last = target, p + change, decrement
        return None

    def _error(self, miss: Array, strength: Array, aim: float) -> float:
        """Return the largest error in the gradient, relative to its kink or to its terms' size."""
        floors = self._floors * min(tuning.BALANCE / aim, 1) if self._leeway else self._floors
        return float((np.abs(miss) / (strength * self._kinks + floors)).max())

    def _length(self, w: Array, p: Array, step: Array, change: Array, strength: Array) -> float:
        """Return the first of 1, 1/2, 1/4 and so on that lowers the objective, or else zero."""
        before = self._objective(w, p, strength)
        for length in 0.5 ** np.arange(tuning.MOST_HALVINGS):
            after = self._objective(w + length * step, p + length * change, strength)
            if of.no_higher(after, before):
                return float(length)
        return 0.0

    def _rebuilt(self, w: Array, p: Array, u: Array, strength: Array) -> EntrySolver | GroupSolver:
        """Return a solver for the Hessian at a point, and measure what errors are compared with."""
        penalty, self._curvature = self._penalty, self._problem.curvature(p)
        self._size = abs(self._objective(w, p, strength))
        self._kinks = penalty.norms if penalty.groups is None else penalty.norms[penalty.groups]
        self._floors = (self._kinks == 0) * self._scales * (self._problem.design.rms(u) or 1)
        hessian = self._hessian(p)
        if not np.isfinite(hessian.trace()):
            raise FloatingPointError("the curvature is not finite")
        return (EntrySolver if penalty.groups is None else GroupSolver)(hessian, penalty)

    def _hessian(self, p: Array) -> Array:
        if self._outputs > 1:
            return self._hessian_of_outputs(p)
        curvature, weights = self._curvature, self._weights
        if isinstance(curvature, of.CoupledCurvature):
            gram = self._columns.gram(weights * curvature.diagonal)
            stiffness = gram[-1, -1]
            gram -= self._columns.image(lambda V: curvature.relief(V.T).T * weights)
            if curvature.ignores_intercept and self._problem.design.intercept:
                gram[-1, -1] = stiffness  # nothing pulls on it, so this only keeps it still
        else:
            gram = self._columns.gram(weights * curvature.apply(np.ones_like(p)).ravel().clip(0))
        return gram if self._in_order else gram.take(self._column, 0).take(self._column, 1)

    def _hessian_of_outputs(self, p: Array) -> Array:
        hessian = np.empty((len(self._places),) * 2)
        members = [np.flatnonzero(self._output == c) for c in range(self._outputs)]
        for c, own in enumerate(members):
            unit = np.zeros_like(p)
            unit[:, c] = 1
            bends = self._curvature.apply(unit).T * self._weights
            for other, bend in zip(members[: c + 1], bends, strict=False):
                block = self._columns.cross(self._column[own], bend, self._column[other])
                hessian[own[:, None], other], hessian[other[:, None], own] = block, block.T
        free = np.flatnonzero(self._kinks == 0)
        hessian[free, free] *= 1 + _DAMPING
        return hessian
