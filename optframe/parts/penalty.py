"""The `Penalty` interface, sums of penalties, and penalties of `D @ W`."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from optframe.inputs.columns import Columns
from optframe.inputs.matrices import as_operator
from optframe.linalg import Matrix, Pullback
from optframe.linalg.product import product
from optframe.numerics.algebra import Array, per_row, row_dot
from optframe.numerics.curvature import DifferencedCurvature, SecondDerivative
from optframe.numerics.lazy import lazy
from optframe.numerics.rounding import EPS, ROUNDING, SUM_ROUNDING, TINY_STEP
from optframe.parts.conic import Conic
from optframe.parts.domain import Domain
from optframe.parts.part import Part, returned


class Penalty(Part, ABC):
    """A real function of the coefficients W, which are (d,) or (d, k).

    Only `value` is required. A step rule needs `gradient`, `prox` or `majorizer` as well.
    """

    domain = Domain(complex=True, vector=True)
    convex = True
    quadratic = False
    """Whether the penalty is smooth, with the same curvature everywhere."""

    @abstractmethod
    def value(self, W: Array) -> float:
        """Return the penalty, or `inf` outside a constraint."""

    def gradient(self, W: Array) -> Array:
        """Return `df/dRe W + i df/dIm W`; on a kink, any subgradient."""
        self._lacks("gradient")

    def curvature(self, W: Array) -> SecondDerivative:
        """Return the second derivative; with kinks, a `GroupCurvature` that marks them."""
        return DifferencedCurvature(self.gradient, W)

    def prox(self, W: Array, step: Any) -> Array:
        """Return the minimiser over V of `value(V) + |V - W|^2 / (2 step)`.

        `step` is a number. If the penalty has `blocks`, it may be one number per feature, equal
        within a block.
        """
        self._lacks("prox")

    def conjugate(self, Z: Array) -> float:
        """Return the supremum over W of `Re inner(W, Z) - value(W)`, which may be `inf`."""
        self._lacks("conjugate")

    def conic(self, W: Array) -> Conic:
        """Return the penalty as ramps and cones on arrays like W, for an interior-point method."""
        self._lacks("conic")

    def majorizer(self, W: Array) -> "Penalty":
        """Return a convex penalty that, up to a constant, lies above this one and touches at W."""
        self._lacks("majorizer")

    @property
    def smooth(self) -> bool:
        """Whether the gradient is continuous. A penalty with `prox` is taken to have kinks."""
        return self.provides(Penalty.gradient) and not self.provides(Penalty.prox)

    def blocks(self, d: int) -> Array:
        """Return a number for each of d features, such that the penalty is a sum over blocks."""
        self._lacks("blocks")

    def block_strengths(self, d: int) -> Array:
        """Return s, if on a vector W the penalty is the sum over blocks b of `s[b] * norm(W_b)`."""
        self._lacks("block_strengths")

    def bounds(self, shape: tuple[int, ...]) -> tuple[Array, Array]:
        """Return lower and upper, if the penalty is zero between them and infinite elsewhere."""
        self._lacks("bounds")

    def restrict(self, features: Array) -> "Penalty":
        """Return the penalty on some whole blocks of features, when the others are zero."""
        self._lacks("restrict")

    def recession(self, d: int) -> tuple[Array, Array]:
        """Return which features can fall, and which can rise, without bound at no cost."""
        return np.zeros(d, bool), np.zeros(d, bool)

    def bind(self, columns: Columns) -> "Penalty":
        """Return the penalty for X's columns, with parameters that went by name put in order."""
        return self

    def check(self, shape: tuple[int, ...]) -> None:
        """Raise `ValueError` if the parameters do not suit coefficients of this shape."""

    def terms(self) -> tuple["Penalty", ...]:
        """Return the summands, with any function of `D @ W` as a `Composed`."""
        return (self,)

    def with_strength(self, strength: float) -> "Penalty":
        """Return a copy with another strength. The default suits a dataclass with that field."""
        if not dataclasses.is_dataclass(self) or not hasattr(self, "strength"):
            raise TypeError(f"{self.label} has no strength to vary; give it `with_strength`")
        return dataclasses.replace(self, strength=strength)

    def __add__(self, other: "Penalty") -> "Sum":
        if not isinstance(other, Penalty):
            return NotImplemented
        sides = (side.parts if isinstance(side, Sum) else (side,) for side in (self, other))
        return Sum(tuple(part for side in sides for part in side))


