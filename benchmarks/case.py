"""One problem instance, and the objective by which every solver's answer is scored.

The formulas are written here from their definitions, so that no contestant scores itself.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

Spec = tuple[str, dict]
Answer = tuple[np.ndarray, Any]
"""Coefficients and an intercept."""


@dataclass(frozen=True)
class Case:
    """Data, with a loss and penalties as `(name, parameters)`. Two classes are -1 and +1."""

    X: Any
    y: np.ndarray
    loss: Spec
    penalties: tuple[Spec, ...] = ()
    intercept: bool = True
    strengths: np.ndarray | None = None
    """For a path, the strengths that replace that of the one penalty."""
    miniature: "Case | None" = None
    """A tiny case of the same kind and storage, on which a solver can warm up."""

    @property
    def n(self) -> int:
        return len(self.y)

    def given(self, penalty: str) -> dict:
        """Return a penalty's parameters, which are empty if the case does not have it."""
        return dict(self.penalties).get(penalty, {})

    def strength(self, penalty: str) -> float:
        return self.given(penalty).get("strength", 0.0)

    def points(self) -> list["Case"]:
        """Return each single fit of a path, or else the case itself."""
        if self.strengths is None:
            return [self]
        [(name, given)] = self.penalties
        terms = ((name, given | {"strength": strength}) for strength in self.strengths)
        return [replace(self, penalties=(term,), strengths=None) for term in terms]

    def objectives(self, answers: list[Answer]) -> np.ndarray:
        """Score one answer for each of `points`."""
        pairs = zip(self.points(), answers, strict=True)
        return np.array([point._objective(*answer) for point, answer in pairs])

    def _objective(self, W: np.ndarray, b: Any) -> float:
        W = np.asarray(W).reshape(self.X.shape[1], *self._targets.shape[1:])
        p = self.X @ W + (np.ravel(b) if self.intercept else 0)
        value = _losses(self.loss[0], p, self._targets, **self.loss[1]).mean()
        value += sum(_penalty(name, W, **given) for name, given in self.penalties)
        return float(value) if np.isfinite(value) else np.inf

    @cached_property
    def _targets(self) -> np.ndarray:
        if self.loss[0] not in ("multinomial", "vda"):
            return self.y
        classes, places = np.unique(self.y, return_inverse=True)
        if self.loss[0] == "multinomial":
            return np.eye(len(classes))[places]
        k = len(classes) - 1
        others = np.sqrt((k + 1) / k) * np.eye(k) - (1 + np.sqrt(k + 1)) / k**1.5
        return np.vstack([np.full(k, k**-0.5), others])[places]


def _losses(name: str, p: np.ndarray, y: np.ndarray, **given: float) -> np.ndarray:
    size = np.abs(p - y) if p.ndim == 1 else np.linalg.norm(p - y, axis=1)
    match name:
        case "squared":
            return size**2
        case "absolute":
            return size
        case "epsilon_insensitive":
            return np.maximum(size - given["epsilon"], 0)
        case "vda":
            return np.maximum(size - np.linalg.norm(y[0] - y, axis=1).max() / 2, 0)
        case "huber":
            return special.huber(given["delta"], size)
        case "cauchy":
            return given["scale"] ** 2 * np.log1p((size / given["scale"]) ** 2) / 2
        case "quantile":
            return (y - p) * (given["tau"] - (y < p))
        case "exponential":
            return np.exp(-y * p)
        case "logistic":
            return np.logaddexp(0, -y * p)
        case "hinge":
            return np.maximum(1 - y * p, 0)
        case "squared_hinge":
            return np.maximum(1 - y * p, 0) ** 2
        case "multinomial":
            return special.logsumexp(p, axis=1) - (p * y).sum(axis=1)
        case "poisson":
            return special.xlogy(y, y) - y * p - y + np.exp(p)
        case "gamma":
            return p - np.log(y) + y * np.exp(-p) - 1
        case "tweedie":
            a, b = 2 - given["power"], 1 - given["power"]
            return y**a / (a * b) - y * np.exp(b * p) / b + np.exp(a * p) / a
    raise ValueError(f"the benchmark has no formula for the loss {name!r}")


def _penalty(name: str, W: np.ndarray, strength: float = 0.0, **given: Any) -> float:
    size = np.abs(given["operator"] @ W if "operator" in given else W)
    match name:
        case "ridge":
            return strength * (size**2).sum()
        case "l1":
            return strength * size.sum()
        case "group":
            return strength * np.sqrt(np.bincount(given["groups"], size**2)).sum()
        case "mcp":
            size = np.minimum(size, given["gamma"] * strength)
            return (strength * size - size**2 / (2 * given["gamma"])).sum()
        case "box":
            inside = (given["lower"] - 1e-12 <= W) & (given["upper"] + 1e-12 >= W)
            return 0.0 if inside.all() else np.inf
    raise ValueError(f"the benchmark has no formula for the penalty {name!r}")
