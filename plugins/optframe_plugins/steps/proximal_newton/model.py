"""Minimising a quadratic plus one penalty with kinks.

First-order steps find which coefficients sit on a kink: sweeps of coordinate descent where they
apply, or else FISTA (Beck and Teboulle, 2009) with restarts. Newton's method on the others, the
face, then finishes in a way that ill conditioning does not slow down.
"""

import math

import numpy as np

import optframe as of
from optframe import ROUNDING, Array
from optframe.linalg import LeastSquares
from optframe_plugins.steps.common import forward_backward, positive, proximal_steps
from optframe_plugins.steps.proximal_newton import tuning
from optframe_plugins.steps.proximal_newton.coordinates import CoordinateDescent

# A proximal step so short that it only projects, and a relative change that rounding cannot make.
_ONLY_PROJECTS, _MOVED = 1e-300, 8 * ROUNDING


class ProximalModel:
    """`inner(x - theta, gradient) + (x - theta)' H (x - theta) / 2 + term(x)`, around a point."""

    def __init__(self, point: of.Point, system: LeastSquares, term: of.Penalty) -> None:
        self._point, self._system, self._term = point, system, term
        self._d = point.problem.design.d
        self._steps = proximal_steps(term, positive(system.diagonal), self._d)
        self._metric = of.per_row(1 / self._steps, point.theta)
        self._lipschitz = 1.0
        self.initial_violation = self.violation(point.theta, point.gradient)
        suited = CoordinateDescent.suits(system, term, point.theta)
        self._coordinates = CoordinateDescent(system, term) if suited else None

    def _gradient(self, x: Array) -> Array:
        return self._point.gradient + self._system.apply(x - self._point.theta)

    def _value(self, x: Array, gradient: Array) -> float:
        smooth = of.dot(x - self._point.theta, gradient + self._point.gradient) / 2
        return smooth + self._term.value(x[: self._d])

    def violation(self, x: Array, gradient: Array) -> float:
        """Return the squared size of a proximal gradient step, which is zero at the minimum."""
        move = forward_backward(self._point.problem, self._term, x, gradient, self._steps) - x
        return of.dot(move, move * self._metric)

    def minimize(self, tolerance: float) -> Array:
        """Return a point where the violation has shrunk by `tolerance`, or as near as it gets."""
        x, gradient, violation = self._point.theta, self._point.gradient, self.initial_violation
        enough = max(tolerance * violation, (ROUNDING / 2) ** 2 * of.dot(x, x * self._metric))
        count = tuning.FIRST_STEPS if self._coordinates is None else tuning.FIRST_SWEEPS
        value = np.inf
        for _ in range(tuning.MOST_ROUNDS):
            if self._coordinates is None:
                x, gradient = self._accelerate(x, gradient, count, enough)
            else:
                x, settled = self._coordinates.descend(x, gradient, count, enough)
                if settled:
                    break
                gradient = self._gradient(x)
            violation, before = self.violation(x, gradient), violation
            falling = 0 < violation < before
            rate = math.log(before / violation) / count if falling else tuning.SLOWEST_RATE
            left = math.log(violation / enough) / rate if violation > enough > 0 else 0
            if self._coordinates is not None:
                self._coordinates.expect(left)
            if self._newton_pays(x, count, left):
                x, gradient = self._descend_faces(x, gradient)
                violation = self.violation(x, gradient)
            value, before = self._value(x, gradient), value
            if violation <= enough or value >= before:
                break
            count = min(2 * count, tuning.MOST_STEPS)
        return x

    def _newton_pays(self, x: Array, done: int, left: float) -> bool:
        """Say whether Newton's steps cost less than the first-order steps that seem to be left."""
        if not self._term.provides(of.Penalty.curvature):
            return False
        cost = self._newton_cost(x)
        return left > cost and done > tuning.EARLIEST_SHARE * cost

    def _newton_cost(self, x: Array) -> float:
        """Return about how many first-order steps cost as much as a descent of the faces."""
        if not self._system.direct:
            sparse = self._system.design.matrix.is_sparse and self._coordinates is None
            return tuning.SPARSE_DESCENT if sparse else tuning.ITERATIVE_DESCENT
        free, product = np.count_nonzero(x) * (1 + np.iscomplexobj(x)), x.size * len(x) / 2
        solves = tuning.SOLVE_COST + tuning.SOLVE_SQUARE * free**2 + tuning.SOLVE_CUBE * free**3
        if not self._system.by_matrix:
            product = self._system.design.matrix.cost
            solves += tuning.GRAM_COST * product * len(x)
        overhead = tuning.STEP_OVERHEAD if self._coordinates is None else tuning.SWEEP_OVERHEAD
        return float(solves / (product + overhead))

    def _accelerate(self, x: Array, slope: Array, count: int, enough: float) -> tuple[Array, Array]:
        """Take up to `count` steps of FISTA, and return the last point with its gradient."""
        problem, ahead, ahead_slope, run = self._point.problem, x, slope, 0
        while count > 0:
            steps = self._steps / self._lipschitz
            new = forward_backward(problem, self._term, ahead, ahead_slope, steps)
            move = new - ahead
            pull = move * self._metric
            bent, size = self._system.apply(move), of.dot(move, pull)
            if not np.isfinite(bend := of.dot(move, bent)):
                raise FloatingPointError("the curvature is not finite")
            if bend > self._lipschitz * size > 0:
                self._lipschitz = max(tuning.LIPSCHITZ_GROWTH * self._lipschitz, bend / size)
                continue
            new_slope, advance = ahead_slope + bent, new - x
            run = run + 1 if of.dot(pull, advance) >= 0 else 1
            momentum = (run - 1) / (run + 2)
            ahead = new + momentum * advance
            ahead_slope = new_slope + momentum * (new_slope - slope)
            x, slope, count = new, new_slope, count - 1
            if size * self._lipschitz**2 <= enough:
                break
        return x, self._gradient(x)

    def _descend_faces(self, x: Array, gradient: Array) -> tuple[Array, Array]:
        """Take Newton steps on the face of x, moving to a smaller face whenever one hits a kink."""
        d, value, gained = self._d, self._value(x, gradient), 0.0
        # First-order steps would only undo a descent that stops short of a face's minimum.
        for _ in range(tuning.FACE_STEPS + x.size * self._system.direct):
            face = self._term.curvature(x[:d])
            if not isinstance(face, of.GroupCurvature):
                break
            free, pull, normal = np.ones(x.shape, bool), gradient.copy(), self._term.gradient(x[:d])
            free[:d] = ~face.pinned
            pull[:d] += normal
            direction = self._system.solve_on(free, -pull, face.on_face(), tuning.FACE_ACCURACY)
            if (found := self._search(x, direction, normal, face, value)) is None:
                break
            x, gradient, whole = found
            before, value = value, self._value(x, gradient)
            gained += before - value
            if whole and (face.axis is None or before - value <= tuning.FACE_GAIN * gained):
                break
        return x, gradient

    def _search(
        self, x: Array, direction: Array, normal: Array, face: of.GroupCurvature, value: float
    ) -> tuple[Array, Array, bool] | None:
        """Return a lower point along the direction that has hit a kink, or is the whole step."""
        d, low, high, length, best = self._d, 0.0, 1.0, 1.0, None
        rounding = ROUNDING * (abs(value) + self._term.value(x[:d]))
        for _ in range(tuning.SEARCH_STEPS):
            straight = x + length * direction
            trial = straight.copy()
            agreement: Array = (trial[:d] * normal.conj()).real
            if face.groups is not None:
                agreement = np.bincount(face.groups.ravel(), agreement.ravel())[face.groups]
            trial[:d] = self._term.prox(trial[:d] * (agreement >= 0), _ONLY_PROJECTS)
            hit = bool((np.abs(trial - straight) > _MOVED * np.abs(straight)).any())
            gradient = self._gradient(trial)
            if self._value(trial, gradient) <= value + rounding:
                low, best = length, (trial, gradient, length == 1 and not hit)
                if hit or length == 1 or high - low < tuning.SEARCH_WIDTH * high:
                    break
            else:
                high = length
            length = (low + high) / 2 if low else high / tuning.SEARCH_SHRINK
        return best