@dataclass(frozen=True, eq=False)
class Sum(Penalty):
    """A sum of penalties, as `a + b` builds it. Step rules work with its `terms`."""

    parts: tuple[Penalty, ...]

    def __post_init__(self) -> None:
        domain = Domain(
            complex=all(part.domain.complex for part in self.parts),
            vector=all(part.domain.vector for part in self.parts),
        )
        object.__setattr__(self, "domain", domain)
        object.__setattr__(self, "convex", all(part.convex for part in self.parts))

    @property
    def label(self) -> str:
        return " + ".join(part.label for part in self.parts)

    def value(self, W: Array) -> float:
        return sum(part.value(W) for part in self.parts)

    def bind(self, columns: Columns) -> "Sum":
        return Sum(tuple(part.bind(columns) for part in self.parts))

    def check(self, shape: tuple[int, ...]) -> None:
        for part in self.parts:
            part.check(shape)

    def terms(self) -> tuple[Penalty, ...]:
        return tuple(term for part in self.parts for term in part.terms())

    @property
    def strength(self) -> float:
        """The strength of the first part that has one."""
        for part in self.parts:
            if hasattr(part, "strength"):
                return float(part.strength)
        raise TypeError(f"{self.label} has no strength to vary")

    def with_strength(self, strength: float) -> "Sum":
        if self.strength == 0:
            raise ValueError("the first term of a sum needs a positive strength to set the ratios")
        return Sum(
            tuple(
                part.with_strength(strength * (part.strength / self.strength))
                if hasattr(part, "strength")
                else part
                for part in self.parts
            )
        )


@dataclass(frozen=True, eq=False)
class Composed(Penalty):
    """`outer(operator @ W)`. A rule reaches the kinks of `outer` through `split`.

    No W need satisfy a constraint on a rounded product exactly. So a product within its own
    rounding error of the domain of `outer` counts as the nearest point there. No gap rests on that
    allowance, since a lower bound comes from the conjugate of the exact constraint.
    """

    outer: Penalty
    operator: Matrix

    def __post_init__(self) -> None:
        object.__setattr__(self, "operator", as_operator(self.operator))
        object.__setattr__(self, "convex", self.outer.convex)
        object.__setattr__(self, "quadratic", self.outer.quadratic)
        object.__setattr__(self, "domain", self.outer.domain)

    @property
    def label(self) -> str:
        return f"{self.outer.label} with an operator"

    @property
    def smooth(self) -> bool:
        return self.outer.smooth

    def provides(self, capability: Callable[..., Any]) -> bool:
        return super().provides(capability) and self.outer.provides(capability)

    def value(self, W: Array) -> float:
        inside = self.operator.apply(W)
        value = self.outer.value(inside)
        if value != np.inf or not self.outer.provides(Penalty.prox):
            return value
        near = checked_prox(self.outer, inside, TINY_STEP)
        close = (np.abs(near - inside) <= split(self).rounding(W, near)).all()
        return self.outer.value(near) if close else value

    def terms(self) -> tuple[Penalty, ...]:
        return self._terms

    @lazy
    def _terms(self) -> tuple[Penalty, ...]:
        inner = self.outer.terms()
        if inner[0] is self.outer and not isinstance(self.outer, Composed):
            return (self,)
        return tuple(
            Composed(part.outer, product(part.operator, self.operator))
            for part in map(split, inner)
        )

    @property
    def strength(self) -> float:
        """The strength of `outer`, if it has one."""
        return float(self.outer.strength)  # type: ignore[attr-defined]

    def with_strength(self, strength: float) -> "Composed":
        return Composed(self.outer.with_strength(strength), self.operator)

    def gradient(self, W: Array) -> Array:
        return self.operator.adjoint(self.outer.gradient(self.operator.apply(W)))

    def curvature(self, W: Array) -> SecondDerivative:
        return Pullback(self.operator, self.outer.curvature(self.operator.apply(W)))

    def bind(self, columns: Columns) -> Penalty:
        outer = self.outer.bind(Columns())  # the operator's rows have no names
        return self if outer is self.outer else dataclasses.replace(self, outer=outer)

    def check(self, shape: tuple[int, ...]) -> None:
        rows, columns = self.operator.shape
        if columns != shape[0]:
            raise ValueError(f"the operator has {columns} columns, but X has {shape[0]}")
        self.outer.check((rows, *shape[1:]))

    def majorizer(self, W: Array) -> Penalty:
        return Composed(self.outer.majorizer(self.operator.apply(W)), self.operator)

    def recession(self, d: int) -> tuple[Array, Array]:
        idle = all(side.all() for side in self.outer.recession(self.operator.shape[0]))
        return np.full(d, idle), np.full(d, idle)


