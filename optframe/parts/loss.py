"""The `Loss` interface."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from scipy import sparse

from optframe.numerics.algebra import Array, row_dot
from optframe.numerics.curvature import Curvature
from optframe.numerics.differences import differenced_curvature
from optframe.parts.conic import Conic
from optframe.parts.domain import Domain
from optframe.parts.majorizer import Majorizer
from optframe.parts.parameters import ParameterKind, Parameters, Sensitivities
from optframe.parts.part import Part

if TYPE_CHECKING:
    from optframe.model.point import Point
    from optframe.model.problem import Problem

# Where `recession` probes a slope: `exp(-_NEAR)` is far below `_DIED_AWAY`, which a power's decay
# is not, and `exp(_FAR)` does not yet overflow.
_NEAR, _FAR, _DIED_AWAY = 20, 600, 1e-3
# An envelope's gradient is differenced over this share of the distance in which it changes, or
# over this share of the predictions' size if rounding would swamp that.
_OF_THE_WIDTH, _OF_THE_SIZE = 1e-5, 1e-13


class Loss(Part, ABC):
    """A real function of each row's prediction `p` and target `y`.

    `p` and `y` have one shape, (n,) or (n, k), with n at least 1. Only `value` and `gradient` are
    required; `provides` tells which of the other methods a loss overrides.

    The methods that take `y` also get, by keyword, the per-row arrays that `domain.data` declares.
    """

    domain = Domain()
    convex = True
    quadratic = False
    """Whether the curvature is the same everywhere, so that one Newton step is exact."""
    ignores_shift = False
    """Whether adding one number to a whole row of p changes nothing. Fits then sum to zero."""
    couples_rows = False
    """Whether a row's value depends on other rows. The methods that take `y` then always get all
    rows, with `weights=`, and `weights * gradient` is the gradient of `weights @ value`."""
    fitted: ClassVar[Mapping[str, ParameterKind]] = {}
    """The fields of a dataclass that a fit finds if they are None, each with its kind.

    A `"number"`, a `"positive"` one or an `"increasing"` tuple minimises the objective together
    with the coefficients. A `"scale"` comes from `calibrate`.
    """

    @abstractmethod
    def value(self, p: Array, y: Array, *_: Any, **data: Any) -> Array:
        """Return one real number per row."""

    @abstractmethod
    def gradient(self, p: Array, y: Array, *_: Any, **data: Any) -> Array:
        """Return `df/dRe p + i df/dIm p`, shaped like `p`; on a kink, any subgradient."""

    def curvature(self, p: Array, y: Array, *_: Any, **data: Any) -> Curvature:
        """Return the second derivative. The default takes differences of `gradient`."""
        return differenced_curvature(self.gradient, p, y, data, whole=self.couples_rows)

    def prox(self, p: Array, y: Array, step: float, *_: Any, **data: Any) -> Array:
        """Return the minimiser over q of `value(q, y) + |q - p|^2 / (2 step)`, row by row."""
        self._lacks("prox")

    def conjugate(self, u: Array, y: Array, *_: Any, **data: Any) -> Array:
        """Return the supremum over p of `Re inner(p, u) - value(p, y)`, one per row, or `inf`."""
        self._lacks("conjugate")

    def infimum(self, y: Array, *_: Any, **data: Any) -> Array:
        """Return one number per row, whose weighted mean no mean loss falls below.

        It gives a smooth loss a gap where `conjugate` has no closed form. It need not be tight.
        """
        self._lacks("infimum")

    def conic(self, y: Array, *_: Any, **data: Any) -> Conic:
        """Return the loss as ramps and cones on the predictions, for an interior-point method.

        Each row is weighted afterwards, unless the loss couples rows: then this is the mean loss.
        """
        self._lacks("conic")

    def arrange(self, y: Array, *_: Any, **data: Any) -> Any:
        """For a loss that couples rows, work out what depends on neither p nor the weights.

        A problem calls it once, and passes the answer to the other methods as `arranged=`.
        """
        self._lacks("arrange")

    def majorizer(self) -> Majorizer:
        """Return the majorizer that `mm` uses by default."""
        self._lacks("majorizer")

    def start(self) -> "Loss":
        """Return a convex loss whose fit is a better start than zero."""
        self._lacks("start")

    def initial(self, problem: "Problem") -> "Point":
        """Return the default start, where neither zero nor a convex fit will do."""
        self._lacks("initial")

    def extension(self) -> "Loss":
        """Return a smooth convex loss that equals this one wherever this one is finite."""
        self._lacks("extension")

    def admit(self, point: "Point") -> "Point":
        """Return a point near one whose mean loss is infinite, but inside the loss's domain.

        With this method and `prox`, a prediction within rounding of that domain counts as inside.
        """
        self._lacks("admit")

    @property
    def unknown(self) -> tuple[str, ...]:
        """The `fitted` fields that are None."""
        return tuple([field for field in self.fitted if getattr(self, field) is None])

    def guess(self, problem: "Problem") -> Mapping[str, Any]:
        """Return a first value for each `fitted` field. An increasing one needs its own."""
        if "increasing" in self.fitted.values():
            self._lacks("guess")
        return {field: float(kind != "number") for field, kind in self.fitted.items()}

    def sensitivities(
        self, p: Array, y: Array, *_: Any, fields: tuple[str, ...], weights: Array, **data: Any
    ) -> Sensitivities:
        """Return the derivatives in some `fitted` fields. The default takes differences."""
        return Parameters(self, fields).differenced(p, y, weights, **data)

    def calibrate(self, problem: "Problem") -> "Point":
        """Estimate the unknown scale. Return a fit of `problem.replace(loss=a loss that has it)`.

        If that loss is not convex, every run starts from this fit.
        """
        self._lacks("calibrate")

    def absorb(self, intercept: float) -> "Loss":
        """Return the loss that is at p what this one is at `p + intercept`.

        A model with no intercept of its own has this method, and its results report zero.
        """
        self._lacks("absorb")

    @property
    def smooth(self) -> bool:
        """Whether the gradient is continuous. A loss with `prox` and no `curvature` has kinks."""
        return self.provides(Loss.curvature) or not self.provides(Loss.prox)

    def envelope(self, width: float) -> "Loss":
        """Return the Moreau envelope: the smooth loss `min over q of value + |q - p|^2 / 2 width`.

        The default derives it from `prox`; a closed form is faster.
        """
        return _Envelope(self, width)

    def codes(self, count: int) -> Array:
        """Return the target that stands for each of `count` sorted class labels."""
        if self.domain.target == "ordered":
            return np.arange(float(count))
        return np.array([-1.0, 1.0]) if self.domain.target == "binary" else np.eye(count)

    def classify(self, p: Array, count: int) -> Array:
        """Return the number of the class that each prediction picks: that of the nearest code."""
        codes = self.codes(count).reshape(count, -1)
        closeness = np.dot(codes, p.real.reshape(len(p), -1).T)
        closeness -= row_dot(codes, codes)[:, None] / 2
        # NumPy's argmax is slow along a short axis.
        picked: Array = (
            1 * (closeness[1] > closeness[0]) if count == 2 else closeness.argmax(axis=0)
        )
        return picked

    def probabilities(self, p: Array) -> Array:
        """Return each class's probability, as (n, classes)."""
        self._lacks("probabilities")

    def mean(self, p: Array) -> Array:
        """Return the target that a prediction stands for: the inverse link."""
        return p

    def recession(self, y: Array, *_: Any, **data: Any) -> Any:
        """Describe where the loss falls for ever without reaching a minimum, or return None.

        The answer is a sparse matrix M on the flattened real predictions: along d, no row's loss
        rises if `M @ d >= 0`, and then some row's falls for ever if an entry is positive. The
        default recognises a loss of one number whose slope dies away exponentially on one side.
        """
        if y.ndim > 1 or y.dtype.kind == "c" or self.couples_rows:
            return None
        falls = []
        for side in (1, -1):
            with np.errstate(all="ignore"):
                first, near, far = (
                    -side * self.gradient(side * (np.abs(y) + distance), y, **data).real
                    for distance in (0, _NEAR, _FAR)
                )
            falls.append((near > 0) & (near < _DIED_AWAY * first) & ~(far < 0))
        if not (self.convex and np.any(falls)):
            return None
        # A row that falls on neither side gets both constraints, and so may not move.
        identity = sparse.eye_array(len(y), format="csr")
        return sparse.vstack([identity[~falls[1]], -identity[~falls[0]]], format="csr")


def is_bare(loss: Loss) -> bool:
    """Say whether a loss supplies nothing that tells if it is smooth."""
    return not (loss.provides(Loss.curvature) or loss.provides(Loss.prox))


@dataclass(frozen=True)
class _Envelope(Loss):
    loss: Loss
    width: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "domain", self.loss.domain)

    def value(self, p: Array, y: Array, **data: Array) -> Array:
        q = self.loss.prox(p, y, self.width, **data)
        return self.loss.value(q, y, **data) + row_dot(p - q, p - q) / (2 * self.width)

    def gradient(self, p: Array, y: Array, **data: Array) -> Array:
        gradient: Array = (p - self.loss.prox(p, y, self.width, **data)) / self.width
        return gradient

    def curvature(self, p: Array, y: Array, **data: Array) -> Curvature:
        # The gradient changes over a distance of width * |gradient|, which sets the difference.
        gradient = self.gradient(p, y, **data)
        reach = self.width * (np.abs(gradient).max() or 1)
        step = max(_OF_THE_WIDTH * reach, _OF_THE_SIZE * np.abs(p).max())
        return Curvature.measured(
            lambda v: (self.gradient(p + step * v, y, **data) - gradient) / step, p
        )
