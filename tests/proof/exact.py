"""Objectives and optima in 120-digit arithmetic, written from the definitions."""

from dataclasses import dataclass

import mpmath
import numpy as np

import optframe as of

mp = mpmath.mp.clone()
mp.dps = 120
lifted = np.vectorize(lambda x: mp.mpc(complex(x)), otypes=[object])

LOSSES = {
    "squared": lambda size: size**2,
    "absolute": lambda size: size,
    "huber": lambda size: size**2 / 2 if size <= 1 else size - mp.mpf(1) / 2,
}


@dataclass
class Exact:
    """A regression whose terms are `(name, strength, factors, operator)`."""

    X: np.ndarray
    y: np.ndarray
    loss: str
    terms: list
    offset: np.ndarray | None = None

    def problem(self):
        loss = of.loss(self.loss, **({"delta": 1} if self.loss == "huber" else {}))
        terms = [of.penalty(n, strength=s, factors=f, operator=D) for n, s, f, D in self.terms]
        return of.Problem(self.X, self.y, loss, sum(terms[1:], terms[0]), offset=self.offset)

    def _targets(self):
        return lifted(self.y) - (0 if self.offset is None else lifted(self.offset))

    def _rows(self, term):
        """Return a term's operator, and the strength of each of its rows."""
        _, strength, factors, D = term
        D = np.eye(self.X.shape[1]) if D is None else D
        factors = np.ones(len(D)) if factors is None else factors
        return lifted(D), [mp.mpf(strength) * float(factor) for factor in factors]

    def objective(self, coef, intercept):
        W = coef if coef.dtype == object else lifted(coef)
        residuals = lifted(self.X) @ W + mp.mpc(intercept) - self._targets()
        total = mp.fsum(LOSSES[self.loss](abs(r)) for r in residuals) / len(residuals)
        for term in self.terms:
            (D, strengths), power = self._rows(term), 2 if term[0] == "ridge" else 1
            total += mp.fsum(s * abs(v) ** power for s, v in zip(strengths, D @ W, strict=True))
        return total

    def least_squares_optimum(self):
        """Solve the normal equations of a squared loss under ridges."""
        n, d = self.X.shape
        A = lifted(np.c_[self.X, np.ones(n)])
        adjoint = np.conj(A).T
        H = adjoint @ A / n
        for term in self.terms:
            D, strengths = self._rows(term)
            H[:d, :d] += (np.conj(D).T * strengths) @ D
        solution = mp.lu_solve(
            mp.matrix(H.tolist()), mp.matrix(list(adjoint @ self._targets() / n))
        )
        return self.objective(np.array(list(solution)[:d], object), solution[d])
