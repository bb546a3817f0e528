"""`Coordinates`: real, identified and well conditioned parameters in which to find a covariance."""

from itertools import product

import numpy as np

from optframe.linalg.gram import real_matrix
from optframe.model.problem import Problem
from optframe.numerics.algebra import Array, flat_real, from_real, is_constant
from optframe.numerics.curvature import BlockCurvature, Curvature
from optframe.parts.loss import Loss
from optframe.tasks.inference.basis import Basis


class Coordinates:
    """The real and imaginary parts of each output's coefficients, in a `Basis` of the columns.

    What the loss cannot see is held still: an intercept that it `absorbs`, the first of outputs
    whose common shift it ignores, and the imaginary part of a classifier's intercept.
    """

    def __init__(self, problem: Problem, basis: Basis, absorbs: bool) -> None:
        self._problem, self._design, self.basis = problem, problem.design, basis
        self._theta, self._absorbs = problem.zeros(), absorbs
        self._like = self._theta[: basis.vectors.shape[1]]
        self._reported = self._identified(self._theta, penalised=False)
        self._free = self._identified(self._like, penalised=bool(problem.terms))
        self.size = int(self._free.sum())
        self.to_theta = real_matrix(basis.vectors, self._theta)[:, self._free]
        """The matrix from coordinates to the real form of theta."""

    def _identified(self, like: Array, penalised: bool) -> Array:
        """Mark the entries of the real form that matter. The intercept's row is first."""
        loss, has_intercept = self._problem.loss, self._design.intercept
        marks = np.full_like(like, 1 + 1j if like.dtype.kind == "c" else 1)
        if loss.domain.target == "binary":
            marks[:has_intercept] = 1
        if self._absorbs:
            marks[:has_intercept] = 0
        if _has_reference(loss, like):
            marks[: has_intercept if penalised else None, 0] = 0
        return np.asarray(flat_real(marks) != 0)

    def direction(self, step: Array) -> Array:
        """Return a change of coordinates as a change of theta."""
        return from_real(self.to_theta @ step, self._theta)

    def columns(self, span: slice = slice(None)) -> Array:
        """For one real output, return the predictions of some coordinates, side by side."""
        return self._design.apply(self.to_theta[:, span])

    def adjoint(self, U: Array) -> Array:
        """Return the gradient in the coordinates, given the gradient in the predictions."""
        return np.asarray(flat_real(self._design.adjoint(U)) @ self.to_theta)

    def row_adjoints(self, rows: Array, U: Array) -> Array:
        """Return the terms of `adjoint` that belong to some rows, whose gradients are U."""
        Z = (self._design.block(rows) @ self.basis.vectors).conj()
        terms = Z[:, :, None] * U.reshape(len(rows), 1, -1)
        terms = terms.real if self._design.real_linear else terms
        return flat_real(terms).reshape(len(rows), -1)[:, self._free]

    def gram(self, curvature: Curvature) -> Array:
        """Return the Hessian in the coordinates, given one of any sign in the predictions."""
        design, diagonal = self._design, curvature.diagonal
        if (
            curvature.isotropic
            and design.uniform
            and is_constant(diagonal)
            and not self._problem.terms
        ):
            # The basis is orthonormal.
            return np.asarray(np.eye(self.size) * diagonal[0] * design.n)
        turn_later = self.basis.gram_condition is not None
        vectors, like = (None, self._theta) if turn_later else (self.basis.vectors, self._like)
        if curvature.isotropic:
            gram = design.gram(np.maximum(diagonal, 0), None, vectors)
            if diagonal.min() < 0:
                gram -= design.gram(np.maximum(-diagonal, 0), None, vectors)
            matrix = real_matrix(gram, like)
        else:
            if diagonal.min() < 0:
                curvature = BlockCurvature.of(curvature.apply, design.apply(self._theta))
            matrix = design.real_gram(curvature, None, like, vectors)
        if turn_later:
            return np.asarray(self.to_theta.T @ matrix @ self.to_theta)
        return np.asarray(matrix[np.ix_(self._free, self._free)])

    # The user's parameters: the intercept first, in the units of X

    def _in_user_units(self, theta: Array) -> Array:
        design = self._design
        W = theta[: design.d]
        intercept = theta[design.d :] - design.origin @ W
        return np.concatenate([intercept, self._problem.layout.user_coef(W)])

    def estimates(self, theta: Array) -> tuple[Array, float]:
        """Return the user's parameters, NaN where aliased, and any intercept that is absorbed."""
        theta = self.basis.reduced(theta)
        if _has_reference(self._problem.loss, theta):
            theta = theta - theta[:, :1]
        values = self._in_user_units(theta)
        values[self.basis.aliased + self._design.intercept] *= np.nan
        flat = flat_real(values)
        return flat[self._reported], flat[0] if self._absorbs else 0.0

    def to_user(self) -> tuple[Array, Array]:
        """Return the derivatives of `estimates` in the coordinates."""
        matrix = real_matrix(self._in_user_units(self.basis.vectors), self._theta)[:, self._free]
        if _has_reference(self._problem.loss, self._theta):
            by_output = matrix.reshape(*self._theta.shape, -1)
            matrix = (by_output - by_output[:, :1]).reshape(matrix.shape)
        return matrix[self._reported], matrix[0] * self._absorbs

    def names(self) -> list[str]:
        """Return the name of each of the `estimates`."""
        layout, outputs = self._problem.layout, self._theta.shape[1:]
        features = layout.feature_names or [f"x{j}" for j in range(self._design.d)]
        features = ["(Intercept)"] * self._design.intercept + list(features)
        prefixes = [f"y{k}:" for k in range(outputs[0])] if outputs > (1,) else [""]
        if layout.classes is not None and outputs == layout.classes.shape:
            prefixes = [f"{label}:" for label in layout.classes]
        parts = [".real", ".imag"] if self._theta.dtype.kind == "c" else [""]
        names = [prefix + name + part for name, prefix, part in product(features, prefixes, parts)]
        return [name for name, kept in zip(names, self._reported, strict=True) if kept]


def _has_reference(loss: Loss, like: Array) -> bool:
    return loss.ignores_shift and like.ndim == 2