@dataclass(frozen=True, eq=False)
class Split:
    """A term as `outer(forward(W))`, whether or not it has an operator."""

    outer: Penalty
    operator: Matrix | None

    def forward(self, W: Array) -> Array:
        return W if self.operator is None else self.operator.apply(W)

    def adjoint(self, Z: Array) -> Array:
        return Z if self.operator is None else self.operator.adjoint(Z)

    def rounding(self, W: Array, image: Array) -> Any:
        """Return a bound on the rounding error in each entry of `image`, which is `forward(W)`."""
        if (operator := self.operator) is None:
            return 0.0
        eps = np.finfo(W.dtype).eps
        if operator.has_entries:
            # An entry that should be zero is left with dust from the others' rounding errors.
            squares = row_dot(W, W)
            summands = np.sqrt(operator.row_squares(squares + EPS * squares.max()))
            summands = per_row(summands, image)
        else:
            # A fast transform spreads its errors over all entries, and may use single precision.
            signs = np.random.default_rng(0).choice([-1, 1], W.shape)
            summands = np.abs(operator.apply(signs * W))
            summands += np.sqrt(np.mean(summands**2))
            eps = max(eps, np.finfo(np.result_type(operator.dtype, 1.0)).eps)
        return SUM_ROUNDING / EPS * eps * (summands + np.abs(image))

    def rebuilt(self, outer: Penalty) -> Penalty:
        """Return the term with another outer function."""
        return outer if self.operator is None else Composed(outer, self.operator)

    def nearest(self, V: Array, step: Any) -> tuple[Array, Array]:
        """Return the proximal point of `outer` at V, and the subgradient there that leads to it."""
        near = checked_prox(self.outer, V, step)
        step = per_row(step, V)
        subgradient = (V - near) / step
        if self.outer.provides(Penalty.gradient):
            # Off the kinks the two agree, and the formula has none of the difference's rounding.
            formula = self.outer.gradient(near)
            agree = np.abs(formula - subgradient) <= ROUNDING * np.abs(V) / step
            subgradient = np.where(agree, formula, subgradient)
        return near, subgradient

    def steps(self, stiffness: Array, shared: Callable[[Array], Any] = np.min) -> Any:
        """Return proximal steps for `outer` that suit this curvature along each feature.

        Without `blocks` there is one step, which `shared` picks. The least is the one that is safe
        in a gradient step, but it can be lost in the rounding of the other features.
        """
        compliance = 1 / stiffness
        if self.operator is not None:
            compliance = self.operator.row_squares(compliance)
            compliance = np.where(compliance > 0, compliance, compliance.max() or 1)
        if not self.outer.provides(Penalty.blocks):
            return float(shared(compliance))
        blocks = self.outer.blocks(len(compliance))
        count = blocks.max() + 1
        if count == len(blocks) and np.bincount(blocks).all():
            return compliance
        shortest = np.full(count, np.inf)
        np.minimum.at(shortest, blocks, compliance)
        return shortest[blocks]


def checked_prox(term: Penalty, W: Array, step: Any) -> Array:
    """Return `term.prox(W, step)`, or name the term if that is not a point like W."""
    near = returned(term, "prox", term.prox(W, step), W.shape, W.dtype)
    if np.isnan(near).any() and np.isfinite(W).all():
        raise FloatingPointError(f"{term.label}.prox returned NaN")
    return near


def split(term: Penalty) -> Split:
    """Take a term apart into its outer function and its operator."""
    return Split(term.outer, term.operator) if isinstance(term, Composed) else Split(term, None)
